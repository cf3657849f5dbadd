// Spark and Flink applications: the list of them, and the stages or operators of the chosen one.
import { failures } from "../application/failures";
import { applicationFilters, applicationList } from "../application/list";
import { matrix, ranking, rankingKinds } from "../application/tables";
import type { Breakdown } from "../application/types";
import { kindTabs } from "../flame/controls";
import { kindOf } from "../flame/kinds";
import { chips, Scope, timeControl } from "../flame/scope";
import { narrowed, type Route, valuesOf } from "../router";
import { findControl, found } from "../ui/find";
import { type Child, h, link } from "../ui/dom";
import { emptyState } from "../ui/states";
import type { Context, View } from "../view";

const MAX_ROWS = 500;

/** The name of the one application that the filters choose. Without an appId, it is a service. */
function chosenName({ where }: Route): string | undefined {
  const only = (key: string): string | undefined => {
    const [value, ...others] = valuesOf(where, key);
    return others.length === 0 ? value : undefined;
  };
  return only("appId") === "" ? only("service") : only("appId");
}

async function breakdownOf(context: Context): Promise<Child> {
  const { route, api } = context;
  const kind = await kindOf(context);
  const breakdown = await api.get<Breakdown>("application", {
    ...new Scope(route).query,
    kind: kind.name,
    limit: String(MAX_ROWS),
  });
  const [application] = breakdown.applications;
  if (!application)
    return emptyState("No task was sampled in this selection", [
      "Samples get a stage or an operator while a task runs on an executor or a TaskManager that has the agent. Try a longer time range, or see ",
      link(route.to("profile"), "the whole flame graph"),
      ".",
    ]);
  const own = narrowed(route, applicationFilters(application));
  const name = [application.appId, application.service].filter(Boolean).join(" of ");
  return [
    h(
      "div.controls",
      h("p.meaning", `${name}. Each amount opens its flame graph.`),
      link(own.to("processes"), "Its processes"),
    ),
    ranking(breakdown, kind, own),
    matrix(breakdown, kind, own),
  ];
}

export const applicationsView: View = {
  title: "Applications",
  takesWholeProcesses: true,

  controls(context) {
    const { route } = context;
    const scope = new Scope(route);
    const name = chosenName(route);
    const all = route.to("applications", { where: null });
    const lead = name
      ? [h("h1", link(all, "Applications"), " / ", name), kindTabs(route, rankingKinds())]
      : [h("h1", "Applications"), findControl(route, "Application, service, host or label")];
    return [
      h("div.controls", lead, timeControl(scope, name && "Its whole life")),
      h("div.narrowing", chips(context, scope)),
    ];
  },

  content: async (context) =>
    chosenName(context.route)
      ? [failures(context), await breakdownOf(context)]
      : found(context, applicationList),
};
