// A chart over time, with a legend that reads the latest point or the one under the pointer.
import uPlot from "uplot";

import {
  bytes,
  clock,
  cores,
  count,
  dateTime,
  decimal,
  type Format,
  millis,
  percent,
  UNKNOWN,
} from "../format";
import { MINUTE } from "../range";
import { themeColor } from "../theme";
import { card, h, onWidth, swatch } from "./dom";

export interface Unit {
  format: Format;
  /** The steps that the axis may take; by default, decimal ones. */
  steps?: number[];
}

const BINARY_STEPS = Array.from({ length: 50 }, (_, power) => 2 ** power);
const WHOLE_STEPS = Array.from({ length: 12 }, (_, power) =>
  [1, 2, 5].map((step) => step * 10 ** power),
).flat();

export const UNITS = {
  bytes: { format: bytes, steps: BINARY_STEPS },
  bytesPerSecond: { format: (value) => `${bytes(value)}/s`, steps: BINARY_STEPS },
  cores: { format: cores, steps: WHOLE_STEPS.map((step) => step / 100) },
  count: { format: count, steps: WHOLE_STEPS },
  millis: { format: millis },
  perSecond: { format: (value) => `${decimal(value)}/s` },
  share: { format: percent },
} satisfies Record<string, Unit>;

export interface Series {
  label: string;
  /** One for each time; null where it is unknown. */
  values: (number | null)[];
  /** A layer is an area on top of the layers before it. By default a series is a line. */
  look?: "layer" | "limit";
  /** Its place among the theme's series colours, if that is not its place in the chart. */
  color?: number;
}

export interface Chart {
  title: string;
  meaning: string;
  unit: Unit;
  /** Epoch milliseconds, rising. */
  times: number[];
  series: Series[];
}

/** Puts marks on a plot, once it has been drawn. */
export type Marker = (plot: uPlot) => void;

const HEIGHT = 160;
const STACKED_HEIGHT = 260;
const COLORS = 8;
const DAY = 1440 * MINUTE;

/** A limit that is more than this many times the rest would flatten it, and stays out of view. */
const FAR_LIMIT = 4;

const seriesColor = ({ look, color }: Series, index: number): string =>
  themeColor(look === "limit" ? "bad" : `series-${color ?? index % COLORS}`);

/** Where each series is drawn. A layer that is unknown has no height. */
function heights(series: Series[]): Series["values"][] {
  let below: Series["values"] = [];
  return series.map(({ look, values }) => {
    if (look !== "layer") return values;
    below = values.map((value, i) => (below[i] ?? 0) + (value ?? 0));
    return below;
  });
}

function axisTop(series: Series[], highest: number): number {
  const rest = heights(series.filter(({ look }) => look !== "limit"))
    .flat()
    .reduce<number>((most, value) => Math.max(most, value ?? 0), 0);
  const top = highest > FAR_LIMIT * rest ? rest : highest;
  return top > 0 ? top * 1.1 : 1;
}

function seriesOptions(series: Series, i: number, points: number): uPlot.Series {
  const stroke = seriesColor(series, i);
  const dots = { size: points === 1 ? 8 : 4, fill: stroke };
  if (series.look === "limit")
    return { stroke, width: 2, dash: [8, 6], points: { ...dots, show: points === 1 } };
  if (series.look === "layer")
    return { stroke, fill: `${stroke}cc`, width: 1, points: { ...dots, show: points === 1 } };
  return {
    stroke,
    fill: i === 0 ? `${stroke}1f` : undefined,
    width: i === 0 ? 2.5 : 1.25, // The first shows from under another that has the same values.
    points: dots,
  };
}

/** Each layer is filled down to the one below. uPlot counts the times as series 0. */
function bands(series: Series[]): uPlot.Band[] {
  const layers = series.flatMap(({ look }, i) => (look === "layer" ? [i + 1] : []));
  return layers.slice(1).map((upper, i) => ({ series: [upper, layers[i] ?? 0] }));
}

const isStacked = ({ series }: Chart): boolean => series.some(({ look }) => look === "layer");
const heightOf = (chart: Chart): number => (isStacked(chart) ? STACKED_HEIGHT : HEIGHT);

function timeLabel(time: number, step: number): string {
  if (step >= DAY)
    return new Date(time).toLocaleDateString(undefined, { month: "short", day: "numeric" });
  if (step < MINUTE) return clock(time);
  return new Date(time).toLocaleTimeString(undefined, { timeStyle: "short", hourCycle: "h23" });
}

function axes(unit: Unit): uPlot.Axis[] {
  const common = {
    stroke: themeColor("muted"),
    font: "11px system-ui, sans-serif",
    ticks: { show: false },
  };
  return [
    {
      ...common,
      size: 28,
      space: 90,
      grid: { show: false },
      values: (_plot, times, _axis, _space, step) =>
        times.map((time) => (step < 1000 && time % 1000 ? "" : timeLabel(time, step))),
    },
    {
      ...common,
      size: 76,
      incrs: unit.steps,
      grid: { stroke: themeColor("line"), width: 1 },
      values: (_plot, values) => values.map(unit.format),
    },
  ];
}

function plotOptions(
  chart: Chart,
  width: number,
  onCursor: (index?: number) => void,
  mark: Marker,
): uPlot.Options {
  const { unit, times, series } = chart;
  const [first, last] = [times[0] ?? 0, times.at(-1) ?? 0];
  return {
    width,
    height: heightOf(chart),
    ms: 1,
    legend: { show: false },
    cursor: { y: false, drag: { x: false, y: false }, sync: { key: "time" } },
    scales: {
      x: { range: last - first < 1000 ? [first - 5000, last + 5000] : [first, last] },
      y: { range: (_plot, _min, max) => [0, axisTop(series, max)] },
    },
    axes: axes(unit),
    series: [{}, ...series.map((each, i) => seriesOptions(each, i, times.length))],
    bands: bands(series),
    hooks: { ready: [mark], setCursor: [(plot) => onCursor(plot.cursor.idx ?? undefined)] },
  };
}

export function chartCard(chart: Chart, signal: AbortSignal, mark: Marker): HTMLElement {
  const { unit, times, series } = chart;
  const readings = series.map(() => h("strong"));
  const isLong = (times.at(-1) ?? 0) - (times[0] ?? 0) > DAY;
  const when = h("time.note");
  const read = (index = times.length - 1): void => {
    when.textContent = (isLong ? dateTime : clock)(times[index] ?? 0);
    when.title = dateTime(times[index] ?? 0);
    readings.forEach((reading, i) => {
      const value = series[i]?.values[index] ?? null;
      reading.textContent = value === null ? UNKNOWN : unit.format(value);
    });
  };
  read();

  const area = h("div.plot", { role: "img", "aria-label": `${chart.title} over time` });
  let plot: uPlot | undefined;
  onWidth(area, signal, (width) => {
    if (plot) plot.setSize({ width, height: heightOf(chart) });
    else plot = new uPlot(plotOptions(chart, width, read, mark), [times, ...heights(series)], area);
  });
  signal.addEventListener("abort", () => plot?.destroy());

  const legend = series.map((each, i) =>
    h("li", swatch(seriesColor(each, i)), `${each.label} `, readings[i]),
  );
  const element = card(chart.title, chart.meaning, when, area, h("ul.legend", legend));
  element.classList.toggle("stacked", isStacked(chart));
  return element;
}
