// The fields of records and replies that the page reads. docs/records.md defines them.

export interface Stamped {
  seq: number;
  epochMillis: number;
  startMillis?: number;
  endMillis?: number;
  /** On the latest record of a step, where it stands for all of them: figures by field. */
  rollup?: Partial<Record<"max" | "sum" | "count", Partial<Record<string, number>>>> & {
    records?: number;
  };
}

export interface ProcessInfo extends Stamped {
  processStartMillis?: number;
  agentVersion?: string;
  jvmName?: string;
  jvmVersion?: string;
  mainClass?: string;
  mainJar?: string;

  cmdline?: string;
  jvmInputArguments?: string;
  jvmClassPath?: string;
}

export interface CpuAndMemory extends Stamped {
  processCpuCores?: number;
  processCpuTime?: number;
  cpuWaitNanos?: number;
  processCpuLoad?: number;
  systemCpuLoad?: number;
  availableProcessors?: number;
  heapMemoryTotalUsed?: number;
  heapMemoryCommitted?: number;
  heapMemoryMax?: number;
  nonHeapMemoryTotalUsed?: number;
  nonHeapMemoryCommitted?: number;
  vmRSS?: number;
  rssParts?: Partial<Record<string, number>>;
  children?: { rssBytes?: number };
  vmHWM?: number;
  vmSize?: number;
  vmPeak?: number;
  gc?: { name: string; collectionCount: number; collectionTime: number }[];
  memoryPools?: { name: string; usageUsed?: number }[];
  bufferPools?: { name: string; memoryUsed?: number }[];
  container?: {
    cpuLimitCores?: number;
    cpuUsedCores?: number;
    cpuPeriods?: number;
    cpuThrottledPeriods?: number;
    cpuThrottledNanos?: number;
    memoryUsedBytes?: number;
    memoryUnreclaimableBytes?: number;
    memoryLimitBytes?: number;
  };
}

export type HostTime = "user" | "nice" | "system" | "idle" | "iowait";

export interface IO extends Stamped {
  stat?: ({ cpu: string } & Record<HostTime, number>)[];
  self?: { io?: Partial<Record<"rchar" | "wchar" | "read_bytes" | "write_bytes", number | null>> };
}

export interface ThreadInfo extends Stamped {
  liveThreadCount?: number;
  peakThreadCount?: number;
  newThreadCount?: number;
}

export interface AgentStatus extends Stamped {
  intervalMillis?: number;
  cpuEngine?: string;
  methodEngine?: string;
  off?: Record<string, string>;
  warnings?: string[];
  integrations?: string[];
  deadlockedThreads?: number;
  outOfMemoryErrors?: number;
  exit?: { cause: string };
  dropped?: Record<string, number>;
  thinned?: Record<string, number>;
  patterns?: { pattern: string; matched: number }[];
  agentCpuNanos?: number;
  agentMemoryBytes?: number;
  settings?: Record<string, unknown>;
}

export interface MethodArgument extends Stamped {
  className: string;
  methodName: string;
  metricName: string;
  metricValue: number;
}

export interface Pause extends Stamped {
  processUuid: string;
  startMillis: number;
  durationNanos: number;
  cause?: string;
  timeToSafepointNanos?: number;
  heapAfterBytes?: number;
}

export interface Deadlock extends Stamped {
  processUuid: string;
  sinceMillis?: number;
  /** The cycle, in order. Stacks run from the outermost frame inwards. */
  threads?: { thread?: string; lock?: string; heldBy?: string; stack?: string[] }[];
}

export interface OutOfMemory extends Stamped {
  message?: string;
  thread?: string;
  /** From the innermost frame outwards. */
  stack?: string[];
  count?: number;
}

export interface Records {
  OutOfMemory: OutOfMemory;
  Pause: Pause;
  Deadlock: Deadlock;
  MethodArgument: MethodArgument;
  CpuAndMemory: CpuAndMemory;
  IO: IO;
  ThreadInfo: ThreadInfo;
  AgentStatus: AgentStatus;
}

export type Cause = "exited" | "sigterm" | "out_of_memory" | "crash" | "memory_limit" | "unknown";

/** Why a process ended. */
export interface Exit extends Pick<OutOfMemory, "message" | "thread" | "stack"> {
  cause: Cause;
  summary: string;
}

interface Identity {
  processUuid: string;
  service: string;
  host: string;
  pid?: number;
  appId?: string;
  role?: string;
  executor?: string;
  labels?: Record<string, string>;
  firstMillis: number;
  lastMillis: number;
  status: "live" | "stopped" | "exited" | "vanished";
  exit?: Exit;
}

/** A brief row of the query `processes`. */
export interface Process extends Identity {
  processStartMillis?: number;
  control?: string;
  cpuCores?: number;
  heapBytes?: number;
  heapMaxBytes?: number;
  rssBytes?: number;
  memoryLimitBytes?: number;
  pauseMillis?: number;
  pauseShare?: number;
  agentCpuShare?: number;
  agentMemoryBytes?: number;
  /** Only the fields that tell of problems. */
  agentStatus?: AgentStatus;
}

export interface WholeProcess extends Identity {
  info?: ProcessInfo;
  agentStatus?: AgentStatus;
  cpuAndMemory?: CpuAndMemory;
}

export type Counts = Record<Process["status"] | "processes" | "warnings" | "liveCores", number>;

export interface Group extends Counts {
  value: string;
  /** These three are of its newest process. */
  service: string;
  appId: string;
  role: string;
  firstMillis: number;
  lastMillis: number;
  members?: Process[];
}

/** The reply of the query `groups`. */
export interface Grouping {
  total: Counts & Record<"groups" | "services" | "applications", number>;
  groups: Group[];
}

/** Bucket i holds the nanoseconds above b^i and up to b^(i+1), where b = 2^(2^-scale). */
export interface Histogram {
  scale: number;
  zeroCount: number;
  offset: number;
  bucketCounts: number[];
}

/** A row of the query `methods`, which has the first two names, or of `endpoints`. */
export interface Latency {
  className?: string;
  methodName?: string;
  endpoint?: string;
  startMillis: number;
  /** If the row covers more than a minute. */
  stepMillis?: number;
  count: number;
  thrown: number;
  sumMs: number;
  minMs: number;
  maxMs: number;
  p50Ms: number;
  p90Ms: number;
  p99Ms: number;
  /** The value of the key that the rows were split by. */
  by?: string;
  histogram?: Histogram;
}

/** A row of the query `slow`. */
export interface SlowCall {
  startMillis: number;
  durationMs: number;
  endpoint?: string;
  call?: string;
  thread?: string;
  processUuid: string;
  traceId?: string;
  thrown?: boolean;
  pauses?: { startMillis: number; durationMs: number; cause?: string }[];
  /** Frames run from the outermost inwards. */
  stacks?: { frames: string[]; state?: string; peer?: string; durationMs: number }[];
}

export type FrameType = "java" | "native" | "jvm" | "kernel" | "class" | "marker";

/** Records are stored as they were sent, so what should be a list of objects may be anything. */
export function itemsOf<Item extends object>(list: Item[] | undefined): Item[] {
  return Array.isArray(list) ? list.filter((item: unknown) => item instanceof Object) : [];
}

/** The same for what should be a text. */
export const textOf = (value: unknown): string => (typeof value === "string" ? value : "");
