// The flame graph of one kind, merged over the selection.
import { explorer } from "../flame/explorer";
import { KINDS } from "../flame/kinds";
import { navigate, type Route } from "../router";
import { h, link } from "../ui/dom";
import { dropdown, selectionControls } from "../ui/selection";
import { emptyState } from "../ui/states";
import type { View } from "../view";

const kindName = (route: Route): string => route.get("kind") || "cpu";

function splitControl(route: Route): HTMLElement {
  const keys = [
    "thread",
    ...(kindName(route) === "wall" ? ["state"] : []),
    "service",
    "host",
    "process",
  ];
  const choices = keys.map((key): [string, string] => [key, key]);
  return dropdown("Split by", [["", "Nothing"], ...choices], route.get("by"), (by) =>
    navigate({ by, zoom: null }),
  );
}

export const profileView: View = {
  title: "Flame graphs",

  controls(context) {
    const { route } = context;
    const by = route.get("by") === "state" ? null : route.get("by"); // Only wall samples have a state.
    const tabs = KINDS.map(({ name, title }) =>
      link(route.to("profile", { kind: name, by }), title, name === kindName(route)),
    );
    return h(
      "div.controls",
      h("nav.segments", { "aria-label": "Kind" }, tabs),
      selectionControls(context),
      splitControl(route),
    );
  },

  async content(context) {
    const { route, api } = context;
    const kind = KINDS.find(({ name }) => name === kindName(route));
    if (!kind) return emptyState("No such kind of profile", "Choose one above.");
    const tree = await api.profile(route.selection, { kind: kind.name, by: route.get("by") });
    const meaning = h("p.meaning", kind.meaning);
    if (tree.total > 0) return [meaning, explorer(tree.data, kind, context)];
    const advice = [
      `${kind.whenEmpty}, or the agents run with `,
      h("code", `${kind.name}=off`),
      ". Try a wider selection.",
    ];
    return [meaning, emptyState("No samples in this selection", advice)];
  },
};
