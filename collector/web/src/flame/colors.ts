// A frame's hue tells its type; its shade only tells it from its neighbours.
import type { Frame, FrameType } from "../records";
import { isDark } from "../theme";

interface Look {
  label: string;
  hue: number;
  saturation: number;
}

const JDK_PACKAGE = /^(java|javax|jdk|sun)\./;
const JDK: Look = { label: "Java class library", hue: 44, saturation: 80 };
const MARKER: Look = { label: "Label or marker", hue: 220, saturation: 12 };
const LOOKS: Partial<Record<FrameType, Look>> = {
  java: { label: "Java", hue: 20, saturation: 90 },
  native: { label: "Native", hue: 150, saturation: 42 },
  jvm: { label: "JVM", hue: 185, saturation: 48 },
  kernel: { label: "Kernel", hue: 345, saturation: 65 },
  class: { label: "Class of the lock or object", hue: 212, saturation: 78 },
};

type Named = Pick<Frame, "name" | "type">;

export const MATCH_COLOR = "#c9a2ff";

function lookOf({ name, type = "marker" }: Named): Look {
  return type === "java" && JDK_PACKAGE.test(name) ? JDK : (LOOKS[type] ?? MARKER);
}

/** `shade` runs from -1 to 1. */
function color({ hue, saturation }: Look, shade: number): string {
  const [strength, lightness] = isDark() ? [0.75, 62] : [1, 75];
  return `hsl(${hue + shade * 5} ${saturation * strength}% ${lightness + shade * 4}%)`;
}

export function frameColor(frame: Named): string {
  let hash = 0;
  for (let i = 0; i < frame.name.length; i++) hash = (hash * 31 + frame.name.charCodeAt(i)) % 1009;
  return color(lookOf(frame), hash / 504 - 1);
}

/** The label and colour of each look that these frames have. */
export function colorKey(frames: Named[]): [label: string, color: string][] {
  const looks = [...new Set(frames.map(lookOf))].sort((a, b) => a.hue - b.hue);
  return looks.map((look) => [look.label, color(look, 0)]);
}
