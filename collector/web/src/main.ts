import "uplot/dist/uPlot.min.css";
import "./styles/theme.css";
import "./styles/base.css";
import "./styles/data.css";
import "./styles/controls.css";
import "./styles/flame.css";

import { Api } from "./api";
import { refresh, Route } from "./router";
import { isDark, startTheme, toggleTheme } from "./theme";
import { button, fill, h, link } from "./ui/dom";
import { emptyState, errorState, loadingState } from "./ui/states";
import type { View } from "./view";
import { methodsView } from "./views/methods";
import { processView } from "./views/process";
import { processesView } from "./views/processes";
import { profileView } from "./views/profile";
import { welcome } from "./views/welcome";

const TABS = new Map([
  ["processes", processesView],
  ["profile", profileView],
  ["methods", methodsView],
]);
const VIEWS = new Map([...TABS, ["process", processView]]);

const header = h("header.top");
const controls = h("div");
const content = h("div.stack");
const main = h("main.stack", controls, content);
let leaving = new AbortController();

function drawHeader(route: Route): void {
  const tabs = [...TABS].map(([name, view]) => {
    const target = name === "processes" ? route.to(name, { where: null }) : route.to(name);
    return link(target, view.title, name === (route.view === "process" ? "processes" : route.view));
  });
  const switchTheme = (): void => {
    toggleTheme();
    refresh();
  };
  fill(
    header,
    h("a.brand", { href: "#/" }, h("img", { src: "icon.svg", alt: "" }), "jvmpulse"),
    h("nav", tabs),
    button("Refresh", refresh),
    button(isDark() ? "Light theme" : "Dark theme", switchTheme),
  );
}

async function load(view: View, route: Route, signal: AbortSignal): Promise<void> {
  const api = new Api(signal);
  const context = { route, api, signal, processes: await api.processes() };
  signal.throwIfAborted();
  const hasProcesses = context.processes.length > 0;
  fill(controls, hasProcesses && view.controls?.(context));
  const drawn = hasProcesses ? await view.content(context) : welcome(context);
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
  if (focused) document.getElementById(focused)?.focus();
}

startTheme(refresh);
document.body.append(header, main);
addEventListener("hashchange", () => void show());
void show();
