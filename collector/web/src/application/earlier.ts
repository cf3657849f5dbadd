// Run against run: an application's stages beside those of an earlier one of the same service.
import { relativeChange, signed, trend } from "../flame/amounts";
import { type Kind, PYTHON } from "../flame/kinds";
import { bytes, count, dateTime, type Format, millis, plural, UNKNOWN } from "../format";
import type { Group } from "../records";
import { type Changes, narrowed, navigate, Route, valuesOf } from "../router";
import { card, type Child, fill, h, later, link } from "../ui/dom";
import { dropdown } from "../ui/selection";
import { type Column, table } from "../ui/table";
import type { Context } from "../view";
import { applicationFilters } from "./list";
import {
  amountOf,
  graph,
  isNarrowed,
  mainKind,
  MAX_ROWS,
  stageName,
  weightOf,
  widened,
} from "./parts";
import { skewedTask } from "./stages";
import type { Application, Breakdown, Part } from "./types";

const MOST_OFFERED = 200;
/** A smaller change is not coloured, since two runs of the same work differ by as much. */
const NOTABLE_CHANGE = 0.1;

/** The parameters that choose the earlier run. They keep their names in the HTTP API. */
export function baselineQuery(route: Route): Changes | undefined {
  const where = route.params.getAll("base-where");
  if (where.length > 0) return { "base-where": where };
  return route.get("base-previous") === "true" ? { "base-previous": "true" } : undefined;
}

/** A time range, a query's id or an executor's means nothing in another run, so both are whole. */
function against(route: Route, baseline: Changes): Changes {
  return { ...widened(route).selection, "base-where": null, "base-previous": null, ...baseline };
}

/** Takes no room if the service has no earlier run. */
export function earlierRuns({ api, route }: Context, { applications, base }: Breakdown): Child {
  const [{ appId, service, lastMillis }] = applications as [Application];
  const place = h("div.optional.controls");
  const draw = (groups: Group[]): void => {
    const earlier = groups.filter(
      (group) => group.appId !== appId && group.lastMillis <= lastMillis,
    );
    const current = base?.appId ?? valuesOf(route.params.getAll("base-where"), "appId")[0] ?? "";
    if (earlier.length === 0 && !current) return;
    const choices = earlier.map((group): [string, string] => [
      group.appId,
      `${dateTime(group.firstMillis)}, ${group.appId}`,
    ]);
    // The collector finds the previous run, since the latest of these may have run no stage.
    const previous = route.with(against(route, { "base-previous": "true" }));
    const shortcut = link(previous, "Compare with the previous run");
    fill(
      place,
      !current && h("div.field", h("div.links", shortcut)),
      dropdown("Compare with", [["", "No other run"], ...choices], current, (chosen) =>
        navigate(against(route, { "base-where": chosen && `appId=${chosen}` })),
      ),
    );
  };
  const query = {
    by: "application",
    where: [`service=${service}`, "appId!="],
    to: String(lastMillis + 1),
    sort: "-last",
    limit: String(MOST_OFFERED),
  };
  later(place, api.groups(query), ({ groups }) => draw(groups));
  return place;
}

/** One stage in both runs, or in one of them. */
interface Pair {
  now?: Part;
  then?: Part;
  matchedBy?: string[];
}

type Read = (stage: Part) => number | null | undefined;

function change(now: number, then: number, format: Format): Child {
  const isNotable = Math.abs(now - then) > NOTABLE_CHANGE * then;
  const look = (isNotable && trend(now - then)) || "faint";
  return h("span", { class: look }, `${signed(now - then, format)} · ${relativeChange(now, then)}`);
}

/** Sorts by the change, to which a stage of one run adds all that it has. */
function pairColumn(title: string, read: Read, format: Format): Column<Pair> {
  const figures = ({ now, then }: Pair): (number | undefined)[] =>
    [now, then].map((stage) => (stage && read(stage)) ?? undefined);
  return {
    title,
    help: "In the earlier run, and in this one if it differs. Sorts by the change",
    numeric: true,
    key(pair) {
      const [now = 0, then = 0] = figures(pair);
      return now - then;
    },
    cell(pair) {
      const [now, then] = figures(pair);
      const text = (value?: number): string => (value === undefined ? UNKNOWN : format(value));
      if (!pair.now) return h("span.faint", text(then));
      if (!pair.then || now === then) return now ? text(now) : h("span.faint", text(now));
      return [
        h("div", h("span.faint", `${text(then)} → `), text(now)),
        now !== undefined && then !== undefined && h("div.note", change(now, then, format)),
      ];
    },
  };
}

/** A stage without a call site cannot be matched, so an unmatched one may be in both runs. */
const wordForUnmatched = (pairs: Pair[]): string =>
  pairs.every(({ now, then }) => (now && then) ?? (now ?? then)?.callSite) ? "only" : "unmatched";

