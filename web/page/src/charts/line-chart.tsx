import { useLayoutEffect, useRef, useState } from "preact/hooks";
import uPlot from "uplot";

import type { Points } from "../api.ts";
import { formatNumber, formatTick } from "../format.ts";
import { theme, themeColour } from "../theme.ts";
import { Swatch } from "../widgets.tsx";
import { logTicks } from "./scale.ts";
import { useSize } from "./size.ts";
import { Tooltip } from "./tooltip.tsx";

export interface Line {
  run: string;
  colour: string;
  points: Points;
  /** The raw curve behind a smoothed one. */
  faint: boolean;
}

/** Steps. An end that is null follows the data. */
type Range = [number | null, number | null];

interface Props {
  lines: Line[];
  labels: Map<string, string>;
  /** The run to bring forward, or "". */
  focus: string;
  log: boolean;
  range: Range;
  onZoom: (range: Range) => void;
}

interface Pointer {
  x: number;
  y: number;
  step: number;
}

export function LineChart(props: Props) {
  const { lines, log, range, focus } = props;
  const { ref, width, height } = useSize();
  const [pointer, setPointer] = useState<Pointer>();
  const plot = useRef<uPlot>(null);
  const latest = useRef(props);
  latest.current = props;

  // New data goes into the plot that is there, so that a live update does not end a drag.
  const looks = [theme.use(), log, width, height, lines.map((line) => line.colour).join()];
  useLayoutEffect(() => {
    if (!ref.current || width === 0) return;
    const options = { ...plotOptions(() => latest.current, setPointer), width, height };
    const made = new uPlot(options, aligned(lines, log), ref.current);
    plot.current = made;
    return () => made.destroy();
  }, looks);
  useLayoutEffect(() => plot.current?.setData(aligned(lines, log)), [lines, ...range]);
  useLayoutEffect(() => {
    plot.current?.series.slice(1).forEach((series, i) => {
      series.alpha = focus && lines[i]?.run !== focus ? 0.15 : 1;
    });
    plot.current?.redraw(false);
  }, [focus]);

  const drawable = lines.some(({ points }) => points.values.some((value) => canDraw(value, log)));
  return (
    <div class="plot" ref={ref} onDblClick={() => props.onZoom([null, null])}>
      {lines.length > 0 && !drawable && (
        <p class="nothing">No {log ? "positive" : "finite"} values here</p>
      )}
      {pointer && drawable && <Readings {...props} pointer={pointer} />}
    </div>
  );
}

const canDraw = (value: number | null, log: boolean) => value !== null && (!log || value > 0);

function aligned(lines: Line[], log: boolean): uPlot.AlignedData {
  const tables = lines.map(({ points: { steps, values } }): uPlot.AlignedData => {
    return [steps, values.map((value) => (canDraw(value, log) ? value : null))];
  });
  return tables.length > 0 ? uPlot.join(tables) : [[]];
}

