// The end of a process's life, whatever the time range: its memory, and its last profiles.
import { declared } from "../declarations";
import { toKind, type Kind } from "../flame/kinds";
import { type ProcessStacks, topStacks } from "../flame/top-stacks";
import { millis } from "../format";
import { MINUTE } from "../range";
import type { WholeProcess } from "../records";
import { type Changes, Route } from "../router";
import { chartCard } from "../ui/chart";
import { card, type Child, fill, h, later, link } from "../ui/dom";
import { causeOf } from "../ui/live";
import type { Context } from "../view";
import { isNotable } from "./causes";
import { limitCharts } from "./charts";

const KINDS = ["live", "native", "alloc", "cpu"];
const STACKS = 3;
const FRAMES = 10;

/** A record counts where its window starts, so a span must be longer than the process's windows. */
function span(least: number, windows: number, { agentStatus }: WholeProcess): number {
  return Math.max(least, Math.round(windows * (agentStatus?.intervalMillis ?? 0)));
}

/** A level need not be in every window. */
function spanOf({ level }: Kind, process: WholeProcess): number {
  return level ? span(10 * MINUTE, 10, process) : span(15_000, 1.5, process);
}

function lastOf({ processUuid, lastMillis }: WholeProcess, length: number): Changes {
  return {
    where: `process=${processUuid}`,
    from: String(Math.max(0, lastMillis - length)),
    to: String(lastMillis + 1),
  };
}

function profileCard(process: WholeProcess, kind: Kind, found: ProcessStacks): HTMLElement {
  const length = spanOf(kind, process);
  const graph = new Route("profile").with({ ...lastOf(process, length), kind: kind.name });
  const when = kind.level ? "when last measured" : `in its last ${millis(length)}`;
  const life = { where: `process=${process.processUuid}`, kind: kind.name };
  return card(
    link(graph, `Last profile: ${kind.title}`),
    [
      `${kind.format(found.total)} ${kind.measure} ${when}`,
      kind.level && [" · ", link(new Route("growth").with(life), "What grew")],
    ],
    topStacks({ ...found, stacks: found.stacks.slice(0, STACKS) }, kind),
  );
}

async function profiles({ api }: Context, process: WholeProcess): Promise<Child> {
  const rows = KINDS.flatMap((name) => declared.kinds.filter((row) => row.name === name));
  const asked = rows.map(async (row) => {
    const kind = toKind(row);
    const shape = { kind: kind.name, format: "stacks-json", depth: String(FRAMES) };
    const query = { ...lastOf(process, spanOf(kind, process)), ...shape };
    const [found] = await api.get<ProcessStacks[]>("profile", query);
    return { kind, shown: found && found.total > 0 && profileCard(process, kind, found) };
  });
  const all = await Promise.all(asked);
  const missing = all.filter(({ shown }) => !shown).map(({ kind }) => kind);
  return [
    all.some(({ shown }) => shown) &&
      h(
        "div.pair",
        all.map(({ shown }) => shown),
      ),
    missing.length > 0 &&
      h(
        "p.note",
        `No samples: ${missing.map((kind) => `${kind.title} in its last ${millis(spanOf(kind, process))}`).join(", ")}.`,
      ),
  ];
}

async function charts({ api, signal }: Context, process: WholeProcess): Promise<Child> {
  const usage = await api.records("CpuAndMemory", lastOf(process, span(MINUTE, 6, process)));
  const drawn = limitCharts(usage).map((chart) => chartCard(chart, signal, () => undefined));
  return drawn.length > 0 && h("div.grid", drawn);
}

/** Nothing for a process that runs, or that simply shut down. */
export function lastSeconds(context: Context, process: WholeProcess): Child {
  if (!isNotable(process.exit)) return false;
  const place = h("div.stack");
  const drawn = Promise.all([charts(context, process), profiles(context, process)]).catch(
    (error: unknown) => h("p.note", `They could not be loaded. ${causeOf(error)}`),
  );
  later(place, drawn, (content) => fill(place, content));
  return [
    h("section.stack.last-seconds", h("h2.part", "Its last seconds"), place),
    h("h2.part", "All its figures"),
  ];
}
