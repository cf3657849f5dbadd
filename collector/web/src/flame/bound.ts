// What a graph or a table says when it was summed from pruned rollups.
import { type Format, percent } from "../format";
import { navigate } from "../router";
import { button, type Child, h } from "../ui/dom";
import type { Bounded, Scaling } from "./source";

export function rollupNote(text: string): HTMLElement {
  const exact = button("Read raw records", () => navigate({ resolution: "exact" }));
  exact.title = "Exact for as long as raw records are kept, but slower";
  return h("div.bound", h("p.note", `From rollups, which cut rare stacks short. ${text}`), exact);
}

export function boundNote(reply: Bounded, format: Format, scaling?: Scaling): Child {
  const { total, bound = 0, baseTotal = total, baseBound = 0 } = reply;
  if (bound === 0 && baseBound === 0) return false;
  const amount = (value: number): string => `${format(value)} (${percent(value / total)})`;
  const limits = [
    bound > 0 && `up to ${amount(bound)}`,
    baseBound > 0 &&
      (scaling === "total"
        ? `up to ${amount((baseBound * total) / baseTotal)} in the scaled baseline`
        : `up to ${percent(baseBound / baseTotal)} of the whole in the baseline`),
  ];
  const low = limits.filter(Boolean).join(", and ");
  return rollupNote(`A frame may be low by ${low}. None is too high, and the whole is exact.`);
}
