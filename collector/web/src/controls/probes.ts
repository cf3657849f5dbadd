// The probes that were switched on through the collector, each with a way to switch it off.
import type { Api } from "../api";
import { plural } from "../format";
import { byIdentifier, processLink } from "../process/summary";
import type { Process } from "../records";
import { type Child, h } from "../ui/dom";
import { live, Requests } from "../ui/live";
import { type Column, table } from "../ui/table";
import type { Probe } from "./types";

interface Scope {
  api: Api;
  signal: AbortSignal;
  /** Only these processes' probes are listed. */
  processes: Process[];
  /** And only those of this pattern, if one is given. */
  pattern?: string;
}

function progress({ status, matched, reason }: Probe): string {
  if (reason) return reason;
  if (status === "pending") return "Waits for the agent's next report";
  if (matched === 0) return "No loaded method matches yet";
  return matched === undefined ? "" : `Times ${plural(matched, "method")}`;
}

export async function probeList(scope: Scope, whenNone: Child): Promise<Child> {
  const { api, signal, pattern } = scope;
  const processes = byIdentifier(scope.processes);
  const requests = new Requests();
  const load = async (): Promise<Probe[]> =>
    (await api.probes()).filter(
      (probe) => processes.has(probe.processUuid) && (!pattern || probe.pattern === pattern),
    );
  const switchOff = async (probes: Probe[]): Promise<void> => {
    for (const each of new Set(probes.map((probe) => probe.pattern))) {
      const owners = probes.filter((probe) => probe.pattern === each).map((p) => p.processUuid);
      await api.switchProbe(owners, each, false);
    }
  };

  const columns: Column<Probe>[] = [
    { title: "Pattern", key: (probe) => probe.pattern, cell: (probe) => h("code", probe.pattern) },
    {
      title: "Process",
      key: (probe) => probe.processUuid,
      cell: (probe) => processLink(probe.processUuid, processes),
    },
    {
      title: "Status",
      key: (probe) => probe.status,
      cell: (probe) => [h(`span.badge.${probe.status}`, probe.status), " ", progress(probe)],
    },
    {
      title: "Action",
      numeric: true,
      cell(probe) {
        const id = `off ${pattern ? "one" : "any"} ${probe.processUuid} ${probe.pattern}`;
        return requests.button("Switch off", encodeURIComponent(id), () => switchOff([probe]));
      },
    },
  ];
  const draw = (probes: Probe[]): Child => {
    if (probes.length === 0) return whenNone;
    const all = requests.button("Switch all off", "", () => switchOff(probes));
    return [
      table(probes, columns.slice(pattern ? 1 : 0), { name: "probes", order: "", pageSize: 10 }),
      probes.length > 1 && h("div.actions", all),
    ];
  };
  return [requests.failure, live(signal, await load(), load, draw)];
}
