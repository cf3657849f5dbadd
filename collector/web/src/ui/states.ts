// What any view shows in place of its data.
import { refresh } from "../router";
import { button, type Child, h } from "./dom";

export function loadingState(): HTMLElement {
  return h("div.state.loading", { role: "status" }, h("div.spinner"), "Loading…");
}

export function emptyState(title: string, ...advice: Child[]): HTMLElement {
  return h("div.state", h("h2", title), h("p", advice));
}

export function errorState(error: unknown): HTMLElement {
  const cause = error instanceof Error ? error.message : String(error);
  return h(
    "div.state.error",
    { role: "alert" },
    h("h2", "This view could not be loaded"),
    h("p", cause),
    button("Try again", refresh),
  );
}
