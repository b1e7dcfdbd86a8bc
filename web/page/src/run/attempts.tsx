import type { Rank, Run } from "../api.ts";
import { formatDuration, formatTime } from "../format.ts";
import { link } from "../place.ts";
import { Empty } from "../widgets.tsx";

/** Newest first. */
export function Attempts({ run }: { run: Run }) {
  if (run.attempts.length === 0) return <Empty title="This run has not started" />;
  return (
    <div class="attempts">
      {run.attempts
        .map((attempt, i) => (
          <section key={i} class="card" aria-label={`Attempt ${i}`}>
            <h3>
              Attempt {i}
              <span class="faint">
                {formatTime(attempt.started)}
                {attempt.ended !== null &&
                  `, for ${formatDuration(attempt.ended - attempt.started)}`}
              </span>
            </h3>
            {attempt.failure && (
              <div class="cause">
                <h4>{attempt.failure.reason}</h4>
                {attempt.failure.log && <pre>{attempt.failure.log}</pre>}
              </div>
            )}
            <Ranks run={run} attempt={i} />
          </section>
        ))
        .reverse()}
    </div>
  );
}

/** Each rank's host and state in one attempt. */
export function Ranks({ run, attempt }: { run: Run; attempt: number }) {
  const isLive = run.status === "running" && attempt === run.attempts.length - 1;
  const logOf = (rank: number) =>
    link({ tab: "logs", rank: String(rank), attempt: String(attempt) });
  return (
    <table class="ranks">
      <tbody>
        {run.attempts[attempt]?.ranks.map((rank) => (
          <tr>
            <td>
              <a href={logOf(rank.rank)}>rank {rank.rank}</a>
            </td>
            <td>{rank.host}</td>
            <td>{endOf(rank) ?? (isLive ? "running" : "no end recorded")}</td>
            <td class="rest" />
          </tr>
        ))}
      </tbody>
    </table>
  );
}

function endOf({ exit_code, signal }: Rank): string | undefined {
  if (signal !== null) return `killed by signal ${signal}`;
  return exit_code === null ? undefined : `exit code ${exit_code}`;
}
