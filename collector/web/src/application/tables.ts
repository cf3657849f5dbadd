// An application's ranking and its matrix. Every amount is a link to its flame graph.
import { declared } from "../declarations";
import { isCommon, type Kind, PYTHON, toKind } from "../flame/kinds";
import { capital, percent, plural, times, UNKNOWN } from "../format";
import type { Route } from "../router";
import { button, card, type Child, fill, h, link, swatch } from "../ui/dom";
import { type Column, meter, table } from "../ui/table";
import { amountOf, graph, isDescribed, mainKind, stageName, stageWords, weightOf } from "./parts";
import { elapsedColumn, skewedTask, taskColumns } from "./stages";
import type { Breakdown, Cell, Row, Shares } from "./types";

const COLUMNS_AT_ONCE = 32;
/** The share of all the stages' time from which waits for locks are worth a column. */
const NOTABLE_LOCK_SHARE = 0.05;

/** Each share, its colour, and the wall samples that it counts. */
const SHARES: [share: keyof Shares, title: string, color: string, ...filters: string[]][] = [
  ["onCpu", "On CPU", "var(--series-0)", "state=RUNNABLE", "thread!=Source Data Fetcher"],
  ["backPressured", "Back-pressured", "var(--series-3)", "wait=backPressured"],
  ["idle", "Idle", "var(--series-1)", "wait=idle"],
  ["other", "Other waits", "var(--series-7)", "wait=other"],
];

const collator = new Intl.Collator("en", { numeric: true });

/**
 * A level ranks nothing, since it does not add up over a stage's time. Where stages have names and
 * tasks to show, the kinds that say little make room for them.
 */
function shownKinds({ kind, rows }: Breakdown): Kind[] {
  const sum = (name: string): number => rows.reduce((all, row) => all + amountOf(row, name), 0);
  const isTelling = (name: string): boolean =>
    name === "lock"
      ? sum(name) > NOTABLE_LOCK_SHARE * Math.max(sum("wall"), sum("cpu"))
      : name === "cpu" || (name === "alloc" && sum(name) > 0);
  const needsRoom = rows.some(isDescribed);
  return declared.kinds
    .filter((row) => !row.level)
    .filter((row) => row.name === kind || (needsRoom ? isTelling(row.name) : isCommon(row)))
    .map((row) => toKind(row));
}

function nameColumn({ by, kind }: Breakdown, route: Route, isBrief: boolean): Column<Row> {
  return {
    title: capital(by),
    key: ({ name }) => (by === "stage" ? Number(name) : name),
    cell(row) {
      const { name } = row;
      const target = graph(route, mainKind(row, kind), `${by}=${name}`);
      if (by !== "stage") return link(target, name);
      const title = link(target, `Stage ${name}`);
      if (!isBrief) return stageName(row, title, route);
      const words = stageWords(row);
      return words ? h("div.clipped", title, " ", words) : title;
    },
  };
}

function amountColumns(breakdown: Breakdown, route: Route): Column<Row>[] {
  const { by, kind, rows } = breakdown;
  const largest = (rows[0] && weightOf(rows[0], kind)) || 1;
  return shownKinds(breakdown).map(({ name, title, format }) => ({
    title,
    numeric: true,
    key: (row) => weightOf(row, name),
    cell(row) {
      const value = weightOf(row, name);
      if (value === 0) return h("span.faint", format(0));
      const opening = (each: string, label: string): Child =>
        link(graph(route, each, `${by}=${row.name}`), label);
      const part = (each: string, label: string): Child =>
        h("div.note", opening(each, `${label} ${format(amountOf(row, each))}`));
      const hasPython = value !== amountOf(row, name);
      const amount = hasPython ? format(value) : opening(name, format(value));
      return [
        name === kind ? meter(value / largest, amount) : amount,
        hasPython && [part(PYTHON, "Python"), part(name, "JVM")],
      ];
    },
  }));
}

function sharesBar({ shares }: Row): Child {
  const parts = SHARES.map(([share, , color]) => {
    const part = h("span");
    Object.assign(part.style, { width: `${(shares?.[share] ?? 0) * 100}%`, background: color });
    return part;
  });
  return h("span.shares", { "aria-hidden": "true" }, parts);
}

function shareColumns(route: Route): Column<Row>[] {
  const figures = SHARES.map(([share, title, color, ...filters]): Column<Row> => ({
    title,
    numeric: true,
    key: ({ shares }) => shares?.[share] ?? -1,
    cell({ name, shares }) {
      if (!shares?.[share]) return h("span.faint", shares ? "0%" : UNKNOWN);
      const target = graph(route, "wall", `operator=${name}`, ...filters);
      return [swatch(color), link(target, percent(shares[share]))];
    },
  }));
  return [{ title: "Task time", cell: sharesBar }, ...figures];
}

