// The columns of a stage's tasks and data. Each is left out if no stage has anything to put in it.
import { bytes, count, millis, plural, times, UNKNOWN } from "../format";
import type { Route } from "../router";
import { type Child, h } from "../ui/dom";
import { type Column, numberColumn } from "../ui/table";
import { joined, taskLink, taskTitle } from "./parts";
import type { Part, Row } from "./types";

const shuffled = ({ shuffleReadBytes, shuffleWriteBytes }: Part): number =>
  (shuffleReadBytes ?? 0) + (shuffleWriteBytes ?? 0);

export function elapsedColumn(rows: Row[]): Column<Row>[] {
  const help = "From the stage's submission to its end";
  const column = numberColumn<Row>("Elapsed", (row) => row.elapsedMs ?? undefined, millis, help);
  return rows.some(({ elapsedMs }) => elapsedMs) ? [column] : [];
}

function tasksCell(stage: Part, route: Route): Child {
  if (!stage.tasks) return h("span.faint", UNKNOWN);
  const { count: done, failed, killed, running, failure, medianMs, longest } = stage.tasks;
  const counted = (amount: number | null | undefined, state: string): string | false =>
    amount ? `${count(amount)} ${state}` : false;
  const failures = counted(failed, "failed");
  return [
    joined([
      done || !running ? plural(done ?? 0, "task") : false,
      counted(running, "unfinished"),
      counted(killed, "killed"),
      failures && h("span.badge.failed", { title: failure ?? undefined }, failures),
    ]),
    typeof medianMs === "number" && done !== 1 && h("div.note", `median ${millis(medianMs)}`),
    longest ? h("div.note", taskLink(route, stage, `longest ${millis(longest.runMs)}`)) : false,
  ];
}

function shuffleCell(stage: Part): Child {
  const { tasks, shuffleReadBytes: read, shuffleWriteBytes: written } = stage;
  const line = (value: number | null | undefined, what: string): Child =>
    value ? h("div", bytes(value), h("span.note", ` ${what}`)) : false;
  if (shuffled(stage) === 0) return h("span.faint", tasks ? bytes(0) : UNKNOWN);
  return [line(read, "read"), line(written, "written")];
}

export function taskColumns(rows: Row[], route: Route): Column<Row>[] {
  const tasks: Column<Row> = {
    title: "Tasks",
    help: "Those that succeeded, and their run times. Sorts by the longest",
    numeric: true,
    key: (row) => row.tasks?.longest?.runMs ?? -1,
    cell: (row) => tasksCell(row, route),
  };
  const shuffle: Column<Row> = {
    title: "Shuffle",
    numeric: true,
    key: shuffled,
    cell: shuffleCell,
  };
  const spill: Column<Row> = {
    title: "Spill",
    help: "Bytes written to disk because they did not fit in memory",
    numeric: true,
    key: ({ spillBytes }) => spillBytes ?? -1,
    cell: (row) =>
      row.spillBytes ? bytes(row.spillBytes) : h("span.faint", row.tasks ? bytes(0) : UNKNOWN),
  };
  return [
    ...(rows.some((row) => row.tasks) ? [tasks] : []),
    ...(rows.some(shuffled) ? [shuffle] : []),
    ...(rows.some((row) => row.spillBytes) ? [spill] : []),
  ];
}

/** The link to a stage's skewed task, if it has one. */
export function skewedTask(stage: Part, route: Route): Child {
  const { skewed, skew, longest } = stage.tasks ?? {};
  if (!skewed || !longest) return false;
  const badge = taskLink(route, stage, `▲ ${taskTitle(longest)}`);
  badge.className = "badge warning skewed-task";
  const ratio = skew ? `${times(skew)} the others' median` : false;
  return [
    badge,
    h("div.note", joined([ratio, longest.isRunning ? "running at its last report" : false], ", ")),
  ];
}
