// The durations of timed methods, over the whole selection and minute by minute.
import { argumentsCard } from "../calls/arguments";
import { details, latencyControls, slowestFirst } from "../calls/details";
import { METHODS } from "../calls/subject";
import { fullName, totalsTable } from "../calls/tables";
import { timeThisMethod } from "../controls/probe";
import { isOfSelectedService, probeList } from "../controls/probes";
import { isLive } from "../process/summary";
import type { Latency, Process } from "../records";
import type { Route } from "../router";
import { card, type Child, h } from "../ui/dom";
import { refreshWhen } from "../ui/live";
import { emptyState } from "../ui/states";
import type { Context, View } from "../view";

/** A pattern may have "::" for the last dot, a dot for a nested class's "$", and parameter types. */
function findMethod(totals: Latency[], name: string): Latency | undefined {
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

  controls: (context) => latencyControls(METHODS, context),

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
      slowest && card("Timed methods", note, totalsTable(METHODS, totals, route, method)),
      await (chosen ? details(METHODS, method, context) : noCalls(method, context)),
      argumentsCard(values.filter((record) => !asked || fullName(record) === method)),
    ];
  },
};
