// Calls by duration. Choosing a bar parts them into the fast ones and the slow ones from there on.
import { nanos, plural } from "../format";
import { fill, h, onWidth } from "../ui/dom";
import { type Bucket, sizesOfSides, thresholdAt } from "./durations";

const LEAST_BARS = 24;
const TICK_PIXELS = 64;
/** The multiples of a power of ten that get a tick, from the most ticks to the fewest. */
const TICK_STEPS = [[1, 1.5, 2, 3, 5, 7], [1, 2, 5], [1, 3], [1]];

/** With empty buckets around them, so that few buckets do not turn into a few huge bars. */
function padded(buckets: Bucket[]): Bucket[] {
  const [{ lower = 1, upper = 2 } = {}] = buckets;
  const margin = Math.max(1, Math.ceil((LEAST_BARS - buckets.length) / 2));
  const edge = (i: number): number => lower * (upper / lower) ** i;
  return Array.from({ length: buckets.length + 2 * margin }, (_, place) => {
    const i = place - margin;
    const [from, to] = [edge(i), edge(i + 1)];
    return buckets[i] ?? { lower: from, upper: to, shortest: from, longest: to, count: 0 };
  });
}

export class HistogramChart {
  private readonly buckets: Bucket[];
  private readonly bars: HTMLElement[];
  private readonly shade = h("div.tail", { hidden: "" });
  private readonly axis = h("div.axis", { "aria-hidden": "true" });
  private readonly reading = h("p.note.padded");
  private readonly area: HTMLElement;
  private cursor = 0;
  readonly element: HTMLElement;

  constructor(
    buckets: Bucket[],
    private readonly noun: string,
    onChoose: (threshold: number) => void,
    signal: AbortSignal,
  ) {
    this.buckets = padded(buckets);
    const tallest = Math.max(...buckets.map(({ count }) => count));
    this.bars = this.buckets.map(({ count }) => {
      const bar = h("span");
      bar.style.height = `${(100 * Math.log1p(count)) / Math.log1p(tallest)}%`;
      return h("div.bar", bar);
    });
    const area = (this.area = h(
      "div.bars",
      {
        id: "histogram",
        tabindex: "0",
        role: "slider",
        "aria-label": `Where slow ${noun}s begin. Arrow keys move and Enter chooses.`,
        "aria-valuemin": "0",
        "aria-valuemax": String(this.bars.length - 1),
      },
      this.bars,
      this.shade,
    ));
    const choose = (): void => onChoose(thresholdAt(this.buckets[this.cursor]?.shortest ?? 0));
    const point = ({ clientX }: MouseEvent): void => {
      const { left, width } = area.getBoundingClientRect();
      this.moveTo(Math.floor(((clientX - left) / width) * this.bars.length));
    };
    area.addEventListener("mousemove", point);
    area.addEventListener("click", (event) => {
      point(event);
      choose();
    });
    area.addEventListener("keydown", (event) => this.onKey(event, choose));
    area.addEventListener("focus", () => this.moveTo(this.cursor));
    for (const type of ["mouseleave", "blur"]) area.addEventListener(type, () => this.rest());
    onWidth(this.axis, signal, (width) => this.drawAxis(width));
    this.moveTo(0);
    this.rest();
    this.element = h("div.histogram", area, this.axis, this.reading);
  }

  mark(threshold: number | undefined): void {
    this.shade.hidden = threshold === undefined;
    if (threshold === undefined) return;
    this.shade.style.left = `${100 * Math.max(0, Math.min(this.shareAt(threshold), 1))}%`;
    // The keyboard goes on from a threshold that was chosen in another way.
    if (document.activeElement !== this.area)
      this.cursor = Math.max(
        0,
        this.buckets.findIndex(({ lower }) => lower >= threshold),
      );
  }

  private shareAt(duration: number): number {
    const [first = 1, last = 1] = [this.buckets[0]?.lower, this.buckets.at(-1)?.upper];
    return Math.log(duration / first) / Math.log(last / first);
  }

  private drawAxis(width: number): void {
    const powers = Array.from({ length: 15 }, (_, power) => 10 ** power);
    const choices = TICK_STEPS.map((steps) =>
      powers
        .flatMap((power) => steps.map((step) => step * power))
        .filter((tick) => Math.abs(this.shareAt(tick) - 0.5) < 0.5 - 12 / width),
    );
    const ticks =
      choices.find(({ length }) => length * TICK_PIXELS <= width) ??
      choices.at(-1)?.filter((_, i) => i % 2 === 0) ??
      [];
    const labels = ticks.map((tick) => {
      const label = h("span", nanos(tick));
      label.style.left = `${100 * this.shareAt(tick)}%`;
      return label;
    });
    fill(this.axis, labels);
  }

  private rest(): void {
    this.area.querySelector(".cursor")?.classList.remove("cursor");
    this.reading.textContent = `Choose a bar to see what the ${this.noun}s from there on did, beside the faster ones.`;
  }

  private moveTo(index: number): void {
    this.rest();
    this.cursor = Math.max(0, Math.min(index, this.bars.length - 1));
    const bucket = this.buckets[this.cursor];
    if (!bucket) return;
    const threshold = thresholdAt(bucket.shortest);
    const { slow } = sizesOfSides(this.buckets, threshold, this.noun);
    const text = `${nanos(bucket.lower)} to ${nanos(bucket.upper)}: ${plural(bucket.count, this.noun)}. Choose it for the ${slow} of ${nanos(threshold)} or more.`;
    this.bars[this.cursor]?.classList.add("cursor");
    this.reading.textContent = text;
    this.area.setAttribute("aria-valuenow", String(this.cursor));
    this.area.setAttribute("aria-valuetext", text);
  }

  private onKey(event: KeyboardEvent, choose: () => void): void {
    const busy = this.buckets.flatMap(({ count }, i) => (count > 0 ? [i] : []));
    const moves: Record<string, number | undefined> = {
      ArrowLeft: busy.filter((i) => i < this.cursor).at(-1) ?? busy[0],
      ArrowRight: busy.find((i) => i > this.cursor) ?? busy.at(-1),
      Home: busy[0],
      End: busy.at(-1),
    };
    const target = moves[event.key];
    if (event.altKey || (target === undefined && event.key !== "Enter")) return;
    event.preventDefault();
    if (target === undefined) choose();
    else this.moveTo(target);
  }
}
