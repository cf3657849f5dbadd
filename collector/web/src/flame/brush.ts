// A profile's weight over time. Dragging across it, or Shift and the arrow keys, choose a time range.
import uPlot from "uplot";

import { clock, dateTime } from "../format";
import { Pauses } from "../process/pauses";
import { ALL, minuteAfter, minuteBefore } from "../range";
import type { Changes } from "../router";
import { themeColor } from "../theme";
import type { Marker } from "../ui/chart";
import { button, fill, h, later, onWidth } from "../ui/dom";
import type { Context } from "../view";
import { measureQuery } from "./controls";
import { type Kind, kindOf } from "./kinds";
import { rangeTitle, type Scope } from "./scope";

const HEIGHT = 88;
const LEAST_MARGIN_MILLIS = 10 * 60_000;
const DAY_MILLIS = 86_400_000;
const HINT = "Drag across the chart to choose a time range.";

export interface Timeline {
  stepMillis: number;
  points: [startMillis: number, value: number][];
}

/** A chosen range is shown amid its surroundings, so that it can be widened as well as narrowed. */
function chartedRange(scope: Scope): Changes {
  const [from, to] = scope.bounds;
  if (from === undefined && to === undefined) return { from: scope.from, to: scope.to };
  if (from === undefined || to === undefined) return { from: null, to: null };
  const margin = Math.max(2 * (to - from), LEAST_MARGIN_MILLIS);
  return {
    from: String(minuteBefore(Math.max(0, from - margin))),
    to: String(minuteAfter(to + margin)),
  };
}

class Brush {
  private readonly start: number;
  private readonly step: number;
  /** One for each step, gaps included. */
  private readonly values: number[];
  private plot?: uPlot;
  /** The steps between which the keyboard has chosen. */
  private anchor = 0;
  private cursor = -1;

  constructor(
    { stepMillis, points }: Timeline,
    private readonly scope: Scope,
    private readonly kind: Kind,
    private readonly reading: HTMLElement,
    private readonly markPauses: Marker,
  ) {
    this.start = points[0]?.[0] ?? 0;
    this.step = stepMillis;
    const known = new Map(points);
    const length = ((points.at(-1)?.[0] ?? 0) - this.start) / stepMillis + 1;
    this.values = Array.from({ length }, (_, i) => known.get(this.timeOf(i)) ?? 0);
  }

  mount(area: HTMLElement, signal: AbortSignal): void {
    const values = [...this.values, this.values.at(-1) ?? 0]; // The last step needs an end.
    const times = values.map((_, i) => this.timeOf(i));
    onWidth(area, signal, (width) => {
      this.plot?.destroy();
      this.plot = new uPlot(this.options(width), [times, values], area);
    });
    signal.addEventListener("abort", () => this.plot?.destroy());
    area.addEventListener("keydown", (event) => this.onKey(event));
    for (const type of ["blur", "mouseleave"])
      area.addEventListener(type, ({ type }) => {
        this.reading.textContent = HINT;
        if (type === "blur" && this.cursor >= 0) this.markScope();
      });
  }

  private timeOf(index: number): number {
    return this.start + index * this.step;
  }

  private indexAt(pixel: number): number {
    const index = Math.floor(((this.plot?.posToVal(pixel, "x") ?? 0) - this.start) / this.step);
    return this.within(index);
  }

  private within(index: number): number {
    return Math.max(0, Math.min(index, this.values.length - 1));
  }

  private options(width: number): uPlot.Options {
    const color = themeColor("series-0");
    const label = this.values.length * this.step > DAY_MILLIS ? dateTime : clock;
    const axis: uPlot.Axis = {
      stroke: themeColor("muted"),
      font: "11px system-ui, sans-serif",
      ticks: { show: false },
      grid: { stroke: themeColor("line"), width: 1 },
      size: 20,
      gap: 4,
      space: label === clock ? 110 : 190,
      values: (_plot, times) => times.map((time) => (time % 1000 ? "" : label(time))),
    };
    const paths = uPlot.paths.stepped?.({ align: 1 });
    return {
      width,
      height: HEIGHT,
      ms: 1,
      padding: [16, 36, 0, 36],
      legend: { show: false },
      cursor: { y: false, points: { show: false }, drag: { x: true, y: false, setScale: false } },
      scales: { y: { range: (_plot, _min, max) => [0, max * 1.1 || 1] } },
      axes: [axis, { show: false }],
      series: [
        {},
        { stroke: color, fill: `${color}38`, width: 1.5, paths, points: { show: false } },
      ],
      hooks: {
        ready: [() => this.markScope(), this.markPauses],
        setCursor: [
          ({ cursor: { left = -1 } }) => {
            if (left >= 0) this.read(this.indexAt(left), this.indexAt(left));
          },
        ],
        setSelect: [
          ({ select: { left, width } }) => {
            if (width > 0) this.choose(this.indexAt(left), this.indexAt(left + width));
          },
        ],
      },
    };
  }

