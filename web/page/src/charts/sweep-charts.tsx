import { useMemo, useState } from "preact/hooks";

import type { Keys, Values } from "../api.ts";
import { useAnswer } from "../fetching.ts";
import { count, formatCell } from "../format.ts";
import { go, linkToRun, usePlace } from "../place.ts";
import { Empty, Problem, Select, StatusLabel } from "../widgets.tsx";
import { NoMetrics } from "./curves.tsx";
import { ParallelCoordinates } from "./parallel.tsx";
import { Scatter } from "./scatter.tsx";
import { Tooltip } from "./tooltip.tsx";
import {
  identity,
  lastOf,
  objectiveOf,
  records,
  trialsOf,
  type Objective,
  type Trial,
} from "./trials.ts";

const mostTrials = 5000;
const mostAxes = 10;

/** How the score of the filtered runs depends on their settings. */
export function SweepCharts({ keys }: { keys: Keys }) {
  const place = usePlace();
  if (keys.metrics.length === 0) return <NoMetrics />;
  const objective = objectiveOf(place, keys);
  return <Charts keys={keys} objective={objective} />;
}

function Charts({ keys, objective }: { keys: Keys; objective: Objective }) {
  const place = usePlace();
  const chosen = place.column.filter((name) => keys.config.includes(name));
  const settings = (chosen.length > 0 ? chosen : keys.varying).slice(0, mostAxes);
  const { data, error } = useAnswer<Values>("values", {
    sweep: place.sweep,
    where: place.where,
    column: [...new Set([...identity, ...settings, place.x, objective.column])],
    limit: mostTrials,
  });
  const trials = useMemo(
    () => (data ? trialsOf(data, objective) : []),
    [data, objective.column, objective.maximize],
  );
  const [hover, setHover] = useState<{ trial: Trial; x: number; y: number }>();

  const x = useMemo(() => {
    const variety = (name: string) => new Set(trials.map(({ cells }) => cells.get(name))).size;
    return place.x || (settings.toSorted((a, b) => variety(b) - variety(a))[0] ?? "index");
  }, [trials, place.x]);
  const progress = useMemo(() => records(trials), [trials]);
  const best = progress.at(-1);
  const shared = { trials, score: objective.column, focus: hover?.trial };
  const onPointerMove = ({ target, clientX, clientY }: PointerEvent) => {
    const name = (target as Element).closest("[data-run]")?.getAttribute("data-run");
    const trial = trials.find(({ run }) => run.name === name);
    setHover(trial && { trial, x: clientX, y: clientY });
  };
  return (
    <>
      <div class="toolbar">
        <Select
          label="Metric"
          value={objective.metric}
          options={keys.metrics}
          onChange={(metric) => go({ metric, goal: "" })}
        />
        <Select
          label="Goal"
          value={objective.maximize ? "max" : "min"}
          options={["max", "min"]}
          onChange={(goal) => go({ goal })}
        />
        <Select
          label="Score"
          value={objective.byBest ? "best" : "last"}
          options={["last", "best"]}
          onChange={(score) => go({ score })}
        />
        <span class="hint">
          {trials.length === mostTrials && `At most ${count(mostTrials, "run")} are drawn. `}
          {objective.isGuessed && "The goal is a guess from the metric's name. "}
          Drag along an axis to filter.
        </span>
      </div>
      <Problem text={error} />
      {data?.rows.length === 0 && <Empty title="No runs to draw" />}
      {trials.length > 0 && (
        <div
          class="sweep-charts"
          onPointerMove={onPointerMove}
          onPointerLeave={() => setHover(undefined)}
        >
          <figure class="card" aria-label="Parallel coordinates">
            <ParallelCoordinates {...shared} settings={settings} />
          </figure>
          <figure class="card" aria-label="Scatter plot">
            <figcaption>
              {objective.column}
              <Select
                label="against"
                value={x}
                options={[
                  ...keys.varying,
                  ...keys.metrics.map((name) => lastOf(name, keys)),
                  "index",
                ]}
                onChange={(value) => go({ x: value })}
              />
            </figcaption>
            <Scatter {...shared} x={x} />
          </figure>
          <figure class="card" aria-label="Best so far">
            <figcaption>
              Best so far, by trial
              {best && (
                <a href={linkToRun(best.run.name)} data-run={best.run.name}>
                  {formatCell(best.score)} in trial {best.number}
                </a>
              )}
            </figcaption>
            <Scatter {...shared} records={progress} />
          </figure>
        </div>
      )}
      {hover && (
        <Tooltip at={hover}>
          <tr>
            <td class="id">{hover.trial.run.id}</td>
            <td class="number">
              <StatusLabel status={hover.trial.run.status} />
            </td>
          </tr>
          {[...hover.trial.cells].slice(identity.length).map(([name, cell]) => (
            <tr>
              <td class="faint">{name}</td>
              <th class="number">{formatCell(cell)}</th>
            </tr>
          ))}
        </Tooltip>
      )}
    </>
  );
}
