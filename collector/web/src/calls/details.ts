// One method or endpoint: its calls over time, and its slow ones.
import { processControls, Scope, timeControl } from "../flame/scope";
import { capital, count, millis } from "../format";
import { Pauses } from "../process/pauses";
import { processName } from "../process/summary";
import { MINUTE, timeAt } from "../range";
import type { Latency } from "../records";
import { type Changes, narrowed, navigate, valuesOf } from "../router";
import { chartCard } from "../ui/chart";
import { card, type Child, h } from "../ui/dom";
import { dropdown, filterChips } from "../ui/selection";
import type { Context } from "../view";
import { mergedCharts, type Span, splitCharts, stepOf } from "./charts";
import { METHODS, type Subject } from "./subject";
import { minutesTable, splitTable } from "./tables";
import { tail } from "./tail";

const MOST_LINES = 8;
const MOST_SPLIT_ROWS = 500;
const MOST_SERVICES = 20;

const SPLITS: [string, string][] = [
  ["", "Nothing"],
  ["overload", "Overload"],
  ["process", "Process"],
  ["service", "Service"],
  ["appId", "Application"],
  ["host", "Host"],
];

export function latencyControls(subject: Subject, context: Context): Child {
  const { route } = context;
  const scope = new Scope(route);
  const others = route.where.filter((filter) => !/^(service|process)=/.test(filter));
  const splits = SPLITS.filter(([key]) => key !== "overload" || subject === METHODS);
  return h(
    "div.controls",
    h("h1", capital(subject.query)),
    processControls(context, scope),
    timeControl(scope),
    filterChips(route, others),
    dropdown("Split by", splits, route.get("by"), (by) => navigate({ by })),
  );
}

export const slowestFirst = (rows: Latency[]): Latency[] =>
  [...rows].sort((a, b) => b.sumMs - a.sumMs);

export async function details(subject: Subject, name: string, context: Context): Promise<Child> {
  const { api, route, signal, names } = context;
  const rows = (query: Changes, filters: string[] = []): Promise<Latency[]> => {
    const method = subject === METHODS ? name : null;
    const { selection } = narrowed(route, method ? filters : [...filters, `endpoint=${name}`]);
    return api.get(subject.query, { ...selection, method, ...query });
  };
  const heaviest = async (by: string, limit: number): Promise<Latency[]> =>
    slowestFirst(await rows({ by, per: "total", limit: String(limit) }));

  const split = { key: route.get("by"), names };
  const totals = split.key ? await heaviest(split.key, MOST_SPLIT_ROWS + 1) : [];

  // Only the values that get a line are asked for by time. No filter chooses overloads.
  const values = totals.slice(0, MOST_LINES).map(({ by = "" }) => by);
  const isCut = totals.length > MOST_LINES;
  const isNarrowed = isCut && split.key !== "overload";
  const labelled = async (by: string): Promise<[string, string]> => {
    const process = split.key === "process" && (await names.find(by));
    return [by, process ? processName(process) : by || "None"];
  };
  const [minutes, labels, [whole]] = await Promise.all([
    rows({ by: split.key }, isNarrowed ? values.map((by) => `${split.key}=${by}`) : []),
    Promise.all(values.map(labelled)),
    rows({ per: "total", histogram: "true" }),
  ]);

  // The pauses of a service that has no such call explain nothing.
  const pauses = new Pauses(context, async () => {
    const isOneService = ["service", "process"].some(
      (key) => valuesOf(route.where, key).length === 1,
    );
    const services = isOneService ? [] : await heaviest("service", MOST_SERVICES);
    return new Scope(
      narrowed(
        route,
        services.map(({ by = "" }) => `service=${by}`),
      ),
    ).processQuery;
  });

  const most = (amount: number): string => ` The ${count(amount)} with the most time.`;
  const cut = isCut ? most(MOST_LINES) : "";
  const [from, to] = ["from", "to"].map((bound) => timeAt(api.now, route.get(bound)));
  const span: Span = [from ?? 0, Math.min(to ?? api.now, api.now)];
  const charts = split.key
    ? splitCharts(subject, minutes, span, new Map(labels), cut)
    : mergedCharts(subject, minutes, span);
  const step = stepOf(minutes);
  const cards = charts.map((chart) =>
    chartCard(chart, signal, pauses.marker(chart.times[0], (chart.times.at(-1) ?? 0) + step)),
  );
  return [
    h("h2.section", name),
    h("div.grid", cards),
    pauses.list(),
    whole && tail(subject, whole, context),
    split.key &&
      card(
        `By ${split.key}`,
        totals.length > MOST_SPLIT_ROWS && most(MOST_SPLIT_ROWS),
        splitTable(subject, totals.slice(0, MOST_SPLIT_ROWS), split),
      ),
    card(
      step > MINUTE ? `By ${millis(step)}` : "By minute",
      `Percentiles are within 5%. A row at an end of the range has only the ${subject.noun}s inside it.${isNarrowed ? cut : ""}`,
      minutesTable(subject, minutes, split),
    ),
  ];
}
