// An application's ranking and its matrix. Every amount is a link to its flame graph.
import { declared } from "../declarations";
import { type Kind, toKind } from "../flame/kinds";
import { capital, percent, plural, UNKNOWN } from "../format";
import { narrowed, type Route } from "../router";
import { button, card, type Child, fill, h, link, swatch } from "../ui/dom";
import { type Column, meter, table } from "../ui/table";
import type { Breakdown, Cell, Row, Shares, Sums } from "./types";

const COLUMNS_AT_ONCE = 32;

/** Each share, its colour, and the wall samples that it counts. */
const SHARES: [share: keyof Shares, title: string, color: string, ...filters: string[]][] = [
  ["onCpu", "On CPU", "var(--series-0)", "state=RUNNABLE", "thread!=Source Data Fetcher"],
  ["backPressured", "Back-pressured", "var(--series-3)", "wait=backPressured"],
  ["idle", "Idle", "var(--series-1)", "wait=idle"],
  ["other", "Other waits", "var(--series-7)", "wait=other"],
];

const collator = new Intl.Collator("en", { numeric: true });

/** A level ranks nothing, since it does not add up over a stage's time. */
export const rankingKinds = (): Kind[] =>
  declared.kinds.filter(({ level }) => !level).map((row) => toKind(row));

const amountOf = (sums: Sums, kind: string): number => Number(Reflect.get(sums, kind) ?? 0);

function graph(route: Route, kind: string, ...filters: string[]): Route {
  return narrowed(route, filters).to("profile", { kind });
}

function nameColumn({ by, kind }: Breakdown, route: Route): Column<Row> {
  return {
    title: capital(by),
    key: ({ name }) => (by === "stage" ? Number(name) : name),
    cell: ({ name }) =>
      link(graph(route, kind, `${by}=${name}`), by === "stage" ? `Stage ${name}` : name),
  };
}

function amountColumns({ by, kind, rows }: Breakdown, route: Route): Column<Row>[] {
  const largest = (rows[0] && amountOf(rows[0], kind)) || 1;
  return rankingKinds().map(({ name, title, format }) => ({
    title,
    numeric: true,
    key: (row) => amountOf(row, name),
    cell(row) {
      const value = amountOf(row, name);
      if (value === 0) return h("span.faint", format(0));
      const amount = link(graph(route, name, `${by}=${row.name}`), format(value));
      return name === kind ? meter(value / largest, amount) : amount;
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

function skewColumn({ across, kind }: Breakdown): Column<Row> {
  return {
    title: "Skew",
    help: `The largest ${across} over the mean of the others that had a part in it`,
    key: ({ skew }) => -(skew ?? 0),
    cell({ skew, cells }) {
      if (skew === null) return h("span.faint", UNKNOWN);
      const [worst] = cells
        .filter(({ skewed }) => skewed)
        .sort((a, b) => amountOf(b, kind) - amountOf(a, kind));
      const ratio = `${skew.toFixed(skew < 10 ? 1 : 0)}×`;
      return worst ? h("span.badge.warning", `▲ ${ratio} on ${across} ${worst.name}`) : ratio;
    },
  };
}

export function ranking(breakdown: Breakdown, kind: Kind, route: Route): HTMLElement {
  const { by, rows, count } = breakdown;
  const columns = [
    nameColumn(breakdown, route),
    ...amountColumns(breakdown, route),
    ...(by === "operator" ? shareColumns(route) : []),
    skewColumn(breakdown),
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
    .reduce((a, b) => Math.max(a, amountOf(b, measure)), 1);

  function heat(row: Row, cell: Cell): Child {
    const amount = kind.format(amountOf(cell, measure));
    const target = graph(route, measure, `${by}=${row.name}`, `${across}=${cell.name}`);
    const element = link(target, [cell.skewed && "▲ ", amount]);
    element.className = cell.skewed ? "heat skewed" : "heat";
    element.style.setProperty("--heat", `${(45 * amountOf(cell, measure)) / largest}%`);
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
    const columns = [nameColumn(breakdown, route), ...names.slice(0, shown).map(column)];
    fill(grid, table(rows, columns, { name: "matrix", order: "", pageSize: 15 }));
    more.textContent = `Show more ${across}s (${names.length - shown} left)`;
    more.hidden = shown >= names.length;
  }
  widen();
  return card(
    `${kind.title} by ${across}`,
    `▲ is skewed: at least twice the mean of the row's other cells, and too far above it to be noise. ${UNKNOWN} had no part in it.`,
    grid,
    h("div.table", more),
  );
}
