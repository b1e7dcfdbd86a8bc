import { useMemo, useState } from "preact/hooks";

import type { Curves as Answer, Keys, Run } from "../api.ts";
import { useAnswer } from "../fetching.ts";
import { describe, isSystemMetric, markOfMean } from "../format.ts";
import { adjust, go, linkToRun, usePlace, type Fields } from "../place.ts";
import { Save } from "../saving.tsx";
import { seriesColour } from "../theme.ts";
import { Empty, Picker, Problem, Remarks, Select, Swatch, Toggle } from "../widgets.tsx";
import { LineChart } from "./line-chart.tsx";
import type { Line } from "./lines.ts";

const chartsByDefault = 4;

interface Props {
  runs: string[];
  /** Those of the table, if there is one. Its runs can then be grouped. */
  keys?: Keys;
  /** Show what the hardware did, and nothing else. */
  system?: boolean;
}

/** A chart for each chosen metric, with a line for each of these runs or for each group. */
export function Curves({ runs, keys, system }: Props) {
  const { curve, group, pick, run, sweep, where } = usePlace();
  const { data: details, error } = useAnswer<Run[]>("details", { run: runs });
  const [focus, setFocus] = useState("");
  if (!details) return <Problem text={error} />;
  const own = [...new Set(details.flatMap((each) => each.metrics.map(([name]) => name)))];
  const metrics = [...new Set([...own, ...(keys?.metrics ?? [])])];
  const results = own.filter((name) => !isSystemMetric(name));
  const moving = results.filter((name) => details.some((each) => each.moving.includes(name)));
  const usual = (moving.length > 0 ? moving : results).slice(0, chartsByDefault);
  const choices = [...metrics, ...keysOfSeries(metrics)];
  const chosen = curve.filter((name) => choices.includes(name));
  const shown = system ? own.filter(isSystemMetric) : chosen.length > 0 ? chosen : usual;
  const labels = new Map(details.map((each) => [each.name, describe(each, details)]));
  const isGrouped = keys !== undefined && group.length > 0;
  const about: Fields = isGrouped ? { group, run: pick, sweep, where } : { run: runs };
  const shared = { about, runs, labels, focus, metrics };
  return (
    <>
      <div class="toolbar">
        {!system && (
          <Picker
            label="Metrics"
            groups={{
              Metrics: metrics.filter((name) => !isSystemMetric(name)),
              "Several series": keysOfSeries(metrics),
              System: metrics.filter(isSystemMetric),
            }}
            chosen={shown}
            onChange={(names) => adjust({ curve: names })}
          />
        )}
        {keys && (
          <Picker
            label={isGrouped ? `Grouped by ${group.join(", ")}` : "Group by"}
            groups={{ Config: [...new Set([...keys.varying, ...keys.config])], Run: keys.fields }}
            chosen={group}
            onChange={(names) => adjust({ group: names })}
          />
        )}
        <Controls system={system} />
        <span class="hint">
          {!run &&
            !isGrouped &&
            pick.length === 0 &&
            "The table's first runs; tick rows to choose. "}
          Drag to zoom.
        </span>
      </div>
      <Problem text={error} />
      {shown.length === 0 && (system ? <Empty title="Nothing is recorded yet" /> : <NoMetrics />)}
      <div class="charts">
        {shown.map((metric) => (
          <MetricChart key={metric} metric={metric} {...shared} />
        ))}
      </div>
      {!run && !isGrouped && (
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

/** What several metrics end in, such as `acc` for `a/acc` and `b/acc`, and that is no metric itself. */
function keysOfSeries(metrics: string[]): string[] {
  const counts = new Map<string, number>();
  for (const name of metrics.filter((each) => each.includes("/") && !isSystemMetric(each))) {
    const key = name.slice(name.indexOf("/") + 1);
    counts.set(key, (counts.get(key) ?? 0) + 1);
  }
  for (const name of metrics) counts.delete(name);
  return [...counts].flatMap(([key, count]) => (count > 1 ? [key] : []));
}

function Controls({ system }: { system?: boolean }) {
  const { smooth, log, from, to, axis, split } = usePlace();
  return (
    <>
      {!system && (
        <Select
          label="Along"
          value={axis || "step"}
          options={["step", "epoch", "time"]}
          onChange={(name) => go({ axis: name === "step" ? "" : name, from: "", to: "" })}
        />
      )}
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
      {!system && (
        <Toggle
          label="Each series"
          on={split !== ""}
          onChange={(on) => go({ split: on ? "1" : "" })}
        />
      )}
      {(from || to) && <button onClick={() => go({ from: "", to: "" })}>Reset zoom</button>}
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
  metrics: string[];
  /** The runs, or the groups. */
  about: Fields;
  runs: string[];
  labels: Map<string, string>;
  focus: string;
}

function MetricChart({ metric, metrics, about, runs, labels, focus }: MetricChartProps) {
  const place = usePlace();
  const { smooth, log } = place;
  const isGrouped = "group" in about;
  const x = isSystemMetric(metric) ? "time" : place.axis;
  // A zoom in steps means nothing to a chart of times.
  const isZoomed = x === place.axis || place.tab === "system";
  const [from, to] = isZoomed ? [place.from, place.to] : ["", ""];
  const split = metrics.includes(metric) ? place.split : "1";
  const fields = { ...about, metric, x, smooth, split, from, to };
  const { data, error, current } = useAnswer<Answer>(isGrouped ? "groups" : "curves", fields);
  const hasOwnLegend = isGrouped || data?.lines.some((line) => line.series !== metric);
  const lines = useMemo(
    () =>
      (data?.lines ?? []).map((line, i): Line => {
        const series = line.series && line.series !== metric ? ` ${line.series}` : "";
        const fewest = Math.min(...(line.counts ?? []));
        const label = line.counts
          ? `${line.name}${series} (n=${fewest < line.repeats ? `${fewest}–` : ""}${line.repeats})`
          : (labels.get(line.name) ?? line.name) + series + markOfMean(line.repeats);
        const position = hasOwnLegend ? i : Math.max(runs.indexOf(line.name), 0);
        return { ...line, label, colour: seriesColour(position) };
      }),
    [data, [...labels.values()].join()],
  );
  const axis = x === "time" ? "second" : x || "step";
  const notes = [
    isGrouped && "mean ± std",
    lines.some((line) => line.counts?.some((n) => n < line.repeats)) &&
      "paler where runs are missing",
    lines.some((line) => !line.counts && line.repeats > 1) && "mean of its series",
    smooth && `smoothed by ${smooth}`,
    axis !== "step" && `along ${axis}s`,
    lines.some((line) => line.restarts?.length) && "dashes mark restarts",
  ];
  return (
    <figure class="card" aria-label={metric} aria-busy={!current}>
      <figcaption>
        <span>{metric}</span>
        <small>{notes.filter(Boolean).join(", ")}</small>
        <Save name={metric} fields={{ ...fields, log }} formats={["svg", "csv"]} />
      </figcaption>
      <Problem text={error} />
      <LineChart
        lines={lines}
        axis={axis}
        focus={focus}
        log={log !== ""}
        range={[from ? Number(from) : null, to ? Number(to) : null]}
        onZoom={([first, last]) => {
          if (isZoomed) go({ from: String(first ?? ""), to: String(last ?? "") });
        }}
      />
      {hasOwnLegend && (
        <div class="legend own">
          {lines.map(({ label, colour }) => (
            <span>
              <Swatch colour={colour} />
              {label}
            </span>
          ))}
        </div>
      )}
      <Remarks lines={data?.remarks} />
    </figure>
  );
}
