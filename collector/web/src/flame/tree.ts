// Sums over a call tree. Nothing here recurses: a stack can be deeper than the browser's own.
import type { Frame, FrameType } from "../records";

export type Matcher = (name: string) => boolean;

export interface FrameTotal {
  name: string;
  type?: FrameType;
  self: number;
  total: number;
}

export function selfValue(frame: Frame): number {
  return (frame.children ?? []).reduce((rest, child) => rest - child.value, frame.value);
}

/** The frames from the root along the given names, as far as the tree has them. */
export function follow(root: Frame, names: string[]): Frame[] {
  const path = [root];
  for (const name of names) {
    const next = path.at(-1)?.children?.find((child) => child.name === name);
    if (!next) break;
    path.push(next);
  }
  return path;
}

/** Finds plain text in any letter case; an empty search matches nothing. */
export function matcher(search: string): Matcher {
  const wanted = search.trim().toLowerCase();
  return (name) => wanted !== "" && name.toLowerCase().includes(wanted);
}

/** The weight of the stacks that hold a match, each counted once. */
export function matchedValue(root: Frame, matches: Matcher): number {
  const pending = [...(root.children ?? [])];
  let sum = 0;
  for (let frame = pending.pop(); frame; frame = pending.pop()) {
    if (matches(frame.name)) sum += frame.value;
    else for (const child of frame.children ?? []) pending.push(child);
  }
  return sum;
}

/** Self and total for each name. A recursive method's total counts each stack once. */
export function frameTotals(root: Frame): FrameTotal[] {
  const totals = new Map<string, FrameTotal>();
  const onStack = new Set<string>();
  // A name among the pending frames marks where its outermost call ends.
  const pending: (Frame | string)[] = [...(root.children ?? [])];
  for (let next = pending.pop(); next !== undefined; next = pending.pop()) {
    if (typeof next === "string") {
      onStack.delete(next);
      continue;
    }
    const { name, type } = next;
    const sums = totals.get(name) ?? { name, type, self: 0, total: 0 };
    totals.set(name, sums);
    sums.self += selfValue(next);
    if (!onStack.has(name)) {
      sums.total += next.value;
      onStack.add(name);
      pending.push(name);
    }
    for (const child of next.children ?? []) pending.push(child);
  }
  return [...totals.values()];
}
