// Where the explorer gets its tree and its table: from the collector, or from a tree in memory.
import type { FrameType } from "../records";

/** What a comparison scales its baseline to: the selection's total, its length of time, or nothing. */
export type Scaling = "total" | "time" | "none";

export interface Node {
  name: string;
  type?: FrameType;
  /** Includes the children's, trimmed or not. */
  value: number;
  /** In a comparison: the baseline's value, after scaling. */
  base?: number;
  /** The weight of the children that were too thin to send. */
  trimmed?: number;
  baseTrimmed?: number;
  /** The weight among those children that matches the search. */
  hidden?: number;
  children?: Node[];
}

export interface TreeQuestion {
  /** The names from the root to the frame that fills the width. */
  focus: string[];
  search: string;
  reverse: boolean;
  /** Nodes below this percentage of the focused one may be left out. */
  minWidth: number;
}

export interface Bounded {
  total: number;
  /** Where rollups were read: no frame is low by more than this, and `matched` may be low too. */
  bound?: number;
  /** In a comparison: the baseline's total and bound, before scaling. */
  baseTotal?: number;
  baseBound?: number;
}

export interface Tree extends Bounded {
  /** The untrimmed weight of the stacks that match the search. */
  matched?: number;
  data: Node;
}

export interface FramesQuestion {
  search: string;
  /** "change" is for comparisons: the largest change in self first. */
  sort: "self" | "total" | "name" | "change";
  limit: number;
}

export interface FrameRow {
  name: string;
  type?: FrameType;
  self: number;
  total: number;
  baseSelf?: number;
  baseTotal?: number;
  /** The focus of the frame's heaviest node, in the tree that is not reversed. Rollups may lack it. */
  path: string[];
}

export interface FrameList extends Bounded {
  /** The number of frames before the limit. */
  count: number;
  frames: FrameRow[];
}

export interface Source {
  /** Only for a comparison. */
  scaling?: Scaling;
  tree(question: TreeQuestion, signal: AbortSignal): Promise<Tree>;
  /** Always from untrimmed data. */
  frames(question: FramesQuestion, signal: AbortSignal): Promise<FrameList>;
}
