// What stands out in an application, in a few sentences above its tables.
import { type Kind, PYTHON } from "../flame/kinds";
import { bytes, capital, count, millis, percent, plural, times } from "../format";
import type { Route } from "../router";
import { card, type Child, h, link } from "../ui/dom";
import {
  abridged,
  amountOf,
  graph,
  joined,
  mainKind,
  stageWords,
  taskLink,
  taskTitle,
  weightOf,
} from "./parts";
import type { Breakdown, Row } from "./types";

const MOST_SKEWED = 3;
const MOST_HELD_UP = 4;

function sentences(items: Child[], note: Child = false): Child {
  const lines = items.filter(Boolean).map((item) => h("li", item));
  return lines.length > 0 && card("At a glance", note, h("ul.glance", lines));
}

/** The rows that have some, the one with the most first. */
function leading(rows: Row[], amount: (row: Row) => number | null | undefined): Row[] {
  return rows.filter(amount).sort((a, b) => (amount(b) ?? 0) - (amount(a) ?? 0));
}

function named(stage: Row): Child {
  const words = stageWords(stage);
  return [`stage ${stage.name}`, words && [" (", abridged(words), ")"]];
}

function heaviest({ rows, count: all }: Breakdown, kind: Kind, route: Route): Child {
  const [row] = rows;
  const weight = row ? weightOf(row, kind.name) : 0;
  if (!row || weight === 0) return false;
  const total = rows.reduce((sum, each) => sum + weightOf(each, kind.name), 0);
  const python = kind.name === "cpu" ? amountOf(row, PYTHON) : 0;
  const target = graph(route, mainKind(row, kind.name), `stage=${row.name}`);
  return [
    ["The heaviest is ", named(row), ", with "],
    link(target, `${kind.format(weight)} ${kind.measure}`),
    all > 1 && all === rows.length && `, or ${percent(weight / total)} of the total`,
    ".",
    python > 0 && ` Python workers used ${percent(python / weight)} of that.`,
  ];
}

function skewed(row: Row, route: Route): Child {
  const { longest, skew } = row.tasks ?? {};
  if (!longest) return false;
  return [
    taskLink(route, row, capital(taskTitle(longest))),
    [longest.isRunning ? " was holding up " : " held up ", named(row)],
    longest.isRunning ? " at its last report: it had run" : ": it ran",
    ` for ${millis(longest.runMs)}`,
    skew ? `, ${times(skew)} the median of the other tasks.` : ".",
  ];
}

export function stagesAtAGlance(breakdown: Breakdown, kind: Kind, route: Route): Child {
  const { rows } = breakdown;
  const [spilling, ...alsoSpilling] = leading(rows, (row) => row.spillBytes);
  const [failing, ...alsoFailing] = leading(rows, ({ tasks }) => tasks?.failed);
  const uneven = leading(rows, ({ tasks }) => (tasks?.skewed ? tasks.longest?.runMs : 0));
  const unnamed = uneven.length - MOST_SKEWED;
  const items: Child[] = [
    heaviest(breakdown, kind, route),
    ...uneven.slice(0, MOST_SKEWED).map((row) => skewed(row, route)),
    unnamed > 0 && `${plural(unnamed, "more stage has", "more stages have")} a skewed task.`,
    spilling && [
      ["The tasks of ", named(spilling), ` spilled ${bytes(spilling.spillBytes ?? 0)} to disk.`],
      alsoSpilling.length > 0 && ` ${plural(alsoSpilling.length, "other stage")} spilled too.`,
    ],
    failing && [
      ["In ", named(failing), `, ${plural(failing.tasks?.failed ?? 0, "task attempt")} failed`],
      failing.tasks?.failure ? [", the latest with ", h("code", failing.tasks.failure)] : false,
      ".",
      alsoFailing.length > 0 && ` ${plural(alsoFailing.length, "other stage")} had failures too.`,
    ],
  ];
  const among = `Among the heaviest ${count(rows.length)} of ${plural(breakdown.count, "stage")}`;
  return sentences(items, rows.length < breakdown.count && among);
}

function backPressure({ name, shares, holdsUp }: Row, route: Route): Child {
  const held = holdsUp ?? [];
  const names = held.slice(0, MOST_HELD_UP).map((each) => abridged(each));
  const rest = held.length - MOST_HELD_UP;
  const isComputing = !shares || shares.onCpu >= shares.other;
  const target = graph(route, isComputing ? "cpu" : "wall", `operator=${name}`);
  return [
    [h("strong", name), " causes the back pressure: it holds up ", joined(names, ", ")],
    rest > 0 ? ` and ${count(rest)} more. ` : ". ",
    shares
      ? isComputing
        ? `It is on the CPU for ${percent(shares.onCpu)} of its time. `
        : `It waits inside its own work for ${percent(shares.other)} of its time. `
      : false,
    link(target, isComputing ? "See what it computes" : "See what it waits for"),
  ];
}

export function operatorsAtAGlance({ rows }: Breakdown, route: Route): Child {
  return sentences(
    leading(rows, (row) => row.holdsUp?.length).map((row) => backPressure(row, route)),
  );
}
