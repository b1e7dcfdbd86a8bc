import { useLayoutEffect, useState } from "preact/hooks";

import type { Keys, Listing } from "../api.ts";
import { Curves } from "../charts/curves.tsx";
import { Pictures } from "../charts/pictures.tsx";
import { SweepCharts } from "../charts/sweep-charts.tsx";
import { lastOf } from "../charts/trials.ts";
import { useAnswer } from "../fetching.ts";
import { count } from "../format.ts";
import { adjust, go, usePlace } from "../place.ts";
import { Save } from "../saving.tsx";
import { Picker, Problem, Remarks, Tabs } from "../widgets.tsx";
import { Configs } from "./configs.tsx";
import { RunsTable } from "./table.tsx";

const rowsOnPage = 100;
const drawnByDefault = 6;
const views = {
  "": "Table",
  curves: "Curves",
  sweep: "Sweep",
  images: "Images",
  configs: "Configs",
};

/** The table of runs, under the charts or configs of the view that is open. */
export function RunsPage() {
  const place = usePlace();
  const page = Math.max(Math.trunc(Number(place.page)) || 1, 1);
  // The default columns keep their places, whatever later runs bring.
  const [keep, setKeep] = useState<string[]>([]);
  const listing = useAnswer<Listing>("runs", {
    sweep: place.sweep,
    where: place.where,
    sort: place.sort,
    column: place.column,
    offset: (page - 1) * rowsOnPage,
    limit: rowsOnPage,
    keep,
    lenient: 1,
  });
  useLayoutEffect(() => {
    if (listing.current && listing.data?.total && place.column.length === 0)
      setKeep(listing.data.columns);
  }, [listing.data]);
  const keys = useAnswer<Keys>("keys", { sweep: place.sweep }).data;
  const first = listing.data?.rows.slice(0, drawnByDefault).map(({ name }) => name) ?? [];
  const drawn = place.pick.length > 0 ? place.pick : first;
  const hasView =
    place.view === "sweep" ||
    (["curves", "images", "configs"].includes(place.view) && drawn.length > 0);
  return (
    <>
      <header class="heading">
        <h2 title={place.sweep}>{listing.data?.given_name || place.sweep || "All runs"}</h2>
        <code title={listing.data?.command}>{listing.data?.command}</code>
        <Tabs field="view" value={place.view} tabs={views} />
      </header>
      {listing.data && keys && hasView && (
        <section class="view">
          {place.view === "curves" && <Curves runs={drawn} keys={keys} />}
          {place.view === "images" && <Pictures runs={drawn} />}
          {place.view === "sweep" && <SweepCharts keys={keys} />}
          {place.view === "configs" && <Configs runs={drawn} />}
        </section>
      )}
      <div class="toolbar above-table">
        <Filter where={place.where} />
        {place.pick.length > 0 && (
          <button onClick={() => go({ pick: [] })}>Unpick {count(place.pick.length, "run")}</button>
        )}
        <Picker
          label="Columns"
          groups={keys ? columnGroups(keys) : {}}
          chosen={listing.data && place.column.length === 0 ? listing.data.columns : place.column}
          onChange={(column) => adjust({ column })}
        />
        {listing.data && (
          <Save
            name="runs"
            formats={["csv", "markdown", "latex"]}
            fields={{
              sweep: place.sweep,
              where: place.where,
              sort: listing.data.sort,
              column: ["id", "status", ...listing.data.columns],
            }}
          />
        )}
        {listing.data && <Pager page={page} total={listing.data.total} />}
      </div>
      <Problem text={listing.error} />
      <Remarks lines={listing.data?.notices} />
      {listing.data && (
        <RunsTable
          listing={listing.data}
          stale={!listing.current || listing.error !== undefined}
          drawn={
            (place.view === "curves" && place.group.length === 0) || place.view === "configs"
              ? drawn
              : []
          }
        />
      )}
    </>
  );
}

function columnGroups(keys: Keys): Record<string, string[]> {
  return {
    Metrics: keys.metrics.map((metric) => lastOf(metric, keys)),
    Config: [...new Set([...keys.varying, ...keys.config])],
    Run: keys.fields,
    Extremes: keys.metrics.flatMap((metric) => [`max(${metric})`, `min(${metric})`]),
  };
}

function Filter({ where }: { where: string }) {
  const [draft, setDraft] = useState(where);
  // A later effect could undo a keystroke.
  useLayoutEffect(() => setDraft(where), [where]);
  const apply = (text: string) => {
    if (text.trim() !== where) go({ where: text.trim(), page: "" });
  };
  return (
    <input
      class="filter"
      type="search"
      aria-label="Filter"
      placeholder="Filter, such as: lr<0.05 and val/accuracy>0.9 and status=succeeded"
      spellcheck={false}
      value={draft}
      onInput={({ currentTarget: { value } }) => {
        setDraft(value);
        if (value === "") apply(value);
      }}
      // By default Escape would empty the box, and so drop the filter.
      onKeyDown={(event) => {
        if (event.key !== "Escape") return;
        event.preventDefault();
        setDraft(where);
      }}
      onChange={(event) => apply(event.currentTarget.value)}
    />
  );
}

function Pager({ page, total }: { page: number; total: number }) {
  const pages = Math.ceil(total / rowsOnPage);
  const turnTo = (next: number) => go({ page: next > 1 ? String(next) : "" });
  return (
    <div class="pager">
      <output>{count(total, "run")}</output>
      {(pages > 1 || page > 1) && (
        <>
          <button
            aria-label="Previous page"
            disabled={page === 1}
            onClick={() => turnTo(Math.min(page - 1, pages))}
          >
            ‹
          </button>
          {page} / {pages.toLocaleString("en")}
          <button aria-label="Next page" disabled={page >= pages} onClick={() => turnTo(page + 1)}>
            ›
          </button>
        </>
      )}
    </div>
  );
}
