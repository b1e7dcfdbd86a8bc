import { useEffect, useState } from "preact/hooks";

import type { Overview } from "./api.ts";
import { outage, useAnswer } from "./fetching.ts";
import { usePlace } from "./place.ts";
import { RunPage } from "./run/run-page.tsx";
import { RunsPage } from "./runs/runs-page.tsx";
import { Sidebar } from "./sidebar.tsx";
import { Empty, Problem } from "./widgets.tsx";

export function App() {
  const { run, sweep } = usePlace();
  const [wanted, setWanted] = useState({ search: "", limit: 30 });
  const { data: overview, error } = useAnswer<Overview>("overview", wanted);
  useEffect(() => {
    document.title = `${run || sweep || "All runs"} · xrun`;
  }, [run, sweep]);
  return (
    <>
      <Sidebar
        overview={overview}
        onSearch={(search) => setWanted({ ...wanted, search })}
        onMore={() => setWanted({ ...wanted, limit: 2 * wanted.limit })}
      />
      <main>
        <Problem text={outage.use() || error} />
        {overview?.total === 0 ? (
          <Welcome root={overview.root} />
        ) : run ? (
          <RunPage key={run} name={run} />
        ) : (
          <RunsPage key={sweep} />
        )}
      </main>
    </>
  );
}

function Welcome({ root }: { root: string }) {
  return (
    <Empty title="No runs yet">
      <p>
        This page watches <code>{root}</code>. Start a sweep, and it appears here.
      </p>
      <pre>
        <span class="faint"># with the built-in trainer</span>
        {"\nxrun train -m lr=0.1,0.03,0.01\n\n"}
        <span class="faint"># or with your own program</span>
        {"\nxrun run -m +lr=0.1,0.01 -- python train.py --lr '${lr}'"}
      </pre>
      <p>
        Are your runs somewhere else? Start <code>xrun ui --root FOLDER</code>.
      </p>
    </Empty>
  );
}
