// A flame graph with its search, zoom and table of frames.
import { percent } from "../format";
import { remember, Route } from "../router";
import { button, type Child, fill, h, swatch } from "../ui/dom";
import { Latest, onTyped } from "../ui/latest";
import { emptyState } from "../ui/states";
import { amounts } from "./amounts";
import { boundNote } from "./bound";
import { changeKey, colorKey, frameColor, MATCH_COLOR } from "./colors";
import { FrameTable } from "./frames";
import { FlameGraph, type Scene } from "./graph";
import type { Kind } from "./kinds";
import type { Layout } from "./layout";
import type { FrameRow, Node, Source, Tree, TreeQuestion } from "./source";
import { follow, matcher } from "./tree";

/** How many frames the table lists at first. */
const ROWS = 20;
const ROWS_OF_A_SIDE = 5;

export interface Options {
  signal: AbortSignal;
  /** For one of two graphs side by side: what it shows. */
  title?: Child;
  /** Keeps its parameters in the URL, and its ids, apart from those of the graph beside it. */
  prefix?: string;
  /** The first frame of each stack names a group, and stays first when the graph is reversed. */
  isSplit?: boolean;
  /** The user's own methods stand out from those of Spark and of libraries. */
  marksOwn?: boolean;
  /** More controls for the graph's header. */
  tools?: Child;
  /** Controls for the frame that was zoomed to. */
  actions?: (node: Node) => Child;
  /** Shown in place of everything if the tree, or the baseline of a comparison, is empty. */
  whenEmpty?: (tree: Tree) => Child;
}

function legend({ boxes, trimmedShare }: Layout, scene: Scene, searching: boolean): Child {
  const nodes = boxes.filter(({ parent, isRest }) => parent && !isRest).map(({ node }) => node);
  const key = scene.scaling ? changeKey() : colorKey(nodes, scene.marksOwn);
  if (searching) key.push(["Match (outlined: hidden below)", MATCH_COLOR]);
  const order = scene.isReversed ? "below" : "above";
  return [
    key.map(([label, color]) => h("li", swatch(color), label)),
    h(
      "li.note",
      trimmedShare > 0 &&
        h("span.trimmed", `${percent(trimmedShare)} ends in frames too thin to draw. `),
      `Callers are ${order}. Click to zoom.`,
    ),
  ];
}

class Explorer {
  private readonly heading = h("h2");
  private readonly matched = h("output.note");
  private readonly search = h("input", {
    type: "search",
    "aria-label": "Search frames",
  });
  private readonly reverse = button("Reverse", () =>
    this.change({ reverse: !this.question.reverse, focus: [] }),
  );
  private readonly bound = h("div");
  private readonly selected = h("div.selected");
  private readonly legend = h("ul.legend");
  private readonly prefix: string;
  private readonly graph: FlameGraph;
  private readonly latest: Latest;
  private readonly table: FrameTable;
  private readonly question: Omit<TreeQuestion, "minWidth">;

  constructor(
    private readonly source: Source,
    private readonly kind: Kind,
    private readonly options: Options,
  ) {
    const route = Route.current();
    const prefix = (this.prefix = options.prefix ?? "");
    this.search.id = `${prefix}search-frames`;
    this.search.placeholder = options.title ? "Search frames" : "Search frames  ( / )";
    this.search.value = route.get(`${prefix}search`);
    this.question = {
      focus: route.params.getAll(`${prefix}zoom`),
      search: this.search.value.trim(),
      reverse: route.get(`${prefix}reverse`) === "true",
    };
    this.graph = new FlameGraph(
      {
        onZoom: (focus) => this.change({ focus }),
        onDrawn: (layout, scene) => this.annotate(layout, scene),
      },
      { id: `${prefix}flame-graph`, skipsTrunk: Boolean(options.title) },
      options.signal,
    );
    this.latest = new Latest(this.graph.element, options.signal);
    this.table = new FrameTable(
      source,
      kind.format,
      { prefix, rows: options.title ? ROWS_OF_A_SIDE : ROWS, marksOwn: options.marksOwn },
      options.signal,
      (row) => this.pick(row),
    );
    this.listenToSearch();
  }

  async open(): Promise<Child> {
    const { kind, options } = this;
    const asked = this.ask(options.signal);
    void this.table.search(this.question.search);
    const tree = await asked;
    const title = options.title && h("h2.side-title", options.title);
    if (tree.total === 0 || tree.baseTotal === 0)
      return [title, options.whenEmpty?.(tree) ?? emptyState("No samples", `${kind.whenEmpty}.`)];
    this.draw(tree);
    const tools = h("div.tools", this.matched, this.search, this.reverse, options.tools);
    return [
      title,
      h(
        "section.card.explorer",
        h("header", this.heading, tools),
        this.latest.failure,
        this.bound,
        this.selected,
        this.legend,
        this.graph.element,
      ),
      this.table.element,
    ];
  }

