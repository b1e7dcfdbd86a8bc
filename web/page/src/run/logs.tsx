import type { Run } from "../api.ts";
import { go, usePlace } from "../place.ts";
import { Empty, Select } from "../widgets.tsx";
import { DownloadLink, TextFile } from "./text.tsx";

export function Logs({ run }: { run: Run }) {
  const { attempt, ...place } = usePlace();
  const rank = place.rank || "0";
  if (run.attempts.length === 0) return <Empty title="This run has not started" />;
  const path = `logs/rank${rank}.log`;
  return (
    <>
      <div class="toolbar">
        <Select
          label="Rank"
          value={rank}
          options={Array.from({ length: run.world_size }, (_, i) => String(i))}
          onChange={(value) => go({ rank: value })}
        />
        {run.attempts.length > 1 && (
          <Select
            label="Attempt"
            value={attempt || "all"}
            options={["all", ...run.attempts.map((_, i) => String(i))]}
            onChange={(value) => go({ attempt: value === "all" ? "" : value })}
          />
        )}
        <span class="faint">
          {run.attempts.at(attempt ? Number(attempt) : -1)?.ranks[Number(rank)]?.host}
        </span>
        <DownloadLink run={run.name} path={path} />
      </div>
      <div class="card viewer">
        <TextFile key={path + attempt} run={run.name} path={path} attempt={attempt} follows />
      </div>
    </>
  );
}
