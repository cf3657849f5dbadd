// The flame graph of one kind, merged over the selection.
import { timeThisMethod } from "../controls/probe";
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
} from "../flame/controls";
import { explorer } from "../flame/explorer";
import { kindOf } from "../flame/kinds";
import { remoteSource } from "../flame/remote";
import {
  chips,
  filterControl,
  labelsOf,
  processControls,
  Scope,
  timeControl,
} from "../flame/scope";
import { button, h } from "../ui/dom";
import type { View } from "../view";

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
      h("div.narrowing", stateControls(route), chips(context, scope), resolutionChip(route)),
    ];
  },

  async content(context) {
    const { route, api, signal } = context;
    const kind = await kindOf(context);
    const scope = new Scope(route);
    const query = { ...scope.query, ...shapeQuery(route) };
    const timeline = h("section.card", h("p.meaning.lead", kind.meaning), brush(context, scope));
    const graph = await explorer(remoteSource(api, "profile", query), kind, {
      signal,
      isSplit: route.get("by") !== "",
      tools: [linesToggle(route), exportMenu(api, query, kind)],
      actions: ({ name, type }) =>
        type === "java" && button("Time this method", () => timeThisMethod(name, scope.where)),
      whenEmpty: () => noSamples(kind),
    });
    return [timeline, graph];
  },
};
