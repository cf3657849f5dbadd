import { declared } from "../declarations";
import { isCommon } from "../flame/kinds";
import type { Route } from "../router";
import { h, link } from "../ui/dom";

/** The ways from some processes to their code. */
export function viewLinks(selected: Route, anyLive: boolean): HTMLElement {
  return h(
    "nav.links",
    declared.kinds
      .filter(isCommon)
      .map(({ name, title }) => link(selected.to("profile", { kind: name }), title)),
    link(selected.to("growth"), "Memory growth"),
    link(selected.to("methods"), "Methods"),
    link(selected.to("endpoints"), "Endpoints"),
    anyLive && link(selected.to("runs"), "Profile now"),
  );
}
