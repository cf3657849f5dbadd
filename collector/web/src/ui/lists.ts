// Dropdowns whose choices come from the collector. One that is cut says so, and offers a search.
import type { Api } from "../api";
import { count } from "../format";
import { openDialog } from "./dialog";
import { button, fill, h, later } from "./dom";
import { Latest, onTyped } from "./latest";
import { dropdown } from "./selection";

/** Ask for one more, to learn whether a list is cut. */
export const MOST_CHOICES = 200;
/** The value of the option that opens the search. No name or filter holds a NUL. */
const SEARCH = "\0";

export interface Choice {
  value: string;
  title: string;
}

/** The choices of each group. Those of the group "" have no heading. */
export type Groups = [heading: string, choices: Choice[]][];

interface List {
  label: string;
  /** What the choice of nothing is called. */
  none: string;
  current?: string;
  find: (api: Api, search: string) => Promise<Groups>;
  onChange: (value: string) => void;
}

const isCut = (groups: Groups): boolean => groups.some(([, all]) => all.length > MOST_CHOICES);

function openSearch(api: Api, { label, find, onChange }: List, first: Groups): void {
  const input = h("input", { type: "search", "aria-label": "Search", placeholder: "Search" });
  const found = h("div.choices.found");
  const note = h("p.note", { role: "status" });
  const signal = openDialog(label, input, note, found);
  const latest = new Latest(found, signal);
  note.before(latest.failure);
  const entry = (heading: string, { value, title }: Choice): HTMLElement => {
    const choose = (): void => {
      found.closest("dialog")?.close();
      onChange(value);
    };
    return button([heading && h("span.faint", `${heading} `), title], choose, "plain");
  };
  const draw = (groups: Groups): void => {
    fill(
      found,
      groups.map(([heading, all]) => all.slice(0, MOST_CHOICES).map((one) => entry(heading, one))),
    );
    const cut = `A list stops at ${count(MOST_CHOICES)} values. Type to search all of them.`;
    note.textContent = isCut(groups) ? cut : found.firstChild ? "" : "Nothing matches.";
  };
  draw(first);
  onTyped(input, signal, () => {
    void latest.run((asking) => find(api.until(asking), input.value.trim()), draw);
  });
  input.focus();
}

export function remoteDropdown(api: Api, list: List): HTMLElement {
  const { label, none, current = "", find, onChange } = list;
  let loaded: Groups = [];
  const control = dropdown(label, [["", none]], current, (value, select) => {
    if (value !== SEARCH) {
      onChange(value);
      return;
    }
    select.value = current;
    openSearch(api, list, loaded);
  });
  const select = control.lastElementChild as HTMLSelectElement;
  const option = ({ value, title }: Choice): HTMLElement => h("option", { value }, title);
  later(select, find(api, ""), (groups) => {
    loaded = groups;
    const lists = groups.map(([heading, all]) => {
      const options = all.slice(0, MOST_CHOICES).map(option);
      const cut = all.length > MOST_CHOICES ? ` (${count(MOST_CHOICES)} of more)` : "";
      return heading ? all.length > 0 && h("optgroup", { label: heading + cut }, options) : options;
    });
    const search = { value: SEARCH, title: `Only ${count(MOST_CHOICES)} are listed. Search all…` };
    fill(select, option({ value: "", title: none }), isCut(groups) && option(search), lists);
    if (![...select.options].some(({ value }) => value === current))
      select.append(option({ value: current, title: current }));
    select.value = current;
  });
  return control;
}
