// The Spark and Flink applications in a selection.
import { ago, count, dateTime } from "../format";
import type { Group } from "../records";
import { type Changes, type Route, valuesOf } from "../router";
import { card, type Child, h, link } from "../ui/dom";
import { emptyState } from "../ui/states";
import { type Column, table } from "../ui/table";
import type { Context } from "../view";

const PAGE_SIZE = 50;

const ENGINES = new Map([
  ["driver", "Spark"],
  ["executor", "Spark"],
  ["jobmanager", "Flink"],
  ["taskmanager", "Flink"],
]);

/** Processes without an appId belong together by service. */
export function applicationFilters({
  appId,
  service,
}: {
  appId?: string;
  service: string;
}): string[] {
  return appId ? [`appId=${appId}`] : ["appId=", `service=${service}`];
}

function columns(route: Route): Column<Group>[] {
  // An application is shown over its whole life, whatever range it was found in.
  const own = (group: Group): Route =>
    route.with({ where: applicationFilters(group), from: null, to: null });
  return [
    { title: "Application", sort: "name", cell: (group) => link(own(group), group.value) },
    { title: "Service", sort: "service", cell: ({ service }) => service },
    { title: "Engine", cell: ({ role }) => ENGINES.get(role) },
    {
      title: "Status",
      sort: "status",
      cell: ({ live }) => (live > 0 ? h("span.badge.live", "live") : h("span.badge", "ended")),
    },
    {
      title: "Processes",
      numeric: true,
      sort: "processes",
      cell: (group) => count(group.processes),
    },
    {
      title: "Started",
      numeric: true,
      sort: "first",
      cell: (group) => dateTime(group.firstMillis),
    },
    { title: "Last report", numeric: true, sort: "last", cell: (group) => ago(group.lastMillis) },
  ];
}

/** Filters with one key are alternatives, so the engines' roles cannot simply be added. */
function applicationQuery(route: Route): Changes {
  const asked = valuesOf(route.where, "role");
  const roles = [...ENGINES.keys()].map((role) => `role=${role}`);
  const others = asked.filter((role) => !ENGINES.has(role)).map((role) => `role!=${role}`);
  const where = [...route.where, ...(asked.length > 0 ? others : roles)];
  return { ...route.selection, where, by: "application", search: route.get("find").trim() };
}

export async function applicationList({ api, route, signal }: Context): Promise<Child> {
  const query = applicationQuery(route);
  const { total, groups } = await api.groups({ ...query, sort: "-last", limit: String(PAGE_SIZE) });
  if (groups.length === 0)
    return emptyState("No Spark or Flink application in this selection", [
      "Add the agent to ",
      h("code", "spark.executor.extraJavaOptions"),
      " or ",
      h("code", "env.java.opts.taskmanager"),
      ", or try fewer filters or a longer time range.",
    ]);
  return card(
    "Spark and Flink",
    "Choose one to rank its stages or operators.",
    table(groups, columns(route), {
      name: "applications",
      order: "-Last report",
      pageSize: PAGE_SIZE,
      remote: {
        total: total.groups,
        signal,
        load: async (page, asking) =>
          (await api.until(asking).groups({ ...query, ...page })).groups,
      },
    }),
  );
}