  private mark(from: number, to: number): void {
    const { plot } = this;
    if (!plot) return;
    const end = this.timeOf(this.values.length);
    const [left = 0, right = 0] = [from, to].map((time) =>
      plot.valToPos(Math.max(this.start, Math.min(time, end)), "x"),
    );
    plot.setSelect({ left, width: right - left, top: 0, height: plot.over.clientHeight }, false);
  }

  private markScope(): void {
    const [from, to] = this.scope.bounds;
    if (from === undefined && to === undefined) this.mark(0, 0);
    else this.mark(from ?? 0, to ?? Infinity);
  }

  private read(first: number, last: number): void {
    const values = this.values.slice(first, last + 1);
    const range = rangeTitle(this.timeOf(first), this.timeOf(last + 1));
    const value = this.kind.level ? (values.at(-1) ?? 0) : values.reduce((a, b) => a + b);
    this.reading.textContent = `${range}: ${this.kind.format(value)}`;
  }

  private choose(first: number, last: number): void {
    this.scope.change({ from: String(this.timeOf(first)), to: String(this.timeOf(last + 1)) });
  }

  private onKey(event: KeyboardEvent): void {
    const moves: Record<string, number> = {
      ArrowLeft: this.cursor - 1,
      ArrowRight: this.cursor + 1,
      Home: 0,
      End: Infinity,
    };
    const target = moves[event.key];
    if (event.altKey || (target === undefined && (event.key !== "Enter" || this.cursor < 0)))
      return;
    event.preventDefault();
    if (target !== undefined) {
      this.cursor = this.within(target);
      if (!event.shiftKey) this.anchor = this.cursor;
    }
    const [first, last] = [Math.min(this.anchor, this.cursor), Math.max(this.anchor, this.cursor)];
    this.mark(this.timeOf(first), this.timeOf(last + 1));
    this.read(first, last);
    if (target === undefined) this.choose(first, last);
  }
}

/** Fills itself in when the timeline comes, so that it does not hold up the graph. */
export function brush(context: Context, scope: Scope): HTMLElement {
  const title = scope.title("Timeline");
  const area = h("div.brush-area", {
    id: title.toLowerCase().replace(" ", "-"),
    tabindex: "0",
    role: "application",
    "aria-label": `${title}. Arrow keys move, Shift extends and Enter chooses.`,
  });
  const reading = h("span.note", { "aria-live": "polite" }, HINT);
  const clear = button("Clear range", () => scope.change({ from: ALL, to: null }), "plain");
  const say = (text: string): void => {
    fill(area, h("p.nothing", text));
    fill(reading);
  };
  const range = chartedRange(scope);
  const query = { ...scope.query, ...range, ...measureQuery(context.route) };
  const pauses = new Pauses(context, () => ({ ...scope.processQuery, ...range }));
  const drawn = Promise.all([context.api.get<Timeline>("timeline", query), kindOf(context)]).then(
    ([timeline, kind]) => {
      const { points, stepMillis } = timeline;
      const marker = pauses.marker(points[0]?.[0], (points.at(-1)?.[0] ?? 0) + stepMillis);
      if (points.length === 0) say("No samples to chart.");
      else new Brush(timeline, scope, kind, reading, marker).mount(area, context.signal);
    },
    (error: unknown) => say(`The timeline could not be loaded. ${(error as Error).message}`),
  );
  later(area, drawn, () => undefined);
  const isChosen = scope.bounds.some((bound) => bound !== undefined);
  return h("div.brush", area, h("div.brush-notes", reading, isChosen && clear), pauses.list());
}
