// The collector's HTTP API. URLs are relative, so the page works under a proxy's path prefix.
import type { Probe, ProbeTargets, Run, RunRequest } from "./controls/types";
import type { Declarations } from "./declarations";
import { boundAt } from "./range";
import type { Grouping, Latency, Process, Records, WholeProcess } from "./records";
import { type Changes, Route } from "./router";

export interface Session {
  required: boolean;
  signedIn: boolean;
}

/** The event on the window when the collector turns a request away for want of a session. */
export const SIGNED_OUT = "jvmpulse-signed-out";

/** The event on the window when a reply leaves out stored data. Its detail says what and why. */
export const INCOMPLETE = "jvmpulse-incomplete";

/** The queries that rollups can answer. */
const ROLLED_UP =
  "profile diff timeline labels kinds application methods endpoints slow records".split(" ");
const BOUNDS = ["from", "to", "base-from", "base-to"];

/** How far the collector's clock is ahead of the browser's, going by its latest reply. */
let clockAheadMillis = 0;

export const parameters = (values: Changes): URLSearchParams => new Route("").with(values).params;

async function failureOf(response: Response): Promise<Error> {
  const body = (await response.json().catch(() => ({}))) as { error?: string };
  return new Error(body.error ?? `The collector replied with status ${response.status}.`);
}

export class Api {
  private readonly replies = new Map<string, Promise<unknown>>();

  /** Ages such as 1h count from `now`, so that all the parts of a view cover one range. */
  constructor(
    private readonly signal: AbortSignal,
    readonly now = Date.now() + clockAheadMillis,
    private readonly onNotice?: (notice: string) => void,
  ) {}

  /** For requests that may end before the view does. It shares no replies with this one. */
  until(signal: AbortSignal, onNotice = this.onNotice): Api {
    return new Api(signal, this.now, onNotice);
  }

  /** For what is asked over and over, and so is to be answered anew. */
  fresh(): Api {
    return new Api(this.signal);
  }

  async declarations(): Promise<Declarations> {
    return JSON.parse(await this.request("declarations")) as Declarations;
  }

  processes(values: Changes): Promise<Process[]> {
    return this.get("processes", { ...values, brief: "true" });
  }

  async process(id: string): Promise<WholeProcess | undefined> {
    return (await this.get<WholeProcess[]>("processes", { where: `process=${id}` }))[0];
  }

  groups(values: Changes): Promise<Grouping> {
    return this.get("groups", values);
  }

  /** Oldest first. */
  records<T extends keyof Records>(type: T, selection: Changes): Promise<Records[T][]> {
    return this.shared(this.path("records", { resolution: "auto", ...selection, type }), (text) => {
      const lines = text.split("\n").filter(Boolean);
      return lines.map((line) => JSON.parse(line) as Records[T]).sort((a, b) => a.seq - b.seq);
    });
  }

  methods(values: Changes): Promise<Latency[]> {
    return this.get("methods", values);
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

  async switchProbe(targets: ProbeTargets, pattern: string, on: boolean): Promise<void> {
    await this.post("probes", { ...targets, pattern, on });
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

  get<Reply>(query: string, values: Changes = {}): Promise<Reply> {
    const resolution = values.resolution || (ROLLED_UP.includes(query) ? "auto" : null);
    return this.shared(
      this.path(query, { ...values, resolution }),
      (text) => JSON.parse(text) as Reply,
    );
  }

  /** A query's path below v1/. */
  path(query: string, values: Changes): string {
    const route = new Route("").with(values);
    const bounds = BOUNDS.map((name) => [name, boundAt(this.now, route.get(name))] as const);
    const { params } = route.with(Object.fromEntries(bounds));
    params.sort();
    return `${query}?${params.toString()}`;
  }

  /** Parts of a view that ask the same share one reply, which none of them may change. */
  private shared<Reply>(path: string, parse: (text: string) => Reply): Promise<Reply> {
    const reply = this.replies.get(path) ?? this.request(path).then(parse);
    this.replies.set(path, reply);
    reply.catch(() => this.replies.delete(path)); // Whoever asks again gets another try.
    return reply as Promise<Reply>;
  }

  private post(path: string, body: object): Promise<string> {
    const headers = { "Content-Type": "application/json" };
    return this.request(path, { method: "POST", headers, body: JSON.stringify(body) });
  }

  private async request(path: string, options: RequestInit = {}): Promise<string> {
    const response = await fetch(`v1/${path}`, { ...options, signal: this.signal }).catch(() => {
      throw new Error("The collector does not answer. Check that it is still running.");
    });
    // The header has whole seconds, so a difference within them is none.
    const ahead = Date.parse(response.headers.get("Date") ?? "") - Date.now();
    clockAheadMillis = Math.abs(ahead) > 2000 ? ahead : 0;
    if (response.status === 401 && path !== "session") dispatchEvent(new Event(SIGNED_OUT));
    if (!response.ok) throw await failureOf(response);
    const detail = response.headers.get("Jvmpulse-Notice");
    if (detail) this.onNotice?.(detail);
    if (/skipped because|only rollups/.test(detail ?? ""))
      dispatchEvent(new CustomEvent(INCOMPLETE, { detail }));
    return response.text();
  }
}
