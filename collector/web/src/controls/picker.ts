// A list of running JVMs to tick.
import type { Api } from "../api";
import { count } from "../format";
import { processName, processTitle } from "../process/summary";
import type { Group, Process } from "../records";
import { button, fill, h } from "../ui/dom";
import { Latest, onTyped } from "../ui/latest";
import type { Context } from "../view";

/** The least value of the agent's `control` option that allows a change. */
type Needs = "sampling" | "all";

export interface Picker {
  element: HTMLElement;
  /** Of the JVMs that it lists at first. */
  services: string[];
  /** The ticked processes' identifiers. Throws if there are none. */
  chosen(): string[];
}

const SHORT_LIST = 6;
/** As many as one request to the collector may name. */
export const MOST_LISTED = 256;

function refusal({ control }: Process, needs: Needs): string | undefined {
  if (control === undefined) return "Has not reported its settings yet";
  if (control === "") return "Its agent cannot be controlled";
  if (control === "all" || control === needs) return undefined;
  return `Runs with control=${control}; this needs control=${needs}`;
}

async function running(api: Api, where: string[], search: string): Promise<Group | undefined> {
  return (await api.groups({ where, search, status: "live", members: String(MOST_LISTED) }))
    .groups[0];
}

/**
 * Ticks a process only if there is no other to choose: nothing changes in a JVM by oversight.
 * There is no picker if no JVM that passes the filters is running.
 */
export async function processPicker(
  { api, signal }: Pick<Context, "api" | "signal">,
  where: string[],
  needs: Needs,
): Promise<Picker | undefined> {
  const all = await running(api, where, "");
  if (!all?.processes) return undefined;
  const ticked = new Set<string>();
  let shown = all as Group | undefined;
  const allowed = (): string[] =>
    (shown?.members ?? []).filter((each) => !refusal(each, needs)).map((each) => each.processUuid);
  if (allowed().length === 1 && all.processes <= MOST_LISTED)
    allowed().forEach((id) => ticked.add(id));

  const [tally, cut] = [h("span.note"), h("p.note")];
  const list = h("div.choices", { role: "group", "aria-label": "Running JVMs" });
  const recount = (): void => {
    tally.textContent = `${count(ticked.size)} of ${count(all.processes)} chosen`;
  };
  const row = (process: Process): HTMLElement => {
    const reason = refusal(process, needs);
    const box = h("input", { type: "checkbox", disabled: reason && "" });
    box.checked = ticked.has(process.processUuid);
    box.addEventListener("change", () => {
      ticked[box.checked ? "add" : "delete"](process.processUuid);
      recount();
    });
    const name = h("span", process.service, " ", h("span.faint", processName(process)));
    return h("label", box, name, " ", h("span.note", reason ?? process.role));
  };
  const draw = (): void => {
    const { members = [], processes = 0 } = shown ?? {};
    const isRefused = (process: Process): number => Number(refusal(process, needs) !== undefined);
    const sorted = [...members].sort(
      (a, b) => isRefused(a) - isRefused(b) || processTitle(a).localeCompare(processTitle(b)),
    );
    fill(list, sorted.map(row));
    cut.textContent = `The newest ${count(members.length)} of ${count(processes)} are listed. Filter to find others.`;
    cut.hidden = members.length === processes;
    recount();
  };
  draw();

  const latest = new Latest(list, signal);
  const label = "Filter the list";
  const filter = h("input", { type: "search", placeholder: label, "aria-label": label });
  filter.hidden = all.processes <= SHORT_LIST;
  onTyped(filter, signal, () => {
    void latest.run(
      (asking) => running(api.until(asking), where, filter.value.trim()),
      (group) => {
        shown = group;
        draw();
      },
    );
  });
  filter.addEventListener("keydown", (event) => {
    if (event.key === "Enter") event.preventDefault(); // It would send the form around the list.
  });
  const chooseAll = button("Choose all", () => {
    for (const id of allowed()) ticked.add(id);
    draw();
  });
  const chooseNone = button("Choose none", () => {
    ticked.clear();
    draw();
  });

  return {
    element: h(
      "div.picker",
      h("div.tools", tally, filter, chooseAll, chooseNone),
      latest.failure,
      list,
      cut,
    ),
    services: [...new Set(all.members?.map((each) => each.service))].sort(),
    chosen() {
      if (ticked.size === 0) throw new Error("Choose at least one JVM.");
      return [...ticked];
    },
  };
}
