// What a process is, and how its agent fares.
import { bytes, count, dateTime, nanos, optional, plural } from "../format";
import { type AgentStatus, itemsOf, type Stamped, textOf, type WholeProcess } from "../records";
import { card, type Child, facts, h } from "../ui/dom";
import { problems } from "./summary";

const code = (text: string | undefined): Child => text && h("code", text);

function list(items: Child[]): Child {
  return (
    items.length > 0 &&
    h(
      "ul",
      items.map((item) => h("li", item)),
    )
  );
}

/** As they would be written in the agent's options. */
function pairs(values: Record<string, unknown> = {}): string[] {
  return Object.entries(values).flatMap(([name, value]) =>
    [value]
      .flat()
      .map((each) => `${name}=${typeof each === "string" ? each : JSON.stringify(each)}`),
  );
}

export function warningsBanner(status: AgentStatus | undefined): Child {
  const found = problems(status);
  return (
    found.length > 0 &&
    h("section.warnings", h("h2", `${plural(found.length, "warning")} from the agent`), list(found))
  );
}

export function identityCard(process: WholeProcess): HTMLElement {
  const { info } = process;
  return card(
    "Process",
    false,
    facts([
      ["Runs", code(info?.mainClass ?? info?.mainJar)],
      ["JVM", [info?.jvmName, info?.jvmVersion].filter(Boolean).join(" ")],
      ["Started", optional(info?.processStartMillis, dateTime)],
      ["Last report", dateTime(process.lastMillis)],
      ["Application", process.appId],
      ["Role", process.role],
      ["Labels", list(pairs(process.labels).map(code))],
      ["Identifier", code(process.processUuid)],
      ["Command line", code(info?.cmdline)],
      ["JVM arguments", code(info?.jvmInputArguments)],
      ["Class path", code(info?.jvmClassPath)],
    ]),
  );
}

export function agentCard({ agentStatus: status, info }: WholeProcess): HTMLElement {
  if (!status) return card("Agent", "It has not reported its status yet.");
  const patterns = itemsOf(status.patterns).map(({ pattern, matched }) => [
    code(pattern),
    ` matches ${plural(matched, "method")}`,
  ]);
  const dropped = Object.entries(status.dropped ?? {}).map(
    ([what, amount]) => `${what}: ${count(amount)}`,
  );
  return card(
    "Agent",
    false,
    facts([
      ["Version", info?.agentVersion],
      ["CPU engine", status.cpuEngine],
      ["Method engine", status.methodEngine],
      ["Integrations", [status.integrations].flat().map(textOf).join(", ")],
      ["Patterns", list(patterns)],
      ["Off", Object.keys(status.off ?? {}).join(", ") || "Nothing"],
      ["Dropped", list(dropped) || "Nothing"],
      ["Own CPU time", optional(status.agentCpuNanos, nanos)],
      ["Own memory", optional(status.agentMemoryBytes, bytes)],
      ["Settings", code(pairs(status.settings).join(" "))],
    ]),
  );
}

/** Every field, including those that no chart draws. */
export function latestRecordsCard(latest: Record<string, Stamped | undefined>): HTMLElement {
  const sections = Object.entries(latest).map(
    ([type, record]) =>
      record && h("details", h("summary", type), h("pre", JSON.stringify(record, null, 2))),
  );
  const isRolledUp = Object.values(latest).some((record) => record?.rollup);
  const but = isRolledUp ? ", but for startMillis and rollup, which cover the last step" : "";
  return card("Latest records", `As the agent sent them${but}.`, sections);
}
