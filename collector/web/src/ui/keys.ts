// Keys that work in every view.
import { openDialog } from "./dialog";
import { facts, h } from "./dom";

export interface Shortcut {
  key: string;
  meaning: string;
  act: () => void;
}

function isForPage(event: KeyboardEvent): boolean {
  if (event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey) return false;
  const isTyping = event.target instanceof Element && event.target.closest("input, select");
  return !isTyping && !document.querySelector("dialog[open]");
}

export function showShortcuts(shortcuts: Shortcut[]): void {
  openDialog("Keys", facts(shortcuts.map(({ key, meaning }) => [h("kbd", key), meaning])));
}

export function listenForShortcuts(shortcuts: Shortcut[]): void {
  addEventListener("keydown", (event) => {
    const shortcut = shortcuts.find(({ key }) => key === event.key);
    if (!shortcut || !isForPage(event)) return;
    event.preventDefault();
    shortcut.act();
  });
}
