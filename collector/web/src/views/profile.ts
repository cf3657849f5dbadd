// The flame graph of one kind, merged over the selection.
import { timeThisMethod } from "../controls/probe";
import { declared } from "../declarations";
import { brush } from "../flame/brush";
import {
  exportMenu,
  kindControls,
  linesToggle,
  noSamples,
  resolutionChip,
  shapeQuery,
  splitControl,
  stateControls,
  thresholdChips,
} from "../flame/controls";
import { explorer, type Options, sideBySide } from "../flame/explorer";
import { type Kind, kindOf, LOCK_SIDES, toKind } from "../flame/kinds";
import { remoteSource } from "../flame/remote";
import {
  chips,
  filterControl,
  labelsOf,
  processControls,
  Scope,
  timeControl,
} from "../flame/scope";
import { deadlocks } from "../process/deadlocks";
import { OTHER, selectsProcesses } from "../router";
import { button, type Child, h, link } from "../ui/dom";
import type { Context, View } from "../view";

const OWN_LABELS =
  " A filter on samples chooses waiters by their own labels, and holders by theirs.";

function graph(context: Context, kind: Kind, side: Partial<Options> = {}): Promise<Child> {
  const { route, api, signal } = context;
  const query = { ...new Scope(route).query, ...shapeQuery(route), kind: kind.name };
  return explorer(remoteSource(api, query), kind, {
    ...side,
    signal,
    isSplit: route.get("by") !== "",
    tools: [!side.prefix && linesToggle(route), exportMenu(api, query, kind)],
    actions: ({ name, type }) =>
      type === "java" && button("Time this method", () => timeThisMethod(name, route.where)),
    whenEmpty: () => noSamples(context, kind),
  });
}

export const profileView: View = {
  title: "Flame graphs",

  controls(context) {
    const { route, api } = context;
    const scope = new Scope(route);
    return [
      h(
        "div.controls",
        kindControls(context),
        processControls(context, scope),
        filterControl(context, scope),
        timeControl(scope),
        splitControl(route, labelsOf(api, route, scope)),
      ),
      h(
        "div.narrowing",
        stateControls(route),
        chips(context, scope),
        thresholdChips(route),
        resolutionChip(route),
      ),
    ];
  },

  async content(context) {
    const { route } = context;
    const kind = await kindOf(context);
    const scope = new Scope(route);
    const sides = declared.kinds
      .filter(({ name }) => LOCK_SIDES.has(name))
      .map((row) => toKind(row));
    const isLock = LOCK_SIDES.has(kind.name);
    const meaning = h(
      "p.meaning.lead",
      kind.meaning,
      isLock && !route.where.every(selectsProcesses) && OWN_LABELS,
      kind.level && [" ", link(route.to("growth", { kind: kind.name }), "See what has grown")],
    );
    const timeline = h("section.card", meaning, brush(context, scope));
    if (!isLock) return [timeline, await graph(context, kind)];
    const side = (each: Kind): Promise<Child> =>
      graph(context, each, {
        title: LOCK_SIDES.get(each.name),
        prefix: each.name === kind.name ? "" : OTHER,
      });
    return [deadlocks(context, scope.processQuery), timeline, await sideBySide(...sides.map(side))];
  },
};
