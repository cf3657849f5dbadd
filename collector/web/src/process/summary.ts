// A process in a few words, as lists and headings show it.
import { count } from "../format";
import type { AgentStatus, Process } from "../records";
import { Route } from "../router";
import { type Child, h, link } from "../ui/dom";
import { pauseMillis } from "./collections";

const STATUS_MEANING = {
  live: "Still reporting",
  stopped: "Its profiling was stopped with jvmpulse attach",
  exited: "Sent its last report as it ended",
  vanished: "Stopped reporting without a last report: it was killed, or cannot reach the collector",
};

export function processName({ host, pid, processUuid }: Process): string {
  return `${pid ?? processUuid.slice(0, 8)}@${host}`;
}

export const isLive = (process: Process): boolean => process.status === "live";

/** Whether each word of the text is in one of the process's names or labels, or is its status. */
export function mentions(process: Process, text: string): boolean {
  const { service, appId, role, status, labels = {} } = process;
  const pairs = Object.entries(labels).map((pair) => pair.join("="));
  const names = [service, processName(process), appId, role, status, ...pairs];
  const known = names.join(" ").toLowerCase();
  const words = text.toLowerCase().split(/\s+/);
  return words.every((word) => known.includes(word));
}

export function byIdentifier(processes: Process[]): Map<string, Process> {
  return new Map(processes.map((process) => [process.processUuid, process]));
}

/** A process whose records have expired has only its identifier left. */
export function processLink(processUuid: string, known: Map<string, Process>): Child {
  const process = known.get(processUuid);
  if (!process) return h("code", processUuid);
  const route = new Route("process").with({ where: `process=${processUuid}` });
  return [`${process.service} `, link(route, processName(process))];
}

export function statusBadge({ status }: Process): HTMLElement {
  return h(`span.badge.${status}`, { title: STATUS_MEANING[status] }, status);
}

function share(part: number | undefined, whole: number | undefined): number | undefined {
  return part !== undefined && whole !== undefined && whole > 0 ? part / whole : undefined;
}

/** Of the time since the process started. */
export function pauseShare({ cpuAndMemory: latest, info }: Process): number | undefined {
  const start = info?.processStartMillis;
  return share(pauseMillis(latest), latest && start && latest.epochMillis - start);
}

/** Of one core, since the first report. */
export function agentCpuShare({ agentStatus, firstMillis }: Process): number | undefined {
  return (
    agentStatus && share(agentStatus.agentCpuNanos, (agentStatus.epochMillis - firstMillis) * 1e6)
  );
}

/** Everything that makes this process's data less than was asked for. */
export function problems(status: AgentStatus | undefined): string[] {
  const { warnings = [], off = {}, dropped = {}, thinned = {}, patterns = [] } = status ?? {};
  const unmatched = patterns.filter(
    ({ pattern, matched }) => !matched && !warnings.some((warning) => warning.includes(pattern)),
  );
  return [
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
