// Spark and Flink applications: the list of them, and the stages or operators of the chosen one.
import { baselineQuery, earlierRuns, runAgainstRun } from "../application/earlier";
import { failures } from "../application/failures";
import { stagesAtAGlance } from "../application/glance";
import { jobs } from "../application/jobs";
import { applicationFilters, applicationList } from "../application/list";
import { isDescribed, MAX_ROWS, missingNotes, stageWords } from "../application/parts";
import { size } from "../application/size";
import { matrix, ranking } from "../application/tables";
import type { Breakdown } from "../application/types";
import { kindControls } from "../flame/controls";
import { type Kind, kindOf } from "../flame/kinds";
import { chips, Scope, timeControl } from "../flame/scope";
import { capital } from "../format";
import { narrowed, navigate, type Route, valuesOf } from "../router";
import { findControl, found } from "../ui/find";
import { type Child, h, link } from "../ui/dom";
import { dropdown } from "../ui/selection";
import { emptyState } from "../ui/states";
import type { Context, View } from "../view";

/** The name of the one application that the filters choose. Without an appId, it is a service. */
function chosenName({ where }: Route): string | undefined {
  const only = (key: string): string | undefined => {
    const [value, ...others] = valuesOf(where, key);
    return others.length === 0 ? value : undefined;
  };
  return only("appId") === "" ? only("service") : only("appId");
}

/** Narrows the rows to one of Spark's queries or of Flink's jobs, if there is a choice. */
function partControl({ by, rows }: Breakdown, route: Route): Child {
  const [key, all] = by === "stage" ? ["query", "All queries"] : ["job", "All jobs"];
  const titles = new Map<string, string>();
  for (const row of rows) {
    const value = String((by === "stage" ? row.query : row.job) ?? "");
    const words = stageWords(row);
    if (value && !titles.has(value)) titles.set(value, words ? `${value}: ${words}` : value);
  }
  const [current = ""] = valuesOf(route.where, key);
  const choices = [...titles].sort(([a], [b]) => a.localeCompare(b, "en", { numeric: true }));
  const others = route.where.filter((filter) => !filter.startsWith(`${key}=`));
  const choose = (value: string): void =>
    navigate({ where: value ? [...others, `${key}=${value}`] : others });
  return (
    (titles.size > 1 || current !== "") &&
    dropdown(capital(key), [["", all], ...choices], current, choose)
  );
}

function stages(context: Context, breakdown: Breakdown, kind: Kind, own: Route): Child {
  const hasNames = breakdown.rows.some(isDescribed);
  // If a run to compare with was asked for and not found, the reason is the news.
  const [above, below] = baselineQuery(context.route)
    ? [breakdown.missing, []]
    : [[], breakdown.missing];
  return [
    missingNotes(above),
    hasNames && stagesAtAGlance(breakdown, kind, own),
    ranking(breakdown, kind, own),
    missingNotes(below),
    hasNames && size(context, own),
    matrix(breakdown, kind, own),
  ];
}

async function breakdownOf(context: Context): Promise<Child> {
  const { route, api } = context;
  const kind = await kindOf(context);
  const breakdown = await api.get<Breakdown>("application", {
    ...new Scope(route).query,
    ...baselineQuery(route),
    kind: kind.name,
    limit: String(MAX_ROWS),
  });
  const [application] = breakdown.applications;
  if (!application)
    return emptyState("No task was sampled in this selection", [
      "Samples get a stage or an operator while a task runs on an executor or a TaskManager that has the agent. Try a longer time range, or see ",
      link(route.to("profile"), "the whole flame graph"),
      ".",
      breakdown.missing?.map((sentence) => ` ${sentence}`),
    ]);
  const own = narrowed(route, applicationFilters(application));
  const name = [application.appId, application.service].filter(Boolean).join(" of ");
  const { by, base, rows, missing } = breakdown;
  const controls = h(
    "div.controls",
    h("p.meaning", `${name}.`, !base && " Each amount opens its flame graph."),
    h(
      "div.controls",
      !base && partControl(breakdown, route),
      by === "stage" &&
        (baselineQuery(route) !== undefined || rows.some(isDescribed)) &&
        earlierRuns(context, breakdown),
      link(own.to("processes", { where: new Scope(own).processQuery.where }), "Its processes"),
    ),
  );
  if (by !== "stage") return [controls, jobs(breakdown, kind, own), missingNotes(missing)];
  if (base) return [controls, runAgainstRun(breakdown, base, kind, own), missingNotes(missing)];
  return [controls, stages(context, breakdown, kind, own)];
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
      ? [
          h("h1", link(all, "Applications"), " / ", name),
          kindControls(context, (kind) => kind.declared && !kind.level),
        ]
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
