// What all the tables of an application share: a stage's or an operator's amounts, names and links.
import { PYTHON } from "../flame/kinds";
import { ALL } from "../range";
import { narrowed, type Route } from "../router";
import { type Child, h, link } from "../ui/dom";
import type { Part, Sums, Task } from "./types";

/** The most stages or operators that are asked for. */
export const MAX_ROWS = 500;
const MOST_CHARACTERS = 80;

export const amountOf = (sums: Sums, kind: string): number => Number(Reflect.get(sums, kind) ?? 0);

/** What ranks it: CPU counts the Python workers' too. */
export const weightOf = (sums: Sums, kind: string): number =>
  amountOf(sums, kind) + (kind === "cpu" ? amountOf(sums, PYTHON) : 0);

/** The kind whose flame graph has most of that weight. */
export const mainKind = (sums: Sums, kind: string): string =>
  kind === "cpu" && amountOf(sums, PYTHON) > amountOf(sums, kind) ? PYTHON : kind;

/** An old agent tells only a stage's number. */
export const isDescribed = ({ tasks, callSite, description, query }: Part): boolean =>
  (tasks ?? callSite ?? description ?? query ?? null) !== null;

export function graph(route: Route, kind: string, ...filters: string[]): Route {
  return narrowed(route, filters).to("profile", { kind });
}

/** Without a time range, and with only the filters that choose the application or have these keys. */
export function widened(route: Route, ...keys: string[]): Route {
  const isKept = (filter: string): boolean =>
    ["appId", "service", ...keys].some((key) => filter.startsWith(`${key}=`));
  return route.with({ where: route.where.filter(isKept), from: null, to: null });
}

/** Whether `widened` would select more. */
export const isNarrowed = (route: Route, ...keys: string[]): boolean =>
  !["", ALL].includes(route.get("from")) ||
  route.get("to") !== "" ||
  widened(route, ...keys).where.length < route.where.length;

/** Leads to a stage's longest task, unless its index is not known. */
export function taskLink(route: Route, stage: Part, label: string): HTMLElement {
  const index = stage.tasks?.longest?.index;
  if (typeof index !== "number") return h("span", label);
  return link(narrowed(route, [`stage=${stage.name}`, `task=${index}`]).to("task"), label);
}

export const taskTitle = ({ index, executor }: Task): string =>
  `task ${index ?? "?"}${executor ? ` on executor ${executor}` : ""}`;

/** The items that there are, with a separator between them. */
export const joined = (items: Child[], separator = " · "): Child[] =>
  items.filter(Boolean).map((item, i) => [i > 0 && separator, item]);

/** PySpark names a call site's file with its whole path. */
const withoutFolders = (callSite: string): string => callSite.replace(/ at \/.*\//s, " at ");

/** The fewest words that tell a stage from the others, if it has any. */
export const stageWords = ({ description, callSite }: Part): string =>
  description ?? withoutFolders(callSite ?? "");

/** Pointing at it shows the whole text. */
export function abridged(text: string, whole = text): Child {
  const isCut = text.length > MOST_CHARACTERS;
  const shown = isCut ? `${text.slice(0, MOST_CHARACTERS)}…` : text;
  return text && h("span", { title: whole }, shown);
}

/** Where in the user's program a stage comes from. Its query leads to that query's stages. */
export function origin({ callSite, query }: Part, route: Route): Child {
  const ofQuery = narrowed(route, [`query=${query}`]).to("applications", {
    kind: route.get("kind"),
  });
  return joined([
    callSite ? abridged(withoutFolders(callSite), callSite) : false,
    typeof query === "number" && link(ofQuery, `query ${query}`),
  ]);
}

export const operatorChain = ({ operators }: Part): string => operators?.join(" → ") ?? "";

/** A stage's number and description, and below them its call site, query and operators. */
export function stageName(stage: Part, title: Child, route: Route): Child {
  const { description, status } = stage;
  const clipped = (
    look: "div.clipped" | "div.clipped.note",
    text: string,
    ...lead: Child[]
  ): Child => h(look, { title: text }, lead, text);
  const badge = (status === "running" || status === "failed") && h(`span.badge.${status}`, status);
  if (!isDescribed(stage)) return title;
  return [
    clipped("div.clipped", description ?? "", title, " ", badge && [badge, " "]),
    h("div.note", origin(stage, route)),
    operatorChain(stage) && clipped("div.clipped.note", operatorChain(stage)),
  ];
}

export function missingNotes(sentences: string[] = []): Child {
  const items = sentences.map((sentence) => h("li", sentence));
  return items.length > 0 && h("ul.unknowns.note", { "aria-label": "What is not known" }, items);
}
