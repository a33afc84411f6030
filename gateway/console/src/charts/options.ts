import uPlot from "uplot";

import { day, minute, second } from "../format/times";
import type { Bounds } from "../range/range";

/** What cannot change without a new plot. */
export interface Shape {
  /** Bars are stacked. */
  kind: "bars" | "lines";
  /** In the order of drawing. */
  colors: string[];
  /** Seconds that each point stands for. */
  step: number;
  height: number;
}

interface Behaviour {
  format: (value: number) => string;
  onPoint: (index: number | null, left: number) => void;
  onZoom?: (bounds: Bounds) => void;
}

const GRID = { stroke: "#8892a426", width: 1 };
const MIN_DRAG_PIXELS = 6;

function timeLabel(time: number, spacing: number) {
  const date = new Date(time * 1000);
  if (spacing < 60) return second(date);
  return spacing >= 86_400 || minute(date) === "00:00" ? day(date) : minute(date);
}

/** A line cannot show a point that has no neighbour. */
function lonePoints(plot: uPlot, series: number) {
  const values = plot.data[series] as (number | null)[];
  return values.flatMap((value, at) => (value != null && values[at - 1] == null && values[at + 1] == null ? [at] : []));
}

export function plotOptions(
  host: HTMLElement,
  { kind, colors, step, height }: Shape,
  { format, onPoint, onZoom }: Behaviour,
): uPlot.Options {
  const { color, fontFamily } = getComputedStyle(host);
  const axis = { font: `11px ${fontFamily}`, stroke: color, ticks: { show: false } };
  const isBars = kind === "bars";
  const bars = uPlot.paths.bars!({ size: [0.86, Infinity, 1], align: 1 });
  const series = (color: string): uPlot.Series =>
    isBars
      ? { fill: color, width: 0, paths: bars, points: { show: false } }
      : {
          stroke: color,
          fill: `${color}14`,
          width: 1.5,
          points: { show: false, filter: lonePoints, size: 5, fill: color },
        };
  return {
    width: host.clientWidth,
    height,
    // On the right, room for half of the last time.
    padding: [8, 24, 0, 0],
    legend: { show: false },
    series: [{}, ...colors.map(series)],
    scales: {
      x: { range: (_, min, max) => [min, max + (isBars || min === max ? step : 0)] },
      y: { range: (_, min, max) => [Math.min(0, min * 1.1), max > 0 ? max * 1.1 : 1] },
    },
    axes: [
      {
        ...axis,
        size: 24,
        gap: 6,
        space: (_plot, _axis, _min, _max, width) => Math.min(80, width / 5.5),
        grid: { show: false },
        values: (_, times, _axis, _space, spacing) => times.map((time) => timeLabel(time, spacing)),
      },
      { ...axis, size: 54, gap: 6, space: 32, grid: GRID, values: (_, values) => values.map(format) },
    ],
    cursor: {
      y: false,
      points: { show: false },
      drag: { x: !!onZoom, setScale: false },
    },
    hooks: {
      setCursor: [
        (plot) => {
          const { idx, left = -1 } = plot.cursor;
          // A bar lies after its time, so the nearest time may be the next bar's.
          const index = isBars && left >= 0 ? plot.valToIdx(plot.posToVal(left, "x") - step / 2) : idx;
          onPoint(index ?? null, left + plot.over.offsetLeft);
        },
      ],
      setSelect: [
        (plot) => {
          const { left, width } = plot.select;
          plot.setSelect({ left: 0, top: 0, width: 0, height: 0 }, false);
          if (width >= MIN_DRAG_PIXELS)
            onZoom?.({ from: plot.posToVal(left, "x"), to: plot.posToVal(left + width, "x") });
        },
      ],
    },
  };
}
