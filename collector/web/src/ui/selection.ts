// The controls that choose which records a view covers.
import { processName } from "../process/summary";
import { navigate, type Route } from "../router";
import type { Context } from "../view";
import { button, type Child, h } from "./dom";

type Choice = [value: string, label: string];

export const RANGES: Choice[] = [
  ["5m", "Last 5 minutes"],
  ["15m", "Last 15 minutes"],
  ["1h", "Last hour"],
  ["6h", "Last 6 hours"],
  ["24h", "Last 24 hours"],
  ["7d", "Last 7 days"],
];

/** The control needs an id. */
export function field(label: string, control: HTMLElement): HTMLElement {
  return h("div.field", h("label", { for: control.id }, label), control);
}

/** A value from the URL that is not among the choices is offered too, so the control never lies. */
export function dropdown(
  label: string,
  choices: Choice[],
  current: string,
  onChange: (value: string) => void,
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
  select.addEventListener("change", () => onChange(select.value));
  return field(label, select);
}

export function rangeControl(route: Route, unlimited = "All stored"): HTMLElement {
  const [from, to] = [route.get("from"), route.get("to")];
  const current = to ? `${from || "start"} to ${to}` : from;
  return dropdown("Time range", [["", unlimited], ...RANGES], current, (value) =>
    navigate({ from: value, to: null }),
  );
}

function filterValue(route: Route, key: string): string {
  return route.where.find((filter) => filter.startsWith(`${key}=`))?.slice(key.length + 1) ?? "";
}

function filtersWithout(route: Route, keys: string[]): string[] {
  return route.where.filter((filter) => !keys.some((key) => filter.startsWith(`${key}=`)));
}

/** A button for each filter, which removes it. */
export function filterChips(route: Route, filters: string[]): Child {
  return filters.map((filter) =>
    button(`${filter} ✕`, () =>
      navigate({ where: route.where.filter((other) => other !== filter) }),
    ),
  );
}

/** Service, process, time range, and a removable chip for any other filter in the URL. */
export function selectionControls({ route, processes }: Context): Child {
  const filterControl = (
    label: string,
    all: string,
    choices: Choice[],
    ...clears: string[]
  ): HTMLElement => {
    const key = label.toLowerCase();
    return dropdown(label, [["", all], ...choices], filterValue(route, key), (value) => {
      const kept = filtersWithout(route, [key, ...clears]);
      navigate({ where: value ? [...kept, `${key}=${value}`] : kept, zoom: null });
    });
  };

  const service = filterValue(route, "service");
  const services = [...new Set(processes.map((process) => process.service))].sort();
  const members = processes.filter((process) => !service || process.service === service);
  return [
    filterControl(
      "Service",
      "All services",
      services.map((name) => [name, name]),
      "process",
    ),
    filterControl(
      "Process",
      "All processes",
      members.map((each) => [each.processUuid, `${each.service} · ${processName(each)}`]),
    ),
    rangeControl(route),
    filterChips(route, filtersWithout(route, ["service", "process"])),
  ];
}
