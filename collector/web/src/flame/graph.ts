// Draws a call tree with d3-flame-graph. The library's zoom and search recurse and its tooltip takes markup,
// so it is only given the frames that are wide enough to see, and the pointer and keys are handled here.
import { flamegraph } from "d3-flame-graph";
import { select } from "d3-selection";

import { themeColor } from "../theme";
import { fill, h, onWidth } from "../ui/dom";
import { description, type Scale } from "./amounts";
import { changeColor, frameColor, MATCH_COLOR } from "./colors";
import { type Box, type Layout, layOut, neighbour } from "./layout";
import type { Node } from "./source";
import { type Matcher, namesTo } from "./tree";

const ROW_HEIGHT = 20;
/** A border would hide a narrower frame. */
const THIN_PIXELS = 3;
const TOOLTIP_GAP = 14;
/** How many callers stay in sight above a frame that was zoomed to. */
const CALLERS_IN_SIGHT = 6;

export interface Scene extends Scale {
  /** From the root to the node that fills the width. */
  path: Node[];
  matches: Matcher;
}

export interface Listener {
  onZoom(names: string[]): void;
  onDrawn(layout: Layout, scene: Scene): void;
}

const boxOf = (group: Element): Box => select<Element, { data: Box }>(group).datum().data;

function boxAt({ target }: Event): Box | undefined {
  const group = target instanceof Element ? target.closest("g") : null;
  return group ? boxOf(group) : undefined;
}

function colorOf({ node, parent, isRest }: Box, scene: Scene): string {
  if (isRest) return themeColor("line");
  if (parent && scene.matches(node.name)) return MATCH_COLOR;
  return scene.isComparison ? changeColor(node.value, node.base ?? 0) : frameColor(node);
}

export class FlameGraph {
  private readonly canvas = h("div.flame", {
    id: "flame-graph",
    tabindex: "0",
    role: "application",
    "aria-label": "Flame graph. Arrow keys move, Enter zooms in and Escape zooms out.",
  });
  private readonly tooltip = h("div.tooltip", {
    role: "tooltip",
    "aria-live": "polite",
    hidden: "",
  });
  private readonly groups = new Map<Box, Element>();
  private scene?: Scene;
  private layout?: Layout;
  private cursor?: Box;
  private width = 0;
  readonly element = h("div", this.canvas, this.tooltip);

  constructor(
    private readonly listener: Listener,
    signal: AbortSignal,
  ) {
    const { canvas } = this;
    const click = (event: Event): void => {
      event.stopPropagation(); // Keeps the click from the library's own zoom.
      this.zoomTo(boxAt(event));
    };
    canvas.addEventListener("click", click, { capture: true });
    canvas.addEventListener("keydown", (event) => this.onKey(event));
    canvas.addEventListener("mousemove", (event) =>
      this.describe(boxAt(event), event.clientX, event.clientY),
    );
    for (const type of ["mouseleave", "blur"])
      canvas.addEventListener(type, () => (this.tooltip.hidden = true));
    onWidth(canvas, signal, (width) => {
      this.width = width;
      this.draw();
    });
  }

  /** The width in pixels, or a guess that is no smaller while the graph is not on the page. */
  get pixels(): number {
    return this.width || innerWidth;
  }

  focus(): void {
    this.canvas.focus({ preventScroll: true });
  }

  show(scene: Scene): void {
    this.scene = scene;
    this.draw();
  }

  private draw(): void {
    const { scene, width } = this;
    if (!scene || width === 0) return;
    const layout = layOut(scene.path, width, scene.matches);
    if (!layout) return;
    const graph = flamegraph()
      .width(width)
      .height(((layout.boxes.at(-1)?.row ?? 0) + 1) * ROW_HEIGHT)
      .cellHeight(ROW_HEIGHT)
      .inverted(true)
      .transitionDuration(0)
      .label(() => "")
      .setColorMapper(({ data }: { data: Box }) => colorOf(data, scene));
    const drawing = h("div");
    select(drawing).datum(layout.boxes[0]).call(graph);
    this.groups.clear();
    for (const group of drawing.querySelectorAll("g")) this.adopt(group);

    const { canvas } = this;
    const focusTop = (layout.focus.row - CALLERS_IN_SIGHT) * ROW_HEIGHT;
    const top = layout.focus.row === this.layout?.focus.row ? canvas.scrollTop : focusTop;
    this.layout = layout;
    this.tooltip.hidden = true;
    this.setCursor(layout.focus);
    fill(canvas, drawing);
    // Room below lets a deep focus scroll to the top, where the window's edge cannot hide it.
    if (focusTop > 0 && canvas.scrollHeight > canvas.clientHeight)
      drawing.style.minHeight = `${focusTop + canvas.clientHeight}px`;
    canvas.scrollTop = top;
    this.listener.onDrawn(layout, scene);
  }

  private adopt(group: Element): void {
    const box = boxOf(group);
    this.groups.set(box, group);
    group.querySelector("title")?.remove();
    group.classList.toggle("thin", box.value < THIN_PIXELS);
    group.classList.toggle("rest", box.isRest === true);
    group.classList.toggle("hides-match", box.hidesMatch === true);
  }

  private zoomTo(box?: Box): void {
    const target = box?.isRest ? box.parent : box;
    if (target) this.listener.onZoom(namesTo(target));
  }

  private setCursor(box: Box): void {
    if (this.cursor) this.groups.get(this.cursor)?.classList.remove("cursor");
    this.groups.get(box)?.classList.add("cursor");
    this.cursor = box;
  }

  private onKey(event: KeyboardEvent): void {
    const { layout, cursor } = this;
    if (!layout || !cursor || event.altKey || event.ctrlKey || event.metaKey) return;
    if (event.key === "Enter" || event.key === " ") this.zoomTo(cursor);
    else if (event.key === "Escape") this.zoomTo(layout.boxes[0]);
    else if (event.key.startsWith("Arrow"))
      this.moveTo(neighbour(layout, cursor, event.key) ?? cursor);
    else return;
    event.preventDefault();
  }

  private moveTo(box: Box): void {
    this.setCursor(box);
    const group = this.groups.get(box);
    if (!group) return;
    group.scrollIntoView({ block: "nearest" });
    const { left, bottom } = group.getBoundingClientRect();
    this.describe(box, left, bottom - TOOLTIP_GAP / 2);
  }

  private describe(box: Box | undefined, x: number, y: number): void {
    const { tooltip, scene } = this;
    tooltip.hidden = !box;
    if (!box || !scene) return;
    fill(tooltip, description(box, scene));
    const fitsBelow = y + TOOLTIP_GAP + tooltip.offsetHeight < innerHeight;
    tooltip.style.left = `${Math.min(x + TOOLTIP_GAP, innerWidth - tooltip.offsetWidth - 2 * TOOLTIP_GAP)}px`;
    tooltip.style.top = `${fitsBelow ? y + TOOLTIP_GAP : y - TOOLTIP_GAP - tooltip.offsetHeight}px`;
  }
}
