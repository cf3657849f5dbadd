// One process: all that its agent reports.
import { bytes, cores, count, millis, nanos, optional } from "../format";
import { totalsTable } from "../methods/tables";
import { processCharts } from "../process/charts";
import { cycleCollectors, pauseMillis } from "../process/collections";
import {
  abruptEndBanner,
  agentCard,
  identityCard,
  latestRecordsCard,
  warningsBanner,
} from "../process/details";
import { viewLinks } from "../process/links";
import { isLive, processName, statusBadge } from "../process/summary";
import type { Process } from "../records";
import { Route } from "../router";
import { chartCard } from "../ui/chart";
import { card, h, link, stat } from "../ui/dom";
import { rangeControl } from "../ui/selection";
import { emptyState } from "../ui/states";
import type { Context, View } from "../view";

const HOUR_MILLIS = 3_600_000;

function chosenProcess({ route, processes }: Context): Process | undefined {
  return processes.find(({ processUuid }) => route.where.includes(`process=${processUuid}`));
}

/** Weeks of a process's records are too many to load unasked. */
function limitToLatestHour(route: Route, { firstMillis, lastMillis }: Process): Route {
  const from = lastMillis - HOUR_MILLIS;
  const isShort = firstMillis > from;
  return isShort || route.get("from") || route.get("to")
    ? route
    : route.with({ from: new Date(from).toISOString() });
}

function latestFigures({ cpuAndMemory: latest }: Process): HTMLElement {
  const limit = (value: number | undefined, text: (value: number) => string): string | false =>
    value !== undefined && value > 0 && text(value);
  return h(
    "div.stats",
    stat(
      "CPU",
      optional(latest?.processCpuCores, cores),
      limit(latest?.availableProcessors, (n) => `of ${count(n)} available`),
    ),
    stat("CPU time", optional(latest?.processCpuTime, nanos), "since the start"),
    stat(
      "Heap",
      optional(latest?.heapMemoryTotalUsed, bytes),
      limit(latest?.heapMemoryMax, (n) => `of ${bytes(n)} at most`),
    ),
    stat(
      "RSS",
      optional(latest?.vmRSS, bytes),
      limit(latest?.container?.memoryLimitBytes, (n) => `of the container's ${bytes(n)}`),
    ),
    stat("GC time", optional(pauseMillis(latest), millis), "in pauses, since the start"),
    cycleCollectors(latest).map(({ name, collectionTime }) =>
      stat(name, millis(collectionTime), "mostly beside the application"),
    ),
  );
}

export const processView: View = {
  title: "Process",

  controls(context) {
    const process = chosenProcess(context);
    if (!process) return false;
    const route = limitToLatestHour(context.route, process);
    return h(
      "div.controls",
      h(
        "h1",
        process.service,
        " ",
        h("span.faint", processName(process)),
        " ",
        statusBadge(process),
      ),
      h("div.field", viewLinks(route, isLive(process))),
      rangeControl(context.route, "Its latest hour"),
    );
  },

  async content(context) {
    const { api, signal } = context;
    const process = chosenProcess(context);
    if (!process) {
      return emptyState(
        "No such process",
        "Its records may have expired. ",
        link(new Route("processes"), "See the others"),
      );
    }
    const route = limitToLatestHour(context.route, process);
    const [CpuAndMemory, IO, ThreadInfo, AgentStatus, methods] = await Promise.all([
      api.records("CpuAndMemory", route.selection),
      api.records("IO", route.selection),
      api.records("ThreadInfo", route.selection),
      api.records("AgentStatus", route.selection),
      api.methods(route.selection, { per: "total" }),
    ]);
    const charts = processCharts(
      { CpuAndMemory, IO, ThreadInfo, AgentStatus },
      process.info?.processStartMillis,
    );
    return [
      abruptEndBanner(process),
      warningsBanner(process.agentStatus),
      latestFigures(process),
      charts.length > 0
        ? h(
            "div.grid",
            charts.map((chart) => chartCard(chart, signal)),
          )
        : emptyState("No metrics in this time range", "Try a longer one."),
      methods.length > 0 &&
        card(
          "Timed methods",
          "Choose one to see it by minute.",
          totalsTable(methods, route.to("methods")),
        ),
      h("div.pair", identityCard(process), agentCard(process)),
      latestRecordsCard({
        ProcessInfo: process.info,
        CpuAndMemory: CpuAndMemory.at(-1),
        IO: IO.at(-1),
        ThreadInfo: ThreadInfo.at(-1),
        AgentStatus: AgentStatus.at(-1),
      }),
    ];
  },
};
