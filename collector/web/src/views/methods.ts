// The durations of timed methods, over the whole selection and minute by minute.
import { count, dateTime, millis } from "../format";
import type { MethodMinute } from "../records";
import { card, type Child, h } from "../ui/dom";
import { selectionControls } from "../ui/selection";
import { emptyState } from "../ui/states";
import { type Column, numberColumn, table } from "../ui/table";
import type { View } from "../view";

type Calls = Omit<MethodMinute, "startMillis" | "p50Ms" | "p99Ms">;

const fullName = (calls: Calls): string => `${calls.className}.${calls.methodName}`;

function methodCell({ className, methodName }: Calls): Child {
  const packageEnd = className.lastIndexOf(".") + 1;
  return h(
    "code",
    h("span.faint", className.slice(0, packageEnd)),
    `${className.slice(packageEnd)}.${methodName}`,
  );
}

const CALL_COLUMNS: Column<Calls>[] = [
  { title: "Method", key: fullName, cell: methodCell },
  numberColumn("Calls", (row) => row.count, count),
  numberColumn("Threw", (row) => row.thrown, count, "Calls that ended in an exception"),
  numberColumn(
    "Total",
    (row) => row.sumMs,
    millis,
    "Elapsed time of all calls, with what they called",
  ),
  numberColumn("Mean", (row) => (row.count > 0 ? row.sumMs / row.count : undefined), millis),
  numberColumn("Min", (row) => row.minMs, millis),
  numberColumn("Max", (row) => row.maxMs, millis),
];

const MINUTE_COLUMNS: Column<MethodMinute>[] = [
  { title: "Minute", key: (row) => row.startMillis, cell: (row) => dateTime(row.startMillis) },
  ...CALL_COLUMNS,
  numberColumn("p50", (row) => row.p50Ms, millis, "Half of the calls took no longer"),
  numberColumn("p99", (row) => row.p99Ms, millis, "99 of 100 calls took no longer"),
];

/** Percentiles of minutes cannot be added up, so the totals have none. */
function totalsByMethod(minutes: MethodMinute[]): Calls[] {
  const totals = new Map<string, Calls>();
  for (const minute of minutes) {
    const sum = totals.get(fullName(minute));
    if (!sum) {
      totals.set(fullName(minute), { ...minute });
      continue;
    }
    sum.count += minute.count;
    sum.thrown += minute.thrown;
    sum.sumMs += minute.sumMs;
    sum.minMs = Math.min(sum.minMs, minute.minMs);
    sum.maxMs = Math.max(sum.maxMs, minute.maxMs);
  }
  return [...totals.values()];
}

export function methodTotals(minutes: MethodMinute[], note: Child): HTMLElement {
  return card(
    "Timed methods",
    note,
    table(totalsByMethod(minutes), CALL_COLUMNS, { name: "methods", order: "-Total" }),
  );
}

export const methodsView: View = {
  title: "Methods",

  controls: (context) => h("div.controls", selectionControls(context)),

  async content({ api, route }) {
    const minutes = await api.methods(route.selection);
    if (minutes.length === 0) {
      const example = h("code", "methods=com.acme.Dao.*");
      return emptyState(
        "No timed calls in this selection",
        "To time methods, name them in the agent's options: ",
        example,
      );
    }
    return [
      methodTotals(
        minutes,
        "Every call is counted, not sampled. Overloads and processes are merged.",
      ),
      card(
        "By minute",
        false,
        table(minutes, MINUTE_COLUMNS, { name: "minutes", order: "-Minute" }),
      ),
    ];
  },
};
