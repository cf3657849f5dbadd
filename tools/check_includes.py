#!/usr/bin/env python3
"""Checks that the product's includes point one way. Run it from the top of the checkout.

A folder may include its own headers and those of the folders below it, so no circle between folders
can form. A subfolder counts as part of its folder, and include/jvmpulse/X as core/X. Modules may
not form a circle either; a module is X.c, X_sigsafe.c and X.h.
"""

import graphlib
import itertools
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

# Each part's folders, from low to high. Those in one string may not include each other, and "."
# stands for the files at the top of the part. The agent and the collector are both above core.
LAYERS = {
    "core": [".", "model", "formats"],
    "agent": [
        "support",
        "settings",
        "arch",
        "stacks",
        "jvm",
        "hotspot",
        "sampling",
        "calls",
        "bytecode",
        "hooks",
        "integrations profilers ship",
        "runtime",
        ".",
    ],
    "collector": [
        "support",
        "select",
        "rollup",
        "store files",
        "control kafka",
        "query",
        "web",
        "render",
        "http",
        "cli",
    ],
}
# The folders that the build passes to the compiler with -I.
INCLUDE_ROOTS = {
    "core": ["include"],
    "agent": ["agent", "include"],
    "collector": ["collector", "collector/web", "include"],
}
# The headers that a folder must not reach, directly or through other headers.
BANNED_HEADERS = {"core/model": "jansson.h"}
NOT_PRODUCT = ("agent/sysroot/", "collector/web/node_modules/")

RANKS = {
    os.path.normpath(f"{part}/{name}"): rank
    for part, layers in LAYERS.items()
    for rank, layer in enumerate(layers)
    for name in layer.split()
}
DIRECTIVE = re.compile(r'\s*#\s*include\s*(["<])([^">]+)[">]')


class Include(NamedTuple):
    place: str  # FILE:LINE
    name: str  # As written.
    target: str | None  # None for a header that is generated or comes from a library.


Sources = dict[str, list[Include]]


def module_of(path: str) -> str:
    return re.sub(r"(_sigsafe)?\.[ch]$", "", re.sub("^include/jvmpulse/", "core/", path))


def folder_of(path: str) -> str:
    return "/".join(module_of(path).split("/")[:-1][:2])


def part_of(path: str) -> str:
    return module_of(path).split("/")[0]


def read_includes(path: str) -> Iterator[Include]:
    """Like the compiler, looks for a quoted name beside the file first, and then in the roots."""
    roots = INCLUDE_ROOTS.get(part_of(path), [])
    for number, line in enumerate(Path(path).read_text("utf-8").splitlines(), 1):
        if match := DIRECTIVE.match(line):
            quote, name = match.groups()
            folders = [os.path.dirname(path), *roots] if quote == '"' else roots
            candidates = (os.path.normpath(os.path.join(folder, name)) for folder in folders)
            yield Include(f"{path}:{number}", name, next(filter(os.path.isfile, candidates), None))


def read_sources() -> Sources:
    paths = (str(path) for top in ("include", *LAYERS) for path in Path(top).rglob("*.[ch]"))
    return {
        path: list(read_includes(path))
        for path in sorted(paths)
        if not path.startswith(NOT_PRODUCT)
    }


def may_include(path: str, target: str) -> bool:
    own, other = folder_of(path), folder_of(target)
    if other not in RANKS:
        return False
    if part_of(path) != part_of(target):
        return part_of(target) == "core"
    return other == own or RANKS[other] < RANKS[own]


def wrong_directions(sources: Sources) -> Iterator[str]:
    for folder in sorted(set(map(folder_of, sources)) - set(RANKS)):
        yield f"{folder}/ is not in LAYERS, in tools/check_includes.py"
    for path, includes in sources.items():
        for place, _, target in includes:
            if target and folder_of(path) in RANKS and not may_include(path, target):
                yield f"{place}: {target} is not in a folder below {folder_of(path)}/"


def banned_headers(sources: Sources) -> Iterator[str]:
    for path in sources:
        banned = BANNED_HEADERS.get(folder_of(path))
        reached = [path] if banned else []
        for file in reached:  # The list grows as the loop runs.
            for place, name, target in sources.get(file, []):
                if name == banned:
                    yield f"{place}: {path} must not reach {banned}"
                elif target and target not in reached:
                    reached.append(target)


def circles(sources: Sources) -> Iterator[str]:
    """Takes each circle's edges out of the graph once it is reported, and looks for the next."""
    graph: dict[str, dict[str, str]] = {module_of(path): {} for path in sources}
    for path, includes in sources.items():
        for place, _, target in includes:
            if target and module_of(target) != module_of(path):
                graph[module_of(path)].setdefault(module_of(target), place)
    while True:
        try:
            graphlib.TopologicalSorter(graph).prepare()
            return
        except graphlib.CycleError as error:
            modules = error.args[1][::-1]
            places = [graph[a].pop(b) for a, b in itertools.pairwise(modules)]
            yield f"circle: {' -> '.join(modules)} ({', '.join(places)})"


def main() -> None:
    sources = read_sources()
    if not sources:
        sys.exit("found no C files; run this from the top of the checkout")
    findings = [*wrong_directions(sources), *banned_headers(sources), *circles(sources)]
    sys.exit("\n".join(findings) or None)


if __name__ == "__main__":
    main()
