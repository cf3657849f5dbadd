// One method's calls, minute by minute.
import { processName } from "../process/summary";
import type { MethodMinute } from "../records";
import { type Chart, type Series, UNITS } from "../ui/chart";
import type { Split } from "./tables";

type Field = "count" | "thrown" | "sumMs" | "minMs" | "maxMs" | "p50Ms" | "p90Ms" | "p99Ms";

const MINUTE = 60_000;
const MOST_LINES = 8;

/** The minutes with calls and those next to a gap, so that no line is drawn across one. */
function timesOf(rows: MethodMinute[]): number[] {
  const busy = [...new Set(rows.map((row) => row.startMillis))].sort((a, b) => a - b);
  const around = busy.flatMap((time) => [time - MINUTE, time, time + MINUTE]).slice(1, -1);
  return [...new Set(around)].sort((a, b) => a - b);
}

/** A minute without calls has a count and a sum of zero, and no durations. */
function line(label: string, rows: MethodMinute[], field: Field, times: number[]): Series {
  const values = new Map(rows.map((row) => [row.startMillis, row[field]]));
  const idle = ["count", "thrown", "sumMs"].includes(field) ? 0 : null;
  return { label, values: times.map((time) => values.get(time) ?? idle) };
}

export function mergedCharts(minutes: MethodMinute[]): Chart[] {
  const times = timesOf(minutes);
  const lines = (fields: Record<string, Field>): Series[] =>
    Object.entries(fields).map(([label, field]) => line(label, minutes, field, times));
  return [
    {
      title: "Calls",
      meaning: "Calls that ended in each minute.",
      unit: UNITS.count,
      series: lines({ Calls: "count", Threw: "thrown" }),
    },
    {
      title: "Total time",
      meaning: "Elapsed time of each minute's calls, summed.",
      unit: UNITS.millis,
      series: lines({ Total: "sumMs" }),
    },
    {
      title: "Duration",
      meaning: "How long one call took.",
      unit: UNITS.millis,
      series: lines({ p50: "p50Ms", p90: "p90Ms", p99: "p99Ms", Min: "minMs", Max: "maxMs" }),
    },
  ].map((chart) => ({ ...chart, times }));
}

/** A line for each value of the split, or for those with the most time if there are many. */
export function splitCharts(
  minutes: MethodMinute[],
  totals: MethodMinute[],
  split: Split,
): Chart[] {
  const times = timesOf(minutes);
  const largest = [...totals].sort((a, b) => b.sumMs - a.sumMs).slice(0, MOST_LINES);
  const cut = totals.length > MOST_LINES ? ` The ${MOST_LINES} with the most time.` : "";
  const lines = (field: Field): Series[] =>
    largest.map(({ by = "" }) => {
      const process = split.key === "process" && split.processes.get(by);
      const rows = minutes.filter((row) => (row.by ?? "") === by);
      return line(process ? processName(process) : by || "None", rows, field, times);
    });
  const chart = (title: string, meaning: string, field: Field): Chart => ({
    title,
    meaning: meaning + cut,
    unit: field === "count" ? UNITS.count : UNITS.millis,
    times,
    series: lines(field),
  });
  return [
    chart("Calls", "Calls that ended in each minute.", "count"),
    chart("Total time", "Elapsed time of each minute's calls, summed.", "sumMs"),
    chart("p99", "99 of 100 calls took no longer.", "p99Ms"),
  ];
}
