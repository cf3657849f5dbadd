// The ranked sites. Each opens to its stacks.
import { signed } from "../flame/amounts";
import type { Kind } from "../flame/kinds";
import { count, type Format, plural, UNKNOWN } from "../format";
import { type Child, facts, h, link } from "../ui/dom";
import { frameName, stackList } from "../ui/stack";
import type { Context } from "../view";
import type { Course, Site, Verdict } from "./types";

const FRAMES_AT_FIRST = 10;
const HEADINGS = ["Site", "Verdict", "Trend", "Gain", "Start", "End", "Rate"];
const SVG = "http://www.w3.org/2000/svg";

const VERDICTS: Record<Verdict, { look: string; meaning: string }> = {
  growing: { look: "failed", meaning: "It was still gaining in the second half of the time." },
  levelled: { look: "", meaning: "It gained early or in one step, as a cache does." },
  new: {
    look: "warning",
    meaning:
      "It is counted from the start of a process that has too few profiles to tell a leak from its start-up.",
  },
  unclear: { look: "", meaning: "Sampling or uncollected garbage could explain it." },
};

export const hourlyRate = ({ gainPerSecond }: Course, format: Format): string =>
  `${signed(3600 * gainPerSecond, format)}/h`;

/** From nothing to the highest value. */
function sparkline({ trend }: Course, format: Format): Element {
  const top = Math.max(...trend, 1);
  const points = trend.map((value, i) => `${i},${1 - value / top}`).join(" ");
  const shape = (tag: string, attributes: Record<string, string>): Element => {
    const element = document.createElementNS(SVG, tag);
    for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
    return element;
  };
  const svg = shape("svg", {
    class: "sparkline",
    viewBox: `0 0 ${trend.length - 1} 1`,
    preserveAspectRatio: "none",
    role: "img",
    "aria-label": `From ${format(trend[0] ?? 0)} to ${format(trend.at(-1) ?? 0)}`,
  });
  svg.append(
    shape("polygon", { points: `0,1 ${points} ${trend.length - 1},1` }),
    shape("polyline", { points }),
  );
  return svg;
}

function inside(site: Site, kind: Kind, { route, names }: Context): Child {
  const { format } = kind;
  const stacks = site.stacks.map(({ gain, start, end, frames }) => {
    const note = h("span.note", `from ${format(start)} to ${format(end)}`);
    const toSite = frames.length - frames.lastIndexOf(site.caller ?? site.site);
    return h(
      "li",
      h("p", h("strong", signed(gain, format)), " ", note),
      stackList(frames, Math.max(FRAMES_AT_FIRST, toSite)),
    );
  });
  const isShared = site.processes > 1;
  const graph = { kind: kind.name, search: site.caller ?? site.site };
  return h(
    "div.stack.padded",
    facts([
      ["Verdict", VERDICTS[site.verdict].meaning],
      ["Noise", `Sampling and garbage could explain a gain of ${format(site.noise)}.`],
      [
        "Growing in",
        isShared && `${count(site.growingProcesses)} of ${count(site.processes)} processes`,
      ],
      [isShared ? "Most in" : "Process", names.link(site.processUuid)],
    ]),
    h("nav.links", link(route.to("profile", graph), "Show in the flame graph")),
    site.stackCount > stacks.length &&
      h("p.note", `The first ${stacks.length} of ${plural(site.stackCount, "stack")} that gained.`),
    h("ol.cycle", stacks),
  );
}

function row(site: Site, isOpen: boolean, kind: Kind, context: Context): HTMLElement {
  const { format } = kind;
  const { look, meaning } = VERDICTS[site.verdict];
  const summary = h(
    `summary.site.${site.verdict}`,
    h(
      "span.name",
      frameName(site.site),
      site.caller && [h("span.note", " under "), frameName(site.caller)],
      site.otherCallers && h("span.note", " under other callers"),
    ),
    h("span", h("span", { class: `badge ${look}`, title: meaning }, site.verdict)),
    sparkline(site, format),
    h("strong.number", signed(site.gain, format)),
    h("span.number", format(site.start)),
    h("span.number", format(site.end)),
    h("span.number", site.verdict === "growing" ? hourlyRate(site, format) : UNKNOWN),
  );
  const details = h("details", summary);
  const draw = (): void => details.append(h("div", inside(site, kind, context)));
  details.open = isOpen;
  if (isOpen) draw();
  else details.addEventListener("toggle", draw, { once: true });
  return details;
}

export function siteList(sites: Site[], kind: Kind, context: Context): HTMLElement {
  const headings = HEADINGS.map((title, i) => h(i > 2 ? "span.number" : "span", title));
  return h(
    "div.sites",
    h("div.site.note", { "aria-hidden": "true" }, headings),
    sites.map((site, i) => row(site, i === 0 && site.verdict !== "unclear", kind, context)),
  );
}
