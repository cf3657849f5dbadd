// Past and present runs of "Profile now".
import { declared } from "../declarations";
import { dateTime, millis, plural } from "../format";
import type { Names } from "../process/names";
import { Route } from "../router";
import { card, type Child, h, link } from "../ui/dom";
import { live, Requests } from "../ui/live";
import { type Column, table } from "../ui/table";
import type { Context } from "../view";
import type { Run, RunMember } from "./types";

const badge = (status: string): HTMLElement => h(`span.badge.${status}`, status);
const having = (run: Run, status: RunMember["status"]): RunMember[] =>
  run.processes.filter((member) => member.status === status);

function progress(run: Run): string {
  const failed = having(run, "failed");
  const reason = run.reason ?? failed[0]?.reason ?? "";
  if (run.status === "failed") return reason;
  if (failed.length > 0) return `Failed in ${plural(failed.length, "JVM")}: ${reason}`;
  const pending = having(run, "pending").length;
  return pending > 0 ? `Waits for the next report of ${plural(pending, "JVM")}` : reason;
}

function membersCell({ processes }: Run, names: Names): Child {
  const [only, ...others] = processes;
  if (only && others.length === 0) return names.link(only.processUuid);
  const item = ({ processUuid, status, reason }: RunMember): Child =>
    h("li", names.link(processUuid), " ", badge(status), " ", h("span.note", reason));
  const details = h("details", h("summary", plural(processes.length, "JVM")));
  const list = (): void => details.append(h("ul", processes.map(item)));
  details.addEventListener("toggle", list, { once: true });
  return details;
}

function flameGraphLink(run: Run): Child {
  const route = new Route("profile").with({ kind: run.kind, where: `run=${run.id}` });
  const mayHaveSamples = run.processes.some(
    ({ status, startMillis }) => startMillis ?? ["running", "finished"].includes(status),
  );
  return mayHaveSamples && Object.assign(link(route, "Flame graph"), { id: `open-${run.id}` });
}

export async function runHistory({ api, signal, names }: Context): Promise<Child> {
  const requests = new Requests();
  const stop = (run: Run): Child =>
    run.status === "running" &&
    requests.button("Stop", `stop-${run.id}`, () => api.stopRun(run.id));
  const title = (run: Run): string =>
    declared.runModes.find(({ name }) => name === run.mode)?.title ?? run.mode;
  const columns: Column<Run>[] = [
    {
      title: "Started",
      key: (run) => run.createdMillis,
      cell: (run) => dateTime(run.createdMillis),
    },
    { title: "Mode", key: title, cell: (run) => [title(run), " ", h("span.note", run.rate ?? "")] },
    { title: "Duration", cell: (run) => millis(run.durationSeconds * 1000) },
    { title: "Processes", cell: (run) => membersCell(run, names) },
    {
      title: "Status",
      key: (run) => run.status,
      cell: (run) => [badge(run.status), " ", progress(run)],
    },
    { title: "Result", numeric: true, cell: (run) => [flameGraphLink(run), " ", stop(run)] },
  ];
  const draw = (runs: Run[]): Child =>
    runs.length > 0
      ? table(runs, columns, { name: "runs", order: "-Started", pageSize: 20 })
      : h("p.faint.padded", "No run yet.");
  const list = live(signal, await api.runs(), () => api.runs(), draw);
  return card("History", false, requests.failure, list);
}
