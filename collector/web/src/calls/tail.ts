// Why some calls were slow: a histogram, the slow calls' flame graph beside the fast calls', and the slowest.
import { declared } from "../declarations";
import { resolutionChip, segments } from "../flame/controls";
import { explorer, sideBySide } from "../flame/explorer";
import { isCommon, LOCK_SIDES, toKind } from "../flame/kinds";
import { remoteSource } from "../flame/remote";
import { Scope } from "../flame/scope";
import { capital, nanos } from "../format";
import { deadlocks } from "../process/deadlocks";
import { withStatus } from "../process/reasons";
import type { Latency, SlowCall } from "../records";
import { type Changes, narrowed, NO_ZOOM, OTHER, remember, Route } from "../router";
import { button, card, type Child, fill, h, link } from "../ui/dom";
import { Latest } from "../ui/latest";
import { emptyState, loadingState } from "../ui/states";
import type { Context } from "../view";
import {
  type Bucket,
  bucketsOf,
  coarseThresholdAt,
  LEAST_THRESHOLD,
  parseThreshold,
  sizesOfSides,
  thresholdOfQuantile,
  thresholdText,
} from "./durations";
import { HistogramChart } from "./histogram";
import { slowestList } from "./slowest";
import { NO_TAIL, type Subject } from "./subject";
import { fullName } from "./tables";

const DEFAULT_KIND = "wall";
const QUANTILES = { p90: 0.9, p99: 0.99 };
const CALLS_AT_FIRST = 10;
const CALLS_AT_MOST = 100;
/** The agent lists no shorter call. */
const LEAST_LISTED = 1e6;

/** It redraws only itself, so that the page stays where the user has scrolled it. */
class Tail {
  private readonly buckets: Bucket[];
  private readonly chart: HistogramChart;
  private readonly choices = h("div.tools");
  private readonly kinds = h("div.optional.controls");
  private readonly graphs = h("div.optional.stack");
  private readonly slowest = h("div");
  private readonly latestGraphs: Latest;
  private readonly latestSlowest: Latest;
  private readonly top: HTMLElement;
  readonly element: Child;

  constructor(
    private readonly subject: Subject,
    private readonly whole: Latency,
    private readonly context: Context,
  ) {
    const { noun } = subject;
    const { signal } = context;
    this.buckets = bucketsOf(whole);
    this.chart = new HistogramChart(
      this.buckets,
      noun,
      (threshold) => this.choose(threshold),
      signal,
    );
    this.latestGraphs = new Latest(this.graphs, signal);
    this.latestSlowest = new Latest(this.slowest, signal);

    this.top = card(`${capital(noun)}s by duration`, this.choices, this.chart.element);
    const kept = `Agents keep each window's slowest ${noun}s of 1 ms or more, so this is not all of them.`;
    this.element = [
      this.top,
      this.kinds,
      this.latestGraphs.failure,
      this.graphs,
      card(`Slowest ${noun}s`, kept, this.latestSlowest.failure, this.slowest),
    ];
    this.draw();
  }

  private get threshold(): number | undefined {
    return parseThreshold(Route.current().get("slower-than"));
  }

  /** The view's selection, narrowed to the samples of these calls. */
  private get own(): Route {
    return narrowed(this.context.route, [`${this.subject.key}=${fullName(this.whole)}`]);
  }

  private choose(threshold: number): void {
    this.change({ ...NO_ZOOM, "slower-than": thresholdText(threshold) });
  }

  /** The name goes into the URL too, since another may have the most time when a link is opened. */
  private change(changes: Changes, how: "push" | "replace" = "push"): void {
    remember({ [this.subject.parameter]: fullName(this.whole), ...changes }, how);
    const focused = document.activeElement?.id;
    this.draw();
    if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
  }

  private draw(): void {
    const { threshold, context } = this;
    this.chart.mark(threshold);
    this.drawChoices(threshold);
    this.listSlowest(threshold, CALLS_AT_FIRST);
    const opens = threshold !== undefined && !this.graphs.firstChild;
    if (opens) fill(this.graphs, loadingState());
    const ask = (signal: AbortSignal): Promise<Child> =>
      threshold === undefined ? Promise.resolve(false) : this.sides(threshold, signal);
    void this.latestGraphs
      .run(ask, (content) => fill(this.graphs, content))
      .then(() => context.shown)
      .then(() => {
        if (!this.latestGraphs.failure.hidden) fill(this.graphs);
        // The graphs take their height in the next frame. Until then the page may be too short.
        if (opens) requestAnimationFrame(() => setTimeout(() => this.top.scrollIntoView()));
      });
  }

