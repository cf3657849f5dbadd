// The Spark and Flink applications that a list of processes belongs to.
import { ago, count, dateTime } from "../format";
import { isLive } from "../process/summary";
import type { Process } from "../records";
import type { Route } from "../router";
import { card, type Child, h, link } from "../ui/dom";
import { emptyState } from "../ui/states";
import { type Column, numberColumn, table } from "../ui/table";

const ENGINES = new Map([
  ["driver", "Spark"],
  ["executor", "Spark"],
  ["jobmanager", "Flink"],
  ["taskmanager", "Flink"],
]);

interface Application {
  first: Process;
  members: Process[];
  firstMillis: number;
  lastMillis: number;
}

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

function applicationsOf(processes: Process[]): Application[] {
  const found = new Map<string, Application>();
  for (const process of processes.filter(({ role = "" }) => ENGINES.has(role))) {
    const key = applicationFilters(process).join();
    const { firstMillis, lastMillis } = process;
    const application = found.get(key) ?? { first: process, members: [], firstMillis, lastMillis };
    application.members.push(process);
    application.firstMillis = Math.min(application.firstMillis, firstMillis);
    application.lastMillis = Math.max(application.lastMillis, lastMillis);
    found.set(key, application);
  }
  return [...found.values()];
}

function columns(route: Route): Column<Application>[] {
  const name = ({ first }: Application): string => first.appId || first.service;
  const isRunning = ({ members }: Application): boolean => members.some(isLive);
  return [
    {
      title: "Application",
      key: name,
      cell: (each) => link(route.with({ where: applicationFilters(each.first) }), name(each)),
    },
    { title: "Service", key: ({ first }) => first.service },
    { title: "Engine", key: ({ first }) => ENGINES.get(first.role ?? "") ?? "" },
    {
      title: "Status",
      key: (each) => Number(!isRunning(each)),
      cell: (each) => (isRunning(each) ? h("span.badge.live", "live") : h("span.badge", "ended")),
    },
    numberColumn("Processes", ({ members }) => members.length, count),
    numberColumn("Started", ({ firstMillis }) => firstMillis, dateTime),
    numberColumn("Last report", ({ lastMillis }) => lastMillis, ago),
  ];
}

export function applicationList(processes: Process[], route: Route): Child {
  const applications = applicationsOf(processes);
  if (applications.length === 0)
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
    table(applications, columns(route), { name: "applications", order: "-Last report" }),
  );
}
