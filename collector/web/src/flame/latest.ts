// Keeps a part of the page in step with the last thing that it asked for.
import { h } from "../ui/dom";

export class Latest {
  /** Says why the last question failed. The part keeps its old content, dimmed. */
  readonly failure = h("p.failure", { role: "alert", hidden: "" });
  private asked = 0;

  constructor(private readonly part: HTMLElement) {}

  /** Drops the reply if a later question has been asked by the time it comes. */
  async run<Reply>(reply: Promise<Reply>, draw: (reply: Reply) => void): Promise<void> {
    const turn = ++this.asked;
    this.part.setAttribute("aria-busy", "true");
    const [outcome] = await Promise.allSettled([reply]);
    if (turn !== this.asked) return;
    const failed = outcome.status === "rejected";
    this.part.setAttribute("aria-busy", "false");
    this.part.classList.toggle("stale", failed);
    this.failure.hidden = !failed;
    if (!failed) draw(outcome.value);
    else if (outcome.reason instanceof Error) this.failure.textContent = outcome.reason.message;
  }
}
