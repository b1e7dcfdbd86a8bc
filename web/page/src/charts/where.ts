import type { Cell } from "../api.ts";
import type { Scale } from "./scale.ts";

/**
 * A filter that also asks for a column to lie on a stretch of its axis. Undefined if none of the
 * cells lies there.
 */
export function narrowed(
  where: string,
  column: string,
  cells: Cell[],
  scale: Scale,
  [low, high]: [number, number],
): string | undefined {
  const inside = [...new Set(cells)].filter((cell) => {
    const at = scale.place(cell);
    return at !== undefined && at >= low && at <= high;
  });
  if (inside.length === 0) return undefined;
  const key = /^[^\s=!<>~()]+(\([^()]*\))?$/.test(column) ? column : `\`${column}\``;
  let clause = inside.map((cell) => `${key}=${literal(cell)}`).join(" or ");
  if (scale.valueAt) {
    // An end of the axis that the drag has passed stays open, for the runs that are yet to come.
    const numbers = cells.filter((cell) => typeof cell === "number");
    const bounds = [
      ...(low > 0 ? [`${key}>=${rounded(scale.valueAt(low), numbers)}`] : []),
      ...(high < 1 ? [`${key}<=${rounded(scale.valueAt(high), numbers)}`] : []),
    ];
    if (bounds.length === 0) return undefined;
    clause = bounds.join(" and ");
  } else if (cells.every((cell) => typeof cell === "number" || scale.place(cell) === undefined)) {
    // One number has come so far.
    if (low <= 0 && high >= 1) return undefined;
    clause = `${key}${high >= 1 ? ">" : low <= 0 ? "<" : ""}=${String(inside[0])}`;
  }
  const bracketed = (text: string) => (/\bor\b/i.test(text) ? `(${text})` : text);
  return where ? `${bracketed(where)} and ${bracketed(clause)}` : clause;
}

/** The shortest form of a bound that leaves each of the numbers on its side. */
function rounded(bound: number, numbers: number[]): number {
  for (let digits = 3; digits < 17; digits++) {
    const short = Number(bound.toPrecision(digits));
    if (numbers.every((each) => Math.sign(each - short) === Math.sign(each - bound))) return short;
  }
  return bound;
}

function literal(cell: Cell): string {
  const text = String(cell);
  if (typeof cell === "number" || /^([a-z_][\w.]*|"[^"]*")$/i.test(text)) return text;
  return text.includes("'") ? `"${text}"` : `'${text}'`;
}
