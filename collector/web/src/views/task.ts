// One Spark task beside its siblings, the other tasks of its stage.
import { hottestMethods } from "../application/hottest";
import { amountOf, isNarrowed, joined, operatorChain, origin, widened } from "../application/parts";
import type { Breakdown, Part, Task } from "../application/types";
import { timeThisMethod } from "../controls/probe";
import { kindControls, noSamples, resolutionChip } from "../flame/controls";
import { explorer, sideBySide } from "../flame/explorer";
import { type Kind, kindOf, PYTHON } from "../flame/kinds";
import { remoteSource } from "../flame/remote";
import type { Tree } from "../flame/source";
import { bytes, count, type Format, millis, nanos, plural, times } from "../format";
import { NO_ZOOM, OTHER, type Route, selectsProcesses, valuesOf } from "../router";
import { button, type Child, h, later, link, stat } from "../ui/dom";
import { emptyState } from "../ui/states";
import type { Context, View } from "../view";

const NANOS_IN_MILLI = 1e6;
/** In percent. The hottest methods are summed from a tree with no thinner frames. */
const THINNEST_FRAME = 0.02;
/** The share of its run time from which a cause of waiting is worth naming. */
const NOTABLE_SHARE = 0.2;
/** Filters with these keys leave all of a task and of its siblings. */
const TASK_KEYS = ["query", "stage", "task"];

const chosen = (route: Route, key: string): string => valuesOf(route.where, key)[0] ?? "";

const withoutTask = (route: Route): string[] =>
  route.where.filter((filter) => !filter.startsWith("task="));

const applicationOf = (route: Route): Route =>
  route.to("applications", { where: route.where.filter(selectsProcesses) });

/** The stage's row, with the sums of the samples that these filters leave. */
async function stageRow({ api, route }: Context, where: string[]): Promise<Part | undefined> {
  const { rows } = await api.get<Breakdown>("application", {
    ...route.selection,
    where,
    by: "stage",
  });
  return rows.find(({ name }) => name === chosen(route, "stage"));
}

function taskFigures(stage: Part, task: Task, others: number | undefined): Child {
  const { medianMs, skew } = stage.tasks ?? {};
  const figure = (
    name: string,
    value: number | null | undefined,
    format: Format,
    ofStage?: number | null,
  ): Child =>
    value
      ? stat(name, format(value), ofStage ? `of the stage's ${format(ofStage)}` : false)
      : false;
  const againstOthers = skew
    ? `${times(skew)} the others' median`
    : others && medianMs && `the median is ${millis(medianMs)}`;
  return h(
    "div.stats",
    stat(
      task.isRunning ? "Run time at its last report" : "Run time",
      millis(task.runMs),
      againstOthers || false,
    ),
    figure("Shuffle records read", task.shuffleReadRecords, count),
    figure("Shuffle read", task.shuffleReadBytes, bytes, stage.shuffleReadBytes),
    figure("Input", task.inputBytes, bytes, stage.inputBytes),
    figure("Spill", task.spillBytes, bytes, stage.spillBytes),
    figure("GC time", task.gcMs, millis),
    task.executor ? stat("Executor", task.executor) : false,
  );
}

/** A task on a crowded host waits through no fault of its own. */
function waitForCore({ api, route }: Context, elapsed: number): Child {
  const place = h("span");
  const query = {
    ...route.selection,
    kind: "wall",
    format: "tree",
    search: "[cpu_wait]",
    "min-width": "100",
  };
  later(place, api.get<Tree>("profile", query), ({ matched = 0 }) => {
    if (matched >= NOTABLE_SHARE * elapsed)
      place.textContent = ` Its threads waited ${nanos(matched)} for a core.`;
  });
  return place;
}

/** Says so if the JVM's CPU time is not where the task's time went, and offers the kind that has it. */
function elsewhere(
  context: Context,
  kind: Kind,
  stage: Part,
  samples: Part | undefined,
  task: Task | undefined,
): Child {
  const { route } = context;
  const sampled = (name: string): number => (samples ? amountOf(samples, name) : 0);
  const jvm = Math.max(sampled("cpu"), (task?.cpuMs ?? 0) * NANOS_IN_MILLI);
  const python = sampled(PYTHON);
  // Wall samples cannot stand in for an unknown run time, since they add up all the task's threads.
  const elapsed = (task?.runMs ?? 0) * NANOS_IN_MILLI;
  const offer = (name: string, label: string): Child =>
    name !== kind.name && [" ", link(route.with({ ...NO_ZOOM, kind: name }), label)];
  // With cpu=off, the lack of samples says nothing.
  const isCpuKnown = amountOf(stage, "cpu") > 0;
  const isInGc = task?.gcMs && task.gcMs >= NOTABLE_SHARE * task.runMs;
  const notes: Child[] = [
    python > jvm && [
      h("strong", "This task's CPU time is mostly in Python. "),
      `Its workers used ${nanos(python)}, and the JVM ${nanos(jvm)}. Python's own functions are not sampled.`,
      offer(PYTHON, "Show Python CPU"),
    ],
    isCpuKnown &&
      jvm + python < elapsed / 2 && [
        h("strong", "This task mostly waited. "),
        `It used ${nanos(jvm + python)} of CPU time in ${nanos(elapsed)}.`,
        isInGc ? ` Garbage collection took ${millis(task.gcMs ?? 0)}.` : false,
        waitForCore(context, elapsed),
        offer("wall", "Show where it waited"),
      ],
  ];
  return (
    notes.some(Boolean) &&
    h(
      "section.warnings",
      notes.map((note) => note && h("p", note)),
    )
  );
}

