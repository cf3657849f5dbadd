// Spark and Flink applications: the list of them, and the stages or operators of the chosen one.
import { applicationFilters, applicationList } from "../application/list";
import { matrix, narrowed, ranking, rankingKinds } from "../application/tables";
import type { Breakdown } from "../application/types";
import { kindTabs } from "../flame/controls";
import { kindOf } from "../flame/kinds";
import { ask } from "../flame/remote";
import { chips, Scope, timeControl } from "../flame/scope";
import type { Route } from "../router";
import { type Child, h, link } from "../ui/dom";
import { emptyState } from "../ui/states";
import type { Context, View } from "../view";

const MAX_ROWS = 500;

/** What the filters call the application. */
function nameOf({ where }: Route): string {
  const value = (key: string): string | undefined =>
    where.find((filter) => filter.startsWith(`${key}=`))?.slice(key.length + 1);
  return value("appId") || value("service") || "Latest";
}

const isChosen = (route: Route): boolean => route.where.some((each) => each.startsWith("appId="));

async function breakdownOf(context: Context): Promise<Child> {
  const { route, api } = context;
  const kind = await kindOf(context);
  const breakdown = await ask<Breakdown>(api, "application", {
    ...new Scope(route).query,
    kind: kind.name,
    limit: String(MAX_ROWS),
  });
  const [application, ...others] = breakdown.applications;
  if (!application)
    return emptyState("No task was sampled in this selection", [
      "Samples get a stage or an operator while a task runs on an executor or a TaskManager that has the agent. Try a longer time range, or see ",
      link(route.to("profile"), "the whole flame graph"),
      ".",
    ]);
  const own = narrowed(route, applicationFilters(application));
  const name = [application.appId, application.service].filter(Boolean).join(" of ");
  const choice = others.length > 0 ? `, the latest of ${others.length + 1} that match` : "";
  return [
    h(
      "div.controls",
      h("p.meaning", `${name}${choice}. Each amount opens its flame graph.`),
      link(own.to("processes"), "Its processes"),
    ),
    ranking(breakdown, kind, own),
    matrix(breakdown, kind, own),
  ];
}

export const applicationsView: View = {
  title: "Applications",
  takesWholeProcesses: true,

  controls({ route, processes }) {
    const scope = new Scope(route);
    const all = route.to("applications", { where: null });
    const lead = isChosen(route)
      ? [h("h1", link(all, "Applications"), " / ", nameOf(route)), kindTabs(route, rankingKinds())]
      : h("h1", "Applications");
    return [
      h("div.controls", lead, timeControl(scope)),
      h("div.narrowing", chips(scope, processes)),
    ];
  },

  async content(context) {
    const { route, api } = context;
    if (isChosen(route)) return breakdownOf(context);
    return applicationList(await api.processes(route.selection), route);
  },
};
