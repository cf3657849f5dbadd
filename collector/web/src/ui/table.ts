// A table that sorts by any column and draws long lists a page at a time.
import { count, type Format, optional } from "../format";
import { remember, Route } from "../router";
import { button, type Child, fill, h } from "./dom";
import { Latest } from "./latest";

export interface Column<Row> {
  title: string;
  /** What the column means, shown on hover. */
  help?: string;
  numeric?: boolean;
  /** What the rows sort by. A column without it does not sort. */
  key?: (row: Row) => number | string;
  /** In place of `key`, where the collector sorts: its name for the rising order. */
  sort?: string;
  cell?: (row: Row) => Child;
}

/** A list that the collector sorts and cuts. The table is given its first page, in `order`. */
interface Remote<Row> {
  total: number;
  signal: AbortSignal;
  load(page: { sort: string; limit: string }, signal: AbortSignal): Promise<Row[]>;
}

interface Options<Row> {
  /** Names the table, and the URL parameter that holds its order. */
  name: string;
  /** A column's title, after a "-" for falling order. */
  order: string;
  pageSize?: number;
  remote?: Remote<Row>;
}

export function numberColumn<Row>(
  title: string,
  value: (row: Row) => number | undefined,
  format: Format,
  help?: string,
): Column<Row> {
  return {
    title,
    help,
    numeric: true,
    key: (row) => value(row) ?? -1,
    cell: (row) => optional(value(row), format),
  };
}

/** A value beside a bar that shows a share from 0 to 1. */
export function meter(share: number, label: Child): HTMLElement {
  const bar = h("span");
  bar.style.width = `${Math.min(share, 1) * 100}%`;
  return h("span.metered", label, h("span.meter", bar));
}

function sorted<Row>(rows: Row[], columns: Column<Row>[], order: string): Row[] {
  const key = columns.find(({ title }) => title === order.replace(/^-/, ""))?.key;
  if (!key) return rows;
  const sign = order.startsWith("-") ? -1 : 1;
  return [...rows].sort((left, right) => {
    const [a, b] = [key(left), key(right)];
    return sign * (Number(a > b) - Number(a < b));
  });
}

function remoteSort<Row>(columns: Column<Row>[], order: string): string {
  const { sort = "" } = columns.find(({ title }) => title === order.replace(/^-/, "")) ?? {};
  return sort && order.startsWith("-") ? `-${sort}`.replace(/^--/, "") : sort;
}

export function table<Row>(
  rows: Row[],
  columns: Column<Row>[],
  options: Options<Row>,
): HTMLElement {
  const parameter = `sort.${options.name}`;
  const { pageSize = 50, remote } = options;
  const total = remote?.total ?? rows.length;
  let order = Route.current().get(parameter) || options.order;
  let shown = pageSize;

  const headings = columns.map(({ title, help, numeric, key, sort }) => {
    const reorder = (): void => {
      const [first, second] = numeric ? [`-${title}`, title] : [title, `-${title}`];
      order = order === first ? second : first;
      remember({ [parameter]: order });
      update();
    };
    return h(
      "th",
      { scope: "col", title: help, class: numeric && "number" },
      key || sort ? button(title, reorder, "plain") : title,
    );
  });
  const body = h("tbody");
  const more = button("", () => {
    shown += 4 * pageSize;
    update();
  });
  const cells = (row: Row): Child =>
    columns.map(({ numeric, cell, key }) =>
      h("td", { class: numeric && "number" }, cell ? cell(row) : String(key?.(row))),
    );

  const latest = remote && new Latest(body, remote.signal);

  function update(): void {
    if (!latest) {
      draw(sorted(rows, columns, order).slice(0, shown));
      return;
    }
    const page = { sort: remoteSort(columns, order), limit: String(shown) };
    void latest.run((signal) => remote.load(page, signal), draw);
  }

  function draw(page: Row[]): void {
    columns.forEach(({ title }, i) => {
      const direction =
        order === title ? "ascending" : order === `-${title}` ? "descending" : "none";
      headings[i]?.setAttribute("aria-sort", direction);
    });
    fill(
      body,
      page.map((row) => h("tr", cells(row))),
    );
    more.textContent = `Show more (${count(total - shown)} left)`;
    more.hidden = total <= shown;
  }

  if (remote) draw(rows);
  if (!remote || order !== options.order) update();
  return h(
    "div.table",
    latest?.failure,
    h("table", { "aria-label": options.name }, h("thead", h("tr", headings)), body),
    more,
  );
}
