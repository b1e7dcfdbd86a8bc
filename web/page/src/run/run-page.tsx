import type { Failure, Named, Run } from "../api.ts";
import { Curves } from "../charts/curves.tsx";
import { Pictures } from "../charts/pictures.tsx";
import { useAnswer } from "../fetching.ts";
import {
  formatCell,
  formatDuration,
  formatTime,
  givenName,
  isSystemMetric,
  markOfMean,
} from "../format.ts";
import { link, linkToRun, linkToSweep, usePlace } from "../place.ts";
import { RunsPage } from "../runs/runs-page.tsx";
import { Problem, StatusLabel, Tabs, Tags } from "../widgets.tsx";
import { Attempts, Ranks } from "./attempts.tsx";
import { Files } from "./files.tsx";
import { Logs } from "./logs.tsx";

const tabs = {
  "": "Overview",
  curves: "Curves",
  images: "Images",
  system: "System",
  logs: "Logs",
  attempts: "Attempts",
  files: "Files",
};

export function RunPage({ name }: { name: string }) {
  const { tab } = usePlace();
  const { data, error, isGone } = useAnswer<Run[]>("details", { run: name, family: 1 });
  const run = data?.[0];
  if (isGone) {
    return (
      <>
        <Problem text={`The run ${name} is gone.`} />
        <RunsPage />
      </>
    );
  }
  return (
    <>
      <header class="heading">
        <a class="back" href={linkToRun("")}>
          ‹ Runs
        </a>
        <h2 class="id">{run?.id}</h2>
        {run && <StatusLabel status={run.status} />}
        <code title={run?.swept.join(" ")}>{run?.swept.join(" ")}</code>
        <Tabs field="tab" value={tab} tabs={tabs} />
      </header>
      <Problem text={error} />
      {run && (
        <section class="view whole">
          {tab === "" && <Overview run={run} />}
          {tab === "curves" && <Curves runs={[run.name]} />}
          {tab === "images" && <Pictures runs={[run.name]} />}
          {tab === "system" && <Curves runs={[run.name]} system />}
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
    waiting: run.waiting,
    sweep: <a href={linkToSweep(run.sweep)}>{run.sweep_name || run.sweep}</a>,
    index: String(run.index),
    parent: run.family?.parent ? (
      <Relative run={run.family.parent} />
    ) : (
      run.parent_id && `${run.parent_id} (removed)`
    ),
    children: run.family?.children.length && (
      <>
        {run.family.children.map((child) => (
          <Relative key={child.name} run={child} />
        ))}
        {run.family.total > run.family.children.length && `The filter parent=${run.id} lists all.`}
      </>
    ),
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
  const metrics = (ofSystem: boolean) =>
    run.metrics
      .filter(([key]) => isSystemMetric(key) === ofSystem)
      .map(([key, value, repeats]): Fact => [
        key,
        <span title={String(value ?? "")}>{formatCell(value) + markOfMean(repeats)}</span>,
      ]);
  const last = run.attempts.length - 1;
  return (
    <div class="overview">
      {run.failure && <FirstCause failure={run.failure} attempt={last} />}
      <div>
        <Facts title="Metrics" facts={metrics(false)} />
        <Facts title="Run" facts={Object.entries(facts).filter(([, value]) => value)} />
        {run.world_size > 1 && last >= 0 && (
          <section class="card" aria-label="Ranks">
            <h3>Ranks</h3>
            <Ranks run={run} attempt={last} />
          </section>
        )}
        {metrics(true).length > 0 && <Facts title="System" facts={metrics(true)} />}
      </div>
      <Facts title="Config" facts={run.config} />
    </div>
  );
}

function Relative({ run }: { run: Named }) {
  return (
    <div>
      <a href={linkToRun(run.name)}>{givenName(run)}</a> <StatusLabel status={run.status} />
    </div>
  );
}

function FirstCause({ failure, attempt }: { failure: Failure; attempt: number }) {
  return (
    <section class="card cause" aria-label="First cause">
      <h3>
        {failure.reason}
        {failure.rank !== null && (
          <a href={link({ tab: "logs", rank: String(failure.rank), attempt: String(attempt) })}>
            Open its log
          </a>
        )}
      </h3>
      {failure.log && <pre>{failure.log}</pre>}
    </section>
  );
}

type Fact = [string, preact.ComponentChild];

function Facts({ title, facts }: { title: string; facts: Fact[] }) {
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
