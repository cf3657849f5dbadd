// A frame's numbers in words.
import { type Format, percent, times } from "../format";
import { type Child, facts, h } from "../ui/dom";
import type { Box } from "./layout";
import { MARKERS } from "./markers";
import { operatorsOf } from "./names";
import type { Scaling } from "./source";
import { selfValue } from "./tree";

export function signed(change: number, format: Format): string {
  return change === 0 ? format(0) : `${change > 0 ? "+" : "−"}${format(Math.abs(change))}`;
}

/** A change in a share, which is not a percentage of what it was. */
export const points: Format = (share) => percent(share).replace("%", " pt");

/** A change as a part of what was there before, or as a factor once it has doubled. */
export function relativeChange(value: number, base: number): string {
  if (base === 0) return value === 0 ? percent(0) : "new";
  return value >= 2 * base ? times(value / base) : signed(value / base - 1, percent);
}

/** The class that colours a change. */
export const trend = (change: number): string | false =>
  change > 0 ? "grew" : change < 0 && "shrank";

export interface Scale {
  format: Format;
  /** The root's value. */
  total: number;
  /** Only for a comparison. */
  scaling?: Scaling;
  /** The innermost frames come first, so a node's children are its callers. */
  isReversed: boolean;
}

export function amounts({ node, fade, isRest }: Box, scale: Scale): [string, string][] {
  const { format, total } = scale;
  const { value, base = 0 } = node;
  const amount = (part: number): string => `${format(part)} · ${percent(part / total)}`;
  if (scale.scaling === "total")
    return [
      ["Selection", amount(value)],
      ["Baseline, scaled", amount(base)],
      ["Change", `${signed(value - base, format)} · ${signed((value - base) / total, points)}`],
    ];
  if (scale.scaling)
    return [
      ["Selection", format(value)],
      [scale.scaling === "none" ? "Baseline" : "Baseline, scaled", format(base)],
      ["Change", `${signed(value - base, format)} · ${relativeChange(value, base)}`],
    ];
  const whole: [string, string] = ["Total", amount(value)];
  return fade || isRest || scale.isReversed ? [whole] : [whole, ["Self", amount(selfValue(node))]];
}

export function description(box: Box, scale: Scale): Child {
  const operators = operatorsOf(box.node);
  const notes = [
    operators && `Code that Spark generated for these operators of the plan: ${operators}.`,
    box.isRest ? "Frames too thin to draw at this zoom." : MARKERS.get(box.node.name),
    box.hidesMatch && "A match lies below, too thin to draw. Zoom in, or choose it in the table.",
  ];
  return [
    !box.isRest && h("code", box.node.name),
    notes.map((note) => note && h("p.note", note)),
    facts(amounts(box, scale)),
  ];
}
