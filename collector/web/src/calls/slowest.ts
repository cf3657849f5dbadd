// The slowest single calls. Each opens to the pauses inside it and to its stacks.
import { instant, millis, plural } from "../format";
import { processTitle } from "../process/summary";
import type { SlowCall } from "../records";
import { type Child, facts, h } from "../ui/dom";
import { stackList } from "../ui/stack";
import type { Context } from "../view";

const FRAMES_AT_FIRST = 14;
/** Pauses that took less of a call than this hardly made it slow. */
const NOTABLE_SHARE = 0.1;
const HEADINGS = ["Duration", "Began", "Thread", "Process", "Trace id"];

function inside(call: SlowCall, noun: string, { names }: Context): Child {
  const { startMillis, pauses = [], stacks = [] } = call;
  const stops = pauses.map((pause) => {
    const when =
      pause.startMillis < startMillis
        ? "from its start"
        : `after ${millis(pause.startMillis - startMillis)}`;
    return h("li", [millis(pause.durationMs), pause.cause, when].filter(Boolean).join(", "));
  });
  const samples = stacks.map(({ frames, state, peer, durationMs }) =>
    h(
      "li",
      h(
        "p",
        h("strong", millis(durationMs)),
        " ",
        h("span.note", state),
        peer && [h("span.note", " for "), h("code", peer)],
      ),
      stackList(frames, FRAMES_AT_FIRST),
    ),
  );
  return h(
    "div.stack.padded",
    facts([
      ["Process", names.link(call.processUuid)],
      ["Endpoint", call.call && call.endpoint && h("code", call.endpoint)],
      ["Pauses", stops.length > 0 && h("ul", stops)],
    ]),
    samples.length > 0
      ? [
          h("p.note", "Its wall-clock samples, innermost frame first. Their times are estimates."),
          h("ol.cycle", samples),
        ]
      : h("p.note", `No wall-clock sample of this ${noun} was recorded.`),
  );
}

function row(call: SlowCall, noun: string, context: Context): HTMLElement {
  const { pauses = [] } = call;
  const paused = pauses.reduce((sum, { durationMs }) => sum + durationMs, 0);
  const summary = h(
    "summary.call",
    h("strong", millis(call.durationMs)),
    h("span", instant(call.startMillis)),
    h("span", call.thread),
    context.names.text(call.processUuid, processTitle),
    h("code.trace", call.traceId),
    h(
      "span.tools",
      pauses.length > 0 &&
        h(
          paused >= NOTABLE_SHARE * call.durationMs ? "span.badge.warning" : "span.badge",
          `${plural(pauses.length, "pause")}, ${millis(paused)}`,
        ),
      call.thrown && h("span.badge.failed", "threw"),
    ),
  );
  const details = h("details", summary);
  details.addEventListener("toggle", () => details.append(h("div", inside(call, noun, context))), {
    once: true,
  });
  return details;
}

export function slowestList(calls: SlowCall[], noun: string, context: Context): Child {
  const hasTraces = calls.some(({ traceId }) => traceId);
  const headings = HEADINGS.slice(0, hasTraces ? undefined : -1).map((title) => h("span", title));
  return h(
    "div.slowest",
    { "data-traces": hasTraces && "" },
    h("div.call.note", { "aria-hidden": "true" }, headings),
    calls.map((call) => row(call, noun, context)),
  );
}
