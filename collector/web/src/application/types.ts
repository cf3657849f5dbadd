// The replies of /v1/application and /v1/size. docs/cli.md and docs/spark-size.md define them.

/** A figure that the agents did not report is null or absent. */
type Known<Figures> = { [Name in keyof Figures]?: Figures[Name] | null };

export type Shares = Record<"onCpu" | "backPressured" | "idle" | "other", number>;

export interface Application {
  appId: string;
  service: string;
  lastMillis: number;
}

/** Also has a number under the name of each kind that can rank it. */
export interface Sums {
  name: string;
  shares?: Shares | null;
}

export interface Cell extends Sums {
  skewed: boolean;
}

export type Task = { runMs: number } & Known<{
  index: number;
  executor: string;
  isRunning: boolean;
  cpuMs: number;
  gcMs: number;
  shuffleReadBytes: number;
  shuffleReadRecords: number;
  inputBytes: number;
  spillBytes: number;
}>;

export type Tasks = Known<{
  /** Of those that succeeded. */
  count: number;
  failed: number;
  killed: number;
  running: number;
  medianMs: number;
  maxMs: number;
  /** The longest over the median of the others. */
  skew: number;
  skewed: boolean;
  /** The class of the latest failure's exception. */
  failure: string;
  longest: Task;
}>;

/** A stage or an operator. */
export type Part = Sums &
  Known<{
    query: number;
    description: string;
    callSite: string;
    operators: string[];
    /** A stage's is a number, and an operator's is a name. */
    job: number | string;
    status: string;
    elapsedMs: number;
    tasks: Tasks;
    spillBytes: number;
    shuffleReadBytes: number;
    shuffleWriteBytes: number;
    inputBytes: number;
    outputBytes: number;
    gcMs: number;
    /** The back-pressured operators that wait for this one. */
    holdsUp: string[];
  }>;

export interface Row extends Part {
  skew: number | null;
  cells: Cell[];
  /** Against an earlier run: the same stage in it. */
  base?: Part | null;
  /** What the two have in common, such as `callSite`. */
  matchedBy?: string[];
}

export interface Breakdown {
  /** The filter keys of the rows and of the cells. */
  by: string;
  across: string;
  kind: string;
  /** The rows are those of the first. */
  applications: Application[];
  count: number;
  rows: Row[];
  /** Sentences on what is not known, and why. */
  missing?: string[];
  /** The earlier run, and those of its stages that match no row. */
  base?: Application | null;
  baseOnly?: Part[];
}

export interface Suggestion {
  setting: string;
  current: string | null;
  /** Null if the setting should stay. */
  suggested: string | null;
  reason: string;
}

type Figures<Name extends string> = Known<Record<Name, number>> | null;

export interface Size {
  executors: Figures<"count" | "peak" | "upMs" | "idleMs">;
  cores: Figures<"asked" | "askedCoreMs" | "taskMs" | "jvmCpuMs" | "pythonCpuMs" | "peakTasks">;
  memory: Figures<
    | "heapBytes"
    | "overheadBytes"
    | "offHeapBytes"
    | "pythonBytes"
    | "containerBytes"
    | "peakHeapBytes"
    | "peakHeapAfterGcBytes"
    | "peakRssBytes"
    | "peakChildrenBytes"
    | "peakContainerBytes"
    | "spillBytes"
    | "gcShare"
  >;
  suggestions: Suggestion[];
  missing: string[];
}
