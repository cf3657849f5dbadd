export interface Mode {
  /** As in the HTTP API. */
  name: string;
  title: string;
  meaning: string;
  /** What the rate is in this mode. */
  rate: string;
  example: string;
}

export const MODES: Mode[] = [
  {
    name: "cpu",
    title: "CPU",
    meaning: "Where threads use the processor. Falls back to a timer, so it needs no privileges.",
    rate: "CPU time between samples",
    example: "1ms",
  },
  {
    name: "itimer",
    title: "ITIMER",
    meaning: "Where threads use the processor, sampled by one timer for the whole process.",
    rate: "CPU time between samples",
    example: "10ms",
  },
  {
    name: "wall",
    title: "Wall clock",
    meaning: "Where threads spend their time, running or waiting.",
    rate: "elapsed time between samples",
    example: "20ms",
  },
  {
    name: "lock",
    title: "Locks",
    meaning: "Where threads wait for a lock that another thread holds.",
    rate: "time waited between samples",
    example: "1ms",
  },
  {
    name: "alloc",
    title: "Allocation",
    meaning: "Where heap memory is allocated.",
    rate: "bytes allocated between samples",
    example: "64k",
  },
];
