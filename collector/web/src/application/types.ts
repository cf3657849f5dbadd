// The reply of /v1/application. docs/cli.md defines it.

export type Shares = Record<"onCpu" | "backPressured" | "idle" | "other", number>;

/** Also has a number under the name of each kind that can rank it. */
export interface Sums {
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
  /** The filter keys of the rows and of the cells. */
  by: string;
  across: string;
  kind: string;
  /** The rows are those of the first. */
  applications: { appId: string; service: string }[];
  count: number;
  rows: Row[];
}
