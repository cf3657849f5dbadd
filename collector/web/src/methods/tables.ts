// Tables of timed calls.
import { count, dateTime, millis } from "../format";
import type { Names } from "../process/names";
import type { MethodMinute } from "../records";
import type { Route } from "../router";
import { type Child, h, link } from "../ui/dom";
import { type Column, numberColumn, table } from "../ui/table";

interface Named {
  className: string;
  methodName: string;
}

export const fullName = ({ className, methodName }: Named): string => `${className}.${methodName}`;

const meanMillis = (row: MethodMinute): number | undefined =>
  row.count > 0 ? row.sumMs / row.count : undefined;

export function methodName({ className, methodName }: Named): Child {
  const packageEnd = className.lastIndexOf(".") + 1;
  return h(
    "code",
    h("span.faint", className.slice(0, packageEnd)),
    `${className.slice(packageEnd)}.${methodName}`,
  );
}

const FIGURES: Column<MethodMinute>[] = [
  numberColumn("Calls", (row) => row.count, count),
  numberColumn("Threw", (row) => row.thrown, count, "Calls that ended in an exception"),
  numberColumn(
    "Total",
    (row) => row.sumMs,
    millis,
    "Elapsed time of all calls, with their callees",
  ),
  numberColumn("Mean", meanMillis, millis),
  numberColumn("Min", (row) => row.minMs, millis),
  numberColumn("p50", (row) => row.p50Ms, millis, "Half of the calls took no longer"),
  numberColumn("p90", (row) => row.p90Ms, millis, "9 of 10 calls took no longer"),
  numberColumn("p99", (row) => row.p99Ms, millis, "99 of 100 calls took no longer"),
  numberColumn("Max", (row) => row.maxMs, millis),
];

/** How the rows are split, besides by method and minute. */
export interface Split {
  /** A filter key, or "" for none. */
  key: string;
  names: Names;
}

function splitColumns({ key, names }: Split): Column<MethodMinute>[] {
  const cell = ({ by = "" }: MethodMinute): Child =>
    key === "process" ? names.link(by) : by || h("span.faint", "None");
  const title = key.charAt(0).toUpperCase() + key.slice(1);
  return key ? [{ title, key: (row) => row.by ?? "", cell }] : [];
}

/** Each method links to its own figures in `methodsRoute`. */
export function totalsTable(totals: MethodMinute[], methodsRoute: Route, chosen = ""): Child {
  const cell = (row: MethodMinute): Child =>
    link(methodsRoute.with({ method: fullName(row) }), methodName(row), fullName(row) === chosen);
  return table(totals, [{ title: "Method", key: fullName, cell }, ...FIGURES], {
    name: "methods",
    order: "-Total",
    pageSize: 10,
  });
}

/** For a report, where a method has no view to link to. */
export function plainTotalsTable(totals: MethodMinute[]): Child {
  const columns = [{ title: "Method", key: fullName, cell: methodName }, ...FIGURES];
  return table(totals, columns, { name: "methods", order: "-Total" });
}

export function splitTable(totals: MethodMinute[], split: Split): Child {
  const columns = [...splitColumns(split), ...FIGURES];
  return table(totals, columns, { name: "split", order: "-Total", pageSize: 10 });
}

export function minutesTable(minutes: MethodMinute[], split: Split): Child {
  const title = minutes.some((row) => row.stepMillis) ? "From" : "Minute";
  const minute: Column<MethodMinute> = {
    title,
    key: (row) => row.startMillis,
    cell: (row) => dateTime(row.startMillis),
  };
  const columns = [minute, ...splitColumns(split), ...FIGURES];
  return table(minutes, columns, { name: "minutes", order: `-${title}`, pageSize: 10 });
}
