// A frame's numbers in words.
import { type Format, percent } from "../format";
import { type Child, facts, h } from "../ui/dom";
import type { Box } from "./layout";
import { MARKERS } from "./markers";
import { selfValue } from "./tree";

export function signed(change: number, format: Format): string {
  return change === 0 ? format(0) : `${change > 0 ? "+" : "−"}${format(Math.abs(change))}`;
}

/** A change in a share, which is not a percentage of what it was. */
export const points: Format = (share) => percent(share).replace("%", " pt");

export interface Scale {
  format: Format;
  /** The root's value. */
  total: number;
  isComparison: boolean;
  /** The innermost frames come first, so a node's children are its callers. */
  isReversed: boolean;
}

export function amounts({ node, fade, isRest }: Box, scale: Scale): [string, string][] {
  const { format, total } = scale;
  const { value, base = 0 } = node;
  const amount = (part: number): string => `${format(part)} · ${percent(part / total)}`;
  if (scale.isComparison)
    return [
      ["Selection", amount(value)],
      ["Baseline, scaled", amount(base)],
      ["Change", `${signed(value - base, format)} · ${signed((value - base) / total, points)}`],
    ];
  const whole: [string, string] = ["Total", amount(value)];
  return fade || isRest || scale.isReversed ? [whole] : [whole, ["Self", amount(selfValue(node))]];
}

export function description(box: Box, scale: Scale): Child {
  const notes = [
    box.isRest ? "Frames too thin to draw at this zoom." : MARKERS.get(box.node.name),
    box.hidesMatch && "A match lies below, too thin to draw. Zoom in, or choose it in the table.",
  ];
  return [
    !box.isRest && h("code", box.node.name),
    notes.map((note) => note && h("p.note", note)),
    facts(amounts(box, scale)),
  ];
}
