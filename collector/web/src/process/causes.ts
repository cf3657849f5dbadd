// The causes for which a process ends, in a few words each.
import type { Cause, Exit } from "../records";

export const CAUSES: Record<Cause, string> = {
  exited: "shut down",
  sigterm: "told to stop",
  out_of_memory: "out of memory",
  crash: "crashed",
  memory_limit: "memory limit",
  unknown: "ended abruptly",
};

/** Those that nobody asked for. */
export const FAILURES: Cause[] = ["out_of_memory", "crash", "memory_limit", "unknown"];

/** Whether there is more to say than that it shut down. */
export const isNotable = (exit: Exit | undefined): exit is Exit =>
  exit !== undefined && exit.cause !== "exited";
