// The charts of one process's metrics.
import {
  type CpuAndMemory,
  type HostTime,
  type IO,
  itemsOf,
  type Records,
  type Stamped,
} from "../records";
import { type Chart, type Series, type Unit, UNITS } from "../ui/chart";
import { countsCycles, namedItems } from "./collections";

export type History = { [T in "CpuAndMemory" | "IO" | "ThreadInfo" | "AgentStatus"]: Records[T][] };
type Read<R> = (record: R) => number | null | undefined;

/** A window that opens this soon after the process did is its first. */
const STARTUP_MILLIS = 2000;
const NANOS_IN_MILLI = 1e6;
const NANOS_IN_SECOND = 1e9;

const endOf = ({ endMillis, epochMillis }: Stamped): number =>
  typeof endMillis === "number" ? endMillis : epochMillis;

/**
 * Turns the records of one type into series. Over a long range, each record is the latest of a
 * step and has figures over all of them in `rollup`. Counters need only the latest.
 */
class Timeline<R extends Stamped> {
  constructor(
    private readonly records: R[],
    private readonly processStart: number | undefined,
  ) {}

  /** A field as it stands. Records mark an unknown value by a negative one, or leave it out. */
  level(label: string, read: Read<R>): Series {
    const known = (value: unknown): number | null =>
      typeof value === "number" && value >= 0 ? value : null;
    return { label, values: this.records.map((record) => known(read(record))) };
  }

  /** A field's mean over each step. */
  mean(label: string, field: keyof R & string): Series {
    return this.level(label, (record) => {
      const count = record.rollup?.count?.[field];
      return count ? Number(record.rollup?.sum?.[field]) / count : (record[field] as number);
    });
  }

  /** The peaks that a mean hides. Without steps there is no such series. */
  highest(field: keyof R & string): Series {
    const hasSteps = this.records.some(({ rollup }) => rollup);
    return this.level("Highest", (record) =>
      hasSteps ? (record.rollup?.max?.[field] ?? (record[field] as number)) : null,
    );
  }

  /** How much a counter grew each second, divided by `per`. */
  rate(label: string, read: Read<R>, per = 1): Series {
    const totals = this.level(label, read).values;
    const values = this.records.map((record, i) => {
      const previous = this.records[i - 1];
      const [since, before] = previous
        ? [endOf(previous), totals[i - 1]]
        : [this.startOfCounting(record), 0];
      const total = totals[i];
      if (since === undefined || typeof before !== "number" || typeof total !== "number")
        return null;
      const seconds = (endOf(record) - since) / 1000;
      return seconds > 0 && total >= before ? (total - before) / seconds / per : null;
    });
    return { label, values };
  }

  /** How much one counter grew for each step of another. */
  ratio(label: string, part: Read<R>, whole: Read<R>): Series {
    const wholes = this.rate(label, whole).values;
    const values = this.rate(label, part).values.map((value, i) => {
      const of = wholes[i];
      return value !== null && of ? value / of : null;
    });
    return { label, values };
  }

  /** The names in a list that each record holds, such as its memory pools. */
  names(list: (record: R) => { name: string }[] | undefined): string[] {
    return [
      ...new Set(
        this.records.flatMap((record) => namedItems(list(record))).map(({ name }) => name),
      ),
    ];
  }

  /** For counters that were running before the process started, such as its container's. */
  withoutStart(): Timeline<R> {
    return new Timeline(this.records, undefined);
  }

  /** Leaves out any series that has no value. */
  chart(title: string, meaning: string, unit: Unit, series: Series[]): Chart {
    const known = series.filter(({ values }) => values.some((value) => value !== null));
    return { title, meaning, unit, times: this.records.map(endOf), series: known };
  }

  private startOfCounting({ startMillis = Infinity }: R): number | undefined {
    return startMillis - (this.processStart ?? 0) < STARTUP_MILLIS ? this.processStart : undefined;
  }
}

function named<T extends { name: string }>(list: T[] | undefined, name: string): T | undefined {
  return itemsOf(list).find((item) => item.name === name);
}

function cpuCharts(line: Timeline<CpuAndMemory>): Chart[] {
  return [
    line.chart("CPU", "Cores in use, averaged over each interval.", UNITS.cores, [
      line.mean("Process", "processCpuCores"),
      line.highest("processCpuCores"),
      line.level("Container limit", (r) => r.container?.cpuLimitCores),
    ]),
    line.chart("CPU load", "Share of the available processors that was busy.", UNITS.share, [
      line.mean("Process", "processCpuLoad"),
      line.mean("Host", "systemCpuLoad"),
    ]),
    line.chart(
      "Waiting for a core",
      "Waited in each second, summed over runnable threads.",
      UNITS.millis,
      [line.rate("Waited", (r) => r.cpuWaitNanos, NANOS_IN_MILLI)],
    ),
  ];
}

