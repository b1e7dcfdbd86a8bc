import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import uPlot from "uplot";

import { formatNumber, formatTick } from "../format.ts";
import { theme, themeColour } from "../theme.ts";
import { Swatch } from "../widgets.tsx";
import { draw, extent, nearest, type Frame, type Line } from "./lines.ts";
import { logTicks } from "./scale.ts";
import { useSize } from "./size.ts";
import { Tooltip } from "./tooltip.tsx";

/** Places on the x axis. An end that is null follows the data. */
type Range = [number | null, number | null];

interface Props {
  lines: Line[];
  /** What the x axis counts. */
  axis: string;
  /** The run or group to bring forward, or "". */
  focus: string;
  log: boolean;
  range: Range;
  onZoom: (range: Range) => void;
}

interface Pointer {
  x: number;
  y: number;
  /** The same place on the canvas. */
  inside: [number, number];
  frame: Frame;
}

export function LineChart(props: Props) {
  const { lines, log, range, focus, axis } = props;
  const { ref, width, height } = useSize();
  const [pointer, setPointer] = useState<Pointer>();
  const plot = useRef<uPlot>(null);
  const latest = useRef(props);
  latest.current = props;
  const corners = useMemo(() => cornersOf(props), [lines, log, ...range]);

  // New data goes into the plot that is there, so that a live update does not end a drag.
  useLayoutEffect(() => {
    if (!ref.current || width === 0) return;
    const options = { ...plotOptions(() => latest.current, setPointer), width, height };
    const made = new uPlot(options, corners, ref.current);
    plot.current = made;
    return () => made.destroy();
  }, [theme.use(), log, axis, width, height]);
  useLayoutEffect(() => plot.current?.setData(corners), [corners, focus]);

  const drawable = corners[1].length > 0;
  return (
    <div class="plot" ref={ref} onDblClick={() => props.onZoom([null, null])}>
      {lines.length > 0 && !drawable && (
        <p class="nothing">No {log ? "positive" : "finite"} values here</p>
      )}
      {pointer && drawable && <Readings {...props} pointer={pointer} />}
    </div>
  );
}

/** uPlot makes the axes and the cursor, and gets just the corners of what is drawn. */
function cornersOf({ lines, log, range }: Props): [number[], number[]] {
  const ends = lines.flatMap(({ steps }) => [...steps.slice(0, 1), ...steps.slice(-1)]);
  const [from, to] = [range[0] ?? Math.min(...ends), range[1] ?? Math.max(...ends)];
  const [low, high] = extent(lines, from, to, log);
  if (low > high) return [[], []];
  return [from < to ? [from, to] : [from - 1, from + 1], [low, high]];
}

function frameOf(plot: uPlot, log: boolean): Frame {
  const { left, top, width, height } = plot.bbox;
  const warp = log ? Math.log : Number;
  const [first, last] = [plot.scales.x?.min ?? 0, plot.scales.x?.max ?? 1];
  const [low, high] = [warp(plot.scales.y?.min ?? 1), warp(plot.scales.y?.max ?? 2)];
  return {
    x: (step) => left + (width * (step - first)) / (last - first),
    y: (value) => top + (height * (high - warp(value))) / (high - low),
    log,
  };
}

function drawLines(plot: uPlot, { lines, log, focus }: Props) {
  const { ctx, bbox } = plot;
  ctx.save();
  ctx.beginPath();
  ctx.rect(bbox.left - 3, bbox.top - 3, bbox.width + 6, bbox.height + 6);
  ctx.clip();
  for (const line of plot.data[0].length > 0 ? lines : [])
    draw(ctx, line, frameOf(plot, log), focus && line.name !== focus ? 0.15 : 1);
  ctx.restore();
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
      { ...axis, size: 26, space: 64, ...(props().axis === "step" && { incrs: wholeSteps }) },
      { ...axis, size: widthOfLabels, space: 32, ...(props().log && logAxis) },
    ],
    scales: {
      x: { time: false, range: (_, first, last) => [first, last] },
      // eslint-disable-next-line @typescript-eslint/no-unsafe-enum-assignment -- uPlot ships no enums
      y: props().log ? { distr: 3, range: tightLogRange } : {},
    },
    series: [{}, { paths: () => null, points: { show: false } }],
    cursor: {
      y: false,
      points: { show: false },
      drag: { setScale: false, dist: 4 },
      sync: { key: "steps", filters: { pub: (type) => type === "mousemove" } },
      bind: { dblclick: () => null },
    },
    hooks: {
      draw: [(plot) => drawLines(plot, props())],
      setCursor: [
        (plot) => {
          const { left = -1, top = 0 } = plot.cursor;
          if (left < 0 || !plot.over.matches(":hover")) onPointer();
          else {
            const { x, y } = plot.over.getBoundingClientRect();
            const inside: Pointer["inside"] = [
              plot.bbox.left + left * devicePixelRatio,
              plot.bbox.top + top * devicePixelRatio,
            ];
            onPointer({ x: x + left, y: y + top, inside, frame: frameOf(plot, props().log) });
          }
        },
      ],
      setSelect: [
        (plot) => {
          const { left, width } = plot.select;
          const parts = props().axis === "step" ? 1 : 1000;
          const step = (position: number) => plot.posToVal(position, "x") * parts;
          const range: Range = [
            Math.floor(step(left)) / parts,
            Math.ceil(step(left + width)) / parts,
          ];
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

/** Each line's point that is nearest to the pointer, highest first. */
function Readings({ lines, axis, pointer }: Props & { pointer: Pointer }) {
  const mostRows = 20;
  const valueOf = ({ line, i }: { line: Line; i: number }) =>
    (line.smoothed ?? line.values)[i] ?? -Number.MAX_VALUE;
  const readings = lines
    .filter((line) => line.steps.length > 0)
    .map((line) => ({ line, i: nearest(line, pointer.frame, ...pointer.inside) }))
    .sort((a, b) => valueOf(b) - valueOf(a));
  const text = (value?: number | null) =>
    typeof value === "number" ? formatNumber(value) : "not finite";
  return (
    <Tooltip at={pointer}>
      {readings.slice(0, mostRows).map(({ line, i }) => (
        <tr>
          <td>
            <Swatch colour={line.colour} />
            {line.label}
          </td>
          <th class="number">
            {text(line.values[i])}
            {typeof line.deviations?.[i] === "number" && ` ± ${text(line.deviations[i])}`}
          </th>
          {line.smoothed && <td class="number smoothed">smoothed {text(line.smoothed[i])}</td>}
          {line.counts && <td class="faint">n={line.counts[i]}</td>}
          <td class="number faint">
            {axis} {line.steps[i]?.toLocaleString("en")}
          </td>
          {line.restarts?.some((step) => step <= (line.steps[i] ?? 0)) && (
            <td class="faint">after a restart</td>
          )}
        </tr>
      ))}
      {readings.length > mostRows && (
        <tr>
          <td class="faint">and {readings.length - mostRows} lower</td>
        </tr>
      )}
    </Tooltip>
  );
}
