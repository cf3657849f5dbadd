// Which samples a graph covers: filters and a time range. A comparison has two such scopes.
import type { Api } from "../api";
import { clock, dateTime } from "../format";
import { processTitle } from "../process/summary";
import { ALL, moment, RANGES } from "../range";
import { type Changes, navigate, NO_ZOOM, type Route, selectsProcesses, valuesOf } from "../router";
import { button, type Child, h } from "../ui/dom";
import { type Choice, type Groups, MOST_CHOICES, remoteDropdown } from "../ui/lists";
import { dropdown } from "../ui/selection";
import type { Context } from "../view";
import { kindName } from "./kinds";

/** The values of each key that occurs in a scope. */
export type Labels = Record<string, string[]>;

const limit = String(MOST_CHOICES + 1);

export class Scope {
  readonly where: string[];
  readonly from: string;
  readonly to: string;

  constructor(
    route: Route,
    private readonly prefix: "" | "base-" = "",
  ) {
    this.where = route.params.getAll(`${prefix}where`);
    this.from = route.get(`${prefix}from`) || ALL;
    this.to = route.get(`${prefix}to`);
  }

  get query(): Changes {
    return { where: this.where, from: this.from, to: this.to };
  }

  /** The processes that may have its samples. A run is a part of a process's life. */
  get processQuery(): Changes & { where: string[] } {
    const where = this.where.filter((each) => selectsProcesses(each) && !/^run!?=/.test(each));
    return { ...this.query, where };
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

  /** The range is always written, so that an address does not turn bare and get another. */
  change(values: Changes): void {
    navigate(this.named({ from: this.from, ...values }));
  }
}

export function labelsOf(api: Api, route: Route, scope: Scope, search = ""): Promise<Labels> {
  return api.get("labels", { ...scope.query, kind: kindName(route), search, limit });
}

/** The processes that a scope could choose in place of its own: live ones, then the newest. */
export async function processChoices(api: Api, scope: Scope, search: string): Promise<Choice[]> {
  const query = scope.processQuery;
  const where = query.where.filter((filter) => !/^process!?=/.test(filter));
  const found = await api.processes({ ...query, where, search, sort: "status", limit });
  return found.map((each) => ({ value: each.processUuid, title: processTitle(each) }));
}

export function rangeTitle(from: number, to: number): string {
  const isSameDay = new Date(from).toDateString() === new Date(to).toDateString();
  return `${dateTime(from)} to ${(isSameDay ? clock : dateTime)(to)}`;
}

export function timeControl(scope: Scope, unlimited = "All stored"): Child {
  const [from, to] = scope.bounds;
  const choices: [string, string][] = [...RANGES, [ALL, unlimited]];
  const start = from === undefined ? scope.from : dateTime(from);
  const end = to === undefined ? scope.to : dateTime(to);
  let current = scope.from;
  if (from !== undefined && to !== undefined) current = rangeTitle(from, to);
  else if (end) current = start !== ALL ? `${start} to ${end}` : `Before ${end}`;
  else if (from !== undefined) current = `From ${start}`;
  return dropdown(scope.title("Time range"), choices, current, (value) =>
    scope.change({ from: value, to: null }),
  );
}

export function filterControl({ api, route }: Context, scope: Scope): Child {
  const group = (key: string, choices: Choice[]): Groups[number] => {
    const filters = choices.map(({ value, title }) => ({ value: `${key}=${value}`, title }));
    const isCut = filters.length > MOST_CHOICES;
    return [key, filters.filter(({ value }) => isCut || !scope.where.includes(value))];
  };
  return remoteDropdown(api, {
    label: scope.title("Filter"),
    none: "Add a label…",
    async find(asking, search) {
      const [labels, processes] = await Promise.all([
        labelsOf(asking, route, scope, search),
        processChoices(asking, scope, search),
      ]);
      // Labels have only the identifiers of processes, which tell people nothing.
      const others = Object.entries(labels).filter(([key]) => key !== "process");
      return [
        ...others.map(([key, values]) =>
          group(
            key,
            values.map((value) => ({ value, title: value })),
          ),
        ),
        group("process", processes),
      ];
    },
    onChange: (filter) => scope.change({ where: [...new Set([...scope.where, filter])] }),
  });
}

/** One chip for each filter, which can be turned into its opposite or removed. */
export function chips({ names }: Context, scope: Scope): Child {
  const chip = (filter: string): Child => {
    const [, key = filter, not = "", value = ""] = /^(.*?)(!?)=(.*)$/s.exec(filter) ?? [];
    const opposite = `${key}${not ? "" : "!"}=${value}`;
    const replace = (...others: string[]): void =>
      scope.change({ where: scope.where.flatMap((each) => (each === filter ? others : [each])) });
    const flip = button(not ? "is not" : "is", () => replace(opposite), "plain");
    flip.title = not ? "Keep only these" : "Leave these out";
    const remove = button("✕", () => replace(), "plain");
    remove.title = `Remove ${filter}`;
    const shown = h(
      "span.value",
      key === "process" ? names.text(value, processTitle) : value || "(none)",
    );
    return h("li.filter-chip", h("span", key), " ", flip, " ", shown, " ", remove);
  };
  return scope.where.length > 0 && h("ul.filter-chips", scope.where.map(chip));
}

/** The two filters that most people want. */
export function processControls({ api }: Context, scope: Scope): Child {
  const control = (
    label: string,
    none: string,
    find: (api: Api, search: string) => Promise<Choice[]>,
  ): Child => {
    const key = label.toLowerCase();
    return remoteDropdown(api, {
      label,
      none,
      current: valuesOf(scope.where, key)[0],
      find: async (asking, search) => [["", await find(asking, search)]],
      onChange(value) {
        const kept = scope.where.filter(
          (filter) => ![key, "process"].includes(filter.split("=")[0] ?? ""),
        );
        scope.change({ where: value ? [...kept, `${key}=${value}`] : kept, ...NO_ZOOM });
      },
    });
  };
  const services = async (asking: Api, search: string): Promise<Choice[]> => {
    const query = { ...scope.query, where: null, by: "service", sort: "name", search, limit };
    return (await asking.groups(query)).groups.map(({ value }) => ({ value, title: value }));
  };
  return [
    control("Service", "All services", services),
    control("Process", "All processes", (asking, search) => processChoices(asking, scope, search)),
  ];
}
