import "uplot/dist/uPlot.min.css";
import "./styles/theme.css";
import "./styles/base.css";
import "./styles/data.css";
import "./styles/controls.css";
import "./styles/flame.css";
import "./styles/application.css";

import { Api, INCOMPLETE, type Session, SIGNED_OUT } from "./api";
import { declared } from "./declarations";
import { refresh, Route, selectsProcesses } from "./router";
import { isDark, startTheme, toggleTheme } from "./theme";
import { button, fill, h, link } from "./ui/dom";
import { listenForShortcuts, type Shortcut, showShortcuts } from "./ui/keys";
import { emptyState, errorState, loadingState } from "./ui/states";
import type { View } from "./view";
import { applicationsView } from "./views/applications";
import { compareView } from "./views/compare";
import { methodsView } from "./views/methods";
import { processView } from "./views/process";
import { processesView } from "./views/processes";
import { profileView } from "./views/profile";
import { runsView } from "./views/runs";
import { signIn } from "./views/sign-in";
import { stacksView } from "./views/stacks";
import { welcome } from "./views/welcome";

const TABS = new Map([
  ["processes", processesView],
  ["profile", profileView],
  ["compare", compareView],
  ["stacks", stacksView],
  ["methods", methodsView],
  ["runs", runsView],
  ["applications", applicationsView],
]);
const VIEWS = new Map([...TABS, ["process", processView]]);

const header = h("header.top");
const controls = h("div");
const content = h("div.stack");
const gaps = h("section.warnings", { role: "alert", hidden: "" });
const main = h("main.stack", controls, gaps, content);
let leaving = new AbortController();
/** Unknown until the collector has been asked. */
let session: Session | undefined;

/** A tab keeps as much of the selection as its view can use. The fleet is always shown whole. */
function tabRoute(name: string, view: View): Route {
  const route = Route.current();
  if (name === "processes") return route.to(name, { where: null });
  return route.to(name, {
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
  const current = route.view === "process" ? "processes" : route.view;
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

/** The header's links depend on the declared keys, so it is drawn again. */
async function loadDeclarations(api: Api, route: Route): Promise<void> {
  if (declared.kinds.length > 0) return;
  Object.assign(declared, await api.declarations());
  drawHeader(route);
}

async function load(view: View, route: Route, signal: AbortSignal): Promise<void> {
  const api = new Api(signal);
  if (!session) {
    session = await api.session();
    if (session.signedIn) drawHeader(route);
  }
  const { required, signedIn } = session;
  if (required && !signedIn) {
    fill(controls);
    fill(content, signIn(api, forgetSession));
    content.querySelector("input")?.focus();
    return;
  }
  const [processes] = await Promise.all([api.processes(), loadDeclarations(api, route)]);
  const context = { route, api, signal, processes };
  signal.throwIfAborted();
  const hasProcesses = context.processes.length > 0;
  fill(controls, hasProcesses && view.controls?.(context));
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
  fill(content, loadingState());
  try {
    if (view) {
      await load(view, route, signal);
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
  main.setAttribute("aria-busy", "false");
  if (focused && document.activeElement === document.body)
    document.getElementById(focused)?.focus();
}

startTheme(refresh);
listenForShortcuts(SHORTCUTS);
document.body.append(header, main);
addEventListener(SIGNED_OUT, endSession);
addEventListener(INCOMPLETE, (event) => {
  fill(gaps, h("h2", "This view is incomplete"), (event as CustomEvent<string>).detail);
  gaps.hidden = false;
});
addEventListener("hashchange", () => void show());
void show();
