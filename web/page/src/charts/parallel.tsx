import { useMemo, useState } from "preact/hooks";

import { shorten } from "../format.ts";
import { go, linkToRun, usePlace } from "../place.ts";
import { scoreColour } from "../theme.ts";
import { scaleOf, type Scale } from "./scale.ts";
import { useSize } from "./size.ts";
import type { Trial } from "./trials.ts";
import { narrowed } from "./where.ts";

interface Props {
  trials: Trial[];
  settings: string[];
  score: string;
  focus?: Trial;
}

const margin = { side: 96, top: 44, bottom: 16 };
const leastGap = 130;
/** Where a line meets an axis on which its run has no value: below the axis' end. */
const nowhere = -0.1;

export function ParallelCoordinates({ trials, settings, score, focus }: Props) {
  const { ref, height, ...room } = useSize();
  const width = room.width && Math.max(room.width, 2 * margin.side + leastGap * settings.length);
  const place = usePlace();
  const { axes, pathOf, lines, toY } = useMemo(() => {
    const names = [...settings, score];
    const gap = (width - 2 * margin.side) / Math.max(names.length - 1, 1);
    const axes = names.map((name, i) => {
      const cells = trials.map((trial) => trial.cells.get(name) ?? null);
      const scale = scaleOf(cells, name === score ? "measure" : "setting");
      const hasGaps = cells.some((cell) => scale.place(cell) === undefined);
      return { name, scale, hasGaps, x: margin.side + i * gap, room: gap };
    });
    const lowest = axes.some(({ hasGaps }) => hasGaps) ? nowhere : 0;
    const length = (height - margin.top - margin.bottom) / (1 - lowest);
    const toY = (at: number) => margin.top + (1 - at) * length;
    const pathOf = (trial: Trial) => {
      const ys = axes.map(({ name, scale }) => toY(scale.place(trial.cells.get(name)) ?? nowhere));
      const bend = (x: number, i: number) =>
        `C${x - gap * 0.6} ${ys[i - 1] ?? 0} ${x - gap * 0.4} ${ys[i] ?? 0} ${x} ${ys[i] ?? 0}`;
      return axes.map(({ x }, i) => (i === 0 ? `M${x} ${ys[0] ?? 0}` : bend(x, i))).join("");
    };
    const lines = (
      <g
        class="trials"
        stroke-opacity={Math.max(0.15, Math.min(0.8, 8 / Math.sqrt(trials.length)))}
      >
        {trials
          .toSorted((a, b) => (a.merit ?? -1) - (b.merit ?? -1))
          .map((trial) => (
            <a
              key={trial.run.name}
              href={linkToRun(trial.run.name)}
              data-run={trial.run.name}
              tabIndex={-1}
            >
              <path
                d={pathOf(trial)}
                class={trial.merit === undefined ? "unscored" : ""}
                style={{ stroke: trial.merit === undefined ? "" : scoreColour(trial.merit) }}
              />
            </a>
          ))}
      </g>
    );
    return { axes, pathOf, lines, toY };
  }, [trials, settings.join(), score, width, height, place]);

  const filter = (name: string, scale: Scale, low: number, high: number) => {
    const cells = trials.map((trial) => trial.cells.get(name) ?? null);
    const where = narrowed(place.where, name, cells, scale, [low, high]);
    if (where !== undefined) go({ where, page: "" });
  };
  return (
    <div class="plot wide" ref={ref}>
      {width > 0 && (
        <svg style={{ width: `${width}px` }}>
          {lines}
          {focus && <path class="focus" d={pathOf(focus)} />}
          {axes.map(({ name, scale, hasGaps, x, room }) => (
            <g key={name} class="axis" transform={`translate(${x} 0)`} aria-label={name}>
              <text class="title" text-anchor="middle">
                {twoLines(name, Math.min(room, 2 * margin.side) / 7.5).map((part, i, parts) => (
                  <tspan x="0" y={30 - 14 * (parts.length - 1 - i)}>
                    {part}
                  </tspan>
                ))}
                <title>{name}</title>
              </text>
              <line y1={toY(1)} y2={toY(0)} />
              {[...scale.ticks, ...(hasGaps ? [{ at: nowhere, label: "no value" }] : [])].map(
                (tick) => (
                  <g transform={`translate(0 ${toY(tick.at)})`}>
                    <line x1="-3" x2="3" />
                    <text
                      x={name === score ? 8 : -8}
                      dy="0.32em"
                      text-anchor={name === score ? "start" : "end"}
                    >
                      {shorten(tick.label, 13)}
                      <title>{tick.label}</title>
                    </text>
                  </g>
                ),
              )}
              <Brush
                top={toY(1)}
                bottom={toY(0)}
                onDone={(low, high) => filter(name, scale, low, high)}
              />
            </g>
          ))}
        </svg>
      )}
    </div>
  );
}

function twoLines(name: string, length: number): string[] {
  const text = shorten(name, 2 * Math.floor(length));
  const half = Math.ceil(text.length / 2);
  return text.length <= length ? [text] : [text.slice(0, half), text.slice(half)];
}

interface BrushProps {
  top: number;
  bottom: number;
  /** Gets the dragged stretch, as places on the axis. */
  onDone: (low: number, high: number) => void;
}

function Brush({ top, bottom, onDone }: BrushProps) {
  const overhang = 10;
  const [drag, setDrag] = useState<{ start: number; end: number }>();
  const yOf = (event: PointerEvent) =>
    event.clientY - (event.target as Element).getBoundingClientRect().top + top - overhang;
  const at = (y: number) => (bottom - y) / (bottom - top);
  return (
    <>
      {drag && (
        <rect
          class="brushed"
          x="-7"
          width="14"
          y={Math.min(drag.start, drag.end)}
          height={Math.abs(drag.end - drag.start)}
        />
      )}
      <rect
        class="brush"
        x="-10"
        width="20"
        y={top - overhang}
        height={Math.max(bottom - top, 0) + 2 * overhang}
        onPointerDown={(event) => {
          event.currentTarget.setPointerCapture(event.pointerId);
          setDrag({ start: yOf(event), end: yOf(event) });
        }}
        onPointerMove={(event) => setDrag(drag && { ...drag, end: yOf(event) })}
        onPointerUp={(event) => {
          const ends = drag ? [at(drag.start), at(yOf(event))] : [];
          if (drag && Math.abs(yOf(event) - drag.start) > 3)
            onDone(Math.min(...ends), Math.max(...ends));
          setDrag(undefined);
        }}
      />
    </>
  );
}
