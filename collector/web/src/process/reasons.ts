// Why a view has no data, as far as the agents' own statuses tell.
import { plural } from "../format";
import { textOf, type WholeProcess } from "../records";
import type { Changes } from "../router";
import { type Child, fill, h, later } from "../ui/dom";
import type { Context } from "../view";

const MOST_READ = 50;
const MOST_NAMED = 3;

/** The agent's option for each feature whose own name is none. */
const OPTIONS = new Map([
  ["holder", "lock"],
  ["exception", "exceptions"],
  ["python", "cpu"],
]);
/** The integrations that time no requests. */
const NO_SERVERS = ["hikaricp", "opentelemetry", "virtual-threads"];
/** The keys of `off` that tell why requests are not timed. */
const FRAMEWORKS = new RegExp(`^(endpoints|integration(?!\\.(${NO_SERVERS.join("|")})))`);
/** An agent has these if and only if it has the option `endpoints`. */
const WITH_ENDPOINTS = ["endpoints", "calls", "holder", "exception"];

function reasonsOf({ agentStatus, info }: WholeProcess, feature: string): string[] {
  const { settings, off = {}, integrations } = agentStatus ?? {};
  const option = OPTIONS.get(feature) ?? feature;
  const cameWith = WITH_ENDPOINTS.includes(feature) ? "endpoints" : feature === "native" && feature;
  if (settings && cameWith && !(cameWith in settings))
    return [
      `The agent${info?.agentVersion ? `, version ${info.agentVersion},` : ""} is too old to record this.`,
    ];
  if (settings?.[option] === "off" || settings?.[option] === false)
    return [`The agent runs with ${option}=off.`];
  const failures = Object.entries(off)
    .filter(([key]) =>
      feature === "endpoints" ? FRAMEWORKS.test(key) : key.startsWith(feature) || key === option,
    )
    .map(([key, reason]) => `${key} is off: ${textOf(reason)}`);
  const hasMetNone =
    feature === "endpoints" &&
    failures.length === 0 &&
    Array.isArray(integrations) &&
    integrations.every((name) => NO_SERVERS.includes(name));
  return hasMetNone ? ["The agent has found no server that it knows in the JVM."] : failures;
}

function summary(processes: WholeProcess[], features: string[]): Child {
  const affected = new Map<string, WholeProcess[]>();
  for (const process of processes.slice(0, MOST_READ))
    for (const reason of new Set(features.flatMap((feature) => reasonsOf(process, feature))))
      affected.set(reason, [...(affected.get(reason) ?? []), process]);
  const lines = [...affected].map(([reason, all]) => {
    const services = [...new Set(all.map(({ service }) => service))].sort();
    const names =
      services.slice(0, MOST_NAMED).join(", ") + (services[MOST_NAMED] ? " and others" : "");
    return h(
      "li",
      h("strong", `${plural(all.length, "process", "processes")} of ${names}: `),
      reason,
    );
  });
  return [
    processes.length === 0 && h("li", "No process of this selection reported in this time range."),
    lines,
    processes.length > MOST_READ &&
      h(
        "li.note",
        `Only the statuses of ${MOST_READ} processes were read: live ones, then the newest.`,
      ),
  ];
}

/** Adds to an empty state what the selected processes' latest statuses say of these features. */
export function withStatus(
  state: HTMLElement,
  { api }: Context,
  selection: Changes,
  ...features: string[]
): HTMLElement {
  const list = state.appendChild(h("ul"));
  const query = { ...selection, sort: "status", limit: String(MOST_READ + 1) };
  later(list, api.get<WholeProcess[]>("processes", query), (all) =>
    fill(list, summary(all, features)),
  );
  return state;
}
