// The Find box of a view whose list the collector searches.
import { remember, Route } from "../router";
import type { Context } from "../view";
import { type Child, fill, h } from "./dom";
import { Latest, onTyped } from "./latest";
import { field } from "./selection";

export function findControl(route: Route, placeholder: string): HTMLElement {
  return field(
    "Find",
    h("input", { id: "find", type: "search", placeholder, value: route.get("find") }),
  );
}

/** Draws the list, and again after each search. That ends whatever the old list still asks for. */
export async function found(
  context: Context,
  draw: (context: Context) => Promise<Child>,
): Promise<Child> {
  const { api, signal } = context;
  const find = document.getElementById("find") as HTMLInputElement;
  const list = h("div.stack");
  const latest = new Latest(list, signal);
  const search = (asking: AbortSignal): Promise<Child> =>
    draw({ ...context, api: api.until(asking), route: Route.current(), signal: asking });
  const update = (): Promise<void> => latest.run(search, (content) => fill(list, content));
  find.addEventListener("input", () => remember({ find: find.value }), { signal });
  onTyped(find, signal, () => void update());
  await update();
  return [latest.failure, list];
}
