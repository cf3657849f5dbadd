// A frame's hue tells its type; its shade only tells it from its neighbours.
import type { FrameType } from "../records";
import { isDark } from "../theme";
import { type Named, operatorsOf, originOf } from "./names";

interface Look {
  label: string;
  hue: number;
  saturation: number;
}

const JDK_PACKAGE = /^(java|javax|jdk|sun|com\.sun\.net)\./;
const JDK: Look = { label: "Java class library", hue: 44, saturation: 80 };
const GENERATED: Look = { label: "Generated from a query's plan", hue: 100, saturation: 50 };
const OWN: Look = { label: "Your code", hue: 20, saturation: 100 };
const NOT_OWN: Look = { label: "Spark and libraries", hue: 30, saturation: 26 };
const MARKER: Look = { label: "Label or marker", hue: 220, saturation: 12 };
const TRUNCATED: Look = {
  label: "Truncated: the outer frames are missing",
  hue: 68,
  saturation: 70,
};
const LOOKS: Partial<Record<FrameType, Look>> = {
  java: { label: "Java", hue: 20, saturation: 90 },
  native: { label: "Native", hue: 150, saturation: 42 },
  jvm: { label: "JVM", hue: 185, saturation: 48 },
  kernel: { label: "Kernel", hue: 345, saturation: 65 },
  class: { label: "Object's class", hue: 212, saturation: 78 },
};

export const MATCH_COLOR = "#c9a2ff";

function lookOf(frame: Named, marksOwn: boolean): Look {
  const { name, type = "marker" } = frame;
  if (name === "[truncated]") return TRUNCATED;
  if (operatorsOf(frame)) return GENERATED;
  if (marksOwn && type === "java") return originOf(frame) === "own" ? OWN : NOT_OWN;
  return type === "java" && JDK_PACKAGE.test(name) ? JDK : (LOOKS[type] ?? MARKER);
}

/** `shade` runs from -1 to 1. */
function color({ hue, saturation }: Look, shade: number): string {
  const [strength, lightness] = isDark() ? [0.75, 62] : [1, 75];
  return `hsl(${hue + shade * 5} ${saturation * strength}% ${lightness + shade * 4}%)`;
}

/** There are few shades, since a graph paints its thin frames one colour at a time. */
export function frameColor(frame: Named, marksOwn = false): string {
  let hash = 0;
  for (let i = 0; i < frame.name.length; i++) hash = (hash * 31 + frame.name.charCodeAt(i)) % 1009;
  return color(lookOf(frame, marksOwn), (hash % 9) / 4 - 1);
}

/** The label and colour of each look that these frames have. */
export function colorKey(frames: Named[], marksOwn = false): [label: string, color: string][] {
  const looks = [...new Set(frames.map((frame) => lookOf(frame, marksOwn)))].sort(
    (a, b) => a.hue - b.hue,
  );
  return looks.map((look) => [look.label, color(look, 0)]);
}

/** In a comparison: red for growth, blue for shrinkage, and grey for no change. */
export function changeColor(value: number, base: number): string {
  const change = (value - base) / (Math.max(value, base) || 1);
  const strength = Math.round(Math.abs(change) ** 0.75 * 50) / 50;
  const [grey, full] = isDark() ? [68, 62] : [90, 68];
  return `hsl(${change > 0 ? 6 : 212} ${strength * 88}% ${grey + (full - grey) * strength}%)`;
}

export function changeKey(): [label: string, color: string][] {
  return [
    ["Only in the baseline", changeColor(0, 1)],
    ["Halved", changeColor(1, 2)],
    ["Unchanged", changeColor(1, 1)],
    ["Doubled", changeColor(2, 1)],
    ["Only in the selection", changeColor(1, 0)],
  ];
}
