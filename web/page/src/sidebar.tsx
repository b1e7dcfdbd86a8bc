import type { Overview, Sweep } from "./api.ts";
import { count, formatTime } from "./format.ts";
import { linkToSweep, usePlace } from "./place.ts";
import { switchTheme, theme } from "./theme.ts";

interface Props {
  overview?: Overview;
  onSearch: (text: string) => void;
  onMore: () => void;
}

export function Sidebar({ overview, onSearch, onMore }: Props) {
  const place = usePlace();
  const switchLabel = `Switch to the ${theme.use() === "dark" ? "light" : "dark"} theme`;
  return (
    <aside>
      <header>
        <h1 title={overview?.root}>xrun</h1>
        <button class="theme" title={switchLabel} aria-label={switchLabel} onClick={switchTheme} />
      </header>
      <a class="sweep" href={linkToSweep("")} aria-current={place.sweep === ""}>
        <b>All runs</b>
        <span class="faint">{overview?.runs.toLocaleString("en")}</span>
      </a>
      <input
        type="search"
        placeholder={`Search ${overview?.total ? count(overview.total, "sweep") : "sweeps"}`}
        aria-label="Search sweeps"
        onInput={(event) => onSearch(event.currentTarget.value)}
      />
      <nav aria-label="Sweeps">
        {overview?.sweeps.map((sweep) => (
          <SweepLink key={sweep.name} sweep={sweep} current={sweep.name === place.sweep} />
        ))}
        {overview?.more && <button onClick={onMore}>Show older</button>}
      </nav>
    </aside>
  );
}

function SweepLink({ sweep, current }: { sweep: Sweep; current: boolean }) {
  const parts = Object.entries(sweep.counts).filter(([, runs]) => runs > 0);
  const summary = parts.map(([state, runs]) => `${runs} ${state}`).join(", ");
  return (
    <a
      class="sweep"
      href={linkToSweep(sweep.name)}
      aria-current={current}
      title={[sweep.name, sweep.command, formatTime(sweep.created), summary].join("\n")}
    >
      <b>{sweep.given_name || sweep.name}</b>
      <span class="faint">{sweep.runs.toLocaleString("en")}</span>
      <code>{sweep.command.replace(/^xrun /, "")}</code>
      <span class="progress" role="img" aria-label={summary}>
        {parts.map(([state, runs]) => (
          <span key={state} class={state} style={{ flexGrow: runs }} />
        ))}
      </span>
    </a>
  );
}
