// What the collector declares. The page has no such lists of its own. docs/collector.md defines them.

/** A row of the query `kinds`. */
export interface KindRow {
  /** As in the HTTP API. If the kind is not declared, this is an agent's text. */
  name: string;
  unit: string;
  /** Each window gives the state at its end, so windows do not add up. */
  level: boolean;
  /** Its samples tell whether the thread was on the CPU. */
  states: boolean;
  declared: boolean;
  /** Only in a reply to the query: the selection has profiles of this kind. */
  recorded?: boolean;
  title: string;
  /** What the values are, after an amount: "3 s of CPU time". */
  measure: string;
  meaning: string;
  whenEmpty: string;
}

export interface RunMode {
  name: string;
  title: string;
  meaning: string;
  /** Null if the mode takes no rate. */
  defaultRate: string | null;
}

/** The first kind and the first mode are the defaults. */
export interface Declarations {
  kinds: KindRow[];
  runModes: RunMode[];
  /** The filter keys that choose whole processes, apart from label.KEY. */
  processKeys: string[];
}

/** Filled once, before the first view is drawn. */
export const declared: Declarations = { kinds: [], runModes: [], processKeys: [] };
