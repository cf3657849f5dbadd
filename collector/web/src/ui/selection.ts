// The plain controls that views are made of.
import { navigate, type Route } from "../router";
import { button, type Child, h } from "./dom";

type Choice = [value: string, label: string];

/** The control needs an id. */
export function field(label: string, control: HTMLElement): HTMLElement {
  return h("div.field", h("label", { for: control.id }, label), control);
}

/** A value from the URL that is not among the choices is offered too, so the control never lies. */
export function dropdown(
  label: string,
  choices: Choice[],
  current: string,
  onChange: (value: string, select: HTMLSelectElement) => void,
): HTMLElement {
  const offered: Choice[] = choices.some(([value]) => value === current)
    ? choices
    : [...choices, [current, current]];
  const id = label.toLowerCase().replaceAll(" ", "-");
  const select = h(
    "select",
    { id },
    offered.map(([value, text]) => h("option", { value }, text)),
  );
  select.value = current;
  select.addEventListener("change", () => onChange(select.value, select));
  return field(label, select);
}

/** A button for each filter, which removes it. */
export function filterChips(route: Route, filters: string[]): Child {
  return filters.map((filter) =>
    button(`${filter} ✕`, () =>
      navigate({ where: route.where.filter((other) => other !== filter) }),
    ),
  );
}
