// The OutOfMemoryErrors that a process has thrown, each with its message and stack.
import { dateTime, plural } from "../format";
import { type OutOfMemory, textOf, type WholeProcess } from "../records";
import type { Changes } from "../router";
import { type Child, fill, h, later } from "../ui/dom";
import { causeOf } from "../ui/live";
import { failingStack } from "../ui/stack";
import type { Context } from "../view";

const MOST_ERRORS = 20;

const timesOf = ({ count }: OutOfMemory): number => (typeof count === "number" ? count : 1);

function entry(error: OutOfMemory, index: number): HTMLElement {
  const thread = textOf(error.thread);
  const summary = h(
    "summary",
    h("strong", textOf(error.message) || "No message"),
    `, ${plural(timesOf(error), "time")}, last reported ${dateTime(error.epochMillis)}`,
    thread && ` in thread "${thread}"`,
  );
  const stack = failingStack(error.stack) || h("p.note", "No stack was reported.");
  return h("details", { open: index === 0 && "" }, summary, stack);
}

/** The page opens with the error that ended the process, so that need not be listed again. */
function isOnlyTheLast(error: OutOfMemory, { exit }: WholeProcess): boolean {
  const key = (each: Pick<OutOfMemory, "message" | "stack">): string =>
    JSON.stringify([each.message, each.stack ?? []]);
  return exit?.cause === "out_of_memory" && timesOf(error) === 1 && key(error) === key(exit);
}

function banner(found: OutOfMemory[], process: WholeProcess): Child {
  const listed = found
    .filter((error) => !isOnlyTheLast(error, process))
    .sort((a, b) => b.epochMillis - a.epochMillis);
  return (
    listed.length > 0 &&
    h(
      "section.warnings.abrupt.errors",
      h("h2", "OutOfMemoryErrors"),
      listed.slice(0, MOST_ERRORS).map(entry),
      found.length > MOST_ERRORS && h("p.note", `Only the latest ${MOST_ERRORS} are listed.`),
    )
  );
}

/** Takes no room unless the process reported one in the range. */
export function outOfMemoryErrors(
  { api }: Context,
  process: WholeProcess,
  selection: Changes,
): Child {
  if (!process.agentStatus?.outOfMemoryErrors) return false;
  const place = h("div.optional");
  const drawn = api.records("OutOfMemory", { ...selection, limit: String(MOST_ERRORS + 1) }).then(
    (found) => banner(found, process),
    (error: unknown) => h("p.note", `OutOfMemoryErrors could not be loaded. ${causeOf(error)}`),
  );
  later(place, drawn, (content) => fill(place, content));
  return place;
}
