// The kind of profile that a view shows.
import { declared, type KindRow } from "../declarations";
import { bytes, count, type Format, nanos } from "../format";
import type { Route } from "../router";
import type { Context } from "../view";

export interface Kind extends KindRow {
  format: Format;
}

const FORMATS = new Map([
  ["nanoseconds", nanos],
  ["bytes", bytes],
]);

/** Samples by what the thread was doing. The names are those of the HTTP API. */
export const STATES = [
  { name: "", title: "Full" },
  { name: "on_cpu", title: "On CPU", measure: "of runnable thread time" },
  { name: "off_cpu", title: "Off CPU", measure: "of waiting thread time" },
];

export function toKind(row: KindRow, state = ""): Kind {
  const measure = STATES.find(({ name }) => name === state)?.measure ?? row.measure;
  return { ...row, measure, format: FORMATS.get(row.unit) ?? count };
}

export const kindName = (route: Route): string =>
  route.get("kind") || (declared.kinds[0]?.name ?? "");

/** The kind that the URL asks for. Only one that is not declared waits for a look at the store. */
export async function kindOf({ api, route }: Context): Promise<Kind> {
  const isWanted = ({ name }: KindRow): boolean => name === kindName(route);
  const row = declared.kinds.find(isWanted) ?? (await api.kinds()).find(isWanted);
  if (!row) throw new Error(`There is no kind of profile called ${kindName(route)}.`);
  return toKind(row, route.get("state"));
}
