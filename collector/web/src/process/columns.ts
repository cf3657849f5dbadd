// The columns of a table of processes.
import { ago, bytes, cores, count, dateTime, millis, optional, percent } from "../format";
import type { Process } from "../records";
import { Route } from "../router";
import { type Child, h, link } from "../ui/dom";
import { type Column, meter } from "../ui/table";
import { CAUSES, isNotable } from "./causes";
import { problems, processName, statusBadge } from "./summary";

function memoryCell(used: number | undefined, limit = 0): Child {
  if (used === undefined || limit <= 0) return optional(used, bytes);
  return meter(used / limit, [bytes(used), h("span.faint", ` of ${bytes(limit)}`)]);
}

function statusCell(process: Process): Child {
  const { exit } = process;
  const why =
    isNotable(exit) && h("div.note.cause", { title: exit.summary }, ` ${CAUSES[exit.cause]}`);
  return [statusBadge(process), why];
}

function pauseCell({ pauseMillis: time, pauseShare: share }: Process): Child {
  return [optional(time, millis), share !== undefined && h("div.note", ` ${percent(share)}`)];
}

function costCell({ agentCpuShare: share, agentMemoryBytes: memory }: Process): Child {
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
export function processColumns(groupedBy: string): Column<Process>[] {
  const nameCell = (process: Process): Child => {
    const keys = (["service", "appId", "role"] as const).filter((key) => key !== groupedBy);
    const details = keys.map((key) => process[key]).filter(Boolean);
    return [
      link(
        new Route("process").with({ where: `process=${process.processUuid}` }),
        processName(process),
      ),
      h("div.note", details.join(" · ")),
    ];
  };
  return [
    { title: "Process", sort: "name", cell: nameCell },
    { title: "Status", sort: "status", cell: statusCell },
    {
      title: "CPU",
      help: "Cores in use during the last interval",
      numeric: true,
      sort: "cpu",
      cell: ({ cpuCores }) => optional(cpuCores, cores),
    },
    {
      title: "Heap",
      help: "Heap in use, and its maximum",
      numeric: true,
      sort: "heap",
      cell: ({ heapBytes, heapMaxBytes }) => memoryCell(heapBytes, heapMaxBytes),
    },
    {
      title: "RSS",
      help: "Resident memory, and the container's limit",
      numeric: true,
      sort: "rss",
      cell: ({ rssBytes, memoryLimitBytes }) => memoryCell(rssBytes, memoryLimitBytes),
    },
    {
      title: "GC time",
      help: "Time stopped for garbage collection, and its share of the process's life",
      numeric: true,
      sort: "gc",
      cell: pauseCell,
    },
    {
      title: "Agent's cost",
      help: "The agent's own CPU since its first report, and its memory",
      numeric: true,
      sort: "cost",
      cell: costCell,
    },
    {
      title: "Last report",
      numeric: true,
      sort: "last",
      cell: ({ lastMillis }) => h("span", { title: dateTime(lastMillis) }, ago(lastMillis)),
    },
    { title: "Warnings", sort: "-warnings", cell: problemsCell },
  ];
}
