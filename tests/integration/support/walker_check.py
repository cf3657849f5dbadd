"""Runs the hostile workloads under tests/walker, the agent that puts the stack walker on trial."""

from collections.abc import Sequence

from support import hostile
from support.jvm import Java, Result
from support.paths import BUILD

LIBRARY = BUILD / "tests/walker/libwalker_check.so"


def run_check(
    java: Java, check: str, amount: int, hazards: Sequence[str], jvm_flags: Sequence[str] = ()
) -> Result:
    """Ends the workloads once the check has done that amount."""
    flags = [f"-agentpath:{LIBRARY}={check},{amount}", "-Xmx256m", *hostile.EAGER_JIT, *jvm_flags]
    flags += [flag for hazard in hazards for flag in hostile.HAZARD_FLAGS.get(hazard, [])]
    with java.start(
        f"{hostile.PACKAGE}.Hostile", 1, *hazards, options=None, jvm_flags=flags
    ) as jvm:
        jvm.wait_for_output("checked.", 600)
        return jvm.wait()
