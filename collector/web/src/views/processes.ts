// The fleet: every process, grouped by service, application or host.
import { cores, count, plural } from "../format";
import { processColumns } from "../process/columns";
import { viewLinks } from "../process/links";
import { isLive, mentions, problems } from "../process/summary";
import type { Process } from "../records";
import { navigate, remember, type Route } from "../router";
import { button, card, type Child, fill, h, stat } from "../ui/dom";
import { dropdown, field, filterChips, rangeControl } from "../ui/selection";
import { emptyState } from "../ui/states";
import { table } from "../ui/table";
import type { View } from "../view";

const GROUP_KEYS = ["service", "appId", "host"] as const;
const GROUPS_AT_ONCE = 20;

type GroupKey = (typeof GROUP_KEYS)[number];

const hasWarnings = (process: Process): boolean => problems(process.agentStatus).length > 0;

function groupKey(route: Route): GroupKey | undefined {
  return GROUP_KEYS.find((key) => key === (route.get("group") || "service"));
}

function liveCores(processes: Process[]): number {
  const used = processes.filter(isLive).map((each) => each.cpuAndMemory?.processCpuCores ?? 0);
  return used.reduce((sum, each) => sum + each, 0);
}

/** Groups with a live process come first, and within a group the newest process. */
function grouped(processes: Process[], key: GroupKey | undefined): [string, Process[]][] {
  const groups = new Map<string, Process[]>();
  for (const process of [...processes].sort((a, b) => b.firstMillis - a.firstMillis)) {
    const name = (key && process[key]) ?? "";
    const members = groups.get(name) ?? [];
    members.push(process);
    groups.set(name, members);
  }
  return [...groups].sort(
    ([a, inA], [b, inB]) =>
      Number(inB.some(isLive)) - Number(inA.some(isLive)) || a.localeCompare(b),
  );
}

function groupCard(name: string, members: Process[], route: Route): HTMLElement {
  const key = groupKey(route);
  const others = route.where.filter((filter) => !key || !filter.startsWith(`${key}=`));
  const selected = route.with({ where: key ? [...others, `${key}=${name}`] : others });
  const size = plural(members.length, "process", "processes");
  const live = members.filter(isLive).length;
  const load = live > 0 && ` · ${count(live)} live · ${cores(liveCores(members))}`;
  return card(
    [name || (key ? `No ${key}` : "All"), " ", h("span.note", size, load)],
    viewLinks(selected, live > 0),
    table(members, processColumns(route, key ?? ""), {
      name: "processes",
      order: "Status",
      pageSize: key ? 10 : 50,
    }),
  );
}

function groupCards(processes: Process[], route: Route): Child {
  const waiting = grouped(processes, groupKey(route));
  const more = button("", () => more.before(...next()));
  function next(): HTMLElement[] {
    const groups = waiting.splice(0, GROUPS_AT_ONCE);
    more.textContent = `Show more groups (${count(waiting.length)} left)`;
    more.hidden = waiting.length === 0;
    return groups.map(([name, members]) => groupCard(name, members, route));
  }
  return [next(), more];
}

function totals(processes: Process[]): HTMLElement {
  const distinct = (key: GroupKey): number =>
    new Set(processes.map((process) => process[key]).filter(Boolean)).size;
  const having = (test: (process: Process) => boolean): string =>
    count(processes.filter(test).length);
  const vanished = having(({ status }) => status === "vanished");
  return h(
    "div.stats",
    stat("Services", count(distinct("service"))),
    distinct("appId") > 0 && stat("Applications", count(distinct("appId"))),
    stat("Live processes", `${having(isLive)} of ${count(processes.length)}`),
    stat("CPU of live processes", cores(liveCores(processes))),
    stat("Vanished", vanished),
    stat("Processes with warnings", having(hasWarnings)),
  );
}

function matching(processes: Process[], status: string, text: string): Process[] {
  const hasStatus = (process: Process): boolean =>
    status === "warnings" ? hasWarnings(process) : !status || process.status === status;
  return processes.filter((process) => hasStatus(process) && mentions(process, text));
}

function listControls(route: Route): Child {
  const statuses: [string, string][] = [
    ["", "Any"],
    ["live", "Live"],
    ["exited", "Exited"],
    ["stopped", "Stopped"],
    ["vanished", "Vanished"],
    ["warnings", "With warnings"],
  ];
  const groups: [string, string][] = [
    ["", "Service"],
    ["appId", "Application"],
    ["host", "Host"],
    ["none", "Nothing"],
  ];
  return [
    dropdown("Status", statuses, route.get("status"), (status) => navigate({ status })),
    dropdown("Group by", groups, route.get("group"), (group) => navigate({ group })),
    rangeControl(route),
    filterChips(route, route.where),
  ];
}

export const processesView: View = {
  title: "Processes",

  controls({ route }) {
    const find = h("input", {
      id: "find",
      type: "search",
      placeholder: "Service, application, host, pid or label",
      value: route.get("find"),
    });
    return h("div.controls", h("h1", "Processes"), field("Find", find), listControls(route));
  },

  async content(context) {
    const { api, route, signal } = context;
    const processes = route.selection.toString()
      ? await api.processes(route.selection)
      : context.processes;
    const find = document.getElementById("find") as HTMLInputElement;
    const list = h("div.stack");
    const draw = (): void => {
      const found = matching(processes, route.get("status"), find.value);
      fill(
        list,
        found.length > 0
          ? [totals(found), groupCards(found, route)]
          : emptyState("No process in this selection", "Try fewer filters or a longer time range."),
      );
    };
    const onInput = (): void => {
      remember({ find: find.value });
      draw();
    };
    find.addEventListener("input", onInput, { signal });
    draw();
    return list;
  },
};
