// Builds elements. Strings only ever become text nodes, so users' text cannot turn into markup.
import type { Route } from "../router";

export type Child = Node | string | false | undefined | Child[];
type Attributes = Record<string, string | false | undefined>;
type Tag = keyof HTMLElementTagNameMap;

function isAttributes(part: Child | Attributes): part is Attributes {
  return part instanceof Object && !Array.isArray(part) && !(part instanceof Node);
}

function append(parent: Element, child: Child): void {
  if (Array.isArray(child)) for (const each of child) append(parent, each);
  else if (child) parent.append(child);
}

/** h("a.brand", { href }, "text") makes <a class="brand" href=...>text</a>. */
export function h<T extends Tag>(
  selector: T | `${T}.${string}`,
  ...parts: (Child | Attributes)[]
): HTMLElementTagNameMap[T] {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag as T);
  if (classes.length > 0) element.className = classes.join(" ");
  for (const part of parts) {
    if (!isAttributes(part)) append(element, part);
    else
      for (const [name, value] of Object.entries(part))
        if (typeof value === "string") element.setAttribute(name, value);
  }
  return element;
}

export function fill(parent: Element, ...children: Child[]): void {
  parent.replaceChildren();
  append(parent, children);
}

/** For a detail that must not hold up its view. If it fails to load, the view does without it. */
export function later<Reply>(
  part: Element,
  reply: Promise<Reply>,
  draw: (reply: Reply) => unknown,
): void {
  part.setAttribute("aria-busy", "true");
  void reply.then(draw, () => undefined).finally(() => part.removeAttribute("aria-busy"));
}

export function link(route: Route, label: Child, current = false): HTMLAnchorElement {
  return h("a", { href: route.href, "aria-current": current && "page" }, label);
}

export function button(
  label: Child,
  onClick: () => void,
  look: "button" | "plain" = "button",
): HTMLButtonElement {
  const element = h(`button.${look}`, { type: "button" }, label);
  element.addEventListener("click", onClick);
  return element;
}

export function card(title: Child, note: Child, ...body: Child[]): HTMLElement {
  return h("section.card", h("header", h("h2", title), note && h("div.note", note)), body);
}

/** Names and their values; a pair without a value is left out. */
export function facts(pairs: [name: Child, value: Child][]): HTMLElement {
  return h(
    "dl.facts",
    pairs.map(([name, value]) => value && [h("dt", name), h("dd", value)]),
  );
}

export function stat(name: string, value: string, note?: string | false): HTMLElement {
  return h("div.stat", h("div.note", name), h("strong", value), note && h("div.note", note));
}

/** Calls back once the element has a width, and whenever that changes, until the signal aborts. */
export function onWidth(
  element: Element,
  signal: AbortSignal,
  callback: (width: number) => void,
): void {
  let known = 0;
  const observer = new ResizeObserver(() => {
    const width = element.clientWidth;
    if (width > 0 && width !== known) callback((known = width));
  });
  observer.observe(element);
  signal.addEventListener("abort", () => observer.disconnect());
}

export function swatch(color: string): HTMLElement {
  const element = h("span.swatch");
  element.style.background = color;
  return element;
}
