import type { Cell, Named } from "./api.ts";

/** Four significant digits, but whole numbers in full. */
export function formatNumber(value: number): string {
  const size = Math.abs(value);
  if (Number.isSafeInteger(value)) return String(value);
  if (size < 1e-4 || size >= 1e9) return value.toExponential(3).replace(/\.?0+e/, "e");
  return String(size >= 1000 ? Math.round(value) : Number(value.toPrecision(4)));
}

export function formatCell(cell: Cell | undefined): string {
  return typeof cell === "number" ? formatNumber(cell) : (cell ?? "");
}

/** A setting is never rounded. */
export function formatSetting(cell: Cell | undefined): string {
  return String(cell ?? "");
}

/** What follows a value that is the mean of so many repeats. */
export function markOfMean(repeats = 1): string {
  return repeats > 1 ? ` (mean of ${repeats})` : "";
}

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 7 });

/** A tick of an axis, in full, since its neighbour may differ only in the last digit. */
export function formatTick(value: number): string {
  const size = Math.abs(value);
  if (size >= 1e12 || (size > 0 && size < 1e-4))
    return value.toExponential(9).replace(/\.?0+e/, "e");
  return size >= 1e4 ? compact.format(value) : String(Number(value.toPrecision(10)));
}

export function count(number: number, noun: string): string {
  return `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
}

const dateAndTime = new Intl.DateTimeFormat("en-GB", { dateStyle: "medium", timeStyle: "medium" });

export function formatTime(seconds: number): string {
  return dateAndTime.format(seconds * 1000);
}

export function formatDuration(seconds: number): string {
  const part = (unit: number, wrap = Infinity) => Math.floor(seconds / unit) % wrap;
  const padded = (unit: number, wrap: number) => String(part(unit, wrap)).padStart(2, "0");
  if (seconds < 60) return `${seconds.toFixed(1)}s`;
  if (seconds < 3600) return `${part(60)}m ${padded(1, 60)}s`;
  if (seconds < 86400) return `${part(3600)}h ${padded(60, 60)}m`;
  return `${part(86400)}d ${padded(3600, 24)}h`;
}

export function formatBytes(bytes: number): string {
  const units = ["B", "KiB", "MiB", "GiB", "TiB"];
  const power = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), units.length - 1);
  return `${(bytes / 1024 ** power).toFixed(power === 0 ? 0 : 1)} ${units[power] ?? ""}`;
}

/** Cuts out the middle, since long keys and paths tend to differ at their ends. */
export function shorten(text: string, length: number): string {
  const kept = Math.max(Math.floor(length) - 1, 2);
  if (text.length <= kept + 1) return text;
  const head = Math.floor(kept / 3);
  return `${text.slice(0, head)}…${text.slice(head - kept)}`;
}

/** SWEEP/INDEX, by the name that the user has given the sweep. */
export function givenName({ sweep, sweep_name, index }: Named): string {
  return `${sweep_name || sweep}/${index}`;
}

/** What sets a run apart from the others, or else its id. */
export function describe(run: Named, all: Named[]): string {
  const tidy = (override: string) => override.replace(/^\++/, "");
  const own = run.swept.filter(
    (one) => all.length === 1 || all.some(({ swept }) => !swept.includes(one)),
  );
  const hasTwin = all.some((other) => other !== run && other.swept.join() === run.swept.join());
  return [...(hasTwin ? [run.id] : []), ...own.map(tidy)].join(" ") || run.id;
}

/** These tell what the hardware did, and are shown only where they are asked for. */
export const isSystemMetric = (name: string) => name.startsWith("system/");
