// One stack as a list of frames.
import { plural } from "../format";
import { textOf } from "../records";
import { button, type Child, h } from "./dom";

const FAILING_FRAMES_AT_FIRST = 10;

/** The package stays faint, so that the eye finds the method. */
export function frameName(name: string): HTMLElement {
  const [, prefix = "", rest = name] = /^((?:[a-z]\w*\.)+)([A-Z$].*)$/s.exec(name) ?? [];
  return h("code", h("span.faint", prefix), rest);
}

export const frameLine = (name: string): HTMLElement => h("li", frameName(name));

/** Lists the innermost frames first, as a thread dump does, and the others on request. */
export function stackList(outermostFirst: string[], atFirst: number): Child {
  const frames = [...outermostFirst].reverse();
  const list = h("ol.frame-list", { tabindex: "-1" }, frames.slice(0, atFirst).map(frameLine));
  const showRest = (): void => {
    list.append(...frames.slice(atFirst).map(frameLine));
    list.focus({ preventScroll: true });
    more.remove();
  };
  const more = button(`Show ${plural(frames.length - atFirst, "more caller")}`, showRest, "plain");
  more.classList.add("more");
  return [list, frames.length > atFirst && more];
}

/** The stack of an error or a crash, as a record has it. False if it has no frames. */
export function failingStack(innermostFirst: unknown): Child {
  const frames = Array.isArray(innermostFirst) ? innermostFirst.map(textOf).reverse() : [];
  return frames.length > 0 && stackList(frames, FAILING_FRAMES_AT_FIRST);
}
