// Draws a call tree as SVG. Most frames of a large graph are too narrow for a label and lie far
// down, so those are drawn only when their row is about to be scrolled into sight. The thinnest
// get no elements of their own: one path paints all those of a colour.
import { fill, h, onWidth } from "../ui/dom";
import { placeTooltip, TOOLTIP_GAP } from "../ui/tooltip";
import { description, type Scale } from "./amounts";
import { changeColor, frameColor, MATCH_COLOR } from "./colors";
import { type Box, boxAt, type Layout, layOut, neighbour } from "./layout";
import { originOf } from "./names";
import type { Node } from "./source";
import { type Matcher, namesTo } from "./tree";

const ROW_HEIGHT = 20;
/** A border would hide a narrower frame. */
const THIN_PIXELS = 3;
const THIN_GAP = 0.25;
const LABEL_PIXELS = 35;
const ROWS_AHEAD = 5;
/** How many callers stay in sight above a frame that was zoomed to. */
const CALLERS_IN_SIGHT = 6;

/** A frame with this share of the whole is still part of the trunk. */
const TRUNK_SHARE = 0.5;
/** A trunk that never divides ends in a library, so more rows are needed to see who called that. */
const TRUNK_IN_SIGHT = 18;

interface Setup {
  id: string;
  /** It opens scrolled past the callers that all stacks share, such as a server's own. */
  skipsTrunk: boolean;
}

export interface Scene extends Scale {
  /** From the root to the node that fills the width. */
  path: Node[];
  matches: Matcher;
  /** The user's own methods stand out from those of Spark and of libraries. */
  marksOwn?: boolean;
}

export interface Listener {
  onZoom(names: string[]): void;
  onDrawn(layout: Layout, scene: Scene): void;
}

function svg(tag: string, attributes: Record<string, string | number>): SVGElement {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const name in attributes) element.setAttribute(name, String(attributes[name]));
  return element;
}

function colorOf({ node, parent, isRest }: Box, scene: Scene): string {
  if (isRest) return "var(--line)";
  if (parent && scene.matches(node.name)) return MATCH_COLOR;
  return scene.scaling ? changeColor(node.value, node.base ?? 0) : frameColor(node, scene.marksOwn);
}

function outlineOf({ left, width, row }: Box): string {
  const inner = (width - THIN_GAP).toFixed(2);
  return `M${left.toFixed(2)} ${row * ROW_HEIGHT}h${inner}v${ROW_HEIGHT - THIN_GAP}h-${inner}z`;
}

function frameOf(box: Box, scene: Scene): SVGElement {
  const { name, left, width, row, fade, isRest, hidesMatch } = box;
  const looks = [
    "frame",
    width < THIN_PIXELS && "thin",
    fade && "fade",
    isRest && "rest",
    hidesMatch && "hides-match",
    scene.marksOwn && originOf(box.node) === "own" && "own",
  ];
  const frame = svg("g", { class: looks.filter(Boolean).join(" ") });
  const area = { x: left, y: row * ROW_HEIGHT, width, height: ROW_HEIGHT };
  frame.append(svg("rect", { ...area, fill: colorOf(box, scene) }));
  // Bare text in a group is not painted.
  if (width < LABEL_PIXELS) frame.append(name);
  else frame.appendChild(svg("foreignObject", area)).append(h("div.label", name));
  return frame;
}

function endOfTrunk(root: Box): Box {
  let end = root;
  while (end.children[0] && end.children[0].width >= TRUNK_SHARE * root.width)
    end = end.children[0];
  return end;
}

export class FlameGraph {
  private readonly canvas = h("div.flame", {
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
  private drawing = svg("svg", {});
  private undrawn: Box[] = [];
  private scene?: Scene;
  private layout?: Layout;
  private cursor?: Box;
  private width = 0;
  readonly element = h("div", this.canvas, this.tooltip);

  constructor(
    private readonly listener: Listener,
    private readonly setup: Setup,
    signal: AbortSignal,
  ) {
    const { canvas } = this;
    canvas.id = setup.id;
    canvas.addEventListener("click", (event) => this.zoomTo(this.pointedAt(event)));
    canvas.addEventListener("scroll", () => this.reveal(canvas.scrollTop));
    addEventListener("resize", () => this.reveal(canvas.scrollTop), { signal });
    canvas.addEventListener("keydown", (event) => this.onKey(event));
    canvas.addEventListener("mousemove", (event) =>
      this.describe(this.pointedAt(event), event.clientX, event.clientY),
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
    const { canvas } = this;
    const skipsTrunk = this.setup.skipsTrunk && layout.focus.row === 0 && !scene.isReversed;
    const first = skipsTrunk ? endOfTrunk(layout.focus) : layout.focus;
    const below = first.children.reduce((sum, child) => sum + child.width, 0);
    const isUndivided = skipsTrunk && below < first.width / 2;
    const firstTop = (first.row - (isUndivided ? TRUNK_IN_SIGHT : CALLERS_IN_SIGHT)) * ROW_HEIGHT;
    const top = layout.focus.row === this.layout?.focus.row ? canvas.scrollTop : firstTop;
    this.layout = layout;
    this.tooltip.hidden = true;
    this.drawing = svg("svg", {
      width,
      height: ((layout.boxes.at(-1)?.row ?? 0) + 1) * ROW_HEIGHT,
    });
    this.groups.clear();
    this.undrawn = layout.boxes;
    this.reveal(top);
    this.setCursor(first);
    const drawing = h("div", this.drawing);
    fill(canvas, drawing);
    // Room below lets a deep focus scroll to the top, where the window's edge cannot hide it.
    if (firstTop > 0 && canvas.scrollHeight > canvas.clientHeight)
      drawing.style.minHeight = `${firstTop + canvas.clientHeight}px`;
    canvas.scrollTop = top;
    if (canvas.scrollTop !== top) this.reveal(canvas.scrollTop);
    this.listener.onDrawn(layout, scene);
  }

  /** Draws the frames that have a label, and the others that are near the rows in sight. */
  private reveal(scrollTop: number): void {
    const first = scrollTop / ROW_HEIGHT - ROWS_AHEAD;
    const height = parseFloat(getComputedStyle(this.canvas).maxHeight);
    const last = (scrollTop + height) / ROW_HEIGHT + ROWS_AHEAD;
    const isDue = ({ row, width }: Box): boolean =>
      width >= LABEL_PIXELS || (row >= first && row <= last);
    const outlines = new Map<string, string>();
    for (const box of this.undrawn.filter(isDue)) {
      if (box.width >= THIN_PIXELS || box.hidesMatch) this.add(box);
      else if (this.scene) {
        const color = colorOf(box, this.scene);
        outlines.set(color, (outlines.get(color) ?? "") + outlineOf(box));
      }
    }
    // They go first, so that they hide no frame's border.
    for (const [fill, d] of outlines) this.drawing.prepend(svg("path", { fill, d }));
    this.undrawn = this.undrawn.filter((box) => !isDue(box));
  }

  private pointedAt({ clientX, clientY }: MouseEvent): Box | undefined {
    const { left, top } = this.drawing.getBoundingClientRect();
    const row = Math.floor((clientY - top) / ROW_HEIGHT);
    return this.layout && boxAt(this.layout, clientX - left, row);
  }

  private add(box: Box): void {
    if (!this.scene || this.groups.has(box)) return;
    const group = this.drawing.appendChild(frameOf(box, this.scene));
    this.groups.set(box, group);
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
    this.add(box);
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
    placeTooltip(tooltip, x, y);
  }
}
