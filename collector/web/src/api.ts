// The collector's HTTP API. URLs are relative, so the page works under a proxy's path prefix.
import type { Probe, Run, RunRequest } from "./controls/types";
import type { Declarations, KindRow } from "./declarations";
import type { MethodMinute, Process, Records } from "./records";

export interface Session {
  required: boolean;
  signedIn: boolean;
}

/** The event on the window when the collector turns a request away for want of a session. */
export const SIGNED_OUT = "jvmpulse-signed-out";

/** The event on the window when a reply leaves out stored data. Its detail says what and why. */
export const INCOMPLETE = "jvmpulse-incomplete";

async function failureOf(response: Response): Promise<Error> {
  const body = (await response.json().catch(() => ({}))) as { error?: string };
  return new Error(body.error ?? `The collector replied with status ${response.status}.`);
}

export class Api {
  constructor(private readonly signal: AbortSignal) {}

  async declarations(): Promise<Declarations> {
    return JSON.parse(await this.request("declarations")) as Declarations;
  }

  async kinds(selection = new URLSearchParams()): Promise<KindRow[]> {
    return JSON.parse(await this.get("kinds", selection)) as KindRow[];
  }

  async processes(selection = new URLSearchParams()): Promise<Process[]> {
    return JSON.parse(await this.get("processes", selection)) as Process[];
  }

  /** Oldest first. */
  async records<T extends keyof Records>(
    type: T,
    selection: URLSearchParams,
  ): Promise<Records[T][]> {
    const lines = (await this.get("records", selection, { type })).split("\n").filter(Boolean);
    return lines.map((line) => JSON.parse(line) as Records[T]).sort((a, b) => a.seq - b.seq);
  }

  async methods(
    selection: URLSearchParams,
    options: { per?: "minute" | "total"; by?: string } = {},
  ): Promise<MethodMinute[]> {
    return JSON.parse(await this.get("methods", selection, options)) as MethodMinute[];
  }

  /** Newest first. */
  async runs(): Promise<Run[]> {
    return JSON.parse(await this.request("runs")) as Run[];
  }

  async startRun(run: RunRequest): Promise<void> {
    await this.post("runs", run);
  }

  async stopRun(id: Run["id"]): Promise<void> {
    await this.post(`runs/${encodeURIComponent(id)}/stop`, {});
  }

  async probes(): Promise<Probe[]> {
    return JSON.parse(await this.request("probes")) as Probe[];
  }

  async switchProbe(processes: string[], pattern: string, on: boolean): Promise<void> {
    await this.post("probes", { processes, pattern, on });
  }

  async session(): Promise<Session> {
    return JSON.parse(await this.request("session")) as Session;
  }

  /** The collector answers with a cookie that scripts cannot read. The token is not kept. */
  async signIn(token: string): Promise<void> {
    const headers = { Authorization: `Bearer ${token}` };
    await this.request("session", { method: "POST", headers });
  }

  async signOut(): Promise<void> {
    await this.request("session", { method: "DELETE" });
  }

  async get(
    path: string,
    selection: URLSearchParams,
    extra: Record<string, string> = {},
  ): Promise<string> {
    const query = new URLSearchParams([
      ...selection,
      ...Object.entries(extra).filter(([, value]) => value),
    ]);
    return this.request(`${path}?${query.toString()}`);
  }

  private post(path: string, body: object): Promise<string> {
    const headers = { "Content-Type": "application/json" };
    return this.request(path, { method: "POST", headers, body: JSON.stringify(body) });
  }

  private async request(path: string, options: RequestInit = {}): Promise<string> {
    const response = await fetch(`v1/${path}`, { ...options, signal: this.signal }).catch(() => {
      throw new Error("The collector does not answer. Check that it is still running.");
    });
    if (response.status === 401 && path !== "session") dispatchEvent(new Event(SIGNED_OUT));
    if (!response.ok) throw await failureOf(response);
    const detail = response.headers.get("Jvmpulse-Notice");
    if (detail?.includes("skipped because")) dispatchEvent(new CustomEvent(INCOMPLETE, { detail }));
    return response.text();
  }
}
