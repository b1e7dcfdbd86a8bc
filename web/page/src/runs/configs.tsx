import type { Run } from "../api.ts";
import { useAnswer } from "../fetching.ts";
import { formatCell, isSystemMetric, markOfMean } from "../format.ts";
import { adjust, linkToRun, usePlace } from "../place.ts";
import { seriesColour } from "../theme.ts";
import { Problem, Swatch, Toggle } from "../widgets.tsx";

const sections: Record<string, (run: Run) => [string, string][]> = {
  Config: (run) => run.config,
  Metrics: (run) =>
    run.metrics
      .filter(([name]) => !isSystemMetric(name))
      .map(([name, value, repeats]) => [name, String(value ?? "") + markOfMean(repeats)]),
  Run: (run) => [
    ["status", run.status],
    ["sweep", run.sweep_name || run.sweep],
    ["launcher", run.launcher],
    ["ranks", String(run.world_size)],
    ["commit", run.commit],
  ],
};

/** Runs side by side. A setting that differs from the first run's is marked. */
export function Configs(props: { runs: string[] }) {
  const { same, pick } = usePlace();
  const { data: runs, error } = useAnswer<Run[]>("details", { run: props.runs });
  if (!runs) return <Problem text={error} />;
  const showsAll = same !== "" || runs.length === 1;
  return (
    <>
      <div class="toolbar">
        <Toggle
          label="Show what is the same"
          on={showsAll}
          onChange={(on) => adjust({ same: on ? "1" : "" })}
        />
        {pick.length === 0 && (
          <span class="hint">The table's first runs. Tick rows to choose.</span>
        )}
      </div>
      <Problem text={error} />
      <div class="card scroller">
        <table class="configs" aria-label="Configs">
          <thead>
            <tr>
              <td class="pinned" />
              {runs.map(({ id, name }) => (
                <th>
                  <Swatch colour={seriesColour(props.runs.indexOf(name))} />
                  <a class="id" href={linkToRun(name)}>
                    {id}
                  </a>
                </th>
              ))}
            </tr>
          </thead>
          {Object.entries(sections).map(([title, entries]) => (
            <Section title={title} runs={runs.map((run) => new Map(entries(run)))} all={showsAll} />
          ))}
        </table>
      </div>
    </>
  );
}

function Section({
  title,
  runs,
  all,
}: {
  title: string;
  runs: Map<string, string>[];
  all: boolean;
}) {
  const shown = (value: string) =>
    title === "Metrics" ? value.replace(/^-?\d\S*/, (number) => formatCell(+number)) : value;
  const lines = [...new Set(runs.flatMap((run) => [...run.keys()]))]
    .map((key) => ({ key, values: runs.map((run) => run.get(key)) }))
    .filter(({ values }) => all || new Set(values).size > 1);
  return (
    <tbody>
      <tr class="section">
        <th class="pinned">{title}</th>
        <td class="faint" colSpan={runs.length}>
          {lines.length === 0 && "no differences"}
        </td>
      </tr>
      {lines.map(({ key, values }) => (
        <tr key={key}>
          <th class="pinned">{key}</th>
          {values.map((value) => {
            const text = value === undefined ? "–" : shown(value);
            return (
              <td title={value}>
                {title === "Metrics" || value === values[0] ? text : <mark>{text}</mark>}
              </td>
            );
          })}
        </tr>
      ))}
    </tbody>
  );
}