  private drawChoices(chosen: number | undefined): void {
    const { noun } = this.subject;
    const quantiles = Object.entries(QUANTILES).map(([name, quantile]) => {
      const threshold = thresholdOfQuantile(this.buckets, quantile);
      const control = button(`From ${name}`, () => this.choose(threshold));
      control.setAttribute("aria-pressed", String(threshold === chosen));
      return Object.assign(control, {
        id: `from-${name}`,
        title: `${capital(noun)}s of ${nanos(threshold)} or more`,
      });
    });
    const isTooFast = this.whole.maxMs * 1e6 < LEAST_THRESHOLD;
    fill(
      this.choices,
      "Both axes are logarithmic.",
      isTooFast
        ? ` Profiles cannot tell ${noun}s under ${nanos(LEAST_THRESHOLD)} apart.`
        : quantiles,
      chosen !== undefined && button(`${nanos(chosen)} or more ✕`, () => this.change(NO_TAIL)),
    );

    const route = Route.current();
    const tabs = declared.kinds
      .filter((kind) => isCommon(kind) && !kind.level)
      .map(({ name, title }) => {
        const changes = { ...NO_ZOOM, kind: name };
        const tab = link(route.with(changes), title, name === (route.get("kind") || DEFAULT_KIND));
        tab.addEventListener("click", (event) => {
          if (event.ctrlKey || event.metaKey || event.shiftKey) return;
          event.preventDefault();
          this.change(changes);
        });
        return tab;
      });
    fill(this.kinds, chosen !== undefined && [segments("Kind", tabs), resolutionChip(route)]);
  }

  private async sides(threshold: number, signal: AbortSignal): Promise<Child> {
    const {
      own,
      subject: { noun },
    } = this;
    // The collector would round up, which could leave the chosen calls on the fast side.
    const onNotice = (notice: string): void => {
      const coarse = coarseThresholdAt(threshold);
      if (signal.aborted || coarse === threshold || !notice.includes("rounded")) return;
      this.change({ "slower-than": thresholdText(coarse) }, "replace");
    };
    const context = { ...this.context, signal, api: this.context.api.until(signal, onNotice) };
    const route = Route.current();
    const name = route.get("kind") || DEFAULT_KIND;
    const row = declared.kinds.find((each) => each.name === name);
    if (!row) throw new Error(`There is no kind of profile called ${name}.`);
    const kind = toKind(row);
    const processes = new Scope(own).processQuery;
    const { slow, fast } = sizesOfSides(this.buckets, threshold, noun);

    const side = (
      title: string,
      limit: string,
      prefix: string,
      hasCalls: boolean,
    ): Promise<Child> => {
      const measure = {
        kind: name,
        [limit]: thresholdText(threshold),
        resolution: route.get("resolution"),
      };
      const whenEmpty = (): Child =>
        hasCalls
          ? withStatus(
              emptyState(
                "No samples",
                `No sample of this kind was recorded inside these ${noun}s.`,
              ),
              context,
              processes,
              "calls",
              name,
            )
          : emptyState(`No such ${noun}`, "Choose another bar.");
      const source = remoteSource(context.api, { ...own.selection, ...measure });
      const heading = [title, " ", link(own.to("profile", measure), "Open in Flame graphs")];
      return explorer(source, kind, { signal, prefix, whenEmpty, title: heading });
    };
    const { minMs, maxMs } = this.whole;
    return [
      LOCK_SIDES.has(name) && deadlocks(context, processes),
      await sideBySide(
        side(
          `Slow: ${slow} of ${nanos(threshold)} or more`,
          "slower-than",
          "",
          maxMs * 1e6 >= threshold,
        ),
        side(
          `Fast: ${fast} under ${nanos(threshold)}`,
          "faster-than",
          OTHER,
          minMs * 1e6 < threshold,
        ),
      ),
    ];
  }

  private listSlowest(threshold: number | undefined, limit: number): void {
    const {
      context,
      own,
      subject: { noun, key },
    } = this;
    const query = {
      ...own.selection,
      // The timed calls inside a request have its endpoint too.
      where: key === "endpoint" ? [...own.where, "call="] : own.where,
      "slower-than": threshold === undefined ? null : thresholdText(threshold),
      limit: String(limit + 1),
    };
    const least = Math.max(threshold ?? 0, LEAST_LISTED);
    const none = (): Child =>
      this.whole.maxMs * 1e6 < least
        ? h("p.nothing", `No ${noun} took ${nanos(least)} or more.`)
        : withStatus(
            h(
              "div.nothing",
              `The collector has no record of a single ${noun} of ${nanos(least)} or more.`,
            ),
            context,
            new Scope(own).processQuery,
            "calls",
          );
    void this.latestSlowest.run(
      (signal) => context.api.until(signal).get<SlowCall[]>("slow", query),
      (calls) => {
        const more = button("Show more", () => this.listSlowest(threshold, CALLS_AT_MOST));
        fill(
          this.slowest,
          calls.length > 0 ? slowestList(calls.slice(0, limit), noun, context) : none(),
          calls.length > limit && limit < CALLS_AT_MOST && h("div.table", more),
        );
      },
    );
  }
}

/** Reads its threshold and kind from the URL, and keeps them there. `whole` needs its histogram. */
export const tail = (subject: Subject, whole: Latency, context: Context): Child =>
  new Tail(subject, whole, context).element;
