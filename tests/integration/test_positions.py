"""Compiled code between safepoints is charged to the right method."""

import pytest

from support.collector import Profile, jvmpulse
from support.jvm import read_records

OPTIONS = "file=out.jsonl,cpu=2ms"
UNLOCK = "-XX:+UnlockDiagnosticVMOptions"


def cpu_profile(result, *flags):
    recording = result.cwd / "out.jsonl"
    return Profile.parse(jvmpulse("profile", recording, "--format", "collapsed", *flags).stdout)


def last_status(result):
    return read_records(result.cwd / "out.jsonl", "AgentStatus")[-1]


def test_a_loop_is_not_charged_to_the_boxing_beside_it(java):
    flags = ["-Xbatch", UNLOCK, "-XX:+LogCompilation", "-XX:LogFile=jit.log"]
    result = java.run("Boxed", options=OPTIONS, jvm_flags=flags)
    if java.jdk.version >= 17:  # Older ones inline this boxing at once.
        assert "<late_inline" in (result.cwd / "jit.log").read_text()
    rows = cpu_profile(result).through("Boxed.row")
    assert rows.under("Boxed.scramble") > 0.9 * rows.total > 0, rows.leaves()


@pytest.mark.one_jdk
@pytest.mark.parametrize(
    ("option", "flag", "why_off"),
    [
        ("on", None, None),
        ("off", None, "exact_positions is off"),
        ("on", "-XX:-DebugNonSafepoints", "-XX:-DebugNonSafepoints"),
        ("off", "-XX:+DebugNonSafepoints", None),
    ],
)
@pytest.mark.all_only
def test_the_jvms_flag_wins_over_the_option(java, option, flag, why_off):
    flags = ["-Xbatch", UNLOCK, flag] if flag else ["-Xbatch"]
    result = java.run("Inlined", options=f"{OPTIONS},exact_positions={option}", jvm_flags=flags)
    outer = cpu_profile(result).through("Inlined.outer")
    share = outer.under("Inlined.divide") / outer.total
    status = last_status(result)
    if why_off:
        assert why_off in status["off"]["exactPositions"]
        assert share < 0.5
    else:
        assert "exactPositions" not in status["off"]
        assert share > 0.8
    overruled = any("exact_positions=off has no effect" in line for line in status["warnings"])
    assert overruled == (option == "off" and not why_off)
