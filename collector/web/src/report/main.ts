// The report: the page's explorer over data in the same file.
import "../styles/theme.css";
import "../styles/base.css";
import "../styles/data.css";
import "../styles/controls.css";
import "../styles/flame.css";

import { ENDPOINTS, METHODS } from "../calls/subject";
import { plainTotalsTable } from "../calls/tables";
import type { KindRow } from "../declarations";
import { explorer } from "../flame/explorer";
import { STATES, toKind } from "../flame/kinds";
import { memorySource } from "../flame/memory";
import { count, dateTime, plural } from "../format";
import { navigate, refresh, Route } from "../router";
import { isDark, startTheme, toggleTheme } from "../theme";
import { button, card, type Child, fill, h, link } from "../ui/dom";
import { emptyState, errorState } from "../ui/states";
import { buildTree, readData, sectionNames } from "./data";

const MOST_NAMES = 3;
/** For collapsed stacks whose kind was not given. */
const UNKNOWN_KIND: KindRow = {
  name: "",
  unit: "count",
  level: false,
  states: false,
  declared: false,
  title: "Stacks",
  measure: "in all",
  meaning: "Width is the sum of the values that the stacks came with.",
  whenEmpty: "There are no stacks",
};

const data = readData();
const sections = sectionNames(data);
const sectionsOf = ({ name, states }: KindRow): string[] =>
  sections.filter(
    (each) => (each || data.kind) === name || (states && each.startsWith(`${name}/`)),
  );
/** The name of a kind that is not declared is any text, so it is kept apart from the other views. */
const viewOf = ({ name, declared }: KindRow): string =>
  declared ? name : name ? `kind/${encodeURIComponent(name)}` : "stacks";
const kinds = [...data.kinds, UNKNOWN_KIND].filter((row) => sectionsOf(row).length > 0);
const tabs = [
  ...kinds.map((row) => ({ name: viewOf(row), title: row.title })),
  ...(data.methods.length > 0 ? [{ name: "methods", title: "Timed methods" }] : []),
  ...(data.endpoints?.length ? [{ name: "endpoints", title: "Endpoints" }] : []),
];

const header = h("header.top");
const main = h("main.stack");
let leaving = new AbortController();

function listed(field: "service" | "host"): string {
  const names = [...new Set(data.processes.flatMap((process) => process[field] ?? []))].sort();
  const rest = names.length - MOST_NAMES;
  return names.slice(0, MOST_NAMES).join(", ") + (rest > 0 ? ` and ${rest} more` : "");
}

function subject(): Child {
  if (data.processes.length === 0) return false;
  const period = `${dateTime(data.startMillis)} to ${dateTime(data.endMillis)}`;
  const where = `${plural(data.processes.length, "JVM")} on ${listed("host")}`;
  return h("div", h("h1", listed("service")), h("p.note", `${where}, ${period}`));
}

function drawHeader(view: string | undefined): void {
  const switchTheme = (): void => {
    toggleTheme();
    refresh();
  };
  fill(
    header,
    h("span.brand", "jvmpulse"),
    h(
      "nav",
      tabs.map(({ name, title }) => link(new Route(name), title, name === view)),
    ),
    button(isDark() ? "Light theme" : "Dark theme", switchTheme),
  );
}

async function profile(row: KindRow, route: Route, signal: AbortSignal): Promise<Child> {
  const all = sectionsOf(row);
  const state = route.get("state");
  const known = toKind(row, state);
  const kind = data.unit === "samples" ? { ...known, format: count, measure: "samples" } : known;
  const states = STATES.map(({ name, title }) =>
    link(new Route(viewOf(row), route.params).with({ state: name }), title, name === state),
  );
  const isCollapsed = all.includes("");
  const withLines = isCollapsed || (route.get("lines") || String(data.showsLines)) === "true";
  const lines = button("Line numbers", () => navigate({ lines: String(!withLines), zoom: null }));
  lines.setAttribute("aria-pressed", String(withLines));
  const tree = buildTree(data, state ? [`${row.name}/${state}`] : all, withLines);
  return [
    h(
      "div.controls",
      all.length > 1 && h("nav.segments", { "aria-label": "Thread state" }, states),
      h("p.meaning", kind.meaning),
    ),
    await explorer(memorySource(tree), kind, { signal, tools: !isCollapsed && lines }),
  ];
}

async function content(view: string | undefined, signal: AbortSignal): Promise<Child> {
  if (!view) return emptyState("No samples", "Nothing was recorded in this selection.");
  const row = kinds.find((each) => viewOf(each) === view);
  if (row) return profile(row, Route.current(), signal);
  if (view === "endpoints") {
    const note = "Every request is counted, not sampled. JVMs are merged.";
    return card("Endpoints", note, plainTotalsTable(ENDPOINTS, data.endpoints ?? []));
  }
  const note = "Every call is counted, not sampled. Overloads and JVMs are merged.";
  return card("Timed methods", note, plainTotalsTable(METHODS, data.methods));
}

async function show(): Promise<void> {
  leaving.abort();
  leaving = new AbortController();
  const { signal } = leaving;
  const view = (tabs.find(({ name }) => name === Route.current().view) ?? tabs[0])?.name;
  drawHeader(view);
  main.setAttribute("aria-busy", "true");
  const drawn = await content(view, signal).catch(errorState);
  if (signal.aborted) return;
  fill(main, subject(), drawn);
  main.setAttribute("aria-busy", "false");
}

document.title = `${listed("service") || "Report"} · jvmpulse`;
startTheme(refresh);
document.body.append(header, main);
addEventListener("hashchange", () => void show());
void show();
