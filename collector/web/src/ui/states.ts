// What any view shows in place of its data.
import { refresh } from "../router";
import { button, type Child, h } from "./dom";
import { causeOf } from "./live";

export function loadingState(): HTMLElement {
  return h("div.state.loading", { role: "status" }, h("div.spinner"), "Loading…");
}

export function emptyState(title: string, ...advice: Child[]): HTMLElement {
  return h("div.state", h("h2", title), h("p", advice));
}

export function errorState(error: unknown): HTMLElement {
  return h(
    "div.state.error",
    { role: "alert" },
    h("h2", "This view could not be loaded"),
    h("p", causeOf(error)),
    button("Try again", refresh),
  );
}
