// All that the page shows follows from its place, which is the part of the URL after "#".
import { store } from "./store.ts";

const start = {
  sweep: "",
  view: "",
  where: "",
  sort: "",
  page: "",
  column: [] as string[],
  pick: [] as string[],
  // curves
  curve: [] as string[],
  smooth: "",
  log: "",
  from: "",
  to: "",
  axis: "",
  group: [] as string[],
  split: "",
  // pictures
  series: "",
  step: "",
  // a sweep's charts
  metric: "",
  goal: "",
  score: "",
  x: "",
  // configs
  same: "",
  // one run
  run: "",
  tab: "",
  rank: "",
  attempt: "",
  folder: "",
  file: "",
};

export type Place = typeof start;
export type Fields = Record<string, string | number | string[]>;

/** Leaves out what is empty, and repeats the name for each item of a list. */
export function encode(fields: Fields): string {
  const pairs = Object.entries(fields).flatMap(([name, value]) =>
    [value].flat().flatMap((item) => (item === "" ? [] : [[name, String(item)]])),
  );
  return new URLSearchParams(pairs).toString();
}

function read(): Place {
  const given = new URLSearchParams(location.hash.slice(1));
  const fields = Object.entries(start).map(([name, empty]) => [
    name,
    Array.isArray(empty) ? given.getAll(name) : (given.get(name) ?? ""),
  ]);
  return Object.fromEntries(fields) as Place;
}

const place = store(read());
addEventListener("hashchange", () => place.set(read()));

export const usePlace = () => place.use();

export function link(change: Partial<Place>): string {
  return `#${encode({ ...place.get(), ...change })}`;
}

/** Keys and steps differ between sweeps, so only the view and the picked runs come along. */
export function linkToSweep(sweep: string): string {
  const { view, pick, smooth } = place.get();
  return link({ ...start, sweep, view, pick, smooth });
}

/** With no run, this leads back to the table. A zoom suits only the curves that it was made in. */
export function linkToRun(run: string): string {
  return link({ run, tab: "", rank: "", attempt: "", folder: "", file: "", from: "", to: "" });
}

/** A step that the browser's Back button undoes. */
export function go(change: Partial<Place>) {
  history.pushState(null, "", link(change));
  place.set(read());
}

/** A small change, which gets no entry in the history. */
export function adjust(change: Partial<Place>) {
  history.replaceState(null, "", link(change));
  place.set(read());
}

export function toggled(list: string[], item: string): string[] {
  return list.includes(item) ? list.filter((other) => other !== item) : [...list, item];
}
