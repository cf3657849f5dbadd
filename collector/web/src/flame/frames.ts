// The table of frames. Its source sorts and cuts the list, which can be too long to send whole.
import { count, type Format, percent } from "../format";
import { remember, Route } from "../router";
import { button, card, type Child, fill, h, swatch } from "../ui/dom";
import { Latest } from "../ui/latest";
import { meter } from "../ui/table";
import { points, relativeChange, signed, trend } from "./amounts";
import { boundNote } from "./bound";
import { frameColor } from "./colors";
import type { FrameList, FrameRow, FramesQuestion, Scaling, Source } from "./source";

const MORE_ROWS = 80;

type Sort = FramesQuestion["sort"];

interface Column {
  title: string;
  help: string;
  sort?: Sort;
  cell: (row: FrameRow, total: number) => Child;
}

const SELF = "In stacks that end in this frame";
const TOTAL = "In stacks that hold this frame anywhere";

function weight(value: number, total: number, format: Format): Child {
  return meter(value / total, [format(value), " ", h("span.note", percent(value / total))]);
}

function profileColumns(format: Format): Column[] {
  return [
    { title: "Self", help: SELF, sort: "self", cell: (row, all) => weight(row.self, all, format) },
    {
      title: "Total",
      help: TOTAL,
      sort: "total",
      cell: (row, all) => weight(row.total, all, format),
    },
  ];
}

const SCALED: Record<Scaling, string> = {
  total: "scaled to the selection's total",
  time: "scaled to the selection's length of time",
  none: "as it was measured",
};

/** Shares can be compared only if both sides have the same total. */
function comparisonColumns(format: Format, scaling: Scaling): Column[] {
  const byShare = scaling === "total";
  const units = byShare ? ". pt is percentage points of the whole" : "";
  const amount = (value: number, all: number): Child =>
    byShare ? weight(value, all, format) : format(value);
  const change = (value: number, base: number, all: number): Child => [
    h("span", { class: trend(value - base) }, signed(value - base, format)),
    " ",
    h("span.note", byShare ? signed((value - base) / all, points) : relativeChange(value, base)),
  ];
  return [
    {
      title: "Baseline self",
      help: `${SELF}, ${SCALED[scaling]}`,
      cell: (row, all) => amount(row.baseSelf ?? 0, all),
    },
    { title: "Self", help: SELF, sort: "self", cell: (row, all) => amount(row.self, all) },
    {
      title: "Change in self",
      help: SELF + units,
      sort: "change",
      cell: (row, all) => change(row.self, row.baseSelf ?? 0, all),
    },
    {
      title: "Change in total",
      help: TOTAL + units,
      cell: (row, all) => change(row.total, row.baseTotal ?? 0, all),
    },
  ];
}

export class FrameTable {
  private readonly body = h("div.table.frames");
  private readonly note = h("span");
  private readonly latest: Latest;
  private readonly columns: Column[];
  private readonly question: FramesQuestion;
  readonly element: HTMLElement;

  constructor(
    private readonly source: Source,
    private readonly format: Format,
    private readonly setup: { prefix: string; rows: number; marksOwn?: boolean },
    signal: AbortSignal,
    onPick: (row: FrameRow) => void,
  ) {
    const { scaling } = source;
    this.latest = new Latest(this.body, signal);
    const name: Column = {
      title: "Frame",
      help: "A method, function or class",
      sort: "name",
      cell: (row) =>
        button(
          [swatch(frameColor(row, setup.marksOwn)), h("code", row.name)],
          () => onPick(row),
          "plain",
        ),
    };
    this.columns = [
      name,
      ...(scaling ? comparisonColumns(format, scaling) : profileColumns(format)),
    ];
    const wanted = Route.current().get(`${setup.prefix}sort`);
    const sort = this.columns.find((column) => column.sort === wanted)?.sort;
    this.question = {
      search: "",
      sort: sort ?? (scaling ? "change" : "self"),
      limit: setup.rows,
    };
    this.element = card(
      scaling ? "Largest changes" : "Frames",
      this.note,
      this.latest.failure,
      this.body,
    );
  }

  search(search: string): Promise<void> {
    return this.load({ search, limit: this.setup.rows });
  }

  private load(changes: Partial<FramesQuestion>): Promise<void> {
    Object.assign(this.question, changes);
    return this.latest.run(
      (signal) => this.source.frames(this.question, signal),
      (list) => this.draw(list),
    );
  }

  private heading({ title, help, sort }: Column): Child {
    const isName = sort === "name";
    const direction = sort !== this.question.sort ? "none" : isName ? "ascending" : "descending";
    const reorder = (): void => {
      remember({ [`${this.setup.prefix}sort`]: sort ?? null });
      void this.load({ sort });
    };
    const label = sort && button(title, reorder, "plain");
    if (label) label.id = `${this.setup.prefix}frames-by-${sort}`;
    return h(
      "th",
      { scope: "col", title: help, class: !isName && "number", "aria-sort": sort && direction },
      label ?? title,
    );
  }

  private draw(list: FrameList): void {
    const { frames, total, count: found } = list;
    const bound = boundNote(list, this.format, this.source.scaling);
    this.note.textContent = `${bound ? "" : "Nothing is trimmed here. "}Choose a frame to zoom to it.`;
    const focused = this.body.querySelector(":focus")?.id;
    const cells = (row: FrameRow): Child =>
      this.columns.map(({ cell }, i) => h("td", { class: i > 0 && "number" }, cell(row, total)));
    const more = button(`Show more (${count(found - frames.length)} left)`, () => {
      void this.load({ limit: frames.length + MORE_ROWS });
    });
    more.id = `${this.setup.prefix}more-frames`;
    const headings = this.columns.map((column) => this.heading(column));
    const rows = frames.map((row) => h("tr", cells(row)));
    fill(
      this.body,
      bound,
      found === 0
        ? h("p.nothing", "No frame matches the search.")
        : h("table", { "aria-label": "frames" }, h("thead", h("tr", headings)), h("tbody", rows)),
      found > frames.length && more,
    );
    if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
  }
}
