// The calls of one method or endpoint over time: by minute, or over a long range in longer steps.
import { capital, millis } from "../format";
import { MINUTE } from "../range";
import type { Latency } from "../records";
import { type Chart, type Series, UNITS } from "../ui/chart";
import type { Subject } from "./subject";

type Field = "count" | "thrown" | "sumMs" | "minMs" | "maxMs" | "p50Ms" | "p90Ms" | "p99Ms";

export const stepOf = (rows: Latency[]): number =>
  rows.reduce((step, row) => Math.max(step, row.stepMillis ?? 0), MINUTE);

/** The time that the rows were asked for, up to now. */
export type Span = [from: number, to: number];

/**
 * The steps with calls and those next to a gap, so that no line is drawn across one. Steps are
 * longer where only rollups remain.
 */
function timesOf(rows: Latency[]): number[] {
  const steps = new Map(rows.map((row) => [row.startMillis, row.stepMillis ?? MINUTE]));
  const busy = [...steps].sort(([a], [b]) => a - b);
  const times = busy.flatMap(([time, step], i) => {
    const [next = time, nextStep = 0] = busy[i + 1] ?? [];
    const end = time + step;
    return next > end ? [time, end, Math.max(end, next - nextStep)] : [time];
  });
  return [...new Set(times)];
}

/** How many minutes a row stands for. The span's ends cut the first and the last step short. */
function minutesOf({ startMillis, stepMillis = MINUTE }: Latency, [from, to]: Span): number {
  const covered = Math.min(startMillis + stepMillis, to) - Math.max(startMillis, from);
  return Math.max(covered / MINUTE, 1);
}

/** Sums are given for a minute, whatever the step. Without calls they are zero, and durations unknown. */
function lineOf(rows: Latency[], field: Field, times: number[], span: Span): Series["values"] {
  const isSum = ["count", "thrown", "sumMs"].includes(field);
  const values = new Map(
    rows.map((row) => [row.startMillis, row[field] / (isSum ? minutesOf(row, span) : 1)]),
  );
  return times.map((time) => values.get(time) ?? (isSum ? 0 : null));
}

function meanings(noun: string, rows: Latency[]): { calls: string; time: string } {
  const step = stepOf(rows);
  const mean = step > MINUTE ? `, as a mean over ${millis(step)}` : "";
  return {
    calls: `${capital(noun)}s that ended in each minute${mean}.`,
    time: `Elapsed time of each minute's ${noun}s, summed${mean}.`,
  };
}

export function mergedCharts({ noun }: Subject, minutes: Latency[], span: Span): Chart[] {
  const times = timesOf(minutes);
  const { calls, time } = meanings(noun, minutes);
  const lines = (fields: Record<string, Field>): Series[] =>
    Object.entries(fields).map(([label, field]) => ({
      label,
      values: lineOf(minutes, field, times, span),
    }));
  return [
    {
      title: `${capital(noun)}s`,
      meaning: calls,
      unit: UNITS.count,
      series: lines({ [`${capital(noun)}s`]: "count", Threw: "thrown" }),
    },
    {
      title: "Total time",
      meaning: time,
      unit: UNITS.millis,
      series: lines({ Total: "sumMs" }),
    },
    {
      title: "Duration",
      meaning: `How long one ${noun} took.`,
      unit: UNITS.millis,
      series: lines({ p50: "p50Ms", p90: "p90Ms", p99: "p99Ms", Min: "minMs", Max: "maxMs" }),
    },
  ].map((chart) => ({ ...chart, times }));
}

/** A line for each of these values of the split, under its label. */
export function splitCharts(
  { noun }: Subject,
  minutes: Latency[],
  span: Span,
  labels: Map<string, string>,
  cut: string,
): Chart[] {
  const times = timesOf(minutes);
  const { calls, time } = meanings(noun, minutes);
  const lines = (field: Field): Series[] =>
    [...labels].map(([value, label]) => {
      const rows = minutes.filter(({ by = "" }) => by === value);
      return { label, values: lineOf(rows, field, times, span) };
    });
  const chart = (title: string, meaning: string, field: Field): Chart => ({
    title,
    meaning: meaning + cut,
    unit: field === "count" ? UNITS.count : UNITS.millis,
    times,
    series: lines(field),
  });
  return [
    chart(`${capital(noun)}s`, calls, "count"),
    chart("Total time", time, "sumMs"),
    chart("p99", `99 of 100 ${noun}s took no longer.`, "p99Ms"),
  ];
}
