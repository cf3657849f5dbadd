// The kind of profile that a view shows.
import { declared, type KindRow } from "../declarations";
import { bytes, count, type Format, nanos } from "../format";
import { type Route, selectsProcesses } from "../router";
import type { Context } from "../view";

export interface Kind extends KindRow {
  format: Format;
}

const FORMATS = new Map([
  ["nanoseconds", nanos],
  ["bytes", bytes],
]);

/** A scaled count, such as a baseline's bound, has a fraction that means nothing. */
const wholeCount: Format = (value) => count(Math.round(value));

/** The waits for locks, by the stack that waited and by the stack that held the lock. */
export const LOCK_SIDES = new Map([
  ["lock", "Who waited"],
  ["holder", "Who held the lock"],
]);

/** The CPU time of PySpark's workers. */
export const PYTHON = "python";

/** A kind that any JVM can have. The others are offered only where the selection has them. */
export const isCommon = (kind: KindRow): boolean => kind.declared && kind.name !== PYTHON;

/** Samples by what the thread was doing. The names are those of the HTTP API. */
export const STATES = [
  { name: "", title: "Full" },
  { name: "on_cpu", title: "On CPU", measure: "of runnable thread time" },
  { name: "off_cpu", title: "Off CPU", measure: "of waiting thread time" },
];

export function toKind(row: KindRow, state = ""): Kind {
  const measure = STATES.find(({ name }) => name === state)?.measure ?? row.measure;
  return { ...row, measure, format: FORMATS.get(row.unit) ?? wholeCount };
}

export const kindName = (route: Route): string =>
  route.get("kind") || (declared.kinds[0]?.name ?? "");

/**
 * The declared kinds, and any others that the selected processes have sent. The kind in the URL
 * stays on offer where the filters leave none of its samples.
 */
export async function kindsOf({ api, route }: Context): Promise<KindRow[]> {
  const isWanted = ({ name }: KindRow): boolean => name === kindName(route);
  const where = route.where.filter(selectsProcesses);
  const rows = await api.get<KindRow[]>("kinds", { ...route.selection, where });
  if (rows.some(isWanted)) return rows;
  return [...rows, ...(await api.get<KindRow[]>("kinds")).filter(isWanted)];
}

/** The kind that the URL asks for. Only one that is not declared waits for a look at the store. */
export async function kindOf(context: Context): Promise<Kind> {
  const { route } = context;
  const isWanted = ({ name }: KindRow): boolean => name === kindName(route);
  const row = declared.kinds.find(isWanted) ?? (await kindsOf(context)).find(isWanted);
  if (!row) throw new Error(`There is no kind of profile called ${kindName(route)}.`);
  return toKind(row, route.get("state"));
}
