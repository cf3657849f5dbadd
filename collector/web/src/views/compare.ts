// A selection against a baseline: a differential flame graph and the largest changes.
import { timeThisMethod } from "../controls/probe";
import { brush, type Timeline } from "../flame/brush";
import {
  kindControls,
  linesToggle,
  measureQuery,
  noSamples,
  resolutionChip,
  shapeQuery,
  splitControl,
  stateControls,
} from "../flame/controls";
import { explorer } from "../flame/explorer";
import { kindOf, LOCK_SIDES } from "../flame/kinds";
import { remoteSource } from "../flame/remote";
import { chips, filterControl, labelsOf, processChoices, Scope, timeControl } from "../flame/scope";
import type { Scaling } from "../flame/source";
import { dateTime } from "../format";
import { deadlocks } from "../process/deadlocks";
import { processTitle } from "../process/summary";
import type { Process } from "../records";
import { type Changes, navigate, type Route } from "../router";
import { button, type Child, h, later } from "../ui/dom";
import { remoteDropdown } from "../ui/lists";
import { dropdown } from "../ui/selection";
import { emptyState } from "../ui/states";
import type { Context, View } from "../view";

const MOST_STARTS_OFFERED = 20;

const SCALINGS: Record<Scaling, { title: string; meaning: string }> = {
  total: {
    title: "Shares",
    meaning:
      "The baseline is scaled to the selection's total, so shares are compared. Red frames take a larger share than in the baseline and blue ones a smaller",
  },
  time: {
    title: "Rates",
    meaning:
      "The baseline is scaled to the selection's length of time, so rates are compared. Red frames take more in each second than in the baseline and blue ones less",
  },
  none: {
    title: "Amounts",
    meaning:
      "Nothing is scaled, so the amounts themselves are compared. Red frames take more than in the baseline and blue ones less",
  },
};

function scalingOf(route: Route): Scaling {
  const scale = route.get("scale") || "total";
  if (!Object.hasOwn(SCALINGS, scale)) throw new Error(`There is no scale called ${scale}.`);
  return scale as Scaling;
}

function scaleControl(route: Route): Child {
  const choices = Object.entries(SCALINGS).map(([name, { title }]): [string, string] => [
    name,
    title,
  ]);
  return dropdown("Scale", choices, route.get("scale") || "total", (scale) => navigate({ scale }));
}

const scopesOf = (route: Route): [selection: Scope, baseline: Scope] => [
  new Scope(route),
  new Scope(route, "base-"),
];

function compare(route: Route, selection: Changes, baseline: Changes): void {
  navigate({ ...selection, ...new Scope(route, "base-").named(baseline), zoom: null });
}

const withoutProcess = (where: string[]): string[] =>
  where.filter((filter) => !/^process!?=/.test(filter));

function againstTheRest({ api, route, names, signal }: Context): Child {
  const scope = new Scope(route);
  const choose = async (id: string): Promise<void> => {
    const process = await names.find(id).catch(() => undefined);
    if (signal.aborted) return;
    const service = process ? [`service=${process.service}`] : [];
    const shared = [...new Set([...withoutProcess(route.where), ...service])];
    compare(
      route,
      { where: [...shared, `process=${id}`] },
      { ...scope.query, where: [...shared, `process!=${id}`] },
    );
  };
  return remoteDropdown(api, {
    label: "One against the rest",
    none: "Pick a process…",
    find: async (asking, search) => [["", await processChoices(asking, scope, search)]],
    onChange: (id) => void choose(id),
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
    .map((process) => ({ process, time: process.processStartMillis ?? process.firstMillis }))
    .filter(({ time }) => time >= first + stepMillis && time < last + stepMillis)
    .sort((a, b) => b.time - a.time)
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
  const newest = { sort: "-first", limit: String(MOST_STARTS_OFFERED) };
  const replies = Promise.all([
    api.get<Timeline>("timeline", { ...whole, ...measureQuery(route) }),
    api.processes({ ...whole, where: withoutProcess(selection.processQuery.where), ...newest }),
  ]);
  later(control, replies, (both) => control.querySelector("select")?.append(...moments(...both)));
  return control;
}

function side(context: Context, scope: Scope, title: string, more?: Child): Child {
  return h(
    "section.card.side",
    h("div.controls", h("h2", title), more, filterControl(context, scope), timeControl(scope)),
    chips(context, scope),
    brush(context, scope),
  );
}

export const compareView: View = {
  title: "Compare",

  controls(context) {
    const { route, api } = context;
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
        splitControl(route, labelsOf(api, route, selection)),
        resolutionChip(route),
        swap,
      ),
      h(
        "div.pair",
        side(context, baseline, "Baseline", scaleControl(route)),
        side(context, selection, "Selection"),
      ),
    );
  },

  async content(context) {
    const { route, api, signal } = context;
    const kind = await kindOf(context);
    const [selection, baseline] = scopesOf(route);
    if (JSON.stringify(baseline.query) === JSON.stringify(selection.query))
      return emptyState(
        "Choose what to compare",
        "Pick a moment or a process above, or give each side its own filters and time range.",
      );
    const query = { ...selection.query, ...baseline.named(baseline.query), ...shapeQuery(route) };
    const scaling = scalingOf(route);
    const meaning = h("p.meaning", `${SCALINGS[scaling].meaning}; width is both sides together.`);
    const graph = await explorer(remoteSource(api, query, scaling), kind, {
      signal,
      isSplit: route.get("by") !== "",
      tools: linesToggle(route),
      actions: ({ name, type }) =>
        type === "java" && button("Time this method", () => timeThisMethod(name, selection.where)),
      whenEmpty: ({ total }) =>
        total === 0
          ? noSamples(context, kind, "the selection")
          : noSamples(context, kind, "the baseline", baseline),
    });
    return [
      LOCK_SIDES.has(kind.name) && deadlocks(context, selection.processQuery),
      meaning,
      graph,
    ];
  },
};
