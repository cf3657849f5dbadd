// Keeps a part of the page in step with the last thing that it asked for.
import { h } from "./dom";

const TYPING_MILLIS = 200;

export class Latest {
  /** Says why the last question failed. The part keeps its old content, dimmed. */
  readonly failure = h("p.failure", { role: "alert", hidden: "" });
  private asking = new AbortController();

  constructor(
    private readonly part: HTMLElement,
    private readonly leaving: AbortSignal,
  ) {}

  /** A question's signal aborts once a later one is asked, or the user leaves. */
  async run<Reply>(
    ask: (signal: AbortSignal) => Promise<Reply>,
    draw: (reply: Reply) => void,
  ): Promise<void> {
    this.asking.abort();
    if (this.leaving.aborted) return;
    const asking = (this.asking = new AbortController());
    this.leaving.addEventListener("abort", () => asking.abort(), { signal: asking.signal });
    this.part.setAttribute("aria-busy", "true");
    const [outcome] = await Promise.allSettled([ask(asking.signal)]);
    if (asking.signal.aborted) return;
    const failed = outcome.status === "rejected";
    this.part.setAttribute("aria-busy", "false");
    this.part.classList.toggle("stale", failed);
    this.failure.hidden = !failed;
    if (!failed) draw(outcome.value);
    else if (outcome.reason instanceof Error) this.failure.textContent = outcome.reason.message;
  }
}

/** Calls back when the user pauses, so that not every letter costs a query. */
export function onTyped(input: HTMLInputElement, signal: AbortSignal, act: () => void): void {
  let timer: number | undefined;
  const restart = (): void => {
    clearTimeout(timer);
    timer = setTimeout(() => signal.aborted || act(), TYPING_MILLIS);
  };
  input.addEventListener("input", restart, { signal });
}
