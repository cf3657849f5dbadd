// The columns of a table of processes.
import { ago, bytes, cores, count, dateTime, millis, optional, percent } from "../format";
import type { Process } from "../records";
import type { Route } from "../router";
import { type Child, h, link } from "../ui/dom";
import { type Column, meter, numberColumn } from "../ui/table";
import { pauseMillis } from "./collections";
import { agentCpuShare, pauseShare, problems, processName, statusBadge } from "./summary";

const STATUS_ORDER = ["live", "vanished", "stopped", "exited"];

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

function statusCell(process: Process): Child {
  return [statusBadge(process), process.status === "vanished" && h("div.note", " ended abruptly")];
}

function pauseCell(process: Process): Child {
  const [time, share] = [pauseMillis(process.cpuAndMemory), pauseShare(process)];
  return [optional(time, millis), share !== undefined && h("div.note", ` ${percent(share)}`)];
}

function costCell(process: Process): Child {
  const [share, memory] = [agentCpuShare(process), process.agentStatus?.agentMemoryBytes];
  return [
    optional(share, (value) => `${percent(value)} of a core`),
    memory !== undefined && h("div.note", bytes(memory)),
  ];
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

/** `groupedBy` is the key that the table's heading already gives. */
export function processColumns(route: Route, groupedBy: string): Column<Process>[] {
  const nameCell = (process: Process): Child => {
    const keys = (["service", "appId", "role"] as const).filter((key) => key !== groupedBy);
    const details = keys.map((key) => process[key]).filter(Boolean);
    return [
      link(route.to("process", { where: `process=${process.processUuid}` }), processName(process)),
      h("div.note", details.join(" · ")),
    ];
  };
  return [
    { title: "Process", key: processName, cell: nameCell },
    { title: "Status", key: ({ status }) => STATUS_ORDER.indexOf(status), cell: statusCell },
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
    {
      title: "GC time",
      help: "Time stopped for garbage collection, and its share of the process's life",
      numeric: true,
      key: (process) => pauseMillis(process.cpuAndMemory) ?? -1,
      cell: pauseCell,
    },
    {
      title: "Agent's cost",
      help: "The agent's own CPU since its first report, and its memory",
      numeric: true,
      key: (process) => agentCpuShare(process) ?? -1,
      cell: costCell,
    },
    {
      title: "Last report",
      numeric: true,
      key: (process) => process.lastMillis,
      cell: ({ lastMillis }) => h("span", { title: dateTime(lastMillis) }, ago(lastMillis)),
    },
    {
      title: "Warnings",
      key: (process) => -problems(process.agentStatus).length,
      cell: problemsCell,
    },
  ];
}
