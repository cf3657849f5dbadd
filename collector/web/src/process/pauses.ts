// The pauses of the selected processes, as marks on timelines and as a list.
import type uPlot from "uplot";

import { bytes, instant, nanos, optional, plural, UNKNOWN } from "../format";
import { type Pause, textOf } from "../records";
import type { Changes } from "../router";
import type { Marker } from "../ui/chart";
import { type Child, facts, fill, h, later } from "../ui/dom";
import { causeOf } from "../ui/live";
import { type Column, numberColumn, table } from "../ui/table";
import { placeTooltip } from "../ui/tooltip";
import type { Context } from "../view";
import { processTitle } from "./summary";

const MOST_PAUSES = 100;
/** Of pauses that lie closer together than this, only the longest is marked. */
const MARK_PIXELS = 7;

const causeOfPause = ({ cause }: Pause): string => textOf(cause) || UNKNOWN;

function columns({ names }: Context): Column<Pause>[] {
  return [
    { title: "Time", key: (row) => row.startMillis, cell: (row) => instant(row.startMillis) },
    { title: "Cause", key: causeOfPause },
    numberColumn("Length", (row) => row.durationNanos, nanos),
    numberColumn(
      "Time to safepoint",
      (row) => row.timeToSafepointNanos,
      nanos,
      "The part of the pause until all threads had stopped",
    ),
    numberColumn("Heap after", (row) => row.heapAfterBytes, bytes),
    { title: "Process", cell: (row) => names.link(row.processUuid) },
  ];
}

function description(pause: Pause, { names }: Context): Child {
  return [
    h("strong", `Pause of ${nanos(pause.durationNanos)}`),
    facts([
      ["Cause", causeOfPause(pause)],
      ["Time", instant(pause.startMillis)],
      ["Time to safepoint", optional(pause.timeToSafepointNanos, nanos)],
      ["Heap after", optional(pause.heapAfterBytes, bytes)],
      ["Process", names.text(pause.processUuid, processTitle)],
    ]),
  ];
}

/** Asks once for all the timelines of a view, and only after the view has been shown. */
export class Pauses {
  /** Longest first. */
  private readonly found: Promise<Pause[]>;
  private readonly tooltip = h("div.tooltip", { role: "tooltip" });

  constructor(
    private readonly context: Context,
    selection: () => Changes | Promise<Changes>,
  ) {
    const isSound = ({ startMillis, durationNanos }: Pause): boolean =>
      Number.isFinite(startMillis) && Number.isFinite(durationNanos);
    this.found = context.shown
      .then(selection)
      .then((query) => context.api.records("Pause", { ...query, limit: String(MOST_PAUSES) }))
      .then((all) => all.filter(isSound).sort((a, b) => b.durationNanos - a.durationNanos));
    this.found.catch(() => undefined); // list() tells of a failure.
    context.signal.addEventListener("abort", () => this.tooltip.remove());
  }

  /** A chart's end points stand for whole steps, so it says which time it covers. */
  marker(from = 0, to = Infinity): Marker {
    return (plot) =>
      later(plot.over, this.found, (pauses) => {
        this.mark(
          plot,
          pauses.filter(({ startMillis }) => startMillis >= from && startMillis < to),
        );
      });
  }

  /** What the marks say, for the keyboard too. It takes no room if there is no pause. */
  list(): HTMLElement {
    const place = h("div.optional.pauses");
    const drawn = this.found.then(
      (pauses) => this.summary(pauses),
      (error: unknown) => h("p.note", `Pauses could not be loaded. ${causeOf(error)}`),
    );
    later(place, drawn, (content) => fill(place, content));
    return place;
  }

  private summary(pauses: Pause[]): Child {
    const [longest] = pauses;
    if (!longest) return false;
    const details = h(
      "details",
      h(
        "summary",
        h("span.pause-key"),
        `Longest pause: ${nanos(longest.durationNanos)}, ${causeOfPause(longest)}. `,
        h("span.note", `The marks stand for ${plural(pauses.length, "pause")}. Open to list them.`),
      ),
    );
    // The table asks for the names of processes, so it waits until it is wanted.
    const options = { name: "pauses", order: "-Length", pageSize: 10 };
    details.addEventListener(
      "toggle",
      () => details.append(table(pauses, columns(this.context), options)),
      { once: true },
    );
    return details;
  }

  private mark(plot: uPlot, pauses: Pause[]): void {
    const { tooltip } = this;
    const [first = 0, last = 0] = [plot.data[0][0], plot.data[0][plot.data[0].length - 1]];
    const width = plot.bbox.width / devicePixelRatio;
    const taken: number[] = [];
    for (const pause of pauses) {
      const x = plot.valToPos(Math.max(first, Math.min(pause.startMillis, last)), "x");
      if (taken.some((other) => Math.abs(other - x) < MARK_PIXELS)) continue;
      taken.push(x);
      const mark = plot.over.appendChild(h("span.pause"));
      mark.style.left = `${(100 * x) / width}%`;
      const length = Math.log10(Math.max(pause.durationNanos / 1e6, 1)) / 3;
      mark.style.setProperty("--length", String(Math.min(length, 1)));
      mark.addEventListener("mouseenter", ({ clientX, clientY }) => {
        fill(document.body.appendChild(tooltip), description(pause, this.context));
        placeTooltip(tooltip, clientX, clientY);
      });
      mark.addEventListener("mouseleave", () => tooltip.remove());
    }
  }
}