/** Without a limit, the process's control group may well be the whole host, so it is left out. */
function containerCharts(line: Timeline<CpuAndMemory>): Chart[] {
  const withQuota = ({ container }: CpuAndMemory): CpuAndMemory["container"] =>
    container?.cpuLimitCores ? container : undefined;
  return [
    line.chart("Container CPU", "Cores used by all its processes, and its quota.", UNITS.cores, [
      line.level("Used", (r) => withQuota(r)?.cpuUsedCores),
      line.level("Limit", (r) => withQuota(r)?.cpuLimitCores),
    ]),
    line.chart("Throttling", "Share of periods in which the quota ran out.", UNITS.share, [
      line.ratio(
        "Throttled",
        (r) => withQuota(r)?.cpuThrottledPeriods,
        (r) => withQuota(r)?.cpuPeriods,
      ),
    ]),
    line.chart("Time throttled", "Held back in each second, summed over CPUs.", UNITS.millis, [
      line.rate("Throttled", (r) => withQuota(r)?.cpuThrottledNanos, NANOS_IN_MILLI),
    ]),
    line.chart("Container memory", "What counts against its limit, page cache too.", UNITS.bytes, [
      line.level("Used", ({ container: c }) => c?.memoryLimitBytes && c.memoryUsedBytes),
      line.level("Limit", (r) => r.container?.memoryLimitBytes),
    ]),
  ];
}

function hostChart(line: Timeline<IO>): Chart {
  const ticks =
    (...kinds: HostTime[]): Read<IO> =>
    (record) => {
      const all = itemsOf(record.stat).find(({ cpu }) => cpu === "cpu");
      return all && kinds.reduce((sum, kind) => sum + all[kind], 0);
    };
  const total = ticks("user", "nice", "system", "idle", "iowait");
  return line.chart("Host CPU", "How the host's processors spent their time.", UNITS.share, [
    line.ratio("Programs", ticks("user", "nice"), total),
    line.ratio("Kernel", ticks("system"), total),
    line.ratio("Waiting for I/O", ticks("iowait"), total),
  ]);
}

function collectionCharts(line: Timeline<CpuAndMemory>): Chart[] {
  const names = line.names((r) => r.gc);
  const time = (name: string): Series =>
    line.rate(name, (r) => named(r.gc, name)?.collectionTime, 1000);
  return [
    line.chart(
      "Garbage collection",
      "Share of elapsed time for which pauses stopped the application.",
      UNITS.share,
      names.filter((name) => !countsCycles(name)).map(time),
    ),
    line.chart(
      "Concurrent cycles",
      "Share of elapsed time in which the collector worked, mostly beside the application.",
      UNITS.share,
      names.filter(countsCycles).map(time),
    ),
    line.chart(
      "Collections",
      "Pauses, and any concurrent cycles, in each second.",
      UNITS.perSecond,
      names.map((name) => line.rate(name, (r) => named(r.gc, name)?.collectionCount)),
    ),
  ];
}

function memoryCharts(line: Timeline<CpuAndMemory>): Chart[] {
  const pools = line
    .names((r) => r.memoryPools)
    .map((name) => line.level(name, (r) => named(r.memoryPools, name)?.usageUsed));
  const buffers = line
    .names((r) => r.bufferPools)
    .map((name) => line.level(name, (r) => named(r.bufferPools, name)?.memoryUsed));
  return [
    line.chart(
      "Heap",
      "Objects, garbage included, and the memory set aside for them.",
      UNITS.bytes,
      [
        line.mean("Used", "heapMemoryTotalUsed"),
        line.highest("heapMemoryTotalUsed"),
        line.mean("Committed", "heapMemoryCommitted"),
      ],
    ),
    ...collectionCharts(line),
    line.chart(
      "Resident memory",
      "The whole process in RAM: heap, JVM and native code.",
      UNITS.bytes,
      [
        line.mean("RSS", "vmRSS"),
        line.highest("vmRSS"),
        line.level("Peak", (r) => r.vmHWM),
        line.level("Container limit", (r) => r.container?.memoryLimitBytes),
      ],
    ),
    line.chart("Non-heap memory", "Class metadata and compiled code.", UNITS.bytes, [
      line.mean("Used", "nonHeapMemoryTotalUsed"),
      line.mean("Committed", "nonHeapMemoryCommitted"),
    ]),
    line.chart("Memory pools", "Memory in use in each of the JVM's pools.", UNITS.bytes, pools),
    line.chart("Buffers", "Direct and mapped buffers, outside the heap.", UNITS.bytes, buffers),
    line.chart("Address space", "Virtual memory, most of which is only reserved.", UNITS.bytes, [
      line.mean("Size", "vmSize"),
      line.level("Peak", (r) => r.vmPeak),
    ]),
  ];
}

