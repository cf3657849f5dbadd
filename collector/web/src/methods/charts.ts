// One method's calls over time: by minute, or over a long range in longer steps.
import { millis } from "../format";
import { MINUTE } from "../range";
import type { MethodMinute } from "../records";
import { type Chart, type Series, UNITS } from "../ui/chart";

type Field = "count" | "thrown" | "sumMs" | "minMs" | "maxMs" | "p50Ms" | "p90Ms" | "p99Ms";

export const stepOf = (rows: MethodMinute[]): number =>
  rows.reduce((step, row) => Math.max(step, row.stepMillis ?? 0), MINUTE);

/** The steps with calls and those next to a gap, so that no line is drawn across one. */
function timesOf(rows: MethodMinute[]): number[] {
  const step = stepOf(rows);
  const busy = [...new Set(rows.map((row) => row.startMillis))].sort((a, b) => a - b);
  const around = busy.flatMap((time) => [time - step, time, time + step]).slice(1, -1);
  return [...new Set(around)].sort((a, b) => a - b);
}

/** Sums are given for a minute, whatever the step. Without calls they are zero, and durations unknown. */
function line(label: string, rows: MethodMinute[], field: Field, times: number[]): Series {
  const isSum = ["count", "thrown", "sumMs"].includes(field);
  const minutes = ({ stepMillis = MINUTE }: MethodMinute): number =>
    isSum ? stepMillis / MINUTE : 1;
  const values = new Map(rows.map((row) => [row.startMillis, row[field] / minutes(row)]));
  return { label, values: times.map((time) => values.get(time) ?? (isSum ? 0 : null)) };
}

function meanings(rows: MethodMinute[]): { calls: string; time: string } {
  const step = stepOf(rows);
  const mean = step > MINUTE ? `, as a mean over ${millis(step)}` : "";
  return {
    calls: `Calls that ended in each minute${mean}.`,
    time: `Elapsed time of each minute's calls, summed${mean}.`,
  };
}

export function mergedCharts(minutes: MethodMinute[]): Chart[] {
  const times = timesOf(minutes);
  const { calls, time } = meanings(minutes);
  const lines = (fields: Record<string, Field>): Series[] =>
    Object.entries(fields).map(([label, field]) => line(label, minutes, field, times));
  return [
    {
      title: "Calls",
      meaning: calls,
      unit: UNITS.count,
      series: lines({ Calls: "count", Threw: "thrown" }),
    },
    {
      title: "Total time",
      meaning: time,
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

/** A line for each of these values of the split, under its label. */
export function splitCharts(
  minutes: MethodMinute[],
  labels: Map<string, string>,
  cut: string,
): Chart[] {
  const times = timesOf(minutes);
  const { calls, time } = meanings(minutes);
  const lines = (field: Field): Series[] =>
    [...labels].map(([value, label]) => {
      const rows = minutes.filter(({ by = "" }) => by === value);
      return line(label, rows, field, times);
    });
  const chart = (title: string, meaning: string, field: Field): Chart => ({
    title,
    meaning: meaning + cut,
    unit: field === "count" ? UNITS.count : UNITS.millis,
    times,
    series: lines(field),
  });
  return [
    chart("Calls", calls, "count"),
    chart("Total time", time, "sumMs"),
    chart("p99", "99 of 100 calls took no longer.", "p99Ms"),
  ];
}
