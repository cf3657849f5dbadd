// The fleet: every process, grouped by service.
import { KINDS } from "../flame/kinds";
import { ago, bytes, cores, count, dateTime, millis, plural } from "../format";
import { gcMillis, problems, processName, statusBadge } from "../process/summary";
import type { Process } from "../records";
import type { Route } from "../router";
import { card, type Child, h, link, stat } from "../ui/dom";
import { rangeControl } from "../ui/selection";
import { emptyState } from "../ui/states";
import { type Column, meter, numberColumn, table } from "../ui/table";
import type { View } from "../view";

const isLive = (process: Process): boolean => process.status === "live";

function memoryColumn(
  title: string,
  help: string,
  read: (process: Process) => (number | undefined)[],
): Column<Process> {
  const column = numberColumn(title, (process: Process) => read(process)[0], bytes, help);
  const cell = (process: Process): Child => {
    const [used, limit = 0] = read(process);
    if (used === undefined || limit <= 0) return column.cell?.(process);
    return meter(used / limit, [bytes(used), h("span.faint", ` of ${bytes(limit)}`)]);
  };
  return { ...column, cell };
}

function problemsCell(process: Process): Child {
  const found = problems(process.agentStatus);
  if (found.length === 0) return h("span.faint", "None");
  return h(
    "div.problem",
    { title: found.join("\n") },
    h("span.badge.warning", count(found.length)),
    " ",
    found[0],
  );
}

function columns(route: Route): Column<Process>[] {
  const nameCell = (process: Process): Child => [
    link(route.to("process", { where: `process=${process.processUuid}` }), processName(process)),
    process.role && h("span.faint", ` ${process.role}`),
  ];
  return [
    { title: "Process", key: processName, cell: nameCell },
    {
      title: "Status",
      key: (process) => ["live", "vanished", "stopped", "exited"].indexOf(process.status),
      cell: statusBadge,
    },
    numberColumn(
      "CPU",
      (process) => process.cpuAndMemory?.processCpuCores,
      cores,
      "Cores in use during the last interval",
    ),
    memoryColumn("Heap", "Heap in use, and its maximum", ({ cpuAndMemory: m }) => [
      m?.heapMemoryTotalUsed,
      m?.heapMemoryMax,
    ]),
    memoryColumn("RSS", "Resident memory, and the container's limit", ({ cpuAndMemory: m }) => [
      m?.vmRSS,
      m?.container?.memoryLimitBytes,
    ]),
    numberColumn(
      "GC time",
      (process) => gcMillis(process.cpuAndMemory),
      millis,
      "Time in garbage collection since the start",
    ),
    {
      title: "Last report",
      numeric: true,
      key: (process) => process.lastMillis,
      cell: (process) =>
        h("span", { title: dateTime(process.lastMillis) }, ago(process.lastMillis)),
    },
    {
      title: "Warnings",
      key: (process) => -problems(process.agentStatus).length,
      cell: problemsCell,
    },
  ];
}

function serviceCard(service: string, members: Process[], route: Route): HTMLElement {
  const where = `service=${service}`;
  const links = [
    ...KINDS.map(({ name, title }) => link(route.to("profile", { where, kind: name }), title)),
    link(route.to("methods", { where }), "Methods"),
  ];
  const title = [service, " ", h("span.note", plural(members.length, "process", "processes"))];
  return card(
    title,
    h("nav.links", links),
    table(members, columns(route), { name: "processes", order: "Status", pageSize: 20 }),
  );
}

function byService(processes: Process[]): [string, Process[]][] {
  const services = new Map<string, Process[]>();
  for (const process of [...processes].sort((a, b) => b.firstMillis - a.firstMillis)) {
    const members = services.get(process.service) ?? [];
    members.push(process);
    services.set(process.service, members);
  }
  return [...services].sort(([a], [b]) => a.localeCompare(b));
}

export const processesView: View = {
  title: "Processes",

  controls: ({ route }) => h("div.controls", h("h1", "Processes"), rangeControl(route)),

  async content(context) {
    const { api, route } = context;
    const processes = route.selection.toString()
      ? await api.processes(route.selection)
      : context.processes;
    if (processes.length === 0)
      return emptyState("No process reported in this selection", "Try a longer time range.");
    const services = byService(processes);
    const live = processes.filter(isLive);
    const liveCores = live.reduce(
      (sum, process) => sum + (process.cpuAndMemory?.processCpuCores ?? 0),
      0,
    );
    return [
      h(
        "div.stats",
        stat("Services", count(services.length)),
        stat("Live processes", `${count(live.length)} of ${count(processes.length)}`),
        stat("CPU of live processes", cores(liveCores)),
        stat(
          "Processes with warnings",
          count(processes.filter((each) => problems(each.agentStatus).length > 0).length),
        ),
      ),
      services.map(([service, members]) => serviceCard(service, members, route)),
    ];
  },
};
