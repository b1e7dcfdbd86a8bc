import { useMemo } from "preact/hooks";

import { shorten } from "../format.ts";
import { linkToRun, usePlace } from "../place.ts";
import { scoreColour } from "../theme.ts";
import { scaleOf } from "./scale.ts";
import { useSize } from "./size.ts";
import type { Trial } from "./trials.ts";

interface Props {
  trials: Trial[];
  score: string;
  focus?: Trial;
  /** The column along the bottom. Without one, that is the trial's number. */
  x?: string;
  /** Trials to join by a staircase. */
  records?: Trial[];
}

const margin = { left: 52, right: 16, top: 6, bottom: 24, inner: 12 };

/** Scores as dots. Those of runs that have not succeeded are hollow. */
export function Scatter({ trials, score, focus, x, records }: Props) {
  const { ref, width, height } = useSize();
  const place = usePlace();
  const { drawing, centre } = useMemo(() => {
    const xOf = (trial: Trial) => (x === undefined ? trial.number : (trial.cells.get(x) ?? null));
    const across = scaleOf(trials.map(xOf), x === undefined ? "count" : "setting");
    const up = scaleOf(
      trials.map((trial) => trial.score ?? null),
      "measure",
    );
    const [left, right] = [margin.left + margin.inner, width - margin.right - margin.inner];
    const [bottom, top] = [height - margin.bottom - margin.inner, margin.top + margin.inner];
    const toX = (at: number) => left + at * (right - left);
    const toY = (at: number) => bottom + at * (top - bottom);
    const centre = (trial: Trial) => {
      const [u, v] = [across.place(xOf(trial)), up.place(trial.score)];
      return u === undefined || v === undefined ? undefined : { cx: toX(u), cy: toY(v) };
    };
    const stairs = (records ?? [])
      .flatMap((trial) => centre(trial) ?? [])
      .map(({ cx, cy }, i) => (i === 0 ? `M${cx} ${cy}` : `H${cx}V${cy}`));
    const labelLength = Math.max(6, Math.floor((right - left) / across.ticks.length / 6.5));
    const drawing = (
      <g>
        {up.ticks.map(({ at, label }) => (
          <g transform={`translate(0 ${toY(at)})`}>
            <line class="grid" x1={margin.left} x2={width - margin.right} />
            <text x={margin.left - 6} dy="0.32em" text-anchor="end">
              {label}
            </text>
          </g>
        ))}
        {across.ticks.map(({ at, label }) => (
          <g transform={`translate(${toX(at)} 0)`}>
            <line class="grid" y1={margin.top} y2={height - margin.bottom} />
            <text y={height - 8} text-anchor="middle">
              {shorten(label, labelLength)}
            </text>
          </g>
        ))}
        {stairs.length > 0 && <path class="record" d={`${stairs.join("")}H${right}`} />}
        {trials.map((trial) => {
          const at = centre(trial);
          return (
            at && (
              <a
                key={trial.run.name}
                href={linkToRun(trial.run.name)}
                data-run={trial.run.name}
                tabIndex={-1}
              >
                <circle
                  {...at}
                  r={trials.length > 300 ? 2.5 : 4}
                  class={trial.run.status === "succeeded" ? "dot" : "dot hollow"}
                  style={{ color: scoreColour(trial.merit ?? 0) }}
                />
              </a>
            )
          );
        })}
      </g>
    );
    return { drawing, centre };
  }, [trials, score, x, records, width, height, place]);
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
