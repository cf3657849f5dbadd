import "uplot/dist/uPlot.min.css";
import "./styles/theme.css";
import "./styles/base.css";
import "./styles/data.css";
import "./styles/controls.css";
import "./styles/flame.css";
import "./styles/application.css";
import "./styles/calls.css";
import "./styles/growth.css";

import { Api, INCOMPLETE, type Session, SIGNED_OUT } from "./api";
import { declared } from "./declarations";
import { Names } from "./process/names";
import { openingRange } from "./range";
import { type Changes, refresh, remember, Route, selectsProcesses } from "./router";
import { isDark, startTheme, toggleTheme } from "./theme";
import { button, fill, h, link } from "./ui/dom";
import { listenForShortcuts, type Shortcut, showShortcuts } from "./ui/keys";
import { reachNote } from "./ui/reach";
import { emptyState, errorState, loadingState } from "./ui/states";
import type { View } from "./view";
import { applicationsView } from "./views/applications";
import { compareView } from "./views/compare";
import { endpointsView } from "./views/endpoints";
import { growthView } from "./views/growth";
import { methodsView } from "./views/methods";
import { processView } from "./views/process";
import { processesView } from "./views/processes";
import { profileView } from "./views/profile";
import { runsView } from "./views/runs";
import { signIn } from "./views/sign-in";
import { stacksView } from "./views/stacks";
import { taskView } from "./views/task";
import { welcome } from "./views/welcome";

const TABS = new Map([
  ["processes", processesView],
  ["profile", profileView],
  ["compare", compareView],
  ["stacks", stacksView],
  ["methods", methodsView],
  ["endpoints", endpointsView],
  ["runs", runsView],
  ["applications", applicationsView],
  ["growth", growthView],
]);
const VIEWS = new Map([...TABS, ["process", processView], ["task", taskView]]);
/** The tab that each of the other views is found under. */
const PARENTS = new Map([
  ["process", "processes"],
  ["task", "applications"],
]);

const header = h("header.top");
const controls = h("div");
const content = h("div.stack");
const gaps = h("section.warnings", { role: "alert", hidden: "" });
const main = h("main.stack", controls, gaps, content);
const notices = new Set<string>();
let leaving = new AbortController();
/** Unknown until the collector has been asked. */
let session: Session | undefined;

/** A comparison starts with one range on both sides. */
function rangeFor(view: string, { from = null, to = null }: Changes): Changes {
  return { from, to, ...(view === "compare" && { "base-from": from, "base-to": to }) };
}

/** A tab keeps as much of the selection as its view can use. The fleet is always shown whole. */
function tabRoute(name: string, view: View): Route {
  const route = Route.current();
  if (name === "processes") return route.to(name, { where: null });
  return route.to(name, {
    ...rangeFor(name, route.selection),
    where: view.takesWholeProcesses ? route.where.filter(selectsProcesses) : route.where,
  });
}

function switchTheme(): void {
  toggleTheme();
  refresh();
}

function forgetSession(): void {
  session = undefined;
  refresh();
}

function endSession(): void {
  session = { required: true, signedIn: false };
  document.querySelector<HTMLDialogElement>("dialog[open]")?.close();
  refresh();
}

function signOut(): void {
  // A failure shows too: the view that follows is an error, or still has the button.
  void new Api(new AbortController().signal).signOut().then(forgetSession, forgetSession);
}

const SHORTCUTS: Shortcut[] = [
  ...[...TABS].map(([name, view], i) => ({
    key: String(i + 1),
    meaning: view.title,
    act: () => (location.hash = tabRoute(name, view).href),
  })),
  {
    key: "/",
    meaning: "Search in this view",
    act: () => main.querySelector<HTMLElement>("input[type=search]")?.focus(),
  },
  { key: "r", meaning: "Refresh", act: refresh },
  { key: "t", meaning: "Light or dark theme", act: switchTheme },
  { key: "?", meaning: "This list", act: () => showShortcuts(SHORTCUTS) },
];

