// Answers the explorer from a whole, untrimmed tree, where there is no collector to ask.
import type { FrameRow, FramesQuestion, Node, Source } from "./source";
import { matchedValue, matcher, namesTo, type Place, selfValue } from "./tree";

interface Sums extends Omit<FrameRow, "path"> {
  heaviest: Place;
}

/** Visits every node below the root. `outermost` is false where its name is on the stack already. */
function walk(root: Node, visit: (place: Place, outermost: boolean) => void): void {
  const onStack = new Set<string>();
  // A name among the pending places marks where its outermost call ends.
  const pending: (Place | string)[] = [{ node: root }];
  for (let next = pending.pop(); next !== undefined; next = pending.pop()) {
    if (typeof next === "string") {
      onStack.delete(next);
      continue;
    }
    const { name, children = [] } = next.node;
    if (next.parent) {
      visit(next, !onStack.has(name));
      if (!onStack.has(name)) pending.push(name);
      onStack.add(name);
    }
    for (const node of children) pending.push({ node, parent: next });
  }
}

function sumFrames(root: Node): Sums[] {
  const frames = new Map<string, Sums>();
  walk(root, (place, outermost) => {
    const { name, type, value } = place.node;
    const sums = frames.get(name) ?? { name, type, self: 0, total: 0, heaviest: place };
    frames.set(name, sums);
    sums.self += selfValue(place.node);
    if (outermost) sums.total += value;
    if (value > sums.heaviest.node.value) sums.heaviest = place;
  });
  return [...frames.values()];
}

/** A stack's weight, and how far its reversed form has been followed from its innermost frame. */
type Tail = [at: Place, weight: number];

/**
 * A reversed tree shares few nodes between its stacks, so it is many times as large, and nearly all
 * of it is too thin to draw. A node's children are therefore made when they are first read.
 */
function reversedNode({ name, type }: Node, value: number, tails: Tail[]): Node {
  let children: Node[] | undefined;
  const callers = (): Node[] => {
    const groups = new Map<string, { node: Node; sum: number; tails: Tail[] }>();
    for (const [{ node, parent }, weight] of tails) {
      if (!parent) continue;
      const group = groups.get(node.name) ?? { node, sum: 0, tails: [] };
      groups.set(node.name, group);
      group.sum += weight;
      group.tails.push([parent, weight]);
    }
    return [...groups.values()].map((group) => reversedNode(group.node, group.sum, group.tails));
  };
  return {
    name,
    type,
    value,
    get children() {
      return (children ??= callers());
    },
  };
}

function reversed(root: Node): Node {
  const tails: Tail[] = [];
  walk(root, (leaf) => {
    const self = selfValue(leaf.node);
    if (self > 0) tails.push([leaf, self]);
  });
  return reversedNode(root, root.value, tails);
}

function inOrder(sort: FramesQuestion["sort"]): (a: Sums, b: Sums) => number {
  if (sort === "name") return (a, b) => Number(a.name > b.name) - Number(a.name < b.name);
  if (sort === "total") return (a, b) => b.total - a.total || b.self - a.self;
  return (a, b) => b.self - a.self || b.total - a.total;
}

export function memorySource(root: Node): Source {
  const sums = sumFrames(root);
  let upsideDown: Node | undefined;
  return {
    tree: ({ search, reverse }) =>
      Promise.resolve({
        total: root.value,
        matched: matchedValue(root.children ?? [], matcher(search)),
        data: reverse ? (upsideDown ??= reversed(root)) : root,
      }),
    frames({ search, sort, limit }) {
      const matches = matcher(search);
      const found = sums.filter(({ name }) => !search || matches(name)).sort(inOrder(sort));
      const frames = found
        .slice(0, limit)
        .map(({ heaviest, ...row }) => ({ ...row, path: namesTo(heaviest) }));
      return Promise.resolve({ total: root.value, count: found.length, frames });
    },
  };
}
