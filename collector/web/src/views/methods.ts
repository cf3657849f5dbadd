// The durations of timed methods, over the whole selection and minute by minute.
import { timeThisMethod } from "../controls/probe";
import { isOfSelectedService, probeList } from "../controls/probes";
import { processControls, Scope, timeControl } from "../flame/scope";
import { count, millis } from "../format";
import { argumentsCard } from "../methods/arguments";
import { mergedCharts, type Span, splitCharts, stepOf } from "../methods/charts";
import { fullName, minutesTable, splitTable, totalsTable } from "../methods/tables";
import { isLive, processName } from "../process/summary";
import { MINUTE, timeAt } from "../range";
import type { MethodMinute, Process } from "../records";
import { narrowed, navigate, type Route } from "../router";
import { chartCard } from "../ui/chart";
import { card, type Child, h } from "../ui/dom";
import { refreshWhen } from "../ui/live";
import { dropdown, filterChips } from "../ui/selection";
import { emptyState } from "../ui/states";
import type { Context, View } from "../view";

const MOST_LINES = 8;
const MOST_SPLIT_ROWS = 500;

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

/** A probe stays on whatever the time range, and a vanished process may only be cut off. */
async function likeliestToRun({ api, route }: Context): Promise<Process | undefined> {
  const { where } = route;
  return (
    await api.processes({ where, status: ["live", "vanished"], sort: "status", limit: "1" })
  )[0];
}

async function probesCard(context: Context): Promise<Child> {
  const { route } = context;
  const none = h(
    "p.faint.padded",
    "None is switched on. Methods named in an agent's own options are listed on its process's page.",
  );
  const [process, probes, list] = await Promise.all([
    likeliestToRun(context),
    context.api.probes(),
    probeList({ ...context, where: route.where }, none),
  ]);
  const isWaiting = probes.some((probe) => isOfSelectedService(probe, route.where));
  return (process ?? isWaiting) && card("Probes", patternForm(route), list);
}

const slowestFirst = (rows: MethodMinute[]): MethodMinute[] =>
  [...rows].sort((a, b) => b.sumMs - a.sumMs);

async function methodDetails(method: string, context: Context): Promise<Child> {
  const { api, route, signal, names } = context;
  const split = { key: route.get("by"), names };
  const query = { ...route.selection, method, by: split.key };
  const limit = String(MOST_SPLIT_ROWS + 1);
  const totals = slowestFirst(
    split.key ? await api.methods({ ...query, per: "total", limit }) : [],
  );

  // Only the values that get a line are asked for by time. No filter chooses overloads.
  const values = totals.slice(0, MOST_LINES).map(({ by = "" }) => by);
  const isCut = totals.length > MOST_LINES;
  const isNarrowed = isCut && split.key !== "overload";
  const { where } = narrowed(route, isNarrowed ? values.map((by) => `${split.key}=${by}`) : []);
  const labelled = async (by: string): Promise<[string, string]> => {
    const process = split.key === "process" && (await names.find(by));
    return [by, process ? processName(process) : by || "None"];
  };
  const [minutes, labels] = await Promise.all([
    api.methods({ ...query, where }),
    Promise.all(values.map(labelled)),
  ]);

  const most = (amount: number): string => ` The ${count(amount)} with the most time.`;
  const cut = isCut ? most(MOST_LINES) : "";
  const [from, to] = ["from", "to"].map((name) => timeAt(api.now, route.get(name)));
  const span: Span = [from ?? 0, Math.min(to ?? api.now, api.now)];
  const charts = split.key
    ? splitCharts(minutes, span, new Map(labels), cut)
    : mergedCharts(minutes, span);
  const cards = charts.map((chart) => chartCard(chart, signal));
  const step = stepOf(minutes);
  return [
    h("h2.section", method),
    h("div.grid", cards),
    split.key &&
      card(
        `By ${split.key}`,
        totals.length > MOST_SPLIT_ROWS && most(MOST_SPLIT_ROWS),
        splitTable(totals.slice(0, MOST_SPLIT_ROWS), split),
      ),
    card(
      step > MINUTE ? `By ${millis(step)}` : "By minute",
      `Percentiles are within 5%. A row at an end of the range has only the calls inside it.${isNarrowed ? cut : ""}`,
      minutesTable(minutes, split),
    ),
  ];
}

async function noCalls(method: string, context: Context): Promise<Child> {
  const { api, route, signal } = context;
  const process = await likeliestToRun(context);
  if (process && isLive(process))
    refreshWhen(signal, async () => {
      const totals = await api.fresh().methods({ ...route.selection, per: "total" });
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

  controls(context) {
    const { route } = context;
    const scope = new Scope(route);
    const others = route.where.filter((filter) => !/^(service|process)=/.test(filter));
    return h(
      "div.controls",
      h("h1", "Methods"),
      processControls(context, scope),
      timeControl(scope),
      filterChips(route, others),
      dropdown("Split by", SPLITS, route.get("by"), (by) => navigate({ by })),
    );
  },

  async content(context) {
    const { api, route } = context;
    const [totals, values, probes] = await Promise.all([
      api.methods({ ...route.selection, per: "total" }),
      api.records("MethodArgument", route.selection),
      probesCard(context),
    ]);
    const asked = route.get("method");
    const [slowest] = slowestFirst(totals);
    const chosen = asked ? findMethod(totals, asked) : slowest;
    const method = chosen ? fullName(chosen) : asked;
    const note = "Every call is counted, not sampled. Overloads and processes are merged.";
    return [
      probes,
      slowest && card("Timed methods", note, totalsTable(totals, route, method)),
      await (chosen ? methodDetails : noCalls)(method, context),
      argumentsCard(values.filter((record) => !asked || fullName(record) === method)),
    ];
  },
};
