import type { Findings } from "../api.ts";
import { count, shorten } from "../format.ts";
import { Save, svgOf } from "../saving.tsx";
import { useSize } from "./size.ts";

type Props = Findings["importance"][number] & { command: string; isFiltered: boolean };

/** Each swept key's share of the variance of a metric. */
export function Importance({ metric, trials, shares, command, isFiltered }: Props) {
  const { ref, width, height } = useSize();
  const rest = 1 - shares.reduce((sum, [, share]) => sum + share, 0);
  const rows = rest >= 0.005 ? [...shares, ["(keys together)", rest] as const] : shares;
  const [start, step] = [0.4 * width, Math.max(Math.min(26, (height - 8) / rows.length), 14)];
  // A spreadsheet would run a cell that starts like a formula.
  const cell = (key: string) => `"${key.replace(/^[=+@-]/, "'$&").replaceAll('"', '""')}"`;
  const csv = () => `key,share\n${rows.map(([key, share]) => `${cell(key)},${share}\n`).join("")}`;
  return (
    <figure class="card" aria-label={`What mattered to ${metric}`}>
      <figcaption>
        <span title={`Shares of the variance, over all ${count(trials, "trial")}`}>
          What mattered to {metric}
        </span>
        {isFiltered && <small>in the whole sweep</small>}
        <Save name="importance" own={{ svg: svgOf, csv }} command={command} />
      </figcaption>
      <div class="plot wide" ref={ref}>
        <svg style={{ height: `${step * rows.length + 4}px` }}>
          {rows.map(([key, share], i) => (
            <g transform={`translate(${start} ${step * (i + 0.5)})`}>
              <text x="-8" dy="0.32em" text-anchor="end">
                {shorten(key, start / 6.5 - 2)}
                <title>{key}</title>
              </text>
              <rect
                class="bar"
                y="-5"
                height="10"
                width={Math.max(share * (width - start - 48), 0)}
              />
              <text x={share * (width - start - 48) + 6} dy="0.32em">
                {Math.round(100 * share)}%
              </text>
            </g>
          ))}
        </svg>
      </div>
    </figure>
  );
}
