// Draws a call tree with d3-flame-graph. The library's zoom and search recurse and its tooltip takes markup,
// so it is only given the frames that are wide enough to see, and the pointer is handled here.
import { flamegraph } from "d3-flame-graph";
import { select } from "d3-selection";

import { type Format, percent } from "../format";
import type { Frame } from "../records";
import { facts, fill, h, onWidth } from "../ui/dom";
import { frameColor, MATCH_COLOR } from "./colors";
import { MARKERS } from "./markers";
import { type Matcher, selfValue } from "./tree";

const ROW_HEIGHT = 20;
const MIN_FRAME_PIXELS = 1.5;
const CHARACTER_PIXELS = 6.4;
const TOOLTIP_GAP = 14;

/** A frame as it is drawn. */
interface Box {
  name: string;
  value: number;
  children: Box[];
  frame: Frame;
  parent?: Box;
  /** The library dims the frames above the one in focus. */
  fade: boolean;
}

export interface Focus {
  /** From the root to the frame that fills the width. */
  path: Frame[];
  matches: Matcher;
}

/** A Java name too long for its box loses its package first, since its end says the most. */
function label({ name, type }: Frame, pixels: number): string {
  const fits = name.length * CHARACTER_PIXELS < pixels - 8;
  return fits || (type !== "java" && type !== "class")
    ? name
    : name.replace(/^(?:[a-z]\w*\.)+(?=[A-Z$])/, "");
}

function layOut(path: Frame[], width: number): { root?: Box; rows: number } {
  const full = path.at(-1)?.value ?? 0;
  const pixels = (value: number): number => (value / full) * width;
  const addBox = (frame: Frame, parent: Box | undefined, fade: boolean): Box => {
    const value = Math.min(frame.value, full);
    const box = { name: label(frame, pixels(value)), value, children: [], frame, parent, fade };
    parent?.children.push(box);
    return box;
  };
  const addChildren = (box: Box): Box[] =>
    (box.frame.children ?? [])
      .filter((child) => pixels(child.value) >= MIN_FRAME_PIXELS)
      .sort((a, b) => b.value - a.value)
      .map((child) => addBox(child, box, false));

  const trunk: Box[] = [];
  for (const frame of path) trunk.push(addBox(frame, trunk.at(-1), trunk.length < path.length - 1));
  let rows = trunk.length - 1;
  for (let row = trunk.slice(-1); row.length > 0; row = row.flatMap(addChildren)) rows++;
  return { root: trunk[0], rows };
}

function boxAt({ target }: Event): Box | undefined {
  const group = target instanceof Element ? target.closest("g") : null;
  return group ? select<Element, { data: Box }>(group).datum().data : undefined;
}

function pathTo(box: Box): Frame[] {
  const path = [];
  for (let each: Box | undefined = box; each; each = each.parent) path.push(each.frame);
  return path.reverse();
}

export class FlameGraph {
  private readonly canvas = h("div.flame");
  private readonly tooltip = h("div.tooltip", { role: "tooltip", hidden: "" });
  private focus?: Focus;
  private width = 0;
  readonly element = h("div", this.canvas, this.tooltip);

  constructor(
    private readonly format: Format,
    onZoom: (path: Frame[]) => void,
    signal: AbortSignal,
  ) {
    const click = (event: Event): void => {
      event.stopPropagation(); // Keeps the click from the library's own zoom.
      const box = boxAt(event);
      if (box) onZoom(pathTo(box));
    };
    this.canvas.addEventListener("click", click, { capture: true });
    this.canvas.addEventListener("mousemove", (event) => this.describe(event));
    this.canvas.addEventListener("mouseleave", () => (this.tooltip.hidden = true));
    onWidth(this.canvas, signal, (width) => {
      this.width = width;
      if (this.focus) this.show(this.focus);
    });
  }

  show(focus: Focus): void {
    this.focus = focus;
    this.tooltip.hidden = true;
    if (this.width === 0) return;
    const { root, rows } = layOut(focus.path, this.width);
    const color = ({ data }: { data: Box }): string =>
      data.parent && focus.matches(data.frame.name) ? MATCH_COLOR : frameColor(data.frame);
    const graph = flamegraph()
      .width(this.width)
      .height(rows * ROW_HEIGHT)
      .cellHeight(ROW_HEIGHT)
      .inverted(true)
      .transitionDuration(0)
      .label(() => "")
      .setColorMapper(color);
    const drawing = h("div");
    select(drawing).datum(root).call(graph);
    drawing.querySelectorAll("title").forEach((title) => title.remove());
    fill(this.canvas, drawing);
  }

  private describe(event: MouseEvent): void {
    const { tooltip } = this;
    const frame = boxAt(event)?.frame;
    const root = this.focus?.path[0];
    tooltip.hidden = !frame;
    if (!frame || !root) return;
    const amount = (value: number): string =>
      `${this.format(value)} · ${percent(value / root.value)}`;
    fill(
      tooltip,
      h("code", frame.name),
      h("p.note", MARKERS.get(frame.name)),
      facts([
        ["Total", amount(frame.value)],
        ["Self", amount(selfValue(frame))],
      ]),
    );
    const below = event.clientY + TOOLTIP_GAP;
    const fitsBelow = below + tooltip.offsetHeight < innerHeight;
    tooltip.style.left = `${Math.min(event.clientX + TOOLTIP_GAP, innerWidth - tooltip.offsetWidth - 2 * TOOLTIP_GAP)}px`;
    tooltip.style.top = `${fitsBelow ? below : event.clientY - TOOLTIP_GAP - tooltip.offsetHeight}px`;
  }
}
