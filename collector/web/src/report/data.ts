// The data that collector/render/exports.c embeds in a report, and the trees that it stands for.
import type { KindRow } from "../declarations";
import type { Node } from "../flame/source";
import type { FrameType, Latency } from "../records";

export interface ReportData {
  /** The kind that was asked for, or "". */
  kind: string;
  /** Has the kind of each section, unless that is unknown. */
  kinds: KindRow[];
  /** "samples" or "count" where the values are not weights. */
  unit: string;
  startMillis: number;
  endMillis: number;
  processes: { service?: string; host?: string }[];
  methods: Latency[];
  endpoints?: Latency[];
  /** Whether line numbers show at first. Recorded frames always carry them, as NAME:LINE. */
  showsLines: boolean;
  frames: string[];
  /** A letter for each frame. */
  frameTypes: string;
  /**
   * Depth, frame and self value of each node, depth first. A node at depth 0 starts a section, and
   * is named [KIND], [wall/on_cpu], [wall/off_cpu], or [] for collapsed stacks.
   */
  nodes: number[];
}

const FEW_CHILDREN = 8;
const TYPES: Record<string, FrameType> = {
  j: "java",
  n: "native",
  v: "jvm",
  k: "kernel",
  c: "class",
};

export function readData(): ReportData {
  return JSON.parse(document.getElementById("data")?.textContent ?? "") as ReportData;
}

function forEachNode(
  { nodes, frames, frameTypes }: ReportData,
  visit: (depth: number, name: string, type: FrameType, self: number) => void,
): void {
  for (let i = 0; i < nodes.length; i += 3) {
    const [depth = 0, frame = 0, self = 0] = [nodes[i], nodes[i + 1], nodes[i + 2]];
    visit(depth, frames[frame] ?? "", TYPES[frameTypes.charAt(frame)] ?? "marker", self);
  }
}

/** Without their brackets. */
export function sectionNames(data: ReportData): string[] {
  const names: string[] = [];
  forEachNode(data, (depth, name) => depth === 0 && names.push(name.slice(1, -1)));
  return names;
}

/** Merges the sections with these names into one tree. */
export function buildTree(data: ReportData, sections: string[], withLines: boolean): Node {
  const root: Node = { name: "root", type: "marker", value: 0, children: [] };
  const made: { node: Node; parent: Node }[] = [];
  const indexes = new Map<Node, Map<string, Node>>();
  const path = [root];
  let isWanted = false;
  const frames = withLines ? data.frames : data.frames.map((name) => name.replace(/:\d+$/, ""));
  forEachNode({ ...data, frames }, (depth, name, type, self) => {
    if (depth === 0) isWanted = sections.includes(name.slice(1, -1));
    const parent = path[depth - 1];
    if (!isWanted || !parent) return;
    const siblings = (parent.children ??= []);
    // Most nodes have one child, and a map for each would cost more than the whole tree.
    if (siblings.length === FEW_CHILDREN && !indexes.has(parent))
      indexes.set(parent, new Map(siblings.map((each) => [each.name, each])));
    const index = siblings.length >= FEW_CHILDREN ? indexes.get(parent) : undefined;
    let node = index ? index.get(name) : siblings.find((each) => each.name === name);
    if (!node) {
      siblings.push((node = { name, type, value: 0, children: undefined }));
      index?.set(name, node);
      made.push({ node, parent });
    }
    node.value += self;
    path[depth] = node;
  });
  // Each node was made after its parent, so going backwards sums every subtree.
  for (const { node, parent } of made.reverse()) parent.value += node.value;
  return root;
}
