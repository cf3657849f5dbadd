// A Flink cluster's operators, job by job.
import type { Kind } from "../flame/kinds";
import { plural } from "../format";
import { narrowed, type Route } from "../router";
import { button, type Child, h, link } from "../ui/dom";
import { operatorsAtAGlance } from "./glance";
import { matrix, ranking } from "./tables";
import type { Breakdown, Row } from "./types";

const JOBS_AT_FIRST = 5;

function tables(breakdown: Breakdown, kind: Kind, route: Route): Child {
  return [
    operatorsAtAGlance(breakdown, route),
    ranking(breakdown, kind, route),
    matrix(breakdown, kind, route),
  ];
}

/** The job with the heaviest operator comes first. An old agent tells no job. */
export function jobs(breakdown: Breakdown, kind: Kind, route: Route): Child {
  const byJob = new Map<string, Row[]>();
  for (const row of breakdown.rows) {
    const job = String(row.job ?? "");
    byJob.set(job, [...(byJob.get(job) ?? []), row]);
  }
  if (byJob.size === 1 && byJob.has("")) return tables(breakdown, kind, route);

  const section = ([job, rows]: [string, Row[]]): HTMLElement => {
    const own = narrowed(route, [`job=${job}`]);
    const title = job ? ["Job ", link(own, job)] : link(own, "Operators whose job is not known");
    const count = byJob.size === 1 ? breakdown.count : rows.length;
    return h(
      "section.stack.job",
      h("h2.part", title),
      tables({ ...breakdown, rows, count }, kind, own),
    );
  };
  const rest = [...byJob].slice(JOBS_AT_FIRST);
  const more = h(
    "div",
    button(`Show ${plural(rest.length, "more job")}`, () => more.replaceWith(...rest.map(section))),
  );
  const { rows, count } = breakdown;
  const cut = `Only the heaviest ${rows.length} of ${plural(count, "operator")} are shown. Choose a job to see all of its own.`;
  return [
    byJob.size > 1 && rows.length < count && h("p.meaning", cut),
    [...byJob].slice(0, JOBS_AT_FIRST).map(section),
    rest.length > 0 && more,
  ];
}
