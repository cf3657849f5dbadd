// How far back the collector has data at each resolution.
import type { Api } from "../api";
import { ago, dateTime } from "../format";
import { MINUTE } from "../range";
import { fill, h, later } from "./dom";

interface Resolution {
  name: string;
  spanMillis: number;
  fromMillis: number | null;
}

/** It changes slowly, so views share an answer. */
let known: { askedMillis: number; resolutions: Resolution[] } | undefined;

async function load(api: Api): Promise<Resolution[]> {
  if (!known || Date.now() - known.askedMillis > MINUTE)
    known = { askedMillis: Date.now(), resolutions: await api.get<Resolution[]>("resolutions") };
  return known.resolutions;
}

export function reachNote(api: Api): HTMLElement {
  const note = h("p.note.reach");
  later(note, load(api), (resolutions) => {
    const parts = resolutions.flatMap(({ name, spanMillis, fromMillis }) => {
      if (fromMillis === null) return [];
      const what = spanMillis > 0 ? `${name} rollups` : "raw records";
      return h("span", { title: dateTime(fromMillis) }, `${what} ${ago(fromMillis)}`);
    });
    fill(
      note,
      parts.map((part, i) => [i > 0 ? " · " : "Oldest data: ", part]),
    );
  });
  return note;
}