/** From the bottom up, each with its colour. What most often grows without bound comes last. */
const RSS_PARTS: [part: string, label: string, color: number][] = [
  ["heap", "Java heap", 1],
  ["gc", "GC structures", 6],
  ["metaspace", "Metaspace", 3],
  ["code", "Compiled code", 5],
  ["mappedFiles", "Mapped files", 2],
  ["stacks", "Thread stacks", 8],
  ["malloc", "malloc, in use or free", 0],
  ["mallocInUse", "malloc, in use", 0],
  ["mallocRetained", "malloc, free but retained", 4],
  ["other", "Other", 7],
];
const CHILDREN_COLOR = 9;

/**
 * The parts of RSS and the child processes, stacked against the container's limit. It has no series
 * if no record has the parts.
 */
export function rssChart(usage: CpuAndMemory[], title = "Memory by use"): Chart {
  // Every reading has `other`, so that counts the readings of a step.
  const readings = (r: CpuAndMemory): number | undefined => r.rollup?.count?.["rssParts.other"];
  const line = new Timeline(
    usage.filter((r) => readings(r) ?? typeof r.rssParts?.other === "number"),
    undefined,
  );
  const mean = (r: CpuAndMemory, field: string, count: number | undefined): number | undefined =>
    count ? Number(r.rollup?.sum?.[field]) / count : undefined;
  const layer = (label: string, color: number, read: Read<CpuAndMemory>): Series => ({
    ...line.level(label, read),
    look: "layer",
    color,
  });
  const hasAliases = usage.some((r) => r.rssParts?.heapAliases);
  const meaning = `What the process and its children have in RAM.${hasAliases ? " RSS is higher: it counts ZGC's heap up to three times." : ""}`;
  return line.chart(title, meaning, UNITS.bytes, [
    ...RSS_PARTS.map(([part, label, color]) =>
      layer(label, color, (r) => mean(r, `rssParts.${part}`, readings(r)) ?? r.rssParts?.[part]),
    ),
    layer(
      "Child processes",
      CHILDREN_COLOR,
      (r) => mean(r, "children.rssBytes", r.rollup?.records) ?? r.children?.rssBytes,
    ),
    { ...line.level("Container limit", (r) => r.container?.memoryLimitBytes), look: "limit" },
  ]);
}

function ioChart(line: Timeline<IO>): Chart {
  return line.chart(
    "I/O",
    "All read and write calls, and the traffic that reached storage.",
    UNITS.bytesPerSecond,
    [
      line.rate("Read", (r) => r.self?.io?.rchar),
      line.rate("Written", (r) => r.self?.io?.wchar),
      line.rate("From storage", (r) => r.self?.io?.read_bytes),
      line.rate("To storage", (r) => r.self?.io?.write_bytes),
    ],
  );
}

/** Memory against its limits, for the end of a process's life. */
export function limitCharts(usage: CpuAndMemory[]): Chart[] {
  const line = new Timeline(usage, undefined);
  return [
    rssChart(usage, "Memory by use at the end"),
    line.chart("Heap at the end", "Objects, garbage included.", UNITS.bytes, [
      line.level("Used", (r) => r.heapMemoryTotalUsed),
      line.level("Maximum", (r) => r.heapMemoryMax),
    ]),
    line.chart("Memory at the end", "What it had in RAM.", UNITS.bytes, [
      line.level("RSS", (r) => r.vmRSS),
      line.level("Container limit", (r) => r.container?.memoryLimitBytes),
      line.level(
        "Container, without the page cache",
        ({ container: c }) => c?.memoryLimitBytes && c.memoryUnreclaimableBytes,
      ),
    ]),
  ].filter(({ series }) => series.length > 0);
}

/** The charts that have data. */
export function processCharts(history: History, processStart: number | undefined): Chart[] {
  const usage = new Timeline(history.CpuAndMemory, processStart);
  const io = new Timeline(history.IO, processStart);
  const threads = new Timeline(history.ThreadInfo, processStart);
  // An agent acknowledges an order with a status that covers no time.
  const windows = history.AgentStatus.filter((status) => status.startMillis !== endOf(status));
  const agent = new Timeline(windows, processStart);
  return [
    rssChart(history.CpuAndMemory),
    ...cpuCharts(usage),
    ...memoryCharts(usage),
    ...containerCharts(usage.withoutStart()),
    ioChart(io),
    hostChart(io.withoutStart()),
    threads.chart("Threads", "Java threads alive, and started during each interval.", UNITS.count, [
      threads.mean("Live", "liveThreadCount"),
      threads.level("Peak", (r) => r.peakThreadCount),
      threads.mean("Started", "newThreadCount"),
    ]),
    agent.chart("Agent's CPU", "Share of one core that the agent itself used.", UNITS.share, [
      agent.rate("Agent", (r) => r.agentCpuNanos, NANOS_IN_SECOND),
    ]),
    agent.chart("Agent's memory", "The agent's own tables and queues.", UNITS.bytes, [
      agent.mean("Agent", "agentMemoryBytes"),
    ]),
  ].filter(({ series }) => series.length > 0);
}
