// Tables of timed calls and requests.
import { capital, count, dateTime, millis } from "../format";
import type { Names } from "../process/names";
import type { Latency } from "../records";
import type { Route } from "../router";
import { type Child, h, link } from "../ui/dom";
import { type Column, numberColumn, table } from "../ui/table";
import { NO_TAIL, type Subject } from "./subject";

type Named = Pick<Latency, "className" | "methodName" | "endpoint">;

/** As the filters `call` and `endpoint` take it. */
export const fullName = ({ className = "", methodName = "", endpoint }: Named): string =>
  endpoint ?? `${className}.${methodName}`;

const meanMillis = (row: Latency): number | undefined =>
  row.count > 0 ? row.sumMs / row.count : undefined;

export function nameCell({ className = "", methodName = "", endpoint }: Named): Child {
  if (endpoint !== undefined) return h("code", endpoint);
  const packageEnd = className.lastIndexOf(".") + 1;
  return h(
    "code",
    h("span.faint", className.slice(0, packageEnd)),
    `${className.slice(packageEnd)}.${methodName}`,
  );
}

const figures = ({ noun, thrown }: Subject): Column<Latency>[] => [
  numberColumn(`${capital(noun)}s`, (row) => row.count, count),
  numberColumn("Threw", (row) => row.thrown, count, thrown),
  numberColumn(
    "Total",
    (row) => row.sumMs,
    millis,
    `Elapsed time of all ${noun}s, with all that they called`,
  ),
  numberColumn("Mean", meanMillis, millis),
  numberColumn("Min", (row) => row.minMs, millis),
  numberColumn("p50", (row) => row.p50Ms, millis, `Half of the ${noun}s took no longer`),
  numberColumn("p90", (row) => row.p90Ms, millis, `9 of 10 ${noun}s took no longer`),
  numberColumn("p99", (row) => row.p99Ms, millis, `99 of 100 ${noun}s took no longer`),
  numberColumn("Max", (row) => row.maxMs, millis),
];

/** How the rows are split, besides by name and minute. */
export interface Split {
  /** A filter key, or "" for none. */
  key: string;
  names: Names;
}

function splitColumns({ key, names }: Split): Column<Latency>[] {
  const cell = ({ by = "" }: Latency): Child =>
    key === "process" ? names.link(by) : by || h("span.faint", "None");
  return key ? [{ title: capital(key), key: (row) => row.by ?? "", cell }] : [];
}

/** Each row links to its own figures in `route`. A threshold suits only the row it was chosen for. */
export function totalsTable(subject: Subject, totals: Latency[], route: Route, chosen = ""): Child {
  const cell = (row: Latency): Child => {
    const own = route.with({ ...NO_TAIL, [subject.parameter]: fullName(row) });
    return link(own, nameCell(row), fullName(row) === chosen);
  };
  const name = { title: capital(subject.parameter), key: fullName, cell };
  return table(totals, [name, ...figures(subject)], {
    name: subject.query,
    order: "-Total",
    pageSize: 10,
  });
}

/** For a report, where a row has no view to link to. */
export function plainTotalsTable(subject: Subject, totals: Latency[]): Child {
  const columns = [
    { title: capital(subject.parameter), key: fullName, cell: nameCell },
    ...figures(subject),
  ];
  return table(totals, columns, { name: subject.query, order: "-Total" });
}

export function splitTable(subject: Subject, totals: Latency[], split: Split): Child {
  const columns = [...splitColumns(split), ...figures(subject)];
  return table(totals, columns, { name: "split", order: "-Total", pageSize: 10 });
}

export function minutesTable(subject: Subject, minutes: Latency[], split: Split): Child {
  const title = minutes.some((row) => row.stepMillis) ? "From" : "Minute";
  const minute: Column<Latency> = {
    title,
    key: (row) => row.startMillis,
    cell: (row) => dateTime(row.startMillis),
  };
  const columns = [minute, ...splitColumns(split), ...figures(subject)];
  return table(minutes, columns, { name: "minutes", order: `-${title}`, pageSize: 10 });
}
