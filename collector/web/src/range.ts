// Time ranges: how the URL writes their bounds, and how the collector is asked for them.
import type { Changes } from "./router";

export const MINUTE = 60_000;
const HOUR = 60 * MINUTE;
const UNITS: Record<string, number> = { s: 1000, m: MINUTE, h: HOUR, d: 24 * HOUR };
/** Rounding would add too large a part to a shorter range. */
const LEAST_ROUNDED_AGE = 10 * MINUTE;

/** The `from` of a range without a start. Where there is no `from`, the page may choose one. */
export const ALL = "all";

export const RANGES: [from: string, title: string][] = [
  ["5m", "Last 5 minutes"],
  ["15m", "Last 15 minutes"],
  ["1h", "Last hour"],
  ["6h", "Last 6 hours"],
  ["24h", "Last 24 hours"],
  ["3d", "Last 3 days"],
  ["7d", "Last 7 days"],
  ["14d", "Last 14 days"],
];

/** Rollups end on whole minutes, so an edge anywhere else costs a read of raw records. */
export const minuteBefore = (time: number): number => Math.floor(time / MINUTE) * MINUTE;
export const minuteAfter = (time: number): number => Math.ceil(time / MINUTE) * MINUTE;

/** Epoch milliseconds, unless the bound is missing or is an age such as 15m. */
export function moment(bound: string): number | undefined {
  const millis = /^\d+$/.test(bound)
    ? Number(bound)
    : /^\d{4}-/.test(bound)
      ? Date.parse(bound)
      : NaN;
  return Number.isNaN(millis) ? undefined : millis;
}

/** The milliseconds of an age such as 15m, or else NaN. */
function ageOf(bound: string): number {
  const [, amount, unit = ""] = /^(\d+)([smhd])$/.exec(bound) ?? [];
  return Number(amount) * (UNITS[unit] ?? 0);
}

/** A bound from the URL as the collector takes it, or "" for none. */
export function boundAt(now: number, bound: string): string {
  if (bound === ALL) return "";
  const age = ageOf(bound);
  return age >= LEAST_ROUNDED_AGE ? String(Math.max(0, minuteBefore(now - age))) : bound;
}

/** The epoch milliseconds that a bound from the URL stands for, if it has any. */
export function timeAt(now: number, bound: string): number | undefined {
  return moment(boundAt(now, bound)) ?? (now - ageOf(bound) || undefined);
}

/** The last hour, or the latest hour of data if the last one has little or none. */
export function openingRange(now: number, lastReport: number): Changes {
  const isRecent = now - lastReport < HOUR - LEAST_ROUNDED_AGE;
  return { from: isRecent ? "1h" : String(Math.max(0, minuteBefore(lastReport - HOUR))) };
}
