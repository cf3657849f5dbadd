// How often each value of a counted argument occurred.
import { count, percent } from "../format";
import type { MethodArgument } from "../records";
import { card, type Child, h } from "../ui/dom";
import { type Column, meter, table } from "../ui/table";
import { fullName, nameCell } from "./tables";

interface Tally extends MethodArgument {
  argument: string;
  /** Names the method and the argument. */
  owner: string;
}

/** "arg.N.VALUE", or "arg.N:REASON" for the values that have no row of their own. */
const METRIC = /^arg\.(\d+)([.:])(.*)$/s;

function tallies(records: MethodArgument[]): Tally[] {
  const sums = new Map<string, Tally>();
  for (const record of records) {
    const texts: unknown[] = [record.className, record.methodName, record.metricName];
    const isSound =
      texts.every((text) => typeof text === "string") && Number.isFinite(record.metricValue);
    const argument = isSound && METRIC.exec(record.metricName)?.[1];
    if (!argument) continue;
    const key = JSON.stringify([fullName(record), record.metricName]);
    const metricValue = record.metricValue + (sums.get(key)?.metricValue ?? 0);
    sums.set(key, { ...record, metricValue, argument, owner: `${fullName(record)}:${argument}` });
  }
  return [...sums.values()];
}

function valueCell({ metricName, argument }: Tally): Child {
  const [, , separator, text] = METRIC.exec(metricName) ?? [];
  if (separator === ":") return h("em.faint", `${text ?? ""} values`);
  if (argument === "0") return h("em.faint", "every call");
  return text ? h("code.verbatim", text) : h("em.faint", "empty");
}

export function argumentsCard(records: MethodArgument[]): Child {
  const rows = tallies(records);
  if (rows.length === 0) return false;
  const calls = new Map<string, number>();
  for (const { owner, metricValue } of rows)
    calls.set(owner, metricValue + (calls.get(owner) ?? 0));
  const callsCell = ({ owner, metricValue }: Tally): Child => {
    const share = metricValue / (calls.get(owner) ?? 1);
    return meter(share, [count(metricValue), " ", h("span.note", percent(share))]);
  };
  const columns: Column<Tally>[] = [
    { title: "Method", key: fullName, cell: nameCell },
    { title: "Argument", key: (row) => Number(row.argument) },
    { title: "Value", key: (row) => row.metricName, cell: valueCell },
    { title: "Calls", numeric: true, key: (row) => row.metricValue, cell: callsCell },
  ];
  return card(
    "Argument values",
    "Calls by the value of each counted argument.",
    table(rows, columns, { name: "arguments", order: "-Calls", pageSize: 10 }),
  );
}