function stageColumn(kind: string, route: Route, earlier: Route, alone: string): Column<Pair> {
  const title = (stage: Part, run: Route, label: string): Child =>
    link(graph(run, mainKind(stage, kind), `stage=${stage.name}`), `${label} ${stage.name}`);
  const only = (run: string): Child => [" ", h("span.badge", `${alone} in ${run}`)];
  return {
    title: "Stage",
    key: ({ now }) => Number(now?.name ?? Infinity),
    cell({ now, then, matchedBy = [] }) {
      if (!now)
        return (
          then && stageName(then, [title(then, earlier, "Stage"), only("the earlier run")], earlier)
        );
      const evidence = { title: `Matched by: ${matchedBy.join(", ")}` };
      const was = then
        ? h("span.note", evidence, " (", title(then, earlier, "was"), ")")
        : only("this run");
      return stageName(now, [title(now, route, "Stage"), was], route);
    },
  };
}

/** Python has no methods to compare, so only the JVM's are, and as amounts rather than shares. */
function methodsColumn(kind: string, route: Route, earlier: Route): Column<Pair> {
  return {
    title: "Methods",
    cell({ now, then }) {
      const isComparable =
        now && then && kind !== PYTHON && amountOf(now, kind) > 0 && amountOf(then, kind) > 0;
      const changes = {
        kind,
        scale: "none",
        "base-where": narrowed(earlier, [`stage=${then?.name}`]).where,
      };
      const target = narrowed(route, [`stage=${now?.name}`]).to("compare", changes);
      return [
        isComparable && h("div", link(target, "Compare methods")),
        now && skewedTask(now, route),
      ];
    },
  };
}

export function runAgainstRun(
  breakdown: Breakdown,
  base: Application,
  kind: Kind,
  route: Route,
): Child {
  const { rows, baseOnly = [] } = breakdown;
  const earlier = new Route("applications").with({ where: applicationFilters(base) });
  const pairs: Pair[] = [
    ...rows.map((now) => ({ now, then: now.base ?? undefined, matchedBy: now.matchedBy })),
    ...baseOnly.map((then) => ({ then })),
  ];
  const weight = (stage: Part): number => weightOf(stage, kind.name);
  const measures: [title: string, read: Read, format: Format][] = [
    ["Elapsed", (stage) => stage.elapsedMs, millis],
    [kind.title, weight, kind.format],
    [
      "Of that, Python",
      (stage) => (kind.name === "cpu" ? amountOf(stage, PYTHON) : 0),
      kind.format,
    ],
    ["Tasks", (stage) => stage.tasks?.count, count],
    ["Longest task", (stage) => stage.tasks?.longest?.runMs, millis],
    ["Shuffle read", (stage) => stage.shuffleReadBytes, bytes],
    ["Spill", (stage) => stage.spillBytes, bytes],
  ];
  const total = (side: "now" | "then", read: Read): number =>
    pairs.reduce((sum, { [side]: stage }) => sum + ((stage && read(stage)) ?? 0), 0);
  const shown = measures.filter(
    ([title, read]) => title === kind.title || total("now", read) + total("then", read) > 0,
  );
  const alone = wordForUnmatched(pairs);
  const columns = [
    stageColumn(kind.name, route, earlier, alone),
    methodsColumn(kind.name, route, earlier),
    ...shown.map((measure) => pairColumn(...measure)),
  ];
  const matched = pairs.filter(({ now, then }) => now && then).length;
  const isCut = rows.length < breakdown.count;
  const isBaseCut = baseOnly.length === MAX_ROWS;
  const isPartial = isNarrowed(route);
  const [now, then] = [total("now", weight), total("then", weight)];
  return [
    h(
      "p.meaning",
      [
        "Against ",
        link(earlier, base.appId || base.service),
        `, which last reported on ${dateTime(base.lastMillis)}. `,
      ],
      !isCut &&
        !isBaseCut &&
        !isPartial && [
          `All the stages together went from ${kind.format(then)} to ${kind.format(now)} ${kind.measure}: `,
          change(now, then, kind.format),
          ".",
        ],
    ),
    isPartial &&
      h(
        "section.warnings",
        h(
          "p",
          "The time range and the filters apply only to this run, and the earlier run is whole. ",
          link(widened(route), "Compare the whole runs"),
        ),
      ),
    card(
      "Stages, run against run",
      [
        `${plural(matched, "stage")} in both runs`,
        rows.length > matched && `, ${count(rows.length - matched)} ${alone} in this one`,
        baseOnly.length > 0 &&
          `, ${isBaseCut ? "at least " : ""}${count(baseOnly.length)} ${alone} in the earlier one`,
        isCut && `. Of this run's ${count(breakdown.count)}, only those that grew most are listed`,
      ],
      table(pairs, columns, { name: "pairs", order: `-${kind.title}`, pageSize: 30 }),
    ),
  ];
}
