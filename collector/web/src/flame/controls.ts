// What the views of profiles share: the choice of kind and shape, and what they offer for a frame.
import type { Api } from "../api";
import { declared, type KindRow } from "../declarations";
import { withStatus } from "../process/reasons";
import { type Changes, navigate, NO_ZOOM, type Route } from "../router";
import { button, type Child, h, later, link } from "../ui/dom";
import { dropdown } from "../ui/selection";
import { emptyState } from "../ui/states";
import type { Context } from "../view";
import { isCommon, type Kind, kindName, kindsOf, STATES } from "./kinds";
import { type Labels, Scope } from "./scope";

const EXPORTS: [format: string, title: string, extension: string][] = [
  ["html", "HTML report", "html"],
  ["pprof", "pprof", "pb.gz"],
  ["speedscope", "speedscope", "speedscope.json"],
  ["collapsed", "Collapsed stacks", "collapsed.txt"],
  ["tree", "JSON tree", "json"],
];

const THRESHOLDS: [parameter: string, title: string][] = [
  ["slower-than", "Calls of at least"],
  ["faster-than", "Calls shorter than"],
];

/** The parameters that say what is measured. */
export function measureQuery(route: Route): Changes {
  const limits = THRESHOLDS.map(([name]) => [name, route.get(name)] as const);
  return { kind: kindName(route), state: route.get("state"), ...Object.fromEntries(limits) };
}

/** Those, and the ones that shape the stacks. */
export function shapeQuery(route: Route): Changes {
  return {
    ...measureQuery(route),
    by: route.get("by"),
    lines: route.get("lines"),
    resolution: route.get("resolution"),
  };
}

/** Each tab has an id, by which it gets the focus back once the view is drawn again. */
function addSegments(control: HTMLElement, tabs: HTMLElement[]): HTMLElement {
  for (const tab of tabs) {
    tab.id = `${control.ariaLabel?.toLowerCase()}-${control.childElementCount}`;
    control.append(tab);
  }
  return control;
}

export const segments = (label: string, tabs: HTMLElement[]): HTMLElement =>
  addSegments(h("nav.segments", { "aria-label": label }), tabs);

function kindLinks(route: Route, kinds: KindRow[]): HTMLElement[] {
  const by = route.get("by") === "state" ? null : route.get("by"); // Most kinds have no state.
  return kinds.map(({ name, title }) =>
    link(route.with({ ...NO_ZOOM, kind: name, by, state: null }), title, name === kindName(route)),
  );
}

const kindTabs = (route: Route, kinds: KindRow[]): HTMLElement =>
  segments("Kind", kindLinks(route, kinds));

/** The common kinds show at once. Any others follow when the store has named them. */
export function kindControls(
  context: Context,
  isOffered: (kind: KindRow) => boolean = () => true,
): HTMLElement {
  const { route } = context;
  const control = kindTabs(route, declared.kinds.filter(isCommon).filter(isOffered));
  later(control, kindsOf(context), (kinds) => {
    const others = kinds.filter(
      (kind) => !isCommon(kind) && (kind.recorded || kind.name === kindName(route)),
    );
    addSegments(control, kindLinks(route, others.filter(isOffered)));
  });
  return control;
}

export function stateControls(route: Route): Child {
  const tabs = STATES.map(({ name, title }) =>
    link(route.with({ state: name }), title, name === route.get("state")),
  );
  const kind = declared.kinds.find(({ name }) => name === kindName(route));
  return kind?.states && segments("State", tabs);
}

export function splitControl(route: Route, labels: Promise<Labels>): HTMLElement {
  const current = route.get("by");
  const control = dropdown("Split by", [["", "Nothing"]], current, (by) =>
    navigate({ by, ...NO_ZOOM }),
  );
  later(control, labels, (known) => {
    const keys = Object.keys(known).filter((key) => key !== current);
    control.querySelector("select")?.append(...keys.map((key) => h("option", { value: key }, key)));
  });
  return control;
}

/** The way back from "Read raw records". It is among the controls, which outlast a time-out. */
export function resolutionChip(route: Route): Child {
  const toRollups = (): void => navigate({ resolution: null });
  return route.get("resolution") === "exact" && button("Raw records ✕", toRollups);
}

export function thresholdChips(route: Route): Child {
  return THRESHOLDS.map(
    ([name, title]) =>
      route.get(name) && button(`${title} ${route.get(name)} ✕`, () => navigate({ [name]: null })),
  );
}

export function linesToggle(route: Route): HTMLElement {
  const isOn = route.get("lines") === "true";
  const toggle = button("Line numbers", () =>
    navigate({ lines: isOn ? null : "true", ...NO_ZOOM }),
  );
  toggle.id = "line-numbers";
  toggle.setAttribute("aria-pressed", String(isOn));
  return toggle;
}

export function exportMenu(api: Api, query: Changes, kind: Kind): HTMLElement {
  const links = EXPORTS.map(([format, title, extension]) => {
    const href = `v1/${api.path("profile", { ...query, resolution: null, format })}`;
    return h("a", { href, download: `jvmpulse-${kind.name}.${extension}` }, title);
  });
  const menu = h("details.export", h("summary.button", "Export"), h("div", links));
  menu.addEventListener("keydown", ({ key }) => (menu.open &&= key !== "Escape"));
  menu.addEventListener("focusout", ({ relatedTarget }) => {
    menu.open &&= !(relatedTarget instanceof Element) || menu.contains(relatedTarget);
  });
  for (const each of links) each.addEventListener("click", () => (menu.open = false));
  return menu;
}

export function noSamples(
  context: Context,
  kind: Kind,
  where = "this selection",
  scope = new Scope(context.route),
): Child {
  const state = emptyState(`No samples in ${where}`, [
    kind.whenEmpty,
    kind.declared && ", unless the agents do not record this",
    ". Try fewer filters or a longer time range.",
  ]);
  return kind.declared ? withStatus(state, context, scope.processQuery, kind.name) : state;
}
