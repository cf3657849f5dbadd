"""Loads the page's views in a browser, each as the first thing that a collector is asked."""

import statistics
import urllib.parse
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from playwright.sync_api import Browser, Error, Response

from fleet_store import MIB, Store
from support.browser import new_page

# What the page sends for a graph 1,280 pixels wide.
MIN_WIDTH = "0.0781"
ZOOM_SHARE = 0.02
QUIET_MILLIS = 150
# Notes when the frame after the latest change of the page was painted, and counts open requests.
WATCH = """
window.watch = { drawnAt: 0, unpainted: 0, requests: 0 };
new MutationObserver(() => {
  watch.unpainted++;
  requestAnimationFrame(() => setTimeout(() => {
    watch.unpainted--;
    watch.drawnAt = performance.now();
  }));
}).observe(document, { childList: true, subtree: true, attributeFilter: ["aria-busy"] });
const plainFetch = fetch;
window.fetch = async (...request) => {
  watch.requests++;
  try {
    const reply = await plainFetch(...request);
    await reply.clone().arrayBuffer();
    return reply;
  } finally {
    watch.requests--;
  }
};
"""
# Resolves with the time and the bytes, once nothing is awaited and nothing has changed for a while.
LOADED = """async (quiet) => {
  const patience = performance.now() + 120000;
  while (performance.now() < patience) {
    await new Promise((resume) => setTimeout(resume, 50));
    const entries = performance.getEntries().filter((entry) => "transferSize" in entry);
    const last = Math.max(watch.drawnAt, ...entries.map((entry) => entry.responseEnd));
    const isBusy = watch.requests || watch.unpainted || document.querySelector("[aria-busy=true]");
    if (!isBusy && document.querySelector("main") && performance.now() > last + quiet)
      return [last, entries.reduce((sum, entry) => sum + entry.transferSize, 0)];
  }
  throw new Error("it was not drawn in two minutes");
}"""


@dataclass(frozen=True)
class Range:
    start: int
    end: int

    @property
    def parameters(self) -> dict[str, int]:
        return {"from": self.start, "to": self.end}


@dataclass
class Load:
    seconds: float
    cpu_seconds: float
    downloaded_mib: float
    peak_mib: float
    requests: int
    faults: list[str]


def address(view: str, parameters: dict[str, Any]) -> str:
    return f"#/{view}?{urllib.parse.urlencode(parameters, doseq=True)}"


def filters(where: dict[str, object]) -> list[str]:
    return [f"{key}={value}" for key, value in where.items()]


def inner_nodes(node: dict[str, Any], path: list[str]) -> Iterator[tuple[int, list[str]]]:
    for child in node["children"]:
        if child["children"]:
            yield child["value"], [*path, child["name"]]
            yield from inner_nodes(child, [*path, child["name"]])


def graph(store: Store, where: dict[str, object], span: Range) -> Any:
    shape = {"format": "tree", "min-width": MIN_WIDTH, "resolution": "auto"}
    return store.ask("profile", where, kind="cpu", **shape, **span.parameters)


def zoom_path(tree: dict[str, Any]) -> list[str]:
    """To the node whose share of the graph is nearest to ZOOM_SHARE."""
    wanted = tree["total"] * ZOOM_SHARE
    return min(inner_nodes(tree["data"], []), key=lambda node: abs(node[0] - wanted))[1]


def views(
    where: dict[str, object], app: str | None, process: str, span: Range, zoom: list[str]
) -> dict[str, str]:
    whole = {"where": filters(where), **span.parameters}
    middle = (span.start + span.end) // 120_000 * 60_000
    halves = {"from": middle, "base-where": filters(where)}
    halves |= {"base-from": span.start, "base-to": middle}
    ragged = {"from": span.start + 20_000, "to": span.end - 20_000}
    addresses = {
        "processes": address("processes", span.parameters),
        "flame graph": address("profile", whole),
        "edges in a minute": address("profile", whole | ragged),
        "search": address("profile", whole | {"search": zoom[-1]}),
        "zoom": address("profile", whole | {"zoom": zoom}),
        "compare": address("compare", whole | halves),
        "methods": address("methods", whole),
        "methods by process": address("methods", whole | {"by": "process"}),
        "stacks": address("stacks", whole),
        "process": address("process", whole | {"where": f"process={process}"}),
    }
    if app:
        addresses["applications"] = address("applications", span.parameters)
        addresses["application"] = address("applications", whole | {"where": f"appId={app}"})
    return addresses


def load_once(browser: Browser, store: Store, view: str) -> Load:
    store.restart()
    replies: list[Response] = []
    faults: list[str] = []
    with new_page(browser) as page:
        page.goto(f"{store.collector.url}/healthz")  # Has the browser start the tab's process.
        page.on("response", lambda reply: replies.append(reply))
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.add_init_script(WATCH)
        before = sum(store.cpu_seconds())
        page.goto(f"{store.collector.url}/{view}", wait_until="commit")
        try:
            millis, size = page.evaluate(LOADED, QUIET_MILLIS)
        except Error as error:
            millis, size = float("inf"), 0
            faults.append(error.message)
        cpu = sum(store.cpu_seconds()) - before
        faults += [f"{reply.status} for {reply.url}" for reply in replies if not reply.ok]
        # Every view that is measured has data, so an empty one is as wrong as a failed one.
        faults += page.locator("main .state:visible").all_inner_texts()
    return Load(millis / 1000, cpu, size / MIB, store.peak_mib(), len(replies), faults)


def load(browser: Browser, store: Store, view: str, runs: int) -> Load:
    """The median times, and the worst of the rest."""
    loads = [load_once(browser, store, view) for _ in range(runs)]
    return Load(
        statistics.median(each.seconds for each in loads),
        statistics.median(each.cpu_seconds for each in loads),
        max(each.downloaded_mib for each in loads),
        max(each.peak_mib for each in loads),
        max(each.requests for each in loads),
        [fault for each in loads for fault in each.faults],
    )
