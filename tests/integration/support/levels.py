"""Made-up profiles of a level, whose growth is known."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from support.records import Record, encode_stacks, record

MIB = 1 << 20
# A stack, as its frames with spaces between them, and the MiB that it holds in each window.
Sites = Mapping[str, Callable[[int], float]]


def level_profile(stacks: Mapping[str, float], grain: int = MIB // 2) -> Record:
    """Frames without a dot are native, and a last one that ends in [] is a class."""
    held = {stack: round(mib * MIB) for stack, mib in stacks.items() if mib > 0}
    fields = encode_stacks((stack.split(" "), held[stack], {"thread": "main"}) for stack in held)
    numbers = fields["samples"].split()
    numbers[3::4] = [str(max(1, weight // grain)) for weight in held.values()]
    types = ["c" if name.endswith("[]") else "nj"["." in name] for name in fields["frames"]]
    return fields | {"samples": " ".join(numbers), "frameTypes": "".join(types)}


def life(
    process: str, windows: int, sites: Sites, offset: int = 0, every: int = 10_000, **fields: Any
) -> Iterator[Record]:
    """A process's profiles of `live`, one every so many milliseconds."""
    for window in range(windows):
        stacks = level_profile({stack: held(window) for stack, held in sites.items()})
        own = {"kind": "live", **stacks, **fields}
        yield record(process, window, "Profile", offset + window * every, **own)
