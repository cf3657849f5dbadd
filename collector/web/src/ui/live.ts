// Parts of a view that follow the collector while the user looks on.
import { refresh } from "../router";
import { button, type Child, fill, h } from "./dom";

const POLL_MILLIS = 1000;

export function causeOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** Draws an element again and keeps the keyboard's place, if that has an id. */
function redraw(element: Element, content: Child): void {
  const focused = element.contains(document.activeElement) && document.activeElement?.id;
  fill(element, content);
  if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
}

/** Loads every second until the signal aborts, and draws whenever the data has changed. */
export function live<Data>(
  signal: AbortSignal,
  first: Data,
  load: () => Promise<Data>,
  draw: (data: Data) => Child,
): HTMLElement {
  const content = h("div", draw(first));
  const failure = h("p.failure", { role: "status" });
  let drawn = JSON.stringify(first);

  async function update(): Promise<void> {
    try {
      const data = document.hidden ? undefined : await load();
      failure.textContent = "";
      if (data !== undefined && JSON.stringify(data) !== drawn) {
        drawn = JSON.stringify(data);
        redraw(content, draw(data));
      }
    } catch (error) {
      failure.textContent = `This may be out of date. ${causeOf(error)}`;
    }
    schedule();
  }

  function schedule(): void {
    if (!signal.aborted) setTimeout(() => void update(), POLL_MILLIS);
  }

  schedule();
  return h("div", failure, content);
}

/** Makes requests one at a time, and shows why the last one failed. */
export class Requests {
  readonly failure = h("p.failure", { role: "alert" });
  private busy = false;

  async send(request: () => Promise<void>): Promise<void> {
    if (this.busy) return;
    this.busy = true;
    this.failure.textContent = "";
    try {
      await request();
    } catch (error) {
      this.failure.textContent = causeOf(error);
    }
    this.busy = false;
  }

  button(label: string, id: string, request: () => Promise<void>): HTMLButtonElement {
    return Object.assign(
      button(label, () => void this.send(request)),
      { id },
    );
  }
}

/** Draws the view again once the test passes. A collector that restarts is asked again. */
export function refreshWhen(signal: AbortSignal, test: () => Promise<boolean>): void {
  async function poll(): Promise<void> {
    const passed = await test().catch(() => false);
    if (signal.aborted) return;
    if (passed && !document.querySelector("dialog[open]")) refresh();
    else setTimeout(() => void poll(), 2 * POLL_MILLIS);
  }
  setTimeout(() => void poll(), POLL_MILLIS);
}
