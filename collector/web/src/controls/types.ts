// What the routes that control running agents take and give. docs/control.md defines them.

export interface RunRequest {
  processes: string[];
  mode: string;
  rate?: string;
  durationSeconds: number;
}

export interface RunMember {
  processUuid: string;
  status: "pending" | "running" | "finished" | "failed";
  reason?: string;
  startMillis?: number;
  endMillis?: number;
}

export interface Run extends Omit<RunRequest, "processes" | "rate"> {
  rate: string | null;
  id: string;
  /** The kind of profile that holds its samples. */
  kind: string;
  createdMillis: number;
  status: "running" | "finished" | "failed";
  reason?: string;
  processes: RunMember[];
}

export type ProbeTargets = { processes: string[] } | { services: string[] };

export interface Probe {
  /** Absent while no process of the probe's service is live. */
  processUuid?: string;
  /** If the probe is set for a whole service. It then has a row for each live process, up to 256. */
  service?: string;
  liveProcesses?: number;
  pattern: string;
  status: "pending" | "on" | "failed";
  matched?: number;
  reason?: string;
}
