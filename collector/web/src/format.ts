// Numbers as people read them. An unknown value is a dash, never a zero.

export type Format = (value: number) => string;
type Scale = [size: number, unit: string][];

export const UNKNOWN = "–";

const BYTES: Scale = [
  [2 ** 40, "TiB"],
  [2 ** 30, "GiB"],
  [2 ** 20, "MiB"],
  [2 ** 10, "KiB"],
  [1, "B"],
];
const NANOS: Scale = [
  [3.6e12, "h"],
  [6e10, "min"],
  [1e9, "s"],
  [1e6, "ms"],
  [1e3, "µs"],
  [1, "ns"],
];

/** Making a format takes far longer than using it. */
const WHOLE = new Intl.NumberFormat("en-US");

/** Three significant digits, or every digit of a larger whole part. */
export function decimal(value: number): string {
  return String(Math.abs(value) >= 100 ? Math.round(value) : Number(value.toPrecision(3)));
}

function scaled(value: number, scale: Scale): string {
  const [size, unit] = scale.find(([least]) => value >= least || least === 1) ?? [1, ""];
  return `${decimal(value / size)} ${unit}`;
}

export const bytes: Format = (value) => scaled(value, BYTES);
export const nanos: Format = (value) => (value === 0 ? "0 s" : scaled(value, NANOS));
export const millis: Format = (value) => nanos(value * 1e6);
export const count: Format = (value) => WHOLE.format(value);
export const percent: Format = (share) => `${decimal(share * 100)}%`;
export const times: Format = (ratio) => `${ratio.toFixed(ratio < 10 ? 1 : 0)}×`;
export const cores: Format = (value) => `${value.toFixed(2)} cores`;

export function optional(value: number | undefined, format: Format): string {
  return typeof value !== "number" || value < 0 ? UNKNOWN : format(value);
}

export function plural(amount: number, one: string, many = `${one}s`): string {
  return `${count(amount)} ${amount === 1 ? one : many}`;
}

export const dateTime: Format = (epochMillis) =>
  new Date(epochMillis).toLocaleString(undefined, {
    dateStyle: "medium",
    timeStyle: "medium",
    hourCycle: "h23",
  });

export const clock: Format = (epochMillis) =>
  new Date(epochMillis).toLocaleTimeString(undefined, { hourCycle: "h23" });

/** To the millisecond, as a log has it. */
export const instant: Format = (epochMillis) =>
  new Date(epochMillis).toLocaleString(undefined, {
    month: "short",
    day: "numeric",
    hour: "2-digit",
    minute: "2-digit",
    second: "2-digit",
    fractionalSecondDigits: 3,
    hourCycle: "h23",
  });

export const capital = (word: string): string => word.charAt(0).toUpperCase() + word.slice(1);

export function ago(epochMillis: number): string {
  const seconds = Math.max(0, (Date.now() - epochMillis) / 1000);
  const steps: Scale = [
    [86400, "d"],
    [3600, "h"],
    [60, "min"],
  ];
  const [size, unit] = steps.find(([least]) => seconds >= least) ?? [1, "s"];
  return `${Math.floor(seconds / size)} ${unit} ago`;
}
