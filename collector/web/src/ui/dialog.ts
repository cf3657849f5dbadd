import { button, type Child, h } from "./dom";

/** Shows a modal dialog. The signal aborts when it closes, as it does if the user leaves the view. */
export function openDialog(title: string, ...body: Child[]): AbortSignal {
  const closing = new AbortController();
  const close = (): void => dialog.close();
  const dialog = h(
    "dialog",
    { "aria-label": title },
    h("div.stack", h("header", h("h2", title), button("Close", close)), body),
  );
  dialog.addEventListener("close", () => {
    closing.abort();
    dialog.remove();
  });
  dialog.addEventListener("click", ({ target }) => {
    if (target instanceof HTMLAnchorElement) close(); // It may lead to the view that is open.
  });
  addEventListener("hashchange", close, { signal: closing.signal });
  document.body.append(dialog);
  dialog.showModal();
  return closing.signal;
}
