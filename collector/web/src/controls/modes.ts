// The modes of a run.

export interface Mode {
  /** As in the HTTP API. */
  name: string;
  title: string;
  meaning: string;
  /** Absent if the mode takes no rate. */
  defaultRate?: string;
}

export const MODES: Mode[] = [
  {
    name: "cpu",
    title: "CPU",
    meaning:
      "Where threads use the processor. It needs no privileges. The rate is the CPU time between samples.",
    defaultRate: "5ms",
  },
  {
    name: "itimer",
    title: "ITIMER",
    meaning:
      "Where threads use the processor, by one timer for the whole process. The rate is the CPU time between samples.",
    defaultRate: "5ms",
  },
  {
    name: "wall",
    title: "Wall clock",
    meaning:
      "Where threads spend their time, running or not. The rate is the time between samples.",
    defaultRate: "20ms",
  },
  {
    name: "lock",
    title: "Locks",
    meaning: "Where threads wait for a lock. Every wait is timed, so there is no rate.",
  },
  {
    name: "alloc",
    title: "Allocation",
    meaning: "Where heap memory is allocated. The rate is the bytes allocated between samples.",
    defaultRate: "64k",
  },
];
