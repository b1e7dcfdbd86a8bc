// Draws curves on a canvas, and finds the point under the pointer.
import type { Curve } from "../api.ts";

export interface Line extends Curve {
  label: string;
  colour: string;
}

type Values = (number | null)[];

/** Where a step and a value are on the canvas, in its own pixels. */
export interface Frame {
  x: (step: number) => number;
  y: (value: number) => number;
  log: boolean;
}

export const canDraw = (value: number | null | undefined, log: boolean): value is number =>
  typeof value === "number" && (!log || value > 0);

function edgeOf({ values, deviations }: Line, sign: number): Values {
  return values.map((value, i) => {
    const deviation = deviations?.[i];
    return value === null || typeof deviation !== "number" ? null : value + sign * deviation;
  });
}

/** The lowest and highest of all that is drawn between two steps, also where a line only passes. */
export function extent(lines: Line[], from: number, to: number, log: boolean): [number, number] {
  let [low, high] = [Infinity, -Infinity];
  const include = (value: number) => ([low, high] = [Math.min(low, value), Math.max(high, value)]);
  for (const line of lines) {
    const band = line.deviations ? [edgeOf(line, -1), edgeOf(line, 1)] : [];
    for (const values of [line.values, line.smoothed ?? [], ...band]) {
      line.steps.forEach((step, i) => {
        const [value, next, nextStep = step] = [values[i], values[i + 1], line.steps[i + 1]];
        if (!canDraw(value, log)) return;
        if (step >= from && step <= to) include(value);
        if (!canDraw(next, log)) return;
        for (const end of [from, to].filter((each) => step < each && each < nextStep)) {
          const share = (end - step) / (nextStep - step);
          include(log ? value * (next / value) ** share : value + (next - value) * share);
        }
      });
    }
  }
  return [low, high];
}

/** The stretches of points that have no gap, as positions in the lists. */
function stretches(values: Values, log: boolean): number[][] {
  const all: number[][] = [];
  values.forEach((value, i) => {
    if (!canDraw(value, log)) return;
    if (!canDraw(values[i - 1], log)) all.push([]);
    all.at(-1)?.push(i);
  });
  return all;
}

export function draw(pen: CanvasRenderingContext2D, line: Line, frame: Frame, alpha: number) {
  const at = (values: Values, i: number) =>
    [frame.x(line.steps[i] ?? 0), frame.y(values[i] ?? 0)] as const;
  const stroke = (values: Values, width: number, strength: number) => {
    pen.globalAlpha = alpha * strength;
    pen.lineWidth = width * devicePixelRatio;
    for (const stretch of stretches(values, frame.log)) {
      pen.beginPath();
      for (const i of stretch) pen.lineTo(...at(values, i));
      if (stretch.length > 1) pen.stroke();
      else {
        pen.arc(...at(values, stretch[0] ?? 0), 2.5 * devicePixelRatio, 0, 2 * Math.PI);
        pen.fill();
      }
    }
  };
  pen.strokeStyle = pen.fillStyle = line.colour;
  pen.lineJoin = "bevel";
  if (line.deviations) {
    // On a log scale, a band that reaches below 0 runs off the bottom.
    const lower = edgeOf(line, -1).map((value) => (canDraw(value, frame.log) ? value : 1e-300));
    const upper = edgeOf(line, 1);
    pen.globalAlpha = alpha * 0.18;
    for (const stretch of stretches(upper, frame.log)) {
      pen.beginPath();
      for (const i of stretch) pen.lineTo(...at(upper, i));
      for (const i of stretch.toReversed()) pen.lineTo(...at(lower, i));
      pen.fill();
    }
  }
  // A thin line is far quicker to draw, and thousands of points need no more.
  const width = line.steps.length > 1000 ? 1 : 1.5;
  const isWhole = (i: number) => (line.counts?.[i] ?? line.repeats) === line.repeats;
  const lacksRuns = line.steps.some((_, i) => !isWhole(i));
  stroke(line.values, line.smoothed ? 1 : width, line.smoothed ? 0.22 : lacksRuns ? 0.4 : 1);
  if (lacksRuns) {
    const whole = line.values.map((value, i) => (isWhole(i) ? value : null));
    stroke(whole, width, 1);
  }
  if (line.smoothed) stroke(line.smoothed, 1.5, 1);

  pen.globalAlpha = alpha * 0.7;
  pen.lineWidth = devicePixelRatio;
  pen.setLineDash([4, 4]);
  for (const step of line.restarts ?? []) {
    pen.beginPath();
    pen.moveTo(frame.x(step), 0);
    pen.lineTo(frame.x(step), pen.canvas.height);
    pen.stroke();
  }
  pen.setLineDash([]);
}

/** The position of the point in the pointer's column that is nearest to it, or else the next one. */
export function nearest({ steps, values }: Line, frame: Frame, x: number, y: number): number {
  const reach = 4 * devicePixelRatio;
  let [best, least] = [0, Infinity];
  steps.forEach((step, i) => {
    const [across, value] = [Math.abs(frame.x(step) - x), values[i]];
    const up = canDraw(value, frame.log) ? Math.abs(frame.y(value) - y) : 1e5;
    const distance = across <= reach ? Math.hypot(across, up) : 1e6 + across;
    if (distance < least) [best, least] = [i, distance];
  });
  return best;
}
