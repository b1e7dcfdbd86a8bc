import type { Cell } from "../api.ts";
import { formatCell, formatSetting, formatTick } from "../format.ts";

export interface Tick {
  at: number;
  label: string;
}

/** Lays the values of one column along an axis that runs from 0 to 1. */
export interface Scale {
  /** Undefined for a cell that has no place, such as NaN on an axis of numbers. */
  place(cell: Cell | undefined): number | undefined;
  /** The opposite, on an axis of numbers. */
  valueAt?: (at: number) => number;
  ticks: Tick[];
}

const mostTicks = 10;
const notFinite = new Set<Cell>(["NaN", "Infinity", "-Infinity"]);

/**
 * Text gets evenly spaced places. Numbers get a linear axis, or a logarithmic one if they span
 * orders of magnitude and crowd at the low end.
 */
export function scaleOf(cells: Cell[], kind: "setting" | "measure" | "count"): Scale {
  const distinct = [...new Set(cells)].filter((cell) => cell !== null && !notFinite.has(cell));
  const numbers = distinct.filter((cell) => typeof cell === "number").sort((a, b) => a - b);
  if (numbers.length < distinct.length || numbers.length < 2) return categories(distinct, kind);
  const [low, high] = [numbers[0] ?? 0, numbers.at(-1) ?? 1];
  const quantile = (share: number) => numbers[Math.floor(share * (numbers.length - 1))] ?? low;
  const crowds =
    quantile(0.5) - low < (high - low) / 4 || (numbers.length > 20 && quantile(0.1) < high / 50);
  const isLog = kind !== "count" && low > 0 && high >= 15 * low && crowds;
  const warp = isLog ? Math.log : Number;
  const span = warp(high) - warp(low);
  const at = (value: number) => (warp(value) - warp(low)) / span;
  const ticks =
    kind === "setting" && numbers.length <= mostTicks
      ? numbers.map((value) => ({ at: at(value), label: formatSetting(value) }))
      : (isLog ? logTicks(low, high) : roundTicks(low, high, kind === "count" ? 1 : 0)).map(
          (value) => ({ at: at(value), label: formatTick(value) }),
        );
  return {
    place: (cell) => (typeof cell === "number" ? at(cell) : undefined),
    valueAt: (place) => (isLog ? Math.exp : Number)(warp(low) + place * span),
    ticks: ticks.reduce<Tick[]>(
      (kept, tick) => (tick.at - (kept.at(-1)?.at ?? -1) > 0.08 ? [...kept, tick] : kept),
      [],
    ),
  };
}

function categories(values: Cell[], kind: string): Scale {
  values.sort((a, b) => String(a).localeCompare(String(b), "en", { numeric: true }));
  const places = new Map<Cell | undefined, number>(
    values.map((value, i) => [value, (i + 0.5) / values.length]),
  );
  const stride = Math.ceil(values.length / mostTicks);
  return {
    place: (cell) => places.get(cell),
    ticks: [...places]
      .filter((_, i) => i % stride === 0)
      .map(([value, at]) => ({
        at,
        label: (kind === "measure" ? formatCell : formatSetting)(value),
      })),
  };
}

function roundTicks(low: number, high: number, leastStep: number): number[] {
  const rough = Math.max((high - low) / 6, leastStep);
  const unit = 10 ** Math.floor(Math.log10(rough));
  const step = unit * ([1, 2, 5].find((factor) => unit * factor >= rough) ?? 10);
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, i) => (first + i) * step);
}

export function logTicks(low: number, high: number): number[] {
  if (high < 10 * low) return roundTicks(low, high, 0);
  const first = Math.floor(Math.log10(low));
  const decades = Math.ceil(Math.log10(high)) - first;
  const stride = Math.ceil(decades / 7);
  return Array.from({ length: decades + 1 }, (_, i) => 10 ** (first + i * stride))
    .flatMap((power) => (decades > 4 ? [power] : [power, 3 * power]))
    .filter((value) => value >= low && value <= high);
}
