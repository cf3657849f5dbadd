// "Time this method": a dialog that switches a probe on in running JVMs, and off again.
import { Api } from "../api";
import { methodOf } from "../flame/names";
import { Names } from "../process/names";
import { Route, selectsProcesses, valuesOf } from "../router";
import { button, type Child, fill, h, link } from "../ui/dom";
import { openDialog } from "../ui/dialog";
import { causeOf, Requests } from "../ui/live";
import { loadingState } from "../ui/states";
import { processPicker } from "./picker";
import { probeList } from "./probes";
import type { ProbeTargets } from "./types";

function serviceForm(services: string[], switchOn: (service: string) => void): Child {
  const choice = h(
    "select",
    { "aria-label": "Service" },
    services.map((value) => h("option", { value }, value)),
  );
  return h(
    "div.tools",
    choice,
    button("Switch on for the service", () => switchOn(choice.value)),
    h("span.note", "In all its JVMs with control=all, also those that start later."),
  );
}

async function probeForm(method: string, where: string[], signal: AbortSignal): Promise<Child> {
  const api = new Api(signal);
  const selected = new Route("methods").with({ where });
  const [picker, probes] = await Promise.all([
    processPicker({ api, signal }, where, "all"),
    probeList({ api, signal, names: new Names(api), where, pattern: method }, false),
  ]);
  const requests = new Requests();
  const send = (targets: () => ProbeTargets): void =>
    void requests.send(() => api.switchProbe(targets(), method, true));
  const services = [...new Set([...(picker?.services ?? []), ...valuesOf(where, "service")])];
  const forService =
    services.length > 0 && serviceForm(services, (name) => send(() => ({ services: [name] })));
  if (!picker) {
    const none = h("p.faint", "No JVM of this selection is running.");
    return [none, forService, requests.failure, probes];
  }

  const switchOn = button("Switch on", () => send(() => ({ processes: picker.chosen() })));
  switchOn.classList.add("primary");
  const figures = link(
    selected.with({ method: method.includes("*") ? null : method }),
    "See the method's figures",
  );
  return [picker.element, h("div.tools", switchOn, figures), forService, requests.failure, probes];
}

/** `frameName` may end in a line number, and `where` may hold filters on samples. */
export function timeThisMethod(frameName: string, where: string[]): void {
  const method = methodOf(frameName);
  const body = h("div.stack", loadingState());
  const signal = openDialog(
    "Time this method",
    h("code", method),
    h(
      "p.faint",
      "A probe counts and times every call until you switch it off. It adds two clock reads to each call, which slows a tiny, very hot method.",
    ),
    body,
  );
  probeForm(method, where.filter(selectsProcesses), signal).then(
    (form) => fill(body, form),
    (error: unknown) => fill(body, h("p.failure", { role: "alert" }, causeOf(error))),
  );
}
