// What a Spark application's executors asked for, against what they used, and what to ask for instead.
import { Scope } from "../flame/scope";
import { bytes, count, type Format, millis, percent, plural } from "../format";
import type { Route } from "../router";
import { card, type Child, fill, h, swatch } from "../ui/dom";
import { Latest } from "../ui/latest";
import { causeOf } from "../ui/live";
import { type Column, table } from "../ui/table";
import type { Context } from "../view";
import { joined, missingNotes } from "./parts";
import type { Size, Suggestion } from "./types";

type Figure = number | null | undefined;

const JVM = "var(--series-0)";
const PYTHON = "var(--series-2)";
const TASKS = "var(--series-1)";
const GARBAGE = "color-mix(in srgb, var(--series-0) 45%, transparent)";

interface Gauge {
  title: string;
  asked: Figure;
  used: Figure;
  format: Format;
  /** Each layer's bar starts at zero and covers those after it. */
  layers: [reach: Figure, color: string, label: string | false][];
  note?: Child;
}

const known = (value: Figure, text: (value: number) => string): string | false =>
  typeof value === "number" && text(value);

const some = (value: Figure, text: (value: number) => string): string | false =>
  value !== 0 && known(value, text);

/** What was asked for is an outline, which the use may overflow. */
function gauge({ title, asked, used, format, layers, note }: Gauge): Child {
  if (!asked || typeof used !== "number") return false;
  const part = (value: number, look: "span" | "span.asked", background = ""): HTMLElement => {
    const element = h(look);
    const width = `${(100 * value) / Math.max(asked, used)}%`;
    Object.assign(element.style, { width, background });
    return element;
  };
  const shown = layers.filter(([, , label]) => label);
  const bars = shown.map(([reach, color]) => part(Math.min(reach ?? 0, used), "span", color));
  const share = h("strong", { class: used > asked && "grew" }, percent(used / asked));
  return h(
    "div.gauge",
    { role: "group", "aria-label": title },
    h("p", h("span", title), h("span", `${format(used)} of ${format(asked)} `, share)),
    h("div.bar", { "aria-hidden": "true" }, bars.reverse(), part(asked, "span.asked")),
    h(
      "p.note",
      shown.map(([, color, label]) => h("span", swatch(color), label)),
      note && h("span", note),
    ),
  );
}

function coreGauges({ executors, cores }: Size): Child[] {
  const { askedCoreMs, taskMs, jvmCpuMs, pythonCpuMs, peakTasks } = cores ?? {};
  const { upMs, idleMs } = executors ?? {};
  const cpuMs = typeof jvmCpuMs === "number" ? jvmCpuMs + (pythonCpuMs ?? 0) : null;
  const busyMs = typeof idleMs === "number" ? (upMs ?? 0) - idleMs : null;
  return [
    gauge({
      title: "Cores: time on the CPU",
      asked: askedCoreMs,
      used: cpuMs,
      format: millis,
      layers: [
        [jvmCpuMs, JVM, known(jvmCpuMs, (ms) => `JVM ${millis(ms)}`)],
        [cpuMs, PYTHON, some(pythonCpuMs, (ms) => `Python workers ${millis(ms)}`)],
      ],
    }),
    gauge({
      title: "Cores: time running tasks",
      asked: askedCoreMs,
      used: taskMs,
      format: millis,
      layers: [[taskMs, TASKS, "Tasks, summed"]],
      note: some(peakTasks, (most) => `At most ${count(most)} at once in an executor`),
    }),
    gauge({
      title: "Executors: time with a task",
      asked: upMs,
      used: busyMs,
      format: millis,
      layers: [[busyMs, TASKS, "Busy"]],
      note: known(idleMs, (ms) => `Idle for ${millis(ms)}`),
    }),
  ];
}

function memoryGauges({ cores, memory }: Size): Child[] {
  const children = cores?.pythonCpuMs ? "Python workers" : "Child processes";
  const { peakHeapBytes, peakHeapAfterGcBytes, peakRssBytes, peakChildrenBytes } = memory ?? {};
  const inContainer = memory?.peakContainerBytes;
  const asked = joined(
    [
      some(memory?.heapBytes, (size) => `${bytes(size)} of heap`),
      some(memory?.overheadBytes, (size) => `${bytes(size)} of overhead`),
      some(memory?.offHeapBytes, (size) => `${bytes(size)} off the heap`),
      some(memory?.pythonBytes, (size) => `${bytes(size)} for Python`),
    ],
    " + ",
  );
  return [
    gauge({
      title: "Container: peak memory",
      asked: memory?.containerBytes,
      used: inContainer,
      format: bytes,
      layers: [
        [peakRssBytes, JVM, known(peakRssBytes, (size) => `JVM up to ${bytes(size)}`)],
        [
          inContainer,
          PYTHON,
          some(peakChildrenBytes, (size) => `${children} up to ${bytes(size)}`),
        ],
      ],
      note: ["Asked for: ", asked],
    }),
    gauge({
      title: "Heap: peak use",
      asked: memory?.heapBytes,
      used: peakHeapBytes,
      format: bytes,
      layers: [
        [
          peakHeapAfterGcBytes,
          JVM,
          known(peakHeapAfterGcBytes, (size) => `After a collection ${bytes(size)}`),
        ],
        [peakHeapBytes, GARBAGE, "With garbage"],
      ],
      note: joined([
        known(memory?.gcShare, (share) => `${percent(share)} of the time in GC`),
        some(memory?.spillBytes, (size) => `${bytes(size)} spilled`),
      ]),
    }),
  ];
}

const SUGGESTIONS: Column<Suggestion>[] = [
  { title: "Setting", cell: ({ setting }) => h("code", setting) },
  { title: "Now", cell: ({ current }) => h("code", current ?? "") },
  {
    title: "Suggested",
    cell: ({ suggested }) =>
      suggested ? h("strong", h("code", suggested)) : h("span.faint", "keep"),
  },
  { title: "Why", cell: ({ reason }) => reason },
];

function sizeCard(size: Size): Child {
  const { executors, cores, suggestions, missing } = size;
  const halves = [coreGauges(size), memoryGauges(size)].filter((half) => half.some(Boolean));
  const note = joined(
    [
      some(executors?.count, (all) => plural(all, "executor")),
      executors?.peak !== executors?.count &&
        some(executors?.peak, (most) => `at most ${count(most)} at once`),
      some(cores?.asked, (each) => `with ${plural(each, "core")} each`),
    ],
    ", ",
  );
  return card(
    "Size",
    note,
    halves.length > 0 &&
      h(
        "div.pair.padded",
        halves.map((half) => h("div.stack.gauges", half)),
      ),
    suggestions.length > 0 && table(suggestions, SUGGESTIONS, { name: "suggestions", order: "" }),
    missingNotes(missing),
  );
}

/** It is asked for once the stages are drawn, and covers the application, whatever samples they show. */
export function size({ api, signal, shown }: Context, application: Route): Child {
  const place = h("div.optional", { "aria-busy": "true" });
  const latest = new Latest(place, signal);
  const ask = (asking: AbortSignal): Promise<Size> =>
    api
      .until(asking)
      .get<Size>("size", new Scope(application).processQuery)
      .catch((error: unknown) => {
        throw new Error(`The executors' size could not be loaded. ${causeOf(error)}`);
      });
  void shown.then(() => latest.run(ask, (reply) => fill(place, sizeCard(reply))));
  return [latest.failure, place];
}
