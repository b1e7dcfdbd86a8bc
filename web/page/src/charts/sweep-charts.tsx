import { useMemo, useState } from "preact/hooks";

import type { Findings, Keys, Values } from "../api.ts";
import { useAnswer } from "../fetching.ts";
import { count, formatCell, formatSetting } from "../format.ts";
import { go, linkToRun, usePlace } from "../place.ts";
import { Save, svgOf } from "../saving.tsx";
import { scoreColour } from "../theme.ts";
import { Empty, Problem, Select, StatusLabel } from "../widgets.tsx";
import { NoMetrics } from "./curves.tsx";
import { Importance } from "./importance.tsx";
import { ParallelCoordinates } from "./parallel.tsx";
import { Scatter } from "./scatter.tsx";
import { Tooltip } from "./tooltip.tsx";
import {
  averaged,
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
  return place.sweep ? (
    <WithFindings keys={keys} objective={objective} />
  ) : (
    <Charts keys={keys} objective={objective} />
  );
}

interface Props {
  keys: Keys;
  objective: Objective;
  findings?: Findings;
  by?: string;
}

function WithFindings({ keys, objective }: Props) {
  const { sweep, metric, score, goal } = usePlace();
  const isSearchs = Boolean(keys.search?.metric) && !metric && !score && !goal;
  const by = isSearchs ? "" : (objective.maximize ? "-" : "") + objective.column;
  const { data, current } = useAnswer<Findings>("findings", { sweep, by });
  return <Charts keys={keys} objective={objective} findings={current ? data : undefined} by={by} />;
}

function Charts({ keys, objective, findings, by }: Props) {
  const place = usePlace();
  const chosen = place.column.filter((name) => keys.config.includes(name));
  const settings = (chosen.length > 0 ? chosen : keys.varying).slice(0, mostAxes);
  const choices = [
    ...new Set([...keys.varying, ...settings]),
    ...keys.metrics.map((name) => lastOf(name, keys)),
    "index",
  ];
  const chosenX = choices.includes(place.x) ? place.x : "";
  const [first = "", ...others] = findings?.objectives ?? [];
  const goals = others.length > 0 ? [first, ...others] : [];
  const filter = { sweep: place.sweep, where: place.where };
  const { data, error } = useAnswer<Values>("values", {
    ...filter,
    column: [...new Set([...identity, ...settings, chosenX, objective.column, ...goals])],
    limit: mostTrials,
  });
  const trials = useMemo(
    () => (data ? trialsOf(data, objective) : []),
    [data, objective.column, objective.maximize],
  );
  const [hover, setHover] = useState<{ trial: Trial; x: number; y: number }>();

  const x = useMemo(() => {
    const variety = (name: string) => new Set(trials.map(({ cells }) => cells.get(name))).size;
    return chosenX || (settings.toSorted((a, b) => variety(b) - variety(a))[0] ?? "index");
  }, [trials, chosenX]);
  const contenders = useMemo(() => {
    if (!findings) return place.sweep ? [] : trials;
    return findings.means.length > 0 ? averaged(trials, findings.means, objective) : trials;
  }, [trials, findings, place.sweep]);
  const progress = useMemo(() => records(contenders), [contenders]);
  const best = progress.at(-1);
  const shared = { trials, focus: hover?.trial };
  const save = (name: string, ...columns: string[]) => (
    <Save
      name={name}
      own={{ svg: svgOf }}
      formats={["csv"]}
      fields={{ ...filter, column: [...new Set([...identity, ...columns])] }}
    />
  );
  const quoted = (word: string) => `'${word.replaceAll("'", "'\\''")}'`;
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
            <figcaption>
              <Legend maximize={objective.maximize} />
              {save("parallel", ...settings, objective.column)}
            </figcaption>
            <ParallelCoordinates {...shared} score={objective.column} settings={settings} />
          </figure>
          <figure class="card" aria-label="Scatter plot">
            <figcaption>
              <span>{objective.column}</span>
              <Select
                label="against"
                value={x}
                options={choices}
                onChange={(value) => go({ x: value })}
              />
              {save("scatter", x, objective.column)}
            </figcaption>
            <Scatter
              {...shared}
              x={x}
              y={objective.column}
              isSetting={keys.config.includes(x) || x === "index"}
            />
          </figure>
          <figure class="card" aria-label="Best so far">
            <figcaption>
              <span>Best so far, by trial</span>
              {best && (
                <a href={linkToRun(best.run.name)} data-run={best.run.name}>
                  {formatCell(best.score)}
                  {best.repeats && ` (mean of ${best.repeats})`} in trial {best.number}
                </a>
              )}
              {save("best", objective.column)}
            </figcaption>
            <Scatter
              trials={contenders}
              focus={contenders.find(({ run }) => run.name === hover?.trial.run.name)}
              y={objective.column}
              records={progress}
            />
          </figure>
          {others.map((other) => (
            <figure key={other} class="card" aria-label="Pareto front">
              <figcaption>
                <span>
                  {first} against {other}
                </span>
                <small>rings mark the {place.where && "whole sweep's "}Pareto front</small>
                {save("pareto", ...goals)}
              </figcaption>
              <Scatter {...shared} x={other} y={first} marked={findings?.front} />
            </figure>
          ))}
          {findings?.importance.map((each) => (
            <Importance
              key={each.metric}
              {...each}
              isFiltered={place.where !== ""}
              command={`xrun show ${quoted(place.sweep)}${by ? ` --by=${quoted(by)}` : ""}`}
            />
          ))}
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
              <th class="number">
                {(keys.config.includes(name) ? formatSetting : formatCell)(cell)}
              </th>
            </tr>
          ))}
        </Tooltip>
      )}
    </>
  );
}

function Legend({ maximize }: { maximize: boolean }) {
  const colours = `linear-gradient(90deg, ${[0, 0.25, 0.5, 0.75, 1].map(scoreColour).join()})`;
  return (
    <small class="key" role="note" aria-label="Legend">
      worst <i style={{ background: colours }} /> best ({maximize ? "highest" : "lowest"})<b>●</b>{" "}
      succeeded <b>○</b> any other status <b class="failed">×</b> no score
    </small>
  );
}
