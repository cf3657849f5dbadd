// A latency histogram's buckets, and the thresholds at which its calls can be parted. All in nanoseconds.
import { count, plural } from "../format";
import type { Latency } from "../records";

/** The agent files samples under their call's duration in these steps, and to two significant digits. */
export const LEAST_THRESHOLD = 100_000;
const ROLLUP_STEPS = [80, 60, 50, 40, 30, 25, 20, 15, 12, 10];
const UNITS: Record<string, number> = { ns: 1, us: 1e3, ms: 1e6, s: 1e9, m: 6e10, h: 3.6e12 };

/** Its calls lasted from `shortest` to `longest`, both included. */
export interface Bucket {
  lower: number;
  upper: number;
  shortest: number;
  longest: number;
  count: number;
}

/** The nearest threshold at or below a duration, if there is one, at which profiles are exact. */
export function thresholdAt(duration: number): number {
  const step = Math.max(10 ** (String(Math.floor(duration)).length - 2), LEAST_THRESHOLD);
  return Math.max(Math.floor(duration / step) * step, LEAST_THRESHOLD);
}

/** The same for large rollups, which know fewer durations. */
export function coarseThresholdAt(threshold: number): number {
  const unit = 10 ** (String(threshold).length - 2);
  return thresholdAt(unit * (ROLLUP_STEPS.find((step) => unit * step <= threshold) ?? 10));
}

/** As the URL and the collector take it. */
export const thresholdText = (threshold: number): string =>
  threshold % 1e6 === 0 ? `${threshold / 1e6}ms` : `${threshold / 1e3}us`;

export function parseThreshold(text: string): number | undefined {
  const [, amount, unit = ""] = /^(\d{1,9}(?:\.\d+)?)([a-z]+)$/.exec(text) ?? [];
  const duration = Math.round(Number(amount) * (UNITS[unit] ?? NaN));
  return Number.isNaN(duration) ? undefined : thresholdAt(duration);
}

/** Calls that took no measurable time count in the first bucket. */
export function bucketsOf({ histogram, minMs, maxMs }: Latency): Bucket[] {
  if (!histogram) return [];
  const { scale, offset, zeroCount, bucketCounts } = histogram;
  const edge = (i: number): number => 2 ** ((offset + i) / 2 ** scale);
  return bucketCounts.map((calls, i) => ({
    lower: edge(i),
    upper: edge(i + 1),
    shortest: Math.max(edge(i), Math.round(minMs * 1e6)),
    longest: Math.min(edge(i + 1), Math.round(maxMs * 1e6)),
    count: calls + (i === 0 ? zeroCount : 0),
  }));
}

const callsIn = (buckets: Bucket[]): number => buckets.reduce((sum, each) => sum + each.count, 0);

/** The threshold that has the call at this quantile, and all slower ones, on its slow side. */
export function thresholdOfQuantile(buckets: Bucket[], quantile: number): number {
  let left = Math.ceil(quantile * callsIn(buckets));
  return thresholdAt(buckets.find((bucket) => (left -= bucket.count) <= 0)?.shortest ?? 0);
}

/** How many calls lie on each side. That is a range if the threshold falls inside a bucket with calls. */
export function sizesOfSides(
  buckets: Bucket[],
  threshold: number,
  noun: string,
): { slow: string; fast: string } {
  const slow = callsIn(buckets.filter(({ shortest }) => shortest >= threshold));
  const fast = callsIn(buckets.filter(({ longest }) => longest < threshold));
  const either = callsIn(buckets) - slow - fast;
  const size = (least: number): string =>
    (either > 0 ? `${count(least)} to ` : "") + plural(least + either, noun);
  return { slow: size(slow), fast: size(fast) };
}