function drawHeader(route: Route): void {
  const current = PARENTS.get(route.view) ?? route.view;
  const tabs = [...TABS].map(([name, view]) =>
    link(tabRoute(name, view), view.title, name === current),
  );
  const buttons = [
    button("Refresh", refresh),
    button(isDark() ? "Light theme" : "Dark theme", switchTheme),
    button("Keys", () => showShortcuts(SHORTCUTS)),
  ];
  if (session?.signedIn) buttons.push(button("Sign out", signOut));
  // By its id, show() gives the keyboard back to a control that was drawn again.
  [...tabs, ...buttons].forEach((control, i) => (control.id = `header-${i}`));
  fill(
    header,
    h("a.brand", { href: "#/" }, h("img", { src: "icon.svg", alt: "" }), "jvmpulse"),
    h("nav", { "aria-label": "Views" }, tabs),
    buttons,
  );
}

async function loadDeclarations(api: Api): Promise<void> {
  if (declared.kinds.length === 0) Object.assign(declared, await api.declarations());
}

/**
 * Gives a bare address its range, in the URL, so that other views and links have it too. A link
 * with filters and no range covers all that is stored. False if the collector has nothing yet.
 */
async function chooseRange(api: Api, route: Route): Promise<boolean> {
  if (!route.isBare) return true;
  const [latest] = await api.processes({ sort: "-last", limit: "1" });
  if (latest) remember(rangeFor(route.view, openingRange(api.now, latest.lastMillis)));
  return latest !== undefined;
}

async function load(
  view: View,
  asked: Route,
  signal: AbortSignal,
  shown: Promise<void>,
): Promise<void> {
  if (!session) {
    session = await new Api(signal).session();
    if (session.signedIn) drawHeader(asked);
  }
  const api = new Api(signal); // By now the collector's clock is known.
  const { required, signedIn } = session;
  if (required && !signedIn) {
    fill(controls);
    fill(content, signIn(api, forgetSession));
    content.querySelector("input")?.focus();
    return;
  }
  const [hasProcesses] = await Promise.all([chooseRange(api, asked), loadDeclarations(api)]);
  signal.throwIfAborted();
  const route = Route.current();
  // The links depend on the range and on the declared keys.
  for (const [i, [name, tab]] of [...TABS].entries())
    header.querySelector(`#header-${i}`)?.setAttribute("href", tabRoute(name, tab).href);
  const context = { route, api, signal, shown, names: new Names(api) };
  fill(controls, hasProcesses && [view.controls?.(context), !view.isTimeless && reachNote(api)]);
  const drawn = hasProcesses ? await view.content(context) : welcome(context, required);
  signal.throwIfAborted();
  fill(content, drawn);
}

async function show(): Promise<void> {
  leaving.abort();
  leaving = new AbortController();
  const { signal } = leaving;
  const route = Route.current();
  const view = VIEWS.get(route.view);
  const focused = document.activeElement?.id;
  document.title = `${view?.title ?? "Not found"} · jvmpulse`;
  drawHeader(route);
  main.setAttribute("aria-busy", "true");
  gaps.hidden = true;
  notices.clear();
  fill(content, loadingState());
  let onShown = (): void => undefined;
  const shown = new Promise<void>((resolve) => (onShown = resolve));
  try {
    if (view) {
      await load(view, route, signal, shown);
    } else {
      fill(controls);
      fill(
        content,
        emptyState("No such page", link(new Route("processes"), "Go to the processes")),
      );
    }
  } catch (error) {
    if (signal.aborted) return;
    fill(content, errorState(error));
  }
  onShown();
  main.setAttribute("aria-busy", "false");
  if (focused && document.activeElement === document.body)
    document.getElementById(focused)?.focus();
}

startTheme(refresh);
listenForShortcuts(SHORTCUTS);
document.body.append(header, main);
addEventListener(SIGNED_OUT, endSession);
addEventListener(INCOMPLETE, (event) => {
  notices.add((event as CustomEvent<string>).detail);
  fill(
    gaps,
    h("h2", "This view is incomplete"),
    [...notices].map((notice) => h("p", notice)),
  );
  gaps.hidden = false;
});
addEventListener("hashchange", () => void show());
void show();
