// A list of running JVMs to tick.
import { count } from "../format";
import { mentions, processName } from "../process/summary";
import type { Process } from "../records";
import { button, h } from "../ui/dom";

/** The least value of the agent's `control` option that allows a change. */
type Needs = "sampling" | "all";

export interface Picker {
  element: HTMLElement;
  /** The ticked processes' identifiers. Throws if there are none. */
  chosen(): string[];
}

const SHORT_LIST = 6;

function refusal({ agentStatus }: Process, needs: Needs): string | undefined {
  if (!agentStatus) return "Has not reported its settings yet";
  const control = agentStatus.settings?.control;
  if (typeof control !== "string") return "Its agent cannot be controlled";
  if (control === "all" || control === needs) return undefined;
  return `Runs with control=${control}; this needs control=${needs}`;
}

function entry(process: Process, needs: Needs) {
  const reason = refusal(process, needs);
  const box = h("input", { type: "checkbox", disabled: reason && "" });
  const name = h("span", process.service, " ", h("span.faint", processName(process)));
  return { process, box, row: h("label", box, name, " ", h("span.note", reason ?? process.role)) };
}

/** Ticks a process only if there is no other to choose: nothing changes in a JVM by oversight. */
export function processPicker(running: Process[], needs: Needs): Picker {
  const title = (process: Process): string => `${process.service} ${processName(process)}`;
  const entries = [...running]
    .sort((a, b) => title(a).localeCompare(title(b)))
    .map((process) => entry(process, needs))
    .sort((a, b) => Number(a.box.disabled) - Number(b.box.disabled));
  const allowed = entries.filter(({ box }) => !box.disabled);
  const ticked = (): typeof entries => allowed.filter(({ box }) => box.checked);
  const tally = h("span.note");
  const recount = (): void => {
    tally.textContent = `${count(ticked().length)} of ${count(entries.length)} chosen`;
  };
  const tick = (some: typeof entries, checked: boolean): void => {
    for (const { box } of some) box.checked = checked;
    recount();
  };
  tick(allowed, allowed.length === 1);

  const label = "Filter the list";
  const filter = h("input", { type: "search", placeholder: label, "aria-label": label });
  filter.hidden = entries.length <= SHORT_LIST;
  filter.addEventListener("input", () => {
    for (const { process, row } of entries) row.hidden = !mentions(process, filter.value);
  });
  filter.addEventListener("keydown", (event) => {
    if (event.key === "Enter") event.preventDefault(); // It would send the form around the list.
  });
  const shown = (): typeof entries => allowed.filter(({ row }) => !row.hidden);
  const tools = h(
    "div.tools",
    tally,
    filter,
    button("Choose all", () => tick(shown(), true)),
    button("Choose none", () => tick(allowed, false)),
  );
  const rows = entries.map(({ row }) => row);
  const list = h("div.choices", { role: "group", "aria-label": "Running JVMs" }, rows);
  list.addEventListener("change", recount);

  return {
    element: h("div.picker", tools, list),
    chosen() {
      if (ticked().length === 0) throw new Error("Choose at least one JVM.");
      return ticked().map(({ process }) => process.processUuid);
    },
  };
}
