// The reply of /v1/application. docs/cli.md defines it.

export const MEASURES = ["cpu", "wall", "lock", "alloc"] as const;
export type Measure = (typeof MEASURES)[number];

export type Shares = Record<"onCpu" | "backPressured" | "idle" | "other", number>;

export interface Sums extends Record<Measure, number> {
  name: string;
  shares?: Shares | null;
}

export interface Cell extends Sums {
  skewed: boolean;
}

export interface Row extends Sums {
  skew: number | null;
  cells: Cell[];
}

export interface Breakdown {
  by: "stage" | "operator";
  across: "executor" | "subtask";
  kind: Measure;
  /** The rows are those of the first. */
  applications: { appId: string; service: string }[];
  count: number;
  rows: Row[];
}
