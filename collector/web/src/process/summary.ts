// A process in a few words, as lists and headings show it.
import { count, plural } from "../format";
import { type AgentStatus, itemsOf, type Process } from "../records";
import { h } from "../ui/dom";

const STATUS_MEANING = {
  live: "Still reporting",
  stopped: "Its profiling was stopped with jvmpulse attach",
  exited: "Sent its last report as it ended",
  vanished: "Did not shut down: it failed, was killed, or cannot reach the collector",
};

export function processName({ host, pid, processUuid }: Process): string {
  return `${pid ?? processUuid.slice(0, 8)}@${host}`;
}

export const isLive = (process: Process): boolean => process.status === "live";

export const processTitle = (process: Process): string =>
  `${process.service} · ${processName(process)}`;

export function statusBadge({ status }: Process): HTMLElement {
  return h(`span.badge.${status}`, { title: STATUS_MEANING[status] }, status);
}

/** Everything that makes this process's data less than was asked for. */
export function problems(status: AgentStatus | undefined): string[] {
  const { off = {}, dropped = {}, thinned = {}, patterns, deadlockedThreads } = status ?? {};
  const warnings = (status?.warnings ?? []).filter((each: unknown) => typeof each === "string");
  // If it died of one, its exit says so.
  const errors = status?.exit?.cause === "out_of_memory" ? 0 : (status?.outOfMemoryErrors ?? 0);
  const unmatched = itemsOf(patterns).filter(
    ({ pattern, matched }) => !matched && !warnings.some((warning) => warning.includes(pattern)),
  );
  return [
    ...(deadlockedThreads ? [`Deadlock of ${plural(deadlockedThreads, "thread")}`] : []),
    ...(errors > 0 ? [plural(errors, "OutOfMemoryError")] : []),
    ...warnings,
    ...Object.entries(off).map(([feature, reason]) => `${feature} is off: ${reason}`),
    ...Object.entries(dropped).flatMap(([what, amount]) =>
      amount > 0 ? [`Dropped ${what}: ${count(amount)}`] : [],
    ),
    ...Object.entries(thinned).map(
      ([kind, factor]) =>
        `${kind} is sampled ${count(factor)} times less often, to keep the budget`,
    ),
    ...unmatched.map(({ pattern }) => `No method matches ${pattern}`),
  ];
}
