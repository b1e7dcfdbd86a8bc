import { useMemo } from "preact/hooks";

import type { Cell } from "../api.ts";
import { shorten } from "../format.ts";
import { linkToRun, usePlace } from "../place.ts";
import { scoreColour } from "../theme.ts";
import { scaleOf, type Scale, type Tick } from "./scale.ts";
import { useSize } from "./size.ts";
import type { Trial } from "./trials.ts";

interface Props {
  trials: Trial[];
  /** The column up the side. */
  y: string;
  focus?: Trial;
  /** The column along the bottom. Without one, that is the trial's number. */
  x?: string;
  /** The values along the bottom were chosen, not measured, and are shown in full. */
  isSetting?: boolean;
  /** Trials to join by a staircase. */
  records?: Trial[];
  /** The runs to ring. */
  marked?: string[];
}

const margin = { left: 60, right: 16, top: 6, bottom: 24, inner: 12 };

/** Where a trial stands that has no value: beyond the axis' start. */
const nowhere = -0.12;

/** Trials as dots. Those that have not succeeded are hollow, and those with no score are crosses. */
export function Scatter({ trials, y, focus, x, isSetting, records, marked }: Props) {
  const { ref, width, height } = useSize();
  const place = usePlace();
  const { drawing, centre } = useMemo(() => {
    const xOf = (trial: Trial) => (x === undefined ? trial.number : (trial.cells.get(x) ?? null));
    const kind = isSetting ? "setting" : "measure";
    const across = scaleOf(trials.map(xOf), x === undefined ? "count" : kind);
    const yOf = (trial: Trial) => trial.cells.get(y) ?? null;
    const up = scaleOf(trials.map(yOf), "measure");
    const startOf = (scale: Scale, cellOf: (trial: Trial) => Cell) =>
      trials.some((trial) => scale.place(cellOf(trial)) === undefined) ? nowhere : 0;
    const [firstX, firstY] = [startOf(across, xOf), startOf(up, yOf)];
    const ticksOf = ({ ticks }: Scale, start: number) =>
      start < 0 ? [{ at: nowhere, label: "no value" }, ...ticks] : ticks;
    const [left, right] = [margin.left + margin.inner, width - margin.right - margin.inner];
    const [bottom, top] = [height - margin.bottom - margin.inner, margin.top + margin.inner];
    const toX = (at: number) => left + ((at - firstX) / (1 - firstX)) * (right - left);
    const toY = (at: number) => bottom + ((at - firstY) / (1 - firstY)) * (top - bottom);
    const centre = (trial: Trial) => ({
      cx: toX(across.place(xOf(trial)) ?? nowhere),
      cy: toY(up.place(yOf(trial)) ?? nowhere),
    });
    const stairs = (records ?? [])
      .map(centre)
      .map(({ cx, cy }, i) => (i === 0 ? `M${cx} ${cy}` : `H${cx}V${cy}`));
    // A number that is cut says nothing, so where they crowd some are left out.
    const columns = ticksOf(across, firstX).reduce<Tick[]>((kept, tick) => {
      const last = kept.at(-1);
      const needed = last && across.valueAt ? 3.3 * (last.label.length + tick.label.length) + 6 : 0;
      return last && toX(tick.at) - toX(last.at) < needed ? kept : [...kept, tick];
    }, []);
    const roomAt = (i: number) => {
      const gap = (other?: Tick) =>
        other ? Math.abs(toX(other.at) - toX(columns[i]?.at ?? 0)) : 160;
      return Math.min(gap(columns[i - 1]), gap(columns[i + 1])) / 6.5;
    };
    const drawing = (
      <g>
        {ticksOf(up, firstY).map(({ at, label }) => (
          <g transform={`translate(0 ${toY(at)})`}>
            <line class="grid" x1={margin.left} x2={width - margin.right} />
            <text x={margin.left - 6} dy="0.32em" text-anchor="end">
              {shorten(label, 9)}
              <title>{label}</title>
            </text>
          </g>
        ))}
        {columns.map(({ at, label }, i) => (
          <g transform={`translate(${toX(at)} 0)`}>
            <line class="grid" y1={margin.top} y2={height - margin.bottom} />
            <text y={height - 8} text-anchor="middle">
              {across.valueAt ? label : shorten(label, roomAt(i))}
              <title>{label}</title>
            </text>
          </g>
        ))}
        {stairs.length > 0 && <path class="record" d={`${stairs.join("")}H${right}`} />}
        {trials.map((trial) => {
          const at = centre(trial);
          return (
            <a
              key={trial.run.name}
              href={linkToRun(trial.run.name)}
              data-run={trial.run.name}
              tabIndex={-1}
            >
              {up.place(yOf(trial)) === undefined ? (
                <path class="cross" d={`M${at.cx - 4} ${at.cy - 4}l8 8m0 -8l-8 8`} />
              ) : (
                <circle
                  {...at}
                  r={trials.length > 300 ? 2.5 : 4}
                  class={trial.run.status === "succeeded" ? "dot" : "dot hollow"}
                  style={{ color: scoreColour(trial.merit ?? 0) }}
                />
              )}
              {marked?.includes(trial.run.name) && <circle {...at} class="front" r="8" />}
            </a>
          );
        })}
      </g>
    );
    return { drawing, centre };
  }, [trials, y, x, records, marked, width, height, place]);
  const ring = focus && centre(focus);
  return (
    <div class="plot" ref={ref}>
      {width > 0 && (
        <svg>
          {drawing}
          {ring && <circle class="focus" r="7" {...ring} />}
        </svg>
      )}
    </div>
  );
}
