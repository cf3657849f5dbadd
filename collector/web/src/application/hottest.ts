// The methods in which a task spent the most, beside what its siblings spent in them.
import type { Kind } from "../flame/kinds";
import { originOf } from "../flame/names";
import type { Node, Tree } from "../flame/source";
import { namesTo, type Place, selfValue } from "../flame/tree";
import { percent } from "../format";
import type { Route } from "../router";
import { card, type Child, h, link } from "../ui/dom";
import { frameName } from "../ui/stack";
import { type Column, meter, table } from "../ui/table";

const MOST_METHODS = 4;
/** The user's own methods are listed even if they are not among those. */
const MOST_OWN = 3;
const LEAST_SHARE = 0.01;

interface Method {
  /** Where it has the most. */
  place: Place;
  value: number;
  /** The part of that in each frame in which its stacks end. */
  leaves: Map<string, number>;
}

/**
 * A stack counts for its innermost method that is the user's or Spark's, so that a method's calls
 * into the JDK and libraries are its own cost. A stack without one counts for its last frame.
 */
function methodsOf(root: Node): Map<string, Method> {
  const methods = new Map<string, Method>();
  const pending: [place: Place, charged?: Place][] = [[{ node: root }]];
  for (let next = pending.pop(); next; next = pending.pop()) {
    const [place, caller] = next;
    const { node } = place;
    const charged = originOf(node) === "library" ? caller : place;
    for (const child of node.children ?? [])
      pending.push([{ node: child, parent: place }, charged]);
    const self = selfValue(node);
    if (self <= 0 || !place.parent) continue;
    const at = charged ?? place;
    const method = methods.get(at.node.name) ?? {
      place: at,
      value: 0,
      leaves: new Map<string, number>(),
    };
    methods.set(at.node.name, method);
    method.value += self;
    method.leaves.set(node.name, (method.leaves.get(node.name) ?? 0) + self);
    if (at.node.value > method.place.node.value) method.place = at;
  }
  return methods;
}

const isOwn = ({ place }: Method): boolean => originOf(place.node) === "own";

function methodCell(method: Method, route: Route): Child {
  const { place, value, leaves } = method;
  const { name } = place.node;
  const [callee] = [...leaves].find(([leaf, part]) => leaf !== name && part > value / 2) ?? [];
  return [
    link(route.with({ zoom: namesTo(place), reverse: null }), frameName(name)),
    isOwn(method) && [" ", h("span.badge.own", "your code")],
    callee && h("div.note", "mostly in ", frameName(callee)),
  ];
}

/** `others` is the number of siblings, if it is known. */
export function hottestMethods(
  task: Tree,
  siblings: Tree,
  others: number | undefined,
  kind: Kind,
  route: Route,
): Child {
  const ranked = [...methodsOf(task.data).values()]
    .sort((a, b) => b.value - a.value)
    .filter(({ value }, rank) => rank === 0 || value >= LEAST_SHARE * task.total);
  const own = ranked.filter(isOwn).slice(0, MOST_OWN);
  const rows = ranked.filter((method, rank) => rank < MOST_METHODS || own.includes(method));
  const elsewhere = methodsOf(siblings.data);
  const amount = (value: number, total: number, tasks = 1): Child =>
    meter(value / total, [kind.format(value / tasks), " ", h("span.note", percent(value / total))]);
  const inSiblings: Column<Method> = {
    title: others ? "In a sibling, on average" : "In all its siblings",
    numeric: true,
    cell: ({ place }) =>
      amount(elsewhere.get(place.node.name)?.value ?? 0, siblings.total, others || 1),
  };
  const columns: Column<Method>[] = [
    { title: "Method", cell: (method) => methodCell(method, route) },
    { title: "In this task", numeric: true, cell: ({ value }) => amount(value, task.total) },
    ...(siblings.total > 0 ? [inSiblings] : []),
  ];
  return (
    rows.length > 0 &&
    card(
      "Hottest methods",
      "Each with its calls into the JDK and libraries. Choose one to zoom to it.",
      table(rows, columns, { name: "hottest methods", order: "" }),
    )
  );
}
