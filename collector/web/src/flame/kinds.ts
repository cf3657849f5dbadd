import { bytes, type Format, nanos } from "../format";
import type { Route } from "../router";

export interface Kind {
  /** As in the HTTP API and the agent's options. */
  name: string;
  title: string;
  /** What the values are, after an amount: "3 s of CPU time". */
  measure: string;
  format: Format;
  meaning: string;
  whenEmpty: string;
}

export const KINDS: Kind[] = [
  {
    name: "cpu",
    title: "CPU",
    measure: "of CPU time",
    format: nanos,
    meaning:
      "Where threads used the processor: width is CPU time, and the last frame of a stack is the code that was running.",
    whenEmpty: "No thread used enough CPU to be sampled",
  },
  {
    name: "wall",
    title: "Wall clock",
    measure: "of thread time",
    format: nanos,
    meaning:
      "Where threads spent their time, running or not: width is elapsed time summed over threads, and the last frame is where a thread ran or waited.",
    whenEmpty: "No thread was sampled",
  },
  {
    name: "lock",
    title: "Locks",
    measure: "waited for locks",
    format: nanos,
    meaning:
      "Where threads waited for a lock that another thread held: width is time waited, and the last frame is the lock's class.",
    whenEmpty: "No thread had to wait for a lock",
  },
  {
    name: "alloc",
    title: "Allocation",
    measure: "allocated",
    format: bytes,
    meaning:
      "Where heap memory was allocated, whether or not it is still in use: width is bytes, and the last frame is the object's class.",
    whenEmpty: "Too little was allocated to be sampled",
  },
  {
    name: "live",
    title: "Live heap",
    measure: "still in the heap",
    format: bytes,
    meaning:
      "Where the objects that have outlived a garbage collection were allocated, as of each process's latest report in the range: width is bytes, and the last frame is the object's class.",
    whenEmpty: "No sampled object has outlived a collection",
  },
];

export const kindName = (route: Route): string => route.get("kind") || "cpu";

/** Wall samples by what the thread was doing. The names are those of the HTTP API. */
export const STATES = [
  { name: "", title: "Full", measure: "of thread time" },
  { name: "on_cpu", title: "On CPU", measure: "of runnable thread time" },
  { name: "off_cpu", title: "Off CPU", measure: "of waiting thread time" },
];

/** The kind that the URL asks for. */
export function kindOf(route: Route): Kind {
  const kind = KINDS.find(({ name }) => name === kindName(route));
  if (!kind) throw new Error(`There is no kind of profile called ${kindName(route)}.`);
  const state = STATES.find(({ name }) => name && name === route.get("state"));
  return state ? { ...kind, measure: state.measure } : kind;
}
