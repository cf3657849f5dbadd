// The reply of the query `growth`. docs/cli.md defines its fields.

export type Verdict = "growing" | "levelled" | "new" | "unclear";

export interface Gain {
  gain: number;
  start: number;
  end: number;
}

export interface Course extends Gain {
  verdict: Verdict;
  noise: number;
  gainPerSecond: number;
  processes: number;
  growingProcesses: number;
  trend: number[];
}

export interface Site extends Course {
  site: string;
  caller?: string;
  otherCallers?: boolean;
  processUuid: string;
  stackCount: number;
  /** Frames run from the outermost inwards. */
  stacks: (Gain & { frames: string[] })[];
}

export interface Growth {
  processes: number;
  unmeasuredProcesses: number;
  profiles: number;
  total: Course;
  omittedSites: number;
  sites: Site[];
}
