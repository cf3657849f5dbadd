// Why a process ended: the collector's sentence, and the stack that failed.
import { bytes, capital, instant, percent } from "../format";
import type { WholeProcess } from "../records";
import { type Child, facts, h } from "../ui/dom";
import { failingStack } from "../ui/stack";
import { CAUSES, FAILURES } from "./causes";

function usage(used: number | undefined, limit = 0): string | undefined {
  if (typeof used !== "number" || used < 0) return undefined;
  return limit > 0 ? `${bytes(used)} of ${bytes(limit)} (${percent(used / limit)})` : bytes(used);
}

function lastFigures({ exit, lastMillis, cpuAndMemory: last }: WholeProcess): Child {
  const limit = last?.container?.memoryLimitBytes;
  const { memoryUnreclaimableBytes: held, memoryUsedBytes: used } = last?.container ?? {};
  const message = exit?.message ?? "";
  return facts([
    ["Message", !exit?.summary.includes(message) && h("span.verbatim", message)],
    ["Silent since", instant(lastMillis)],
    ["Last heap", usage(last?.heapMemoryTotalUsed, last?.heapMemoryMax)],
    ["Last RSS", usage(last?.vmRSS)],
    ["Last container memory", limit !== undefined && usage(used, limit)],
    ["Without the page cache", limit !== undefined && usage(held, limit)],
  ]);
}

export function exitBanner(process: WholeProcess): Child {
  const { exit } = process;
  if (!exit) return false;
  if (!FAILURES.includes(exit.cause)) return h("p.meaning.ending", exit.summary);
  const stack = failingStack(exit.stack);
  return h(
    "section.warnings.abrupt.ending",
    h("h2", capital(CAUSES[exit.cause])),
    h("p.why", exit.summary),
    h("div.pair", stack && h("div", stack), lastFigures(process)),
  );
}
