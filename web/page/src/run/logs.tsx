import type { Run } from "../api.ts";
import { go, usePlace } from "../place.ts";
import { Empty, Select } from "../widgets.tsx";
import { DownloadLink, Tail } from "./tail.tsx";

export function Logs({ run }: { run: Run }) {
  const rank = usePlace().rank || "0";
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
        <span class="faint">{run.attempts.at(-1)?.ranks[Number(rank)]?.host}</span>
        <DownloadLink run={run.name} path={path} />
      </div>
      <div class="card viewer">
        <Tail key={path} run={run.name} path={path} follows />
      </div>
    </>
  );
}
