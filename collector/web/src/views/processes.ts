// The fleet: every process, grouped by service, application or host.
import type { Api } from "../api";
import { Scope, timeControl } from "../flame/scope";
import { capital, cores, count, plural } from "../format";
import { CAUSES } from "../process/causes";
import { processColumns } from "../process/columns";
import { viewLinks } from "../process/links";
import type { Group, Grouping } from "../records";
import { type Changes, navigate, type Route } from "../router";
import { button, card, type Child, h, stat } from "../ui/dom";
import { findControl, found } from "../ui/find";
import { Latest } from "../ui/latest";
import { dropdown, filterChips } from "../ui/selection";
import { emptyState } from "../ui/states";
import { table } from "../ui/table";
import type { Context, View } from "../view";

const GROUP_KEYS = ["service", "appId", "host"];
const GROUPS_AT_ONCE = 20;

/** "" where processes are not grouped. */
function groupKey(route: Route): string {
  return GROUP_KEYS.find((key) => key === (route.get("group") || "service")) ?? "";
}

const pageSizeOf = (route: Route): number => (groupKey(route) ? 10 : 50);

function matching(route: Route): Changes {
  return {
    ...route.selection,
    status: route.get("status"),
    cause: route.get("cause"),
    search: route.get("find").trim(),
  };
}

/** Groups with a live process come first. Each brings the first page of its table. */
function loadGroups(api: Api, route: Route, offset: number): Promise<Grouping> {
  return api.groups({
    ...matching(route),
    by: groupKey(route),
    members: String(pageSizeOf(route)),
    offset: String(offset),
    limit: String(GROUPS_AT_ONCE),
  });
}

function groupCard(group: Group, { api, route, signal }: Context): HTMLElement {
  const key = groupKey(route);
  const others = route.where.filter((filter) => !key || !filter.startsWith(`${key}=`));
  const selected = route.with({ where: key ? [...others, `${key}=${group.value}`] : others });
  const size = plural(group.processes, "process", "processes");
  const load = group.live > 0 && ` · ${count(group.live)} live · ${cores(group.liveCores)}`;
  return card(
    [group.value || (key ? `No ${key}` : "All"), " ", h("span.note", size, load)],
    viewLinks(selected, group.live > 0),
    table(group.members ?? [], processColumns(key), {
      name: "processes",
      order: "Status",
      pageSize: pageSizeOf(route),
      remote: {
        total: group.processes,
        signal,
        load: (page, asking) => api.until(asking).processes({ ...matching(selected), ...page }),
      },
    }),
  );
}

function groupCards(first: Grouping, context: Context): Child {
  const { api, route, signal } = context;
  const cards = h("div.stack");
  const more = button("", () => {
    const offset = cards.childElementCount;
    void latest.run((asking) => loadGroups(api.until(asking), route, offset), add);
  });
  const latest = new Latest(more, signal);
  function add({ total, groups }: Grouping): void {
    cards.append(...groups.map((group) => groupCard(group, context)));
    const left = total.groups - cards.childElementCount;
    more.textContent = `Show more groups (${count(left)} left)`;
    more.hidden = left <= 0;
  }
  add(first);
  return [cards, latest.failure, more];
}

function totals({ total }: Grouping): HTMLElement {
  return h(
    "div.stats",
    stat("Services", count(total.services)),
    total.applications > 0 && stat("Applications", count(total.applications)),
    stat("Live processes", `${count(total.live)} of ${count(total.processes)}`),
    stat("CPU of live processes", cores(total.liveCores)),
    stat("Vanished", count(total.vanished)),
    stat("Processes with warnings", count(total.warnings)),
  );
}

async function fleet(context: Context): Promise<Child> {
  const first = await loadGroups(context.api, context.route, 0);
  return first.total.processes > 0
    ? [totals(first), groupCards(first, context)]
    : emptyState("No process in this selection", "Try fewer filters or a longer time range.");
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
  const causes: [string, string][] = [
    ["", "Any"],
    ...Object.entries(CAUSES).map(([cause, words]): [string, string] => [cause, capital(words)]),
  ];
  const groups: [string, string][] = [
    ["", "Service"],
    ["appId", "Application"],
    ["host", "Host"],
    ["none", "Nothing"],
  ];
  return [
    dropdown("Status", statuses, route.get("status"), (status) => navigate({ status })),
    dropdown("Cause", causes, route.get("cause"), (cause) => navigate({ cause })),
    dropdown("Group by", groups, route.get("group"), (group) => navigate({ group })),
    timeControl(new Scope(route)),
    filterChips(route, route.where),
  ];
}

export const processesView: View = {
  title: "Processes",

  controls({ route }) {
    const find = findControl(route, "Service, application, host, pid or label");
    return h("div.controls", h("h1", "Processes"), find, listControls(route));
  },

  content: (context) => found(context, fleet),
};
