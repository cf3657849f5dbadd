// The heaviest stacks of one process, each with its share.
import { percent } from "../format";
import { h } from "../ui/dom";
import { frameLine } from "../ui/stack";
import { meter } from "../ui/table";
import type { Kind } from "./kinds";

/** A row of the format `stacks-json`. */
export interface ProcessStacks {
  processUuid: string;
  service: string;
  total: number;
  /** Only where pruned rollups were read. */
  bound?: number;
  /** Frames run from the innermost outwards. */
  stacks: { frames: string[]; value: number }[];
}

export function topStacks({ stacks, total }: ProcessStacks, kind: Kind): HTMLElement {
  const items = stacks.map(({ frames, value }) => {
    const share = value / total;
    const amount = [h("strong", percent(share)), " ", h("span.note", kind.format(value))];
    return h("li", meter(share, amount), h("ol", frames.map(frameLine)));
  });
  return h("ol.top-stacks", items);
}