/** A part of a task's samples cannot be judged against its whole run time. */
function partialNotice(route: Route): Child {
  return h(
    "section.warnings",
    h(
      "p",
      "The time range or a filter may leave out a part of this task or of its siblings. ",
      link(widened(route, ...TASK_KEYS), "Show them whole"),
    ),
  );
}

/** A task that was tried again counts once, with the samples of all its attempts. */
function countSiblings(stage: Part | undefined): number | undefined {
  const { count: done, running } = stage?.tasks ?? {};
  return typeof done === "number" ? Math.max(0, done + (running ?? 0) - 1) : undefined;
}

function side(
  context: Context,
  kind: Kind,
  selection: Route,
  title: string,
  prefix: string,
  whenEmpty: () => Child,
): Promise<Child> {
  const { api, route, signal } = context;
  const measure = { kind: kind.name, resolution: route.get("resolution") };
  return explorer(remoteSource(api, { ...selection.selection, ...measure }), kind, {
    signal,
    prefix,
    whenEmpty,
    marksOwn: true,
    title: [title, " ", link(selection.to("profile", measure), "Open in Flame graphs")],
    actions: ({ name, type }) =>
      type === "java" && button("Time this method", () => timeThisMethod(name, route.where)),
  });
}

export const taskView: View = {
  title: "Task",

  controls(context) {
    const { route } = context;
    const trail = [
      link(route.to("applications", { where: null }), "Applications"),
      link(applicationOf(route), chosen(route, "appId") || chosen(route, "service")),
      `Stage ${chosen(route, "stage")}, task ${chosen(route, "task")}`,
    ];
    return h(
      "div.controls",
      h("h1", joined(trail, " / ")),
      kindControls(context, ({ level }) => !level),
      resolutionChip(route),
    );
  },

  async content(context) {
    const { api, route } = context;
    const index = chosen(route, "task");
    if (!index || !chosen(route, "stage"))
      return emptyState(
        "No task is chosen",
        "Choose a stage's longest task on ",
        link(applicationOf(route), "its application's page"),
        ".",
      );
    const kind = await kindOf(context);
    const siblings = route.with({ where: [...withoutTask(route), `task!=${index}`] });
    const tree = ({ selection }: Route): Promise<Tree> =>
      api.get("profile", {
        ...selection,
        kind: kind.name,
        resolution: route.get("resolution"),
        format: "tree",
        "min-width": String(THINNEST_FRAME),
      });
    const [stage, samples, ofTask, ofSiblings] = await Promise.all([
      stageRow(context, withoutTask(route)),
      stageRow(context, route.where),
      tree(route),
      tree(siblings),
    ]);
    const longest = stage?.tasks?.longest;
    const task = longest && String(longest.index) === index ? longest : undefined;
    const others = countSiblings(stage);
    const mean = others ? `, ${kind.format(ofSiblings.total / others)} each on average` : "";
    const siblingsTitle = others
      ? `Its ${plural(others, "sibling")}${ofSiblings.total > 0 ? mean : ""}`
      : "Its siblings";
    const noSiblings = (): Child =>
      others === 0
        ? emptyState("No other task", "No other task of this stage has succeeded or is running.")
        : emptyState("No samples", "No sample of this kind was taken in the stage's other tasks.");
    const graphs = await sideBySide(
      side(context, kind, route, `Task ${index}`, "", () => noSamples(context, kind, "this task")),
      side(context, kind, siblings, siblingsTitle, OTHER, noSiblings),
    );
    // The graphs take their height in the next frame. Until then the page may be too short.
    if (route.get("zoom"))
      void context.shown.then(() =>
        requestAnimationFrame(() => setTimeout(() => graphs.scrollIntoView())),
      );
    return [
      stage &&
        h(
          "div.subject",
          stage.description ? h("h2", stage.description) : false,
          h("p.meaning", origin(stage, applicationOf(route))),
          h("p.meaning", operatorChain(stage)),
        ),
      stage && task && taskFigures(stage, task, others),
      isNarrowed(route, ...TASK_KEYS)
        ? partialNotice(route)
        : stage && elsewhere(context, kind, stage, samples, task),
      kind.name !== PYTHON && hottestMethods(ofTask, ofSiblings, others, kind, route),
      graphs,
    ];
  },
};
