// Each process's most frequent stacks, side by side.
import {
  kindControls,
  linesToggle,
  measureQuery,
  noSamples,
  stateControls,
} from "../flame/controls";
import { type Kind, kindOf } from "../flame/kinds";
import { ask } from "../flame/remote";
import {
  chips,
  filterControl,
  labelsOf,
  processControls,
  Scope,
  timeControl,
} from "../flame/scope";
import { percent, plural } from "../format";
import { processName } from "../process/summary";
import { navigate, type Route } from "../router";
import { button, card, type Child, h, link } from "../ui/dom";
import { dropdown } from "../ui/selection";
import { meter } from "../ui/table";
import type { Context, View } from "../view";

const DEPTHS = [1, 2, 3, 5, 10, 20, 50];
const PAGE_SIZE = 24;

interface ProcessStacks {
  processUuid: string;
  service: string;
  total: number;
  /** Frames run from the innermost outwards. */
  stacks: { frames: string[]; value: number }[];
}

const depthOf = (route: Route): string => route.get("depth") || "10";

/** The package stays faint, so that the eye finds the method. */
function frameLine(name: string): Child {
  const [, prefix = "", rest = name] = /^((?:[a-z]\w*\.)+)([A-Z$].*)$/s.exec(name) ?? [];
  return h("li", h("code", h("span.faint", prefix), rest));
}

function column(node: ProcessStacks, kind: Kind, { route, processes }: Context): HTMLElement {
  const process = processes.find(({ processUuid }) => processUuid === node.processUuid);
  const where = [
    ...route.where.filter((filter) => !filter.startsWith("process=")),
    `process=${node.processUuid}`,
  ];
  const stacks = node.stacks.map(({ frames, value }) => {
    const share = value / node.total;
    const amount = [h("strong", percent(share)), " ", h("span.note", kind.format(value))];
    return h("li", meter(share, amount), h("ol", frames.map(frameLine)));
  });
  return card(
    link(
      route.to("profile", { ...measureQuery(route), where }),
      process ? processName(process) : node.processUuid,
    ),
    `${node.service} · ${kind.format(node.total)} ${kind.measure}`,
    h("ol.top-stacks", stacks),
  );
}

export const stacksView: View = {
  title: "Stacks",

  controls(context) {
    const { route, processes } = context;
    const scope = new Scope(route);
    const depths = DEPTHS.map((depth): [string, string] => [String(depth), plural(depth, "frame")]);
    return [
      h(
        "div.controls",
        kindControls(context),
        processControls(scope, processes),
        filterControl(scope, labelsOf(context, scope), processes),
        timeControl(scope),
        dropdown("Depth", depths, depthOf(route), (depth) => navigate({ depth })),
      ),
      h("div.narrowing", stateControls(route), chips(scope, processes)),
    ];
  },

  async content(context) {
    const { route, api } = context;
    const kind = await kindOf(context);
    const all = await ask<ProcessStacks[]>(api, "profile", {
      ...new Scope(route).query,
      ...measureQuery(route),
      format: "stacks-json",
      depth: depthOf(route),
      lines: route.get("lines"),
    });
    const nodes = all.filter(({ stacks }) => stacks.length > 0);
    if (nodes.length === 0) return noSamples(kind);

    const columns = h("div.nodes");
    const more = button("Show more processes", () => showMore());
    const showMore = (): void => {
      const next = nodes.slice(columns.childElementCount, columns.childElementCount + PAGE_SIZE);
      columns.append(...next.map((node) => column(node, kind, context)));
      more.hidden = columns.childElementCount === nodes.length;
    };
    showMore();
    const meaning =
      "The heaviest stacks of each process, innermost frame first, without idle threads. A process that differs from its neighbours is the one to look at.";
    return [h("div.controls", h("p.meaning", meaning), linesToggle(route)), columns, more];
  },
};
