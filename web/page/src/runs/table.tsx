import { useLayoutEffect, useRef } from "preact/hooks";

import type { Cell, Listing, Row } from "../api.ts";
import { formatCell, formatDuration, formatTime, markOfMean } from "../format.ts";
import { adjust, go, linkToRun, linkToSweep, toggled, usePlace } from "../place.ts";
import { seriesColour } from "../theme.ts";
import { Empty, StatusLabel, Swatch, Tags } from "../widgets.tsx";

interface Props {
  listing: Listing;
  stale: boolean;
  /** The runs in the view above, in the order of their colours. */
  drawn: string[];
}

export function RunsTable({ listing: { columns, rows }, stale, drawn }: Props) {
  const { sweep, pick, where, page, sort } = usePlace();
  const scroller = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => scroller.current?.scrollTo({ top: 0 }), [where, sort, page]);
  if (rows.length === 0) {
    return (
      <Empty title="No runs match">
        {(where || page) && <button onClick={() => go({ where: "", page: "" })}>Show all</button>}
      </Empty>
    );
  }
  const numeric = columns.map((_, i) => rows.some(({ cells }) => typeof cells[i] === "number"));
  const line = (row: Row) => (
    <tr key={row.name} class={pick.includes(row.name) ? "picked" : ""}>
      <td class="pinned">
        <input
          type="checkbox"
          aria-label={`Pick ${row.name}`}
          checked={pick.includes(row.name)}
          onChange={() => adjust({ pick: toggled(pick, row.name) })}
        />
        <Swatch colour={drawn.includes(row.name) ? seriesColour(drawn.indexOf(row.name)) : ""} />
        <a class="id" href={linkToRun(row.name)}>
          {row.id}
        </a>
        <Tags tags={row.tags} />
      </td>
      {!sweep && (
        <td>
          <a class="faint" href={linkToSweep(row.sweep)}>
            {row.sweep_name || row.sweep}
          </a>
        </td>
      )}
      <td class="number faint">{row.index}</td>
      <td>
        <StatusLabel status={row.status} />
      </td>
      {row.cells.map((cell, i) => (
        <td class={numeric[i] ? "number" : ""} title={row.literals[i] ?? String(cell ?? "")}>
          {row.literals[i] ?? show(columns[i], cell) + markOfMean(row.repeats[i])}
        </td>
      ))}
      <td class="rest" />
    </tr>
  );
  return (
    <div class="scroller runs" aria-busy={stale} ref={scroller}>
      <table aria-label="Runs">
        <thead>
          <tr>
            <Heading name="id" class="pinned" />
            {!sweep && <Heading name="sweep" />}
            <Heading name="index" class="number" />
            <Heading name="status" />
            {columns.map((name, i) => (
              <Heading key={name} name={name} class={numeric[i] ? "number" : ""} />
            ))}
            <td class="rest" />
          </tr>
        </thead>
        <tbody>{rows.map(line)}</tbody>
      </table>
    </div>
  );
}

function show(column: string | undefined, cell: Cell): string {
  if (typeof cell === "number" && column === "duration") return formatDuration(cell);
  if (typeof cell === "number" && (column === "started" || column === "ended"))
    return formatTime(cell);
  return formatCell(cell);
}

/** Clicks sort downwards, then upwards, then not at all. */
function Heading(props: { name: string; class?: string }) {
  const { sort } = usePlace();
  const [down, up] = [`-${props.name}`, props.name];
  const next = sort === down ? up : sort === up ? "" : down;
  return (
    <th
      class={props.class}
      title={props.name}
      aria-sort={sort === down ? "descending" : sort === up ? "ascending" : undefined}
    >
      <button onClick={() => go({ sort: next, page: "" })}>{props.name}</button>
    </th>
  );
}
