// Each process's most frequent stacks, side by side.
import type { Api } from "../api";
import { rollupNote } from "../flame/bound";
import {
  kindControls,
  linesToggle,
  measureQuery,
  noSamples,
  resolutionChip,
  shapeQuery,
  stateControls,
} from "../flame/controls";
import { type Kind, kindOf, LOCK_SIDES } from "../flame/kinds";
import { chips, filterControl, processControls, Scope, timeControl } from "../flame/scope";
import { type ProcessStacks, topStacks } from "../flame/top-stacks";
import { plural } from "../format";
import { deadlocks } from "../process/deadlocks";
import { processName } from "../process/summary";
import { navigate, type Route, valuesOf } from "../router";
import { button, card, fill, h, link } from "../ui/dom";
import { Latest } from "../ui/latest";
import { dropdown } from "../ui/selection";
import type { Context, View } from "../view";

const DEPTHS = [1, 2, 3, 5, 10, 20, 50];
const PAGE_SIZE = 24;
/** How many pages without a sample are passed over before the user is asked to go on. */
const MOST_EMPTY_PAGES = 8;
const PRUNED =
  "Those end in [pruned], so any other stack may be too low. Each process's total is exact.";

const depthOf = (route: Route): string => route.get("depth") || "10";

function column(node: ProcessStacks, kind: Kind, { route, names }: Context): HTMLElement {
  const where = [
    ...route.where.filter((filter) => !filter.startsWith("process=")),
    `process=${node.processUuid}`,
  ];
  return card(
    link(
      route.to("profile", { ...measureQuery(route), where }),
      names.text(node.processUuid, processName),
    ),
    `${node.service} · ${kind.format(node.total)} ${kind.measure}`,
    topStacks(node, kind),
  );
}

interface Page {
  nodes: ProcessStacks[];
  /** Where the next page starts among the selection's processes, if there is one. */
  next?: number;
}

/** Live processes come first, and then the newest. */
async function loadPage(api: Api, route: Route, start: number): Promise<Page> {
  const scope = new Scope(route);
  const stacksOf = async (where: string[]): Promise<ProcessStacks[]> => {
    const all = await api.get<ProcessStacks[]>("profile", {
      ...scope.query,
      ...shapeQuery(route),
      where,
      by: null,
      format: "stacks-json",
      depth: depthOf(route),
    });
    return all.filter(({ stacks }) => stacks.length > 0);
  };
  // These filters name few processes, so those need not be listed first.
  if (["process", "run"].some((key) => valuesOf(scope.where, key).length > 0))
    return { nodes: await stacksOf(scope.where) };

  for (let pages = 1, offset = start; ; pages++, offset += PAGE_SIZE) {
    const page = { sort: "status", offset: String(offset), limit: String(PAGE_SIZE + 1) };
    const listed = await api.processes({ ...scope.processQuery, ...page });
    const next = listed.length > PAGE_SIZE ? offset + PAGE_SIZE : undefined;
    const chosen = listed.slice(0, PAGE_SIZE).map(({ processUuid }) => `process=${processUuid}`);
    // If the list is whole, the filters alone choose the same.
    const nodes = await stacksOf([...scope.where, ...(offset > 0 || next ? chosen : [])]);
    if (nodes.length > 0 || !next || pages === MOST_EMPTY_PAGES) return { nodes, next };
  }
}

export const stacksView: View = {
  title: "Stacks",

  controls(context) {
    const { route } = context;
    const scope = new Scope(route);
    const depths = DEPTHS.map((depth): [string, string] => [String(depth), plural(depth, "frame")]);
    return [
      h(
        "div.controls",
        kindControls(context),
        processControls(context, scope),
        filterControl(context, scope),
        timeControl(scope),
        dropdown("Depth", depths, depthOf(route), (depth) => navigate({ depth })),
      ),
      h("div.narrowing", stateControls(route), chips(context, scope), resolutionChip(route)),
    ];
  },

  async content(context) {
    const { route, api, signal } = context;
    const [kind, first] = await Promise.all([kindOf(context), loadPage(api, route, 0)]);
    const stuck = LOCK_SIDES.has(kind.name) && deadlocks(context, new Scope(route).processQuery);
    if (first.nodes.length === 0 && !first.next) return [stuck, noSamples(context, kind)];

    const [pruned, columns, more] = [h("div"), h("div.nodes"), h("div.tools")];
    const latest = new Latest(more, signal);
    const draw = ({ nodes, next }: Page): void => {
      columns.append(...nodes.map((node) => column(node, kind, context)));
      if (nodes.some(({ bound }) => bound)) fill(pruned, rollupNote(PRUNED));
      const showMore = button("Show more processes", () => {
        void latest.run((asking) => loadPage(api.until(asking), route, next ?? 0), draw);
      });
      const note = `The ${plural(next ?? 0, "process", "processes")} that are live or newest were read.`;
      fill(more, next !== undefined && [showMore, h("span.note", note)]);
    };
    draw(first);
    const meaning =
      "The heaviest stacks of each process, innermost frame first, without idle threads. A process that differs from its neighbours is the one to look at.";
    return [
      stuck,
      h("div.controls", h("p.meaning", meaning), linesToggle(route)),
      pruned,
      columns,
      latest.failure,
      more,
    ];
  },
};
