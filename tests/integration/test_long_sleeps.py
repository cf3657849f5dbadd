"""The wall profile looks less often at threads that have slept for long, and stays true."""

import pytest

from support.runs import Run

# After such a sleep a thread is looked at once in about eight rounds. A brief wait lasts three.
OPTIONS = "wall=10ms,cpu=2ms,interval=1h"


@pytest.mark.one_jdk
@pytest.mark.parametrize("then", ["wait", "exit"])
def test_brief_waits_after_long_sleeps_keep_their_weight(java, collector, then):
    run = Run(java, collector, "RareWaits", then, options=OPTIONS).finish()
    wall = run.profile("wall")
    assert wall.under("RareWaits.brief") == pytest.approx(run.measured["brief"], rel=0.1)
    assert wall.under("RareWaits.idle") == pytest.approx(run.measured["idle"], rel=0.05)


@pytest.mark.one_jdk
def test_brief_work_after_long_sleeps_keeps_its_weight(java, collector):
    run = Run(java, collector, "RareWaits", "work", options=OPTIONS).finish()
    seen = run.profile("wall").under("RareWaits.work")
    assert seen == pytest.approx(run.measured["work"], rel=0.25)
