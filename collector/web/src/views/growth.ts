// Where the heap or native memory has grown over the range.
import { declared } from "../declarations";
import { signed } from "../flame/amounts";
import { brush } from "../flame/brush";
import { kindControls, noSamples } from "../flame/controls";
import { type Kind, kindOf } from "../flame/kinds";
import { chips, filterControl, processControls, Scope, timeControl } from "../flame/scope";
import { count, plural } from "../format";
import { hourlyRate, siteList } from "../growth/sites";
import type { Growth } from "../growth/types";
import { navigate } from "../router";
import { card, type Child, h, link, stat } from "../ui/dom";
import { field } from "../ui/selection";
import { emptyState } from "../ui/states";
import type { Context, View } from "../view";

const SITES = 50;
const MEANING =
  "What each site gained, measured in each process and then summed. A site is the innermost method of a stack that is outside the JDK and common libraries.";

/** The default kind is the first level. */
function withLevel(context: Context): Context {
  const { route } = context;
  const kind = route.get("kind") || (declared.kinds.find(({ level }) => level)?.name ?? null);
  return { ...context, route: route.with({ kind }) };
}

function ownControl({ route }: Context): HTMLElement {
  const input = h("input", { id: "own", type: "text", placeholder: "such as com.shop." });
  input.value = route.params.getAll("own").join(" ");
  input.addEventListener("change", () => navigate({ own: input.value.match(/\S+/g) }));
  return field("Your packages", input);
}

function nothingGained(growth: Growth, kind: Kind, context: Context): Child {
  if (growth.total.processes > 0)
    return emptyState(
      "Nothing has grown",
      `No site has gained in the ${plural(growth.profiles, "profile")} that were read.`,
    );
  if (growth.unmeasuredProcesses === 0) return noSamples(context, kind);
  return emptyState(
    "The range is too short",
    "A gain needs two profiles of one process, and this range has only one. Choose a longer range.",
  );
}

function totals({ total, processes, unmeasuredProcesses, sites }: Growth, kind: Kind): Child {
  const { format } = kind;
  const growing = sites.filter(({ verdict }) => verdict === "growing");
  const [first] = growing;
  return h(
    "div.stats",
    stat("Gain", signed(total.gain, format), `from ${format(total.start)} to ${format(total.end)}`),
    stat(
      "Growing sites",
      count(growing.length) + (growing.length === SITES ? " or more" : ""),
      first && `the first by ${hourlyRate(first, format)} in one process`,
    ),
    stat(
      "Processes",
      count(processes),
      unmeasuredProcesses > 0 && `and ${count(unmeasuredProcesses)} with only one profile`,
    ),
  );
}

export const growthView: View = {
  title: "Growth",

  controls(given) {
    const context = withLevel(given);
    const scope = new Scope(context.route);
    return [
      h(
        "div.controls",
        kindControls(context, ({ level }) => level),
        processControls(context, scope),
        filterControl(context, scope),
        timeControl(scope),
        ownControl(context),
      ),
      h("div.narrowing", chips(context, scope)),
    ];
  },

  async content(given) {
    const context = withLevel(given);
    const { route, api } = context;
    const scope = new Scope(route);
    const kind = await kindOf(context);
    const growth = await api.get<Growth>("growth", {
      ...scope.query,
      kind: kind.name,
      own: route.params.getAll("own"),
      limit: String(SITES),
    });
    const timeline = h("section.card", h("p.meaning.lead", MEANING), brush(context, scope));
    if (growth.sites.length === 0) return [timeline, nothingGained(growth, kind, context)];
    return [
      timeline,
      totals(growth, kind),
      card(
        "Sites that gained",
        [
          growth.omittedSites > 0 && `${count(growth.omittedSites)} more are not listed · `,
          link(route.to("profile", { kind: kind.name }), "Flame graph"),
        ],
        siteList(growth.sites, kind, context),
      ),
    ];
  },
};