  private listenToSearch(): void {
    const { signal } = this.options;
    onTyped(this.search, signal, () => {
      this.question.search = this.search.value.trim();
      remember({ [`${this.prefix}search`]: this.question.search });
      this.reload();
      void this.table.search(this.question.search);
    });
    // A click on another control can draw the view again from the URL before the delay is over.
    this.search.addEventListener("change", () => {
      if (!signal.aborted) remember({ [`${this.prefix}search`]: this.search.value.trim() });
    });
    const shortcut = (event: KeyboardEvent): void => {
      const isTyping = event.target instanceof Element && event.target.closest("input, dialog");
      if (event.key !== "/" || isTyping || this.prefix) return;
      event.preventDefault();
      this.search.select();
    };
    addEventListener("keydown", shortcut, { signal });
  }

  /** A zoom can outlive its frame, when a filter changes. Then the nearest caller is shown. */
  private async ask(signal: AbortSignal): Promise<Tree> {
    const question = { ...this.question, minWidth: 100 / this.graph.pixels };
    const tree = await this.source.tree(question, signal);
    const found = follow(tree.data, question.focus).length - 1;
    if (found === question.focus.length || tree.total === 0) return tree;
    return this.source.tree({ ...question, focus: question.focus.slice(0, found) }, signal);
  }

  private reload(): void {
    void this.latest.run(
      (signal) => this.ask(signal),
      (tree) => this.draw(tree),
    );
  }

  private change(changes: Partial<TreeQuestion>): void {
    const { focus, reverse } = Object.assign(this.question, changes);
    const { prefix } = this;
    remember({ [`${prefix}zoom`]: focus, [`${prefix}reverse`]: reverse ? "true" : null }, "push");
    this.reload();
  }

  /** A reversed graph starts from a frame only where stacks end in it. */
  private pick({ name, self, path }: FrameRow): void {
    if (this.question.reverse && self > 0 && !this.options.isSplit) this.change({ focus: [name] });
    else if (path.length > 0) this.change({ focus: path, reverse: false });
    else {
      // A rollup kept the frame's sums but none of its stacks, so the graph can only look for it.
      this.search.value = name;
      this.search.dispatchEvent(new Event("input"));
    }
    this.heading.scrollIntoView({ block: "nearest" });
    this.graph.focus();
  }

  private draw(tree: Tree): void {
    const { data, total, baseTotal, matched = 0, bound } = tree;
    const { focus, search, reverse } = this.question;
    const { format, measure } = this.kind;
    const against = baseTotal === undefined ? "" : ` against ${format(baseTotal)}`;
    this.heading.textContent = `${format(total)} ${measure}${against}`;
    fill(this.bound, boundNote(tree, format, this.source.scaling));
    this.matched.textContent =
      search &&
      `${bound ? "At least " : ""}${percent(matched / total)} matched (${format(matched)})`;
    this.reverse.setAttribute("aria-pressed", String(reverse));
    this.graph.show({
      path: follow(data, focus),
      matches: matcher(search),
      format,
      total,
      scaling: this.source.scaling,
      marksOwn: this.options.marksOwn,
      isReversed: reverse,
    });
  }

  private annotate(layout: Layout, scene: Scene): void {
    const { focus } = layout;
    const wanted = this.question.focus;
    const reset = (): void => {
      this.change({ focus: [] });
      this.graph.focus();
    };
    fill(this.legend, legend(layout, scene, this.question.search !== ""));
    this.selected.hidden = wanted.length === 0;
    if (this.selected.hidden) return;
    fill(
      this.selected,
      h("span.name", swatch(frameColor(focus.node, scene.marksOwn)), h("code", focus.node.name)),
      amounts(focus, scene).map(([name, text]) => h("span", h("span.note", `${name} `), text)),
      focus.row < wanted.length &&
        h("span.missing", `This selection has no ${wanted[focus.row]} below it.`),
      h("div.tools", this.options.actions?.(focus.node), button("Reset zoom", reset)),
    );
  }
}

/** Reads its zoom, search, order and direction from the URL, and keeps them there. */
export function explorer(source: Source, kind: Kind, options: Options): Promise<Child> {
  return new Explorer(source, kind, options).open();
}

export async function sideBySide(...explorers: Promise<Child>[]): Promise<HTMLElement> {
  const sides = (await Promise.all(explorers)).map((side) => h("div.stack", side));
  return h("div.pair.sides", sides);
}
