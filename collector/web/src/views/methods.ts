// The durations of timed methods, over the whole selection and minute by minute.
import { timeThisMethod } from "../controls/probe";
import { probeList } from "../controls/probes";
import { argumentsCard } from "../methods/arguments";
import { mergedCharts, splitCharts } from "../methods/charts";
import { fullName, minutesTable, splitTable, totalsTable } from "../methods/tables";
import { byIdentifier, isLive } from "../process/summary";
import type { MethodMinute } from "../records";
import { navigate, type Route } from "../router";
import { chartCard } from "../ui/chart";
import { card, type Child, h } from "../ui/dom";
import { refreshWhen } from "../ui/live";
import { dropdown, selectionControls } from "../ui/selection";
import { emptyState } from "../ui/states";
import type { Context, View } from "../view";

const SPLITS: [string, string][] = [
  ["", "Nothing"],
  ["overload", "Overload"],
  ["process", "Process"],
  ["service", "Service"],
  ["appId", "Application"],
  ["host", "Host"],
];

/** A pattern may have "::" for the last dot, a dot for a nested class's "$", and parameter types. */
function findMethod(totals: MethodMinute[], name: string): MethodMinute | undefined {
  const plain = (text: string): string => text.replace(/\(.*\)$/, "").replace(/::|\$/g, ".");
  return (
    totals.find((row) => fullName(row) === name) ??
    totals.find((row) => plain(fullName(row)) === plain(name))
  );
}

function patternForm(route: Route): HTMLElement {
  const pattern = h("input", {
    required: "",
    placeholder: "com.acme.Dao.find*",
    "aria-label": "Pattern",
    spellcheck: "false",
  });
  const form = h("form.tools", pattern, h("button.button", "Time a method"));
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    timeThisMethod(pattern.value.trim(), route.where);
  });
  return form;
}

async function probesCard({ api, route, signal }: Context): Promise<Child> {
  // A probe stays on whatever the time range, and a vanished process may only be cut off.
  const selected = await api.processes(route.with({ from: null, to: null }).selection);
  const processes = selected.filter(({ status }) => status === "live" || status === "vanished");
  if (processes.length === 0) return false;
  const none = h(
    "p.faint.padded",
    "None is switched on. Methods named in an agent's own options are listed on its process's page.",
  );
  return card("Probes", patternForm(route), await probeList({ api, signal, processes }, none));
}

async function methodDetails(method: string, context: Context): Promise<Child> {
  const { api, route, signal } = context;
  const split = { key: route.get("by"), processes: byIdentifier(context.processes) };
  const load = async (per: "minute" | "total"): Promise<MethodMinute[]> =>
    (await api.methods(route.selection, { per, by: split.key })).filter(
      (row) => fullName(row) === method,
    );
  const [minutes, totals] = await Promise.all([load("minute"), split.key ? load("total") : []]);
  const charts = split.key ? splitCharts(minutes, totals, split) : mergedCharts(minutes);
  const cards = charts.map((chart) => chartCard(chart, signal));
  return [
    h("h2.section", method),
    h("div.grid", cards),
    split.key && card(`By ${split.key}`, false, splitTable(totals, split)),
    card("By minute", "Percentiles are within 5%.", minutesTable(minutes, split)),
  ];
}

function noCalls(method: string, { api, route, signal, processes }: Context): Child {
  if (processes.some(isLive))
    refreshWhen(signal, async () => {
      const totals = await api.methods(route.selection, { per: "total" });
      return Boolean(method ? findMethod(totals, method) : totals[0]);
    });
  if (method) {
    const advice = " appears here by itself, once a probe has timed a call of it.";
    return emptyState("No timed calls of this method", h("code", method), advice);
  }
  return emptyState(
    "No timed calls in this selection",
    "Choose “Time this method” on a frame of a flame graph, or name methods in the agent's options: ",
    h("code", "methods=com.acme.Dao.*"),
  );
}

export const methodsView: View = {
  title: "Methods",
  takesWholeProcesses: true,

  controls: (context) =>
    h(
      "div.controls",
      h("h1", "Methods"),
      selectionControls(context),
      dropdown("Split by", SPLITS, context.route.get("by"), (by) => navigate({ by })),
    ),

  async content(context) {
    const { api, route } = context;
    const [totals, values, probes] = await Promise.all([
      api.methods(route.selection, { per: "total" }),
      api.records("MethodArgument", route.selection),
      probesCard(context),
    ]);
    const asked = route.get("method");
    const [slowest] = [...totals].sort((a, b) => b.sumMs - a.sumMs);
    const chosen = asked ? findMethod(totals, asked) : slowest;
    const method = chosen ? fullName(chosen) : asked;
    const note = "Every call is counted, not sampled. Overloads and processes are merged.";
    return [
      probes,
      slowest && card("Timed methods", note, totalsTable(totals, route, method)),
      chosen ? await methodDetails(method, context) : noCalls(method, context),
      argumentsCard(values.filter((record) => !asked || fullName(record) === method)),
    ];
  },
};
