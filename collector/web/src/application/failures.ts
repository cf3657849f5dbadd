// The processes of an application that died, each with the reason.
import { Scope } from "../flame/scope";
import { dateTime } from "../format";
import { FAILURES } from "../process/causes";
import { processName } from "../process/summary";
import type { Process } from "../records";
import { Route } from "../router";
import { card, type Child, fill, h, later, link } from "../ui/dom";
import { type Column, table } from "../ui/table";
import type { Context } from "../view";

const MOST = 100;

const COLUMNS: Column<Process>[] = [
  {
    title: "Process",
    cell: (process) => [
      link(
        new Route("process").with({ where: `process=${process.processUuid}` }),
        processName(process),
      ),
      h("div.note", [process.role, process.executor].filter(Boolean).join(" ")),
    ],
  },
  { title: "Why", cell: ({ exit }) => exit?.summary },
  {
    title: "Last report",
    numeric: true,
    key: ({ lastMillis }) => lastMillis,
    cell: ({ lastMillis }) => dateTime(lastMillis),
  },
];

/** Takes no room if none did. The first to die comes first, since the others often follow from it. */
export function failures({ api, route }: Context): Child {
  const place = h("div.optional");
  const { processQuery } = new Scope(route);
  const query = { ...processQuery, cause: FAILURES, sort: "last", limit: String(MOST + 1) };
  later(place, api.processes(query), (found) => {
    if (found.length === 0) return;
    const options = { name: "failures", order: "Last report", pageSize: 5 };
    const note = found.length > MOST && `Only the first ${MOST} are listed.`;
    fill(place, card("Processes that died", note, table(found.slice(0, MOST), COLUMNS, options)));
  });
  return place;
}
