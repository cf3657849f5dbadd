"""Questions to ask of a profile in collapsed form."""

from collections import Counter
from dataclasses import dataclass


@dataclass(frozen=True)
class Profile:
    """Weights by stack, root first. A frame matches its whole name or a dotted tail of it."""

    stacks: dict[tuple[str, ...], int]

    @classmethod
    def parse(cls, collapsed: str) -> "Profile":
        stacks: Counter[tuple[str, ...]] = Counter()
        for line in filter(None, collapsed.split("\n")):
            frames, _, weight = line.rpartition(" ")
            stacks[tuple(frames.split(";"))] += int(weight)
        return cls(dict(stacks))

    @property
    def total(self) -> int:
        return sum(self.stacks.values())

    def through(self, frame: str) -> "Profile":
        """The stacks that contain the frame."""
        return Profile(
            {
                stack: weight
                for stack, weight in self.stacks.items()
                if any(name == frame or name.endswith(f".{frame}") for name in stack)
            }
        )

    def under(self, frame: str) -> int:
        """The weight of the frame and all that it calls."""
        return self.through(frame).total

    def leaves(self) -> Counter[str]:
        return self._weights_at(-1)

    def roots(self) -> Counter[str]:
        return self._weights_at(0)

    def _weights_at(self, index: int) -> Counter[str]:
        weights: Counter[str] = Counter()
        for stack, weight in self.stacks.items():
            weights[stack[index]] += weight
        return weights
