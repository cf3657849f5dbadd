// One process: all that its agent reports.
import { ENDPOINTS, METHODS } from "../calls/subject";
import { totalsTable } from "../calls/tables";
import { Scope, timeControl } from "../flame/scope";
import { bytes, cores, count, millis, nanos, optional } from "../format";
import { processCharts } from "../process/charts";
import { cycleCollectors, pauseMillis } from "../process/collections";
import { deadlocks } from "../process/deadlocks";
import { agentCard, identityCard, latestRecordsCard, warningsBanner } from "../process/details";
import { exitBanner } from "../process/ending";
import { outOfMemoryErrors } from "../process/errors";
import { lastSeconds } from "../process/last-seconds";
import { viewLinks } from "../process/links";
import { Pauses } from "../process/pauses";
import { isLive, processName, statusBadge } from "../process/summary";
import { ALL, minuteAfter, minuteBefore, timeAt } from "../range";
import type { Latency, WholeProcess } from "../records";
import { type Changes, Route, valuesOf } from "../router";
import { chartCard } from "../ui/chart";
import { card, fill, h, later, link, stat } from "../ui/dom";
import { emptyState } from "../ui/states";
import type { Context, View } from "../view";

const STEPS =
  "This range is drawn in steps. A point is the mean of its step. Pools, buffers and container levels are those at the step's end.";

async function chosenProcess({ api, route }: Context): Promise<WholeProcess | undefined> {
  const [id] = valuesOf(route.where, "process");
  return id ? api.process(id) : undefined;
}

/** The charts' steps follow the range, so an open end becomes that of the process's life, unless that is before the start. */
function withinLife({ api, route }: Context, process: WholeProcess): Changes {
  const { from, to } = new Scope(route);
  const end = minuteAfter(process.lastMillis + 1);
  const staysOpen = isLive(process) || (timeAt(api.now, from) ?? 0) >= end;
  return {
    where: `process=${process.processUuid}`,
    from: from === ALL ? String(minuteBefore(process.firstMillis)) : from,
    to: to || (staysOpen ? null : String(end)),
  };
}

function latestFigures({ cpuAndMemory: latest }: WholeProcess): HTMLElement {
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
    const { route } = context;
    const controls = h("div.controls");
    later(controls, chosenProcess(context), (process) => {
      if (!process) return;
      const name = h("span.faint", processName(process));
      fill(
        controls,
        h("h1", process.service, " ", name, " ", statusBadge(process)),
        h("div.field", viewLinks(route, isLive(process))),
        timeControl(new Scope(route), "Its whole life"),
      );
    });
    return controls;
  },

  async content(context) {
    const { api, route, signal } = context;
    const process = await chosenProcess(context);
    if (!process) {
      return emptyState(
        "No such process",
        "Its records may have expired. ",
        link(new Route("processes"), "See the others"),
      );
    }
    const selection = withinLife(context, process);
    const [CpuAndMemory, IO, ThreadInfo, AgentStatus, methods, endpoints] = await Promise.all([
      api.records("CpuAndMemory", selection),
      api.records("IO", selection),
      api.records("ThreadInfo", selection),
      api.records("AgentStatus", selection),
      api.methods({ ...route.selection, per: "total" }),
      api.get<Latency[]>("endpoints", { ...route.selection, per: "total" }),
    ]);
    const charts = processCharts(
      { CpuAndMemory, IO, ThreadInfo, AgentStatus },
      process.info?.processStartMillis,
    );
    const pauses = new Pauses(context, () => selection);
    return [
      exitBanner(process),
      deadlocks(context, selection),
      outOfMemoryErrors(context, process, selection),
      lastSeconds(context, process),
      warningsBanner(process.agentStatus),
      latestFigures(process),
      CpuAndMemory.some(({ rollup }) => rollup) && h("p.meaning", STEPS),
      pauses.list(),
      charts.length > 0
        ? h(
            "div.grid",
            charts.map((chart) => chartCard(chart, signal, pauses.marker())),
          )
        : emptyState("No metrics in this time range", "Try a longer one."),
      endpoints.length > 0 &&
        card(
          "Endpoints",
          "Choose one to see its slow requests.",
          totalsTable(ENDPOINTS, endpoints, route.to("endpoints")),
        ),
      methods.length > 0 &&
        card(
          "Timed methods",
          "Choose one to see it by minute.",
          totalsTable(METHODS, methods, route.to("methods")),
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
