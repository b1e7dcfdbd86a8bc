import { useMemo, useState } from "preact/hooks";

import type { Curve, Run } from "../api.ts";
import { useAnswer } from "../fetching.ts";
import { describe, isSystemMetric } from "../format.ts";
import { adjust, go, linkToRun, usePlace } from "../place.ts";
import { seriesColour } from "../theme.ts";
import { Empty, Picker, Problem, Swatch, Toggle } from "../widgets.tsx";
import { LineChart, type Line } from "./line-chart.tsx";
import { smoothed } from "./smoothing.ts";

const chartsByDefault = 4;

/** A chart for each chosen metric, with a line for each of these runs. */
export function Curves({ runs }: { runs: string[] }) {
  const { curve, smooth, log, from, to, pick, run } = usePlace();
  const { data: details, error } = useAnswer<Run[]>("details", { run: runs });
  const [focus, setFocus] = useState("");
  if (!details) return <Problem text={error} />;
  const metrics = [...new Set(details.flatMap((each) => each.metrics.map(([name]) => name)))];
  const results = metrics.filter((name) => !isSystemMetric(name));
  const moving = results.filter((name) => details.some((each) => each.moving.includes(name)));
  const usual = (moving.length > 0 ? moving : results).slice(0, chartsByDefault);
  const shown = curve.length > 0 ? curve : usual;
  const labels = new Map(details.map((each) => [each.name, describe(each, details)]));
  return (
    <>
      <div class="toolbar">
        <Picker
          label="Metrics"
          groups={{ Metrics: [...new Set([...metrics, ...curve])] }}
          chosen={shown}
          onChange={(chosen) => adjust({ curve: chosen })}
        />
        <label class="control">
          Smoothing
          <input
            type="range"
            min="0"
            max="0.99"
            step="0.01"
            value={smooth || "0"}
            onInput={({ currentTarget: { value } }) => adjust({ smooth: +value ? value : "" })}
          />
          <span class="reading">{Number(smooth).toFixed(2)}</span>
        </label>
        <Toggle label="Log scale" on={log !== ""} onChange={(on) => go({ log: on ? "1" : "" })} />
        {(from || to) && <button onClick={() => go({ from: "", to: "" })}>Reset zoom</button>}
        <span class="hint">
          {!run && pick.length === 0 && "The table's first runs; tick rows to choose. "}
          Drag to zoom.
        </span>
      </div>
      <Problem text={error} />
      {shown.length === 0 && <NoMetrics />}
      <div class="charts">
        {shown.map((metric) => (
          <MetricChart key={metric} metric={metric} runs={runs} labels={labels} focus={focus} />
        ))}
      </div>
      {!run && (
        <div class="legend" onPointerLeave={() => setFocus("")}>
          {details.map(({ name }) => (
            <a key={name} href={linkToRun(name)} onPointerEnter={() => setFocus(name)}>
              <Swatch colour={seriesColour(runs.indexOf(name))} />
              {labels.get(name)}
            </a>
          ))}
        </div>
      )}
    </>
  );
}

export function NoMetrics() {
  return (
    <Empty title="No metrics to draw">
      <p>
        A program reports them by appending lines such as <code>{'{"step": 1, "loss": 0.3}'}</code>{" "}
        to the file <code>$XRUN_METRICS</code>.
      </p>
    </Empty>
  );
}

interface MetricChartProps {
  metric: string;
  runs: string[];
  labels: Map<string, string>;
  focus: string;
}

function MetricChart({ metric, runs, labels, focus }: MetricChartProps) {
  const { smooth, log, from, to } = usePlace();
  const { data, error, current } = useAnswer<Curve[]>("curves", { run: runs, metric, from, to });
  const weight = Math.min(Number(smooth), 0.99);
  const lines = useMemo(
    () =>
      (data ?? []).flatMap((curve): Line[] => {
        const line = { run: curve.run, colour: seriesColour(Math.max(runs.indexOf(curve.run), 0)) };
        if (!(weight > 0)) return [{ ...line, points: curve, faint: false }];
        return [
          { ...line, points: curve, faint: true },
          { ...line, points: smoothed(curve.means ?? curve, weight), faint: false },
        ];
      }),
    [data, weight],
  );
  return (
    <figure class="card" aria-label={metric} aria-busy={!current}>
      <figcaption>{metric}</figcaption>
      <Problem text={error} />
      <LineChart
        lines={lines}
        labels={labels}
        focus={focus}
        log={log !== ""}
        range={[from ? Number(from) : null, to ? Number(to) : null]}
        onZoom={(range) => go({ from: String(range[0] ?? ""), to: String(range[1] ?? "") })}
      />
    </figure>
  );
}