function plotOptions(props: () => Props, onPointer: (pointer?: Pointer) => void) {
  const font = `11px ${themeColour("sans")}`;
  const axis: uPlot.Axis = {
    font,
    stroke: themeColour("faint"),
    grid: { stroke: themeColour("grid"), width: 1 },
    ticks: { show: false },
    values: (_, ticks: (number | null)[]) => ticks.map((t) => (t === null ? "" : formatTick(t))),
  };
  const widthOfLabels = (_: uPlot, labels: string[] | null) =>
    14 + 6.5 * Math.max(3, ...(labels ?? []).map((label) => label.length));
  const wholeSteps = Array.from(
    { length: 48 },
    (_, i) => 10 ** Math.floor(i / 3) * ([1, 2, 5][i % 3] ?? 1),
  );
  return {
    legend: { show: false },
    padding: [8, 18, 0, 0],
    axes: [
      { ...axis, size: 26, space: 64, incrs: wholeSteps },
      { ...axis, size: widthOfLabels, space: 32, ...(props().log && logAxis) },
    ],
    scales: {
      x: {
        time: false,
        range(_, first, last) {
          const [from, to] = [props().range[0] ?? first, props().range[1] ?? last];
          return from < to ? [from, to] : [from - 1, from + 1];
        },
      },
      // eslint-disable-next-line @typescript-eslint/no-unsafe-enum-assignment -- uPlot ships no enums
      y: props().log ? { distr: 3, range: tightLogRange } : {},
    },
    series: [{}, ...props().lines.map(seriesOptions)],
    cursor: {
      y: false,
      points: { show: false },
      drag: { setScale: false, dist: 4 },
      sync: { key: "steps", filters: { pub: (type) => type === "mousemove" } },
      bind: { dblclick: () => null },
    },
    hooks: {
      setCursor: [
        (plot) => {
          const { left = -1, top = 0 } = plot.cursor;
          if (left < 0 || !plot.over.matches(":hover")) onPointer();
          else {
            const { x, y } = plot.over.getBoundingClientRect();
            onPointer({ x: x + left, y: y + top, step: plot.posToVal(left, "x") });
          }
        },
      ],
      setSelect: [
        (plot) => {
          const { left, width } = plot.select;
          const step = (position: number) => plot.posToVal(position, "x");
          const range: Range = [Math.floor(step(left)), Math.ceil(step(left + width))];
          plot.setSelect({ left: 0, top: 0, width: 0, height: 0 }, false);
          if (width > 0) props().onZoom(range);
        },
      ],
    },
  } satisfies Partial<uPlot.Options>;
}

const logAxis: uPlot.Axis = {
  splits: (_, __, low, high) => logTicks(low, high),
  filter: (_, ticks) => ticks,
};

function tightLogRange(_: uPlot, low: number | null, high: number | null): uPlot.Range.MinMax {
  if (!low || !high || low > high) return [1, 10];
  const room = high > low ? (high / low) ** 0.05 : 2;
  return [low / room, high * room];
}

function seriesOptions({ colour, faint }: Line): uPlot.Series {
  const stroke = faint ? `${colour}38` : colour;
  return {
    stroke,
    width: faint ? 1 : 1.5,
    points: { show: false, filter: lonePoints, fill: stroke, size: 5 },
  };
}

/** The points with no neighbour to draw a line to, which would otherwise not be seen. */
function lonePoints(plot: uPlot, series: number): number[] {
  const values: ArrayLike<number | null | undefined> = plot.data[series] ?? [];
  const own = Array.from(values, (_, i) => i).filter((i) => values[i] !== undefined);
  const has = (position: number) => typeof values[own[position] ?? -1] === "number";
  return own.filter((_, position) => has(position) && !has(position - 1) && !has(position + 1));
}

/** Each run's point that is nearest to the pointer, highest first. */
function Readings({ lines, labels, pointer }: Props & { pointer: Pointer }) {
  const readings = lines
    .filter((line) => !line.faint && line.points.steps.length > 0)
    .map(({ run, colour, points: { steps, values } }) => {
      const distance = (i: number) => Math.abs((steps[i] ?? 0) - pointer.step);
      const nearest = steps.reduce((best, _, i) => (distance(i) < distance(best) ? i : best), 0);
      return { run, colour, step: steps[nearest], value: values[nearest] ?? null };
    })
    .sort((a, b) => (b.value ?? -Number.MAX_VALUE) - (a.value ?? -Number.MAX_VALUE));
  return (
    <Tooltip at={pointer}>
      {readings.map(({ run, colour, step, value }) => (
        <tr key={run}>
          <td>
            <Swatch colour={colour} />
            {labels.get(run)}
          </td>
          <th class="number">{value === null ? "not finite" : formatNumber(value)}</th>
          <td class="number faint">step {step?.toLocaleString("en")}</td>
        </tr>
      ))}
    </Tooltip>
  );
}
