// Which samples a graph covers: filters and a time range. A comparison has two such scopes.
import { clock, dateTime } from "../format";
import { processName } from "../process/summary";
import type { Process } from "../records";
import { type Changes, navigate, type Route } from "../router";
import { button, type Child, h } from "../ui/dom";
import { dropdown, RANGES } from "../ui/selection";
import type { Context } from "../view";
import { kindName } from "./kinds";
import { ask } from "./remote";

/** The values of each key that occurs in a scope. */
export type Labels = Record<string, string[]>;

/** Epoch milliseconds, unless the bound is missing or is an age such as 15m. */
function moment(bound: string): number | undefined {
  const millis = /^\d+$/.test(bound)
    ? Number(bound)
    : /^\d{4}-/.test(bound)
      ? Date.parse(bound)
      : NaN;
  return Number.isNaN(millis) ? undefined : millis;
}

export class Scope {
  readonly where: string[];
  readonly from: string;
  readonly to: string;

  constructor(
    route: Route,
    private readonly prefix: "" | "base-" = "",
  ) {
    this.where = route.params.getAll(`${prefix}where`);
    this.from = route.get(`${prefix}from`);
    this.to = route.get(`${prefix}to`);
  }

  get query(): Changes {
    return { where: this.where, from: this.from, to: this.to };
  }

  get isEverything(): boolean {
    return this.where.length === 0 && !this.from && !this.to;
  }

  get bounds(): [from: number | undefined, to: number | undefined] {
    return [moment(this.from), moment(this.to)];
  }

  /** Keeps the names of the baseline's controls apart from the selection's. */
  title(name: string): string {
    return this.prefix ? `Baseline ${name.toLowerCase()}` : name;
  }

  /** The same values under this scope's names in the URL. */
  named(values: Changes): Changes {
    return Object.fromEntries(
      Object.entries(values).map(([name, value]) => [this.prefix + name, value]),
    );
  }

  change(values: Changes): void {
    navigate(this.named(values));
  }
}

/** A failure gives no labels: the view itself reports what is wrong with the scope. */
export function labelsOf({ api, route }: Context, scope: Scope): Promise<Labels> {
  return ask<Labels>(api, "labels", { ...scope.query, kind: kindName(route) }).catch(() => ({}));
}

export function processTitle(process: Process): string {
  return `${process.service} · ${processName(process)}`;
}

function valueTitle(key: string, value: string, processes: Process[]): string {
  const process = key === "process" && processes.find(({ processUuid }) => processUuid === value);
  return process ? processTitle(process) : value || "(none)";
}

export function rangeTitle(from: number, to: number): string {
  const isSameDay = new Date(from).toDateString() === new Date(to).toDateString();
  return `${dateTime(from)} to ${(isSameDay ? clock : dateTime)(to)}`;
}

export function timeControl(scope: Scope): Child {
  const [from, to] = scope.bounds;
  const choices: [string, string][] = [["", "All stored"], ...RANGES];
  const start = from === undefined ? scope.from : dateTime(from);
  const end = to === undefined ? scope.to : dateTime(to);
  let current = scope.from;
  if (from !== undefined && to !== undefined) current = rangeTitle(from, to);
  else if (end) current = start ? `${start} to ${end}` : `Before ${end}`;
  else if (from !== undefined) current = `From ${start}`;
  return dropdown(scope.title("Time range"), choices, current, (value) =>
    scope.change({ from: value, to: null }),
  );
}

export function filterControl(scope: Scope, labels: Promise<Labels>, processes: Process[]): Child {
  const control = dropdown(scope.title("Filter"), [["", "Add a label…"]], "", (filter) =>
    scope.change({ where: [...scope.where, filter] }),
  );
  const group = ([key, values]: [string, string[]]): HTMLElement[] => {
    const options = values
      .filter((value) => !scope.where.includes(`${key}=${value}`))
      .map((value) => h("option", { value: `${key}=${value}` }, valueTitle(key, value, processes)));
    return options.length > 0 ? [h("optgroup", { label: key }, options)] : [];
  };
  void labels.then((known) =>
    control.querySelector("select")?.append(...Object.entries(known).flatMap(group)),
  );
  return control;
}

/** One chip for each filter, which can be turned into its opposite or removed. */
export function chips(scope: Scope, processes: Process[]): Child {
  const chip = (filter: string): Child => {
    const [, key = filter, not = "", value = ""] = /^(.*?)(!?)=(.*)$/s.exec(filter) ?? [];
    const opposite = `${key}${not ? "" : "!"}=${value}`;
    const replace = (...others: string[]): void =>
      scope.change({ where: scope.where.flatMap((each) => (each === filter ? others : [each])) });
    const flip = button(not ? "is not" : "is", () => replace(opposite), "plain");
    flip.title = not ? "Keep only these" : "Leave these out";
    const remove = button("✕", () => replace(), "plain");
    remove.title = `Remove ${filter}`;
    const shown = h("span.value", valueTitle(key, value, processes));
    return h("li.filter-chip", h("span", key), " ", flip, " ", shown, " ", remove);
  };
  return scope.where.length > 0 && h("ul.filter-chips", scope.where.map(chip));
}

/** The two filters that most people want, as lists of everything that the collector knows. */
export function processControls(scope: Scope, processes: Process[]): Child {
  const chosen = (key: string): string =>
    scope.where.find((filter) => filter.startsWith(`${key}=`))?.slice(key.length + 1) ?? "";
  const choose = (key: string, value: string): void => {
    const kept = scope.where.filter(
      (filter) => ![key, "process"].includes(filter.split("=")[0] ?? ""),
    );
    scope.change({ where: value ? [...kept, `${key}=${value}`] : kept, zoom: null });
  };
  const services = [...new Set(processes.map(({ service }) => service))].sort();
  const members = processes.filter(({ service }) => [service, ""].includes(chosen("service")));
  return [
    dropdown(
      "Service",
      [["", "All services"], ...services.map((name): [string, string] => [name, name])],
      chosen("service"),
      (name) => choose("service", name),
    ),
    dropdown(
      "Process",
      [
        ["", "All processes"],
        ...members.map((each): [string, string] => [each.processUuid, processTitle(each)]),
      ],
      chosen("process"),
      (id) => choose("process", id),
    ),
  ];
}
