// A flame graph with its search, zoom and table of frames.
import { percent } from "../format";
import type { Frame } from "../records";
import { remember } from "../router";
import { button, card, type Child, fill, h, swatch } from "../ui/dom";
import { type Column, meter, table } from "../ui/table";
import type { Context } from "../view";
import { colorKey, frameColor } from "./colors";
import { FlameGraph } from "./graph";
import type { Kind } from "./kinds";
import { follow, type FrameTotal, frameTotals, matchedValue, matcher } from "./tree";

const SEARCH_DELAY_MILLIS = 150;

function frameColumns(
  root: Frame,
  kind: Kind,
  onPick: (name: string) => void,
): Column<FrameTotal>[] {
  const weight = (title: string, field: "self" | "total", help: string): Column<FrameTotal> => ({
    title,
    help,
    numeric: true,
    key: (row) => row[field],
    cell: (row) =>
      meter(row[field] / root.value, [
        kind.format(row[field]),
        " ",
        h("span.note", percent(row[field] / root.value)),
      ]),
  });
  return [
    {
      title: "Frame",
      key: (row) => row.name,
      cell: (row) =>
        button([swatch(frameColor(row)), h("code", row.name)], () => onPick(row.name), "plain"),
    },
    weight("Self", "self", "In stacks that end in this frame"),
    weight("Total", "total", "In stacks that hold this frame anywhere"),
  ];
}

export function explorer(root: Frame, kind: Kind, { route, signal }: Context): Child {
  const totals = frameTotals(root);
  const search = h("input", {
    type: "search",
    placeholder: "Search frames",
    "aria-label": "Search frames",
    value: route.get("search"),
  });
  const matched = h("output.note");
  const frames = h("div");
  const graph = new FlameGraph(kind.format, zoom, signal);
  const reset = button("Reset zoom", () => zoom([root]));
  let path = follow(root, route.params.getAll("zoom"));

  function drawGraph(): void {
    reset.hidden = path.length === 1;
    graph.show({ path, matches: matcher(search.value) });
  }

  function zoom(to: Frame[]): void {
    path = to;
    remember({ zoom: path.slice(1).map(({ name }) => name) }, "push");
    drawGraph();
  }

  function drawSearch(): void {
    const searching = search.value.trim() !== "";
    const matches = matcher(search.value);
    const value = matchedValue(root, matches);
    matched.textContent = searching
      ? `${percent(value / root.value)} matched (${kind.format(value)})`
      : "";
    const rows = searching ? totals.filter(({ name }) => matches(name)) : totals;
    fill(
      frames,
      table(rows, frameColumns(root, kind, find), { name: "frames", order: "-Self", pageSize: 20 }),
    );
    drawGraph();
  }

  function find(text: string): void {
    if (signal.aborted) return;
    search.value = text;
    search.focus();
    remember({ search: text });
    drawSearch();
  }

  let typing: number | undefined;
  search.addEventListener("input", () => {
    clearTimeout(typing);
    typing = setTimeout(() => find(search.value), SEARCH_DELAY_MILLIS);
  });
  drawSearch();

  const key = colorKey(totals).map(([label, color]) => h("li", swatch(color), label));
  return [
    h(
      "section.card",
      h(
        "header",
        h("h2", `${kind.format(root.value)} ${kind.measure}`),
        h("div.tools", matched, reset, search),
      ),
      graph.element,
      h("ul.legend", key, h("li.note", "Callers are above what they call. Click a frame to zoom.")),
    ),
    card("Frames", "Choose one to find it in the graph.", frames),
  ];
}
