// A line chart over time, with a legend that reads the latest point or the one under the pointer.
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
const COLORS = 8;
const DAY = 1440 * MINUTE;

const seriesColor = (index: number): string => themeColor(`series-${index % COLORS}`);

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
  { unit, times, series }: Chart,
  width: number,
  onCursor: (index?: number) => void,
  mark: Marker,
): uPlot.Options {
  const [first, last] = [times[0] ?? 0, times.at(-1) ?? 0];
  const lines = series.map((_, i) => ({
    stroke: seriesColor(i),
    fill: i === 0 ? `${seriesColor(i)}1f` : undefined,
    width: i === 0 ? 2.5 : 1.25, // The first shows from under another that has the same values.
    points: { size: times.length === 1 ? 8 : 4, fill: seriesColor(i) },
  }));
  return {
    width,
    height: HEIGHT,
    ms: 1,
    legend: { show: false },
    cursor: { y: false, drag: { x: false, y: false }, sync: { key: "time" } },
    scales: {
      x: { range: last - first < 1000 ? [first - 5000, last + 5000] : [first, last] },
      y: { range: (_plot, _min, max) => [0, max > 0 ? max * 1.1 : 1] },
    },
    axes: axes(unit),
    series: [{}, ...lines],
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
    if (plot) plot.setSize({ width, height: HEIGHT });
    else
      plot = new uPlot(
        plotOptions(chart, width, read, mark),
        [times, ...series.map(({ values }) => values)],
        area,
      );
  });
  signal.addEventListener("abort", () => plot?.destroy());

  const legend = series.map(({ label }, i) =>
    h("li", swatch(seriesColor(i)), `${label} `, readings[i]),
  );
  return card(chart.title, chart.meaning, when, area, h("ul.legend", legend));
}
