// The probes that were switched on through the collector, each with a way to switch it off.
import type { Api } from "../api";
import { count, plural } from "../format";
import { type Names, processesAmong } from "../process/names";
import { valuesOf } from "../router";
import { type Child, h } from "../ui/dom";
import { live, Requests } from "../ui/live";
import { type Column, table } from "../ui/table";
import { MOST_LISTED } from "./picker";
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

function progress({ processUuid, status, matched, reason }: Probe): string {
  if (!processUuid) return "Waits for the service's next JVM";
  if (reason) return reason;
  if (status === "pending") return "Waits for the agent's next report";
  if (matched === 0) return "No loaded method matches yet";
  return matched === undefined ? "" : `Times ${plural(matched, "method")}`;
}

/** Whether the probe is set for a service that these filters allow, whatever else they ask. */
export function isOfSelectedService({ service }: Probe, where: string[]): boolean {
  if (service === undefined || where.includes(`service!=${service}`)) return false;
  const allowed = valuesOf(where, "service");
  if (allowed.length > 0) return allowed.includes(service);
  return where.every((filter) => filter.startsWith("service!="));
}

/** Says which services have more JVMs than the collector lists. */
function unlisted(probes: Probe[]): Child {
  const large = probes.filter(({ liveProcesses = 0 }) => liveProcesses > MOST_LISTED);
  const notes = large.map(
    ({ service = "", liveProcesses = 0 }) =>
      `${service} has ${count(liveProcesses)} live JVMs, of which at most ${MOST_LISTED} are listed.`,
  );
  return [...new Set(notes)].map((note) => h("p.note.padded", note));
}

export async function probeList(scope: Scope, whenNone: Child): Promise<Child> {
  const { api, signal, names, where, pattern } = scope;
  const requests = new Requests();
  const load = async (): Promise<Probe[]> => {
    const probes = (await api.probes()).filter((probe) => !pattern || probe.pattern === pattern);
    const ids = probes.flatMap((probe) => probe.processUuid ?? []);
    const owners = await processesAmong(api, ids, where);
    return probes.filter((probe) =>
      probe.processUuid
        ? ["live", "vanished"].includes(owners.get(probe.processUuid)?.status ?? "")
        : isOfSelectedService(probe, where),
    );
  };
  const switchOff = async (probes: Probe[]): Promise<void> => {
    for (const each of new Set(probes.map((probe) => probe.pattern))) {
      const rows = probes.filter((probe) => probe.pattern === each);
      const processes = rows.flatMap((row) => (row.service ? [] : (row.processUuid ?? [])));
      const services = [...new Set(rows.flatMap((row) => row.service ?? []))];
      if (processes.length > 0) await api.switchProbe({ processes }, each, false);
      if (services.length > 0) await api.switchProbe({ services }, each, false);
    }
  };

  const columns: Column<Probe>[] = [
    { title: "Pattern", key: (probe) => probe.pattern, cell: (probe) => h("code", probe.pattern) },
    {
      title: "Set for",
      key: (probe) => probe.service ?? "",
      cell: ({ service }) => (service ? `The service ${service}` : "This JVM only"),
    },
    {
      title: "Process",
      key: (probe) => probe.processUuid ?? "",
      cell: ({ processUuid }) =>
        processUuid ? names.link(processUuid) : h("span.faint", "None is running"),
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
        const id = [
          "off",
          pattern ? "one" : "any",
          probe.service,
          probe.processUuid,
          probe.pattern,
        ];
        const label = probe.service ? "Switch off for the service" : "Switch off";
        return requests.button(label, encodeURIComponent(id.join(" ")), () => switchOff([probe]));
      },
    },
  ];
  const draw = (probes: Probe[]): Child => {
    if (probes.length === 0) return whenNone;
    const all = requests.button("Switch all off", "", () => switchOff(probes));
    return [
      table(probes, columns.slice(pattern ? 1 : 0), { name: "probes", order: "", pageSize: 10 }),
      unlisted(probes),
      probes.length > 1 && h("div.actions", all),
    ];
  };
  return [requests.failure, live(signal, await load(), load, draw)];
}
