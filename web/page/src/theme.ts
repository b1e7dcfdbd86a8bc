import { store } from "./store.ts";

const prefersDark = matchMedia("(prefers-color-scheme: dark)");

/** The system's, until the user chooses one. */
export const theme = store("");

function apply() {
  const name = localStorage.getItem("theme") ?? (prefersDark.matches ? "dark" : "light");
  document.documentElement.dataset.theme = name;
  theme.set(name);
}

apply();
prefersDark.addEventListener("change", apply);

export function switchTheme() {
  localStorage.setItem("theme", theme.get() === "dark" ? "light" : "dark");
  apply();
}

/** A colour of the style sheet, for a canvas. */
export function themeColour(name: string): string {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
}

const palette = "4c6ef5 f76707 12b886 e64980 9c5cf0 e0a800 15aabf 74b816 a5714e 868e96".split(" ");

/** The colour of the run at this position among those drawn. It suits both themes. */
export function seriesColour(position: number): string {
  return `#${palette[position % palette.length] ?? ""}`;
}

/** From the worst score, at 0, to the best, at 1. */
export function scoreColour(merit: number): string {
  return `color-mix(in oklch, var(--best) ${Math.round(100 * merit)}%, var(--worst))`;
}
