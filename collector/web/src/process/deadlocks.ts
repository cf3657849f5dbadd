// Deadlocks, each with its cycle and its threads' stacks.
import { dateTime, optional } from "../format";
import { type Deadlock, itemsOf, textOf } from "../records";
import type { Changes } from "../router";
import { type Child, fill, h, later } from "../ui/dom";
import { causeOf } from "../ui/live";
import { stackList } from "../ui/stack";
import type { Context } from "../view";

const MOST_CYCLES = 20;
const FRAMES_AT_FIRST = 8;

function cycle({ threads }: Deadlock): HTMLElement {
  const steps = itemsOf(threads).map(({ thread, lock, heldBy, stack }) =>
    h(
      "li",
      h(
        "p",
        h("strong", textOf(thread)),
        " waits for ",
        h("code", textOf(lock)),
        ", held by ",
        h("strong", textOf(heldBy)),
      ),
      stackList(Array.isArray(stack) ? stack.map(textOf) : [], FRAMES_AT_FIRST),
    ),
  );
  return h("ol.cycle", steps);
}

/** Replicas tend to have the same deadlock, so only the latest is open at first. */
function banner(found: Deadlock[], { names }: Context): Child {
  const entries = found.slice(0, MOST_CYCLES).map((deadlock, i) => {
    const { processUuid, sinceMillis, endMillis, epochMillis, threads } = deadlock;
    const summary = h(
      "summary",
      `${itemsOf(threads)
        .map(({ thread }) => textOf(thread))
        .join(", ")} in `,
      names.link(processUuid),
      `, found ${optional(sinceMillis, dateTime)} and last reported ${optional(endMillis ?? epochMillis, dateTime)}`,
    );
    return h("details", { open: i === 0 && "" }, summary, cycle(deadlock));
  });
  return h(
    "section.warnings.abrupt.deadlocks",
    { role: "alert" },
    h("h2", found.length === 1 ? "Deadlock" : "Deadlocks"),
    entries,
    found.length > MOST_CYCLES && h("p.note", `Only the latest ${MOST_CYCLES} are listed.`),
  );
}

/** Takes no room unless the selected processes reported a deadlock in the range. */
export function deadlocks(context: Context, selection: Changes): HTMLElement {
  const place = h("div.optional");
  const drawn = context.shown
    .then(() => context.api.records("Deadlock", { ...selection, limit: String(MOST_CYCLES + 1) }))
    .then(
      (found) =>
        found.length > 0 &&
        banner(
          [...found].sort((a, b) => b.epochMillis - a.epochMillis),
          context,
        ),
      (error: unknown) => h("p.note", `Deadlocks could not be looked for. ${causeOf(error)}`),
    );
  later(place, drawn, (content) => fill(place, content));
  return place;
}
