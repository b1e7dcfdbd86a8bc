import { useState } from "preact/hooks";

import { address, request, useAnswer } from "./fetching.ts";
import type { Fields } from "./place.ts";
import { Menu, Problem } from "./widgets.tsx";

const endings = { svg: "SVG", csv: "CSV", markdown: "Markdown", latex: "LaTeX" };
const suffixes: Partial<Record<Format, string>> = { markdown: "md", latex: "tex" };
type Format = keyof typeof endings;

interface Props {
  /** The file's name, less its ending. */
  name: string;
  /** What `xrun ls` or `xrun plot` is asked for, and in which formats. */
  fields?: Fields;
  formats?: Format[];
  /** What only the page can make, from the figure that holds the menu. */
  own?: Partial<Record<Format, (figure: Element) => string>>;
  command?: string;
}

/** A menu that saves a table or a chart, and shows the command that gives the same. */
export function Save({ name, fields, formats = [], own = {}, command }: Props) {
  const [error, setError] = useState("");
  const save = async (format: Format, figure: Element | null) => {
    const content =
      (figure && own[format]?.(figure)) ??
      (await (await request(address("export", { ...fields, format }))).blob());
    const link = document.createElement("a");
    link.href = URL.createObjectURL(new Blob([content], { type: "application/octet-stream" }));
    link.download = `${name.replace(/[^\w.-]+/g, "_")}.${suffixes[format] ?? format}`;
    link.click();
    setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
  };
  return (
    <Menu label="Save">
      {[...(Object.keys(own) as Format[]), ...formats].map((format) => (
        <div key={format} class="saving">
          <button
            onClick={({ currentTarget }) => {
              setError("");
              save(format, currentTarget.closest("figure")).catch((failure: unknown) =>
                setError(failure instanceof Error ? failure.message : "It cannot be saved."),
              );
            }}
          >
            {endings[format]}
          </button>
          {formats.includes(format) && <Command fields={{ ...fields, format }} />}
        </div>
      ))}
      {command && <code class="saving">{command}</code>}
      <Problem text={error} />
    </Menu>
  );
}

function Command({ fields }: { fields: Fields }) {
  const { data, error } = useAnswer<string>("command", fields);
  return <code>{data ?? error}</code>;
}

const looks = `fill fill-opacity stroke stroke-opacity stroke-width stroke-dasharray paint-order
  font-family font-size font-weight`.split(/\s+/);

/** Any colour of CSS as plain RGB, which every program that reads SVG takes. */
function plainColour(colour: string): string {
  const pixel = new OffscreenCanvas(1, 1).getContext("2d");
  if (!pixel) return colour;
  pixel.fillStyle = colour;
  pixel.fillRect(0, 0, 1, 1);
  return `rgb(${pixel.getImageData(0, 0, 1, 1).data.slice(0, 3).join()})`;
}

/** A figure's drawing as a file that needs no style sheet. */
export function svgOf(figure: Element): string {
  const drawing = figure.querySelector("svg");
  if (!drawing) return "";
  const copy = drawing.cloneNode(true) as SVGSVGElement;
  const copies = copy.querySelectorAll("*");
  const colours = new Map<string, string>();
  drawing.querySelectorAll("*").forEach((original, i) => {
    const style = getComputedStyle(original);
    for (const name of ["class", "style", "href", "tabindex"]) copies[i]?.removeAttribute(name);
    for (const name of looks) {
      const value = style.getPropertyValue(name);
      if (value.startsWith("okl") && !colours.has(value)) colours.set(value, plainColour(value));
      copies[i]?.setAttribute(name, colours.get(value) ?? value);
    }
    if (original.matches(".brush, .focus")) copies[i]?.remove();
  });
  const ground = document.createElementNS("http://www.w3.org/2000/svg", "rect");
  for (const side of ["width", "height"] as const) {
    copy.setAttribute(side, String(drawing.getBoundingClientRect()[side]));
    ground.setAttribute(side, "100%");
  }
  ground.setAttribute("fill", getComputedStyle(figure).backgroundColor);
  copy.removeAttribute("style");
  copy.prepend(ground);
  return new XMLSerializer().serializeToString(copy);
}
