// A view's whole state lives in the URL's fragment: #/VIEW?NAME=VALUE&...
import { declared } from "./declarations";

/** A parameter's new value or values; null or "" removes it. */
export type Changes = Record<string, string | string[] | null>;

/** The parameters that choose records. They keep their names in the HTTP API. */
const SELECTION = ["where", "from", "to"];

/** The prefix of the parameters of a view's second graph. */
export const OTHER = "other-";

/** For a change after which the stacks are others. */
export const NO_ZOOM: Changes = { zoom: null, [`${OTHER}zoom`]: null };

/** A filter on whole processes. Only profiles take the others, which choose samples. */
export function selectsProcesses(filter: string): boolean {
  const [, key = ""] = /^(.*?)!?=/s.exec(filter) ?? [];
  return key.startsWith("label.") || declared.processKeys.includes(key);
}

/** The values that these filters allow for a key. */
export function valuesOf(where: string[], key: string): string[] {
  return where
    .filter((each) => each.startsWith(`${key}=`))
    .map((each) => each.slice(key.length + 1));
}

export class Route {
  constructor(
    readonly view: string,
    readonly params = new URLSearchParams(),
  ) {}

  static current(): Route {
    const [, view, query] = /^#?\/?([^?]*)\??(.*)$/.exec(location.hash) ?? [];
    return new Route(view || "processes", new URLSearchParams(query));
  }

  get href(): string {
    const query = this.params.toString();
    return `#/${this.view}${query && "?"}${query}`;
  }

  /** The KEY=VALUE filters. */
  get where(): string[] {
    return this.params.getAll("where");
  }

  get selection(): Changes {
    return Object.fromEntries(SELECTION.map((name) => [name, this.params.getAll(name)]));
  }

  /** It says nothing about which data it shows, so the page is free to choose a time range. */
  get isBare(): boolean {
    const names = [...this.params.keys()].map((name) => name.replace(/^base-/, ""));
    return !names.some((name) => SELECTION.includes(name) || name === "zoom");
  }

  get(name: string): string {
    return this.params.get(name) ?? "";
  }

  with(changes: Changes): Route {
    const params = new URLSearchParams(this.params);
    for (const [name, values] of Object.entries(changes)) {
      params.delete(name);
      for (const value of values ? [values].flat() : []) params.append(name, value);
    }
    return new Route(this.view, params);
  }

  /** Another view of the same selection. */
  to(view: string, changes: Changes = {}): Route {
    return new Route(view).with({ ...this.selection, ...changes });
  }
}

/** Filters with one key are alternatives, so the new ones replace those of their keys. */
export function narrowed(route: Route, filters: string[]): Route {
  const keys = filters.map((filter) => filter.slice(0, filter.indexOf("=") + 1));
  const kept = route.where.filter((filter) => !keys.some((key) => filter.startsWith(key)));
  return route.with({ where: [...kept, ...filters] });
}

/** Opens the current view with changed parameters. */
export function navigate(changes: Changes): void {
  location.hash = Route.current().with(changes).href;
}

/** Notes in the URL a change that the view has drawn itself. "push" lets Back undo it. */
export function remember(changes: Changes, how: "push" | "replace" = "replace"): void {
  history[`${how}State`](null, "", Route.current().with(changes).href);
}

/** Draws the current view again from fresh data. */
export function refresh(): void {
  dispatchEvent(new HashChangeEvent("hashchange"));
}
