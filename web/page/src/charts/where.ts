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
  const numbers = inside.filter((cell) => typeof cell === "number");
  const key = /^[^\s=!<>~()]+(\([^()]*\))?$/.test(column) ? column : `\`${column}\``;
  const clause =
    numbers.length === inside.length && numbers.length > 1
      ? `${key}>=${Math.min(...numbers)} and ${key}<=${Math.max(...numbers)}`
      : inside.map((cell) => `${key}=${literal(cell)}`).join(" or ");
  const bracketed = (text: string) => (/\bor\b/i.test(text) ? `(${text})` : text);
  return where ? `${bracketed(where)} and ${bracketed(clause)}` : clause;
}

function literal(cell: Cell): string {
  const text = String(cell);
  if (typeof cell === "number" || /^[a-z_][\w.]*$/i.test(text)) return text;
  return text.includes("'") ? `"${text}"` : `'${text}'`;
}
