// The probes that were switched on through the collector, each with a way to switch it off.
import type { Api } from "../api";
import { plural } from "../format";
import { type Names, processesAmong } from "../process/names";
import { type Child, h } from "../ui/dom";
import { live, Requests } from "../ui/live";
import { type Column, table } from "../ui/table";
import type { Probe } from "./types";

interface Scope {
  api: Api;
  signal: AbortSignal;
  names: Names;
  /** Only the probes of processes that pass these filters, and may still run, are listed. */
  where: string[];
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
  const { api, signal, names, where, pattern } = scope;
  const requests = new Requests();
  const load = async (): Promise<Probe[]> => {
    const probes = (await api.probes()).filter((probe) => !pattern || probe.pattern === pattern);
    const owners = await processesAmong(
      api,
      probes.map((probe) => probe.processUuid),
      where,
    );
    return probes.filter(({ processUuid }) =>
      ["live", "vanished"].includes(owners.get(processUuid)?.status ?? ""),
    );
  };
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
      cell: (probe) => names.link(probe.processUuid),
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
