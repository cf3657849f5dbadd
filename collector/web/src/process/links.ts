import { KINDS } from "../flame/kinds";
import type { Route } from "../router";
import { h, link } from "../ui/dom";

/** The ways from some processes to their code. */
export function viewLinks(selected: Route, anyLive: boolean): HTMLElement {
  return h(
    "nav.links",
    KINDS.map(({ name, title }) => link(selected.to("profile", { kind: name }), title)),
    link(selected.to("methods"), "Methods"),
    anyLive && link(selected.to("runs"), "Profile now"),
  );
}
