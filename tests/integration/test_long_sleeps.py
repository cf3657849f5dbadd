"""The wall profile looks less often at threads that have slept for long, and stays true."""

import pytest

from support.runs import Run


@pytest.mark.one_jdk
def test_brief_waits_after_long_sleeps_keep_their_weight(java, collector):
    # By then a thread is looked at once in about eight rounds, and a brief wait lasts three.
    run = Run(java, collector, "RareWaits", options="wall=10ms,interval=1h").finish()
    wall = run.profile("wall")
    assert wall.under("RareWaits.brief") == pytest.approx(run.measured["brief"], rel=0.1)
    assert wall.under("RareWaits.idle") == pytest.approx(run.measured["idle"], rel=0.05)
