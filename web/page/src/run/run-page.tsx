import type { Failure, Run } from "../api.ts";
import { Curves } from "../charts/curves.tsx";
import { useAnswer } from "../fetching.ts";
import { asShown, formatCell, formatDuration, formatTime, markOfMean } from "../format.ts";
import { link, linkToSweep, usePlace } from "../place.ts";
import { Problem, StatusLabel, Tabs, Tags } from "../widgets.tsx";
import { Attempts } from "./attempts.tsx";
import { Files } from "./files.tsx";
import { Logs } from "./logs.tsx";

const tabs = {
  "": "Overview",
  curves: "Curves",
  logs: "Logs",
  attempts: "Attempts",
  files: "Files",
};

export function RunPage({ name }: { name: string }) {
  const { tab } = usePlace();
  const { data, error } = useAnswer<Run[]>("details", { run: name });
  const run = data?.[0];
  return (
    <>
      <header class="heading">
        <a class="back" href={link({ run: "", tab: "", rank: "", folder: "", file: "" })}>
          ‹ Runs
        </a>
        <h2 class="id">{run?.id}</h2>
        {run && <StatusLabel status={run.status} />}
        <code>{run?.swept.join(" ")}</code>
        <Tabs field="tab" value={tab} tabs={tabs} />
      </header>
      <Problem text={error} />
      {run && (
        <section class="view whole">
          {tab === "" && <Overview run={run} />}
          {tab === "curves" && <Curves runs={[run.name]} />}
          {tab === "logs" && <Logs run={run} />}
          {tab === "attempts" && <Attempts run={run} />}
          {tab === "files" && <Files run={run.name} />}
        </section>
      )}
    </>
  );
}

function Overview({ run }: { run: Run }) {
  const facts = {
    sweep: <a href={linkToSweep(run.sweep)}>{run.sweep}</a>,
    index: String(run.index),
    overrides: run.overrides.join(" "),
    tags: run.tags.length > 0 && <Tags tags={run.tags} />,
    note: run.note,
    notices: run.notices.join("; "),
    launcher: run.launcher,
    ranks: String(run.world_size),
    attempts: String(run.attempts.length),
    started: run.started !== null && formatTime(run.started),
    duration: run.started !== null && run.ended !== null && formatDuration(run.ended - run.started),
    commit: run.commit,
    directory: run.dir,
    "to repeat it": <code>{run.repeat}</code>,
  };
  return (
    <div class="overview">
      {run.failure && <FirstCause failure={run.failure} />}
      <div>
        <Facts
          title="Metrics"
          facts={run.metrics.map(([key, value, repeats]) => [
            key,
            formatCell(value) + markOfMean(repeats),
          ])}
        />
        <Facts title="Run" facts={Object.entries(facts).filter(([, value]) => value)} />
      </div>
      <Facts title="Config" facts={run.config} />
    </div>
  );
}

function FirstCause({ failure }: { failure: Failure }) {
  return (
    <section class="card cause" aria-label="First cause">
      <h3>
        {failure.reason}
        {failure.rank !== null && (
          <a href={link({ tab: "logs", rank: String(failure.rank) })}>Open its log</a>
        )}
      </h3>
      {failure.log && <pre>{asShown(failure.log)}</pre>}
    </section>
  );
}

function Facts({ title, facts }: { title: string; facts: [string, preact.ComponentChild][] }) {
  return (
    <section class="card" aria-label={title}>
      <h3>{title}</h3>
      <dl>
        {facts.length === 0 && <dt>none</dt>}
        {facts.map(([name, value]) => (
          <>
            <dt>{name}</dt>
            <dd>{value}</dd>
          </>
        ))}
      </dl>
    </section>
  );
}
