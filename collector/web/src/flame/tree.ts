// Sums over a call tree. Nothing here recurses: a stack can be deeper than the browser's own.
import type { Node } from "./source";

export type Matcher = (name: string) => boolean;

/** A comparison gives room to both sides, so that code which is gone still shows. */
export const extent = ({ value, base = 0 }: Node): number => value + base;

export function selfValue(node: Node): number {
  const listed = node.value - (node.trimmed ?? 0);
  return (node.children ?? []).reduce((rest, child) => rest - child.value, listed);
}

/** The nodes from the root along the given names, as far as they have any weight. */
export function follow(root: Node, names: string[]): Node[] {
  const path = [root];
  for (const name of names) {
    const next = path.at(-1)?.children?.find((child) => child.name === name);
    if (!next || extent(next) === 0) break;
    path.push(next);
  }
  return path;
}

const NOTHING: Matcher = () => false;

/** Finds plain text in any letter case; an empty search matches nothing. */
export function matcher(search: string): Matcher {
  const wanted = search.toLowerCase();
  return wanted === "" ? NOTHING : (name) => name.toLowerCase().includes(wanted);
}

/** The weight of the stacks through these nodes that hold a match, each counted once. */
export function matchedValue(nodes: Node[], matches: Matcher): number {
  const pending = matches === NOTHING ? [] : [...nodes];
  let sum = 0;
  for (let node = pending.pop(); node; node = pending.pop()) {
    if (matches(node.name)) sum += node.value;
    else for (const child of node.children ?? []) pending.push(child);
  }
  return sum;
}

/** A node, and the way back from it to the root. */
export interface Place {
  node: Node;
  parent?: Place;
}

/** The names from below the root down to this place. */
export function namesTo(place: Place): string[] {
  const names = [];
  for (let each = place; each.parent; each = each.parent) names.push(each.node.name);
  return names.reverse();
}