function skewColumn({ across, kind, rows }: Breakdown, route: Route): Column<Row> {
  const byCell = `the largest ${across} over the mean of the others that had a part in it`;
  const byTask = "a task that took far longer than the others, or else ";
  return {
    title: "Skew",
    help: capital(rows.some(({ tasks }) => tasks) ? byTask + byCell : byCell),
    key: ({ skew, tasks }) => -((tasks?.skewed ? tasks.skew : skew) ?? 0),
    cell(row) {
      const { skew, cells } = row;
      const task = skewedTask(row, route);
      if (task) return task;
      if (skew === null) return h("span.faint", UNKNOWN);
      const [worst] = cells
        .filter(({ skewed }) => skewed)
        .sort((a, b) => weightOf(b, kind) - weightOf(a, kind));
      const ratio = times(skew);
      if (worst) return h("span.badge.warning", `▲ ${ratio} on ${across} ${worst.name}`);
      return [ratio, row.tasks ? h("span.note", ` by ${across}`) : false];
    },
  };
}

export function ranking(breakdown: Breakdown, kind: Kind, route: Route): HTMLElement {
  const { by, rows, count } = breakdown;
  const columns = [
    nameColumn(breakdown, route, false),
    ...elapsedColumn(rows),
    ...amountColumns(breakdown, route),
    ...(by === "operator" ? shareColumns(route) : taskColumns(rows, route)),
    skewColumn(breakdown, route),
  ];
  return card(
    `${capital(by)}s`,
    rows.length < count ? `The heaviest ${rows.length} of ${plural(count, by)}` : plural(count, by),
    table(rows, columns, { name: "ranking", order: `-${kind.title}`, pageSize: 15 }),
  );
}

/** Where they do not all fit, those with a skewed cell come first. */
function columnNames(rows: Row[]): string[] {
  const cells = rows.flatMap((row) => row.cells);
  const names = [...new Set(cells.map(({ name }) => name))].sort((a, b) => collator.compare(a, b));
  const skewed = cells.filter((cell) => cell.skewed).map(({ name }) => name);
  return names.length > COLUMNS_AT_ONCE ? [...new Set([...skewed, ...names])] : names;
}

export function matrix(breakdown: Breakdown, kind: Kind, route: Route): HTMLElement {
  const { by, across, rows, kind: measure } = breakdown;
  const largest = rows
    .flatMap((row) => row.cells)
    .reduce((a, b) => Math.max(a, weightOf(b, measure)), 1);

  function heat(row: Row, cell: Cell): Child {
    const amount = kind.format(weightOf(cell, measure));
    const target = graph(
      route,
      mainKind(cell, measure),
      `${by}=${row.name}`,
      `${across}=${cell.name}`,
    );
    const element = link(target, [cell.skewed && "▲ ", amount]);
    element.className = cell.skewed ? "heat skewed" : "heat";
    element.style.setProperty("--heat", `${(45 * weightOf(cell, measure)) / largest}%`);
    element.ariaLabel = `${by} ${row.name}, ${across} ${cell.name}: ${amount}${cell.skewed ? ", skewed" : ""}`;
    element.title = SHARES.flatMap(([share, title]) =>
      cell.shares ? [`${title}: ${percent(cell.shares[share])}`] : [],
    ).join("\n");
    return element;
  }

  const column = (name: string): Column<Row> => ({
    title: `${capital(across)} ${name || "(none)"}`,
    numeric: true,
    cell(row) {
      const cell = row.cells.find((each) => each.name === name);
      return cell ? heat(row, cell) : h("span.heat.faint", UNKNOWN);
    },
  });

  const names = columnNames(rows);
  const grid = h("div");
  let shown = 0;
  const more = button("", () => widen());
  function widen(): void {
    shown += COLUMNS_AT_ONCE;
    const columns = [nameColumn(breakdown, route, true), ...names.slice(0, shown).map(column)];
    fill(grid, table(rows, columns, { name: "matrix", order: "", pageSize: 15 }));
    more.textContent = `Show more ${across}s (${names.length - shown} left)`;
    more.hidden = shown >= names.length;
  }
  widen();
  const hasPython = rows.some((row) => weightOf(row, measure) !== amountOf(row, measure));
  return card(
    `${kind.title} by ${across}${hasPython ? ", with Python's" : ""}`,
    `▲ is skewed: at least twice the mean of the row's other cells, and too far above it to be noise. ${UNKNOWN} had no part in it.`,
    grid,
    h("div.table", more),
  );
}
