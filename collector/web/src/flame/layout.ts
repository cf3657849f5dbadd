// Chooses the frames that are wide enough to draw, and accounts for the rest.
import { shorterNames } from "./names";
import type { Node } from "./source";
import { extent, matchedValue, type Matcher, type Place } from "./tree";

const CHARACTER_PIXELS = 6.4;

/** A node as it is drawn. */
export interface Box extends Place {
  name: string;
  /** In pixels. */
  left: number;
  width: number;
  children: Box[];
  /** Above the focus, where the tree lacks the siblings. */
  fade: boolean;
  parent?: Box;
  row: number;
  /** Stands for its parent's children that are too thin to draw. */
  isRest?: boolean;
  /** Some child that is too thin to draw leads to a match. */
  hidesMatch?: boolean;
}

export interface Layout {
  /** Row by row, and left to right. */
  boxes: Box[];
  focus: Box;
  /** The share of the focus that ends in frames too thin to draw. */
  trimmedShare: number;
}

/** The longest form of its name that fits, or else the shortest. */
function label({ name, type }: Node, pixels: number): string {
  const fits = (text: string): boolean => text.length * CHARACTER_PIXELS < pixels - 8;
  if (fits(name) || (type !== "java" && type !== "class")) return name;
  const forms = shorterNames(name);
  return forms.find(fits) ?? forms.at(-1) ?? name;
}

function restOf({ trimmed = 0, baseTrimmed = 0, base }: Node, thin: Node[]): Node {
  return {
    name: "…",
    value: thin.reduce((sum, node) => sum + node.value, trimmed),
    base: base && thin.reduce((sum, node) => sum + (node.base ?? 0), baseTrimmed),
  };
}

/** `path` runs from the root to the node that fills the width. */
export function layOut(path: Node[], width: number, matches: Matcher): Layout | undefined {
  const last = path.at(-1);
  const full = last ? extent(last) : 0;
  const pixels = (node: Node): number => (Math.min(extent(node), full) / full) * width;
  const boxes: Box[] = [];
  const add = (node: Node, parent?: Box): Box => {
    const name = label(node, pixels(node));
    const before = parent?.children.at(-1);
    const left = before ? before.left + before.width : (parent?.left ?? 0);
    const row = parent ? parent.row + 1 : 0;
    const box = {
      name,
      left,
      width: pixels(node),
      children: [],
      fade: row < path.length - 1,
      node,
      parent,
      row,
    };
    parent?.children.push(box);
    boxes.push(box);
    return box;
  };

  for (const node of path) add(node, boxes.at(-1));
  const focus = boxes.at(-1);
  if (!focus || full === 0) return undefined;
  let trimmed = 0;
  // The loop also reaches the boxes that it adds.
  for (const box of boxes) {
    if (box.fade) continue;
    const children = [...(box.node.children ?? [])].sort((a, b) => extent(b) - extent(a));
    const thin = children.filter((child) => pixels(child) < 1);
    for (const child of children.slice(0, children.length - thin.length)) add(child, box);
    const rest = restOf(box.node, thin);
    trimmed += extent(rest);
    box.hidesMatch = (box.node.hidden ?? 0) + matchedValue(thin, matches) > 0;
    if (pixels(rest) >= 1) add(rest, box).isRest = true;
  }
  return { boxes, focus, trimmedShare: trimmed / full };
}

export function boxAt({ boxes }: Layout, x: number, row: number): Box | undefined {
  const spans = ({ left, width }: Box): boolean => x >= left && x < left + width;
  let box = boxes.slice(0, 1).find(spans);
  while (box && box.row !== row) box = box.children.find(spans);
  return box;
}

/** Where an arrow key leads from a box. */
export function neighbour({ boxes }: Layout, box: Box, key: string): Box | undefined {
  if (key === "ArrowUp") return box.parent;
  if (key === "ArrowDown") return box.children[0];
  const beside = boxes[boxes.indexOf(box) + (key === "ArrowLeft" ? -1 : 1)];
  return beside?.row === box.row ? beside : undefined;
}
