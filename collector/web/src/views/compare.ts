// A selection against a baseline: a differential flame graph and the largest changes.
import { timeThisMethod } from "../controls/probe";
import { brush, type Timeline } from "../flame/brush";
import {
  kindControls,
  linesToggle,
  measureQuery,
  noSamples,
  shapeQuery,
  splitControl,
  stateControls,
} from "../flame/controls";
import { explorer } from "../flame/explorer";
import { kindOf } from "../flame/kinds";
import { ask, remoteSource } from "../flame/remote";
import { chips, filterControl, labelsOf, processTitle, Scope, timeControl } from "../flame/scope";
import { dateTime } from "../format";
import type { Process } from "../records";
import { type Changes, navigate, type Route } from "../router";
import { button, type Child, h } from "../ui/dom";
import { dropdown } from "../ui/selection";
import { emptyState } from "../ui/states";
import type { Context, View } from "../view";

const MOST_STARTS_OFFERED = 20;

const scopesOf = (route: Route): [selection: Scope, baseline: Scope] => [
  new Scope(route),
  new Scope(route, "base-"),
];

function compare(route: Route, selection: Changes, baseline: Changes): void {
  navigate({ ...selection, ...new Scope(route, "base-").named(baseline), zoom: null });
}

const withoutProcess = (where: string[]): string[] =>
  where.filter((filter) => !/^process!?=/.test(filter));

function candidates({ route, processes }: Context): Process[] {
  const services = route.where.filter((filter) => filter.startsWith("service="));
  return processes.filter(
    ({ service }) => services.length === 0 || services.includes(`service=${service}`),
  );
}

function againstTheRest(context: Context): Child {
  const { route, processes } = context;
  const choices = candidates(context).map((each): [string, string] => [
    each.processUuid,
    processTitle(each),
  ]);
  return dropdown("One against the rest", [["", "Pick a process…"], ...choices], "", (id) => {
    const service = processes.find(({ processUuid }) => processUuid === id)?.service;
    const shared = [...new Set([...withoutProcess(route.where), `service=${service}`])];
    const { query } = new Scope(route);
    compare(
      route,
      { where: [...shared, `process=${id}`] },
      { ...query, where: [...shared, `process!=${id}`] },
    );
  });
}

/** The moments worth splitting at: halfway, and where a process began, as it does at a deploy. */
function moments({ points, stepMillis }: Timeline, processes: Process[]): HTMLElement[] {
  const [first = 0, last = 0] = [points[0]?.[0], points.at(-1)?.[0]];
  if (first === last) return [h("option", { disabled: "" }, "Too short a time to split")];
  const middle = first + Math.ceil((last - first) / stepMillis / 2) * stepMillis;
  const option = (time: number, title: string): HTMLElement =>
    h("option", { value: String(time) }, title);
  const starts = processes
    .map((process) => ({ process, time: process.info?.processStartMillis ?? process.firstMillis }))
    .filter(({ time }) => time >= first + stepMillis && time < last + stepMillis)
    .sort((a, b) => b.time - a.time)
    .slice(0, MOST_STARTS_OFFERED)
    .map(({ process, time }) =>
      option(time, `Start of ${processTitle(process)}, ${dateTime(time)}`),
    );
  return [option(middle, "Halfway"), ...starts];
}

function beforeAndAfter(context: Context): Child {
  const { route, api } = context;
  const [selection, baseline] = scopesOf(route);
  // A split that is already there moves within the range that both sides cover.
  const isSplit = baseline.to !== "" && baseline.to === selection.from;
  const whole = {
    where: selection.where,
    from: (isSplit ? baseline : selection).from,
    to: selection.to,
  };
  const control = dropdown("Before and after", [["", "Pick a moment…"]], "", (time) =>
    compare(route, { ...whole, from: time }, { ...whole, to: time }),
  );
  ask<Timeline>(api, "timeline", { ...whole, ...measureQuery(route) }).then(
    (timeline) =>
      control.querySelector("select")?.append(...moments(timeline, candidates(context))),
    () => undefined, // The selection's own chart reports the failure.
  );
  return control;
}

function side(context: Context, scope: Scope, title: string): Child {
  const { processes } = context;
  return h(
    "section.card.side",
    h(
      "div.controls",
      h("h2", title),
      filterControl(scope, labelsOf(context, scope), processes),
      timeControl(scope),
    ),
    chips(scope, processes),
    brush(context, scope),
  );
}

export const compareView: View = {
  title: "Compare",

  controls(context) {
    const { route } = context;
    const [selection, baseline] = scopesOf(route);
    const swap = button("Swap sides", () => compare(route, baseline.query, selection.query));
    swap.id = "swap-sides";
    return h(
      "div.stack",
      h(
        "div.controls",
        kindControls(context),
        stateControls(route),
        beforeAndAfter(context),
        againstTheRest(context),
        splitControl(route, labelsOf(context, selection)),
        swap,
      ),
      h("div.pair", side(context, baseline, "Baseline"), side(context, selection, "Selection")),
    );
  },

  async content(context) {
    const { route, api, signal } = context;
    const kind = await kindOf(context);
    const [selection, baseline] = scopesOf(route);
    if (baseline.isEverything && selection.isEverything)
      return emptyState(
        "Choose what to compare",
        "Pick a moment or a process above, or give each side its own filters and time range.",
      );
    const query = { ...selection.query, ...baseline.named(baseline.query), ...shapeQuery(route) };
    const meaning = h(
      "p.meaning",
      "The baseline is scaled to the selection's total, so shares are compared. Red frames take a larger share than in the baseline and blue ones a smaller; width is both sides together.",
    );
    const graph = await explorer(remoteSource(api, "diff", query), kind, {
      signal,
      isSplit: route.get("by") !== "",
      tools: linesToggle(route),
      actions: ({ name, type }) =>
        type === "java" && button("Time this method", () => timeThisMethod(name, selection.where)),
      whenEmpty: ({ total }) => noSamples(kind, total === 0 ? "the selection" : "the baseline"),
    });
    return [meaning, graph];
  },
};
