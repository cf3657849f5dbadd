"""A sample carries the task that its thread ran at that moment."""

import pytest
from pytest import approx

from support.collector import jvmpulse
from support.jvm import read_records

POOL = "Executor task launch worker"
MILLIS = 1_000_000


class Run:
    def __init__(self, java, collector, mode, options):
        self.collector = collector
        self.service = f"{mode}-{java.jdk}"
        destinations = f"collector={collector.url},file=out.jsonl,service={self.service}"
        result = java.run("PooledTasks", mode, options=f"{destinations},{options}")
        self.measured = result.measured
        self.file = result.cwd / "out.jsonl"

    def profile(self, kind, by=None, **where):
        return self.collector.profile(kind, by, service=self.service, **where)


@pytest.fixture(scope="module")
def stages(java, collector):
    return Run(java, collector, "stages", "interval=1s,wall=20ms,alloc=32k,live=on")


def test_each_kind_charges_the_stage_that_ran(stages):
    cpu = stages.profile("cpu", "task", stage=1).roots()
    assert cpu == {"[task=7]": approx(stages.measured["stage1.cpu"], rel=0.1)}
    assert stages.profile("cpu", stage=2).total < 50 * MILLIS
    # Each end of a stage is off by up to one round, and rounds slow down as the busy stage does.
    slack = 200 * MILLIS + 0.1 * stages.measured["stage1.wall"]
    for stage in (1, 2, 3, 4):
        wall = stages.profile("wall", stage=stage).total
        assert wall == approx(stages.measured[f"stage{stage}.wall"], abs=slack)
    lock = stages.profile("lock", stage=3).total
    assert lock == approx(stages.measured["stage3.wall"], rel=0.2)
    alloc = stages.profile("alloc", stage=4).total
    assert alloc == approx(stages.measured["stage4.alloc"], rel=0.1)


@pytest.mark.min_jdk(11)
def test_live_objects_keep_the_stage_that_made_them(stages):
    assert stages.profile("live", stage=4).total == approx(30_000 * 1040, rel=0.25)


def test_an_idle_thread_is_not_charged_to_its_last_task(stages):
    idle = stages.profile("wall", "stage", thread=POOL).through("ThreadPoolExecutor.getTask")
    assert set(idle.roots()) == {"[stage=]"}
    assert idle.total > 0.7 * stages.measured["idle"]


def test_an_operator_has_its_source_thread_and_not_its_helpers(stages):
    (operator,) = stages.profile("cpu", "operator", subtask=2).roots()
    assert operator.startswith("[operator=head0") and operator.endswith("0tail]")
    assert stages.profile("cpu", "thread", subtask=2).roots() == {
        "[thread=Flink task]": approx(stages.measured["operator.cpu"], rel=0.25),
        "[thread=Legacy Source Thread]": approx(stages.measured["source.cpu"], rel=0.25),
    }
    assert set(stages.profile("cpu", "operator", thread="OutputFlusher").roots()) == {"[operator=]"}


@pytest.mark.one_jdk
@pytest.mark.min_jdk(11)
@pytest.mark.all_only
def test_a_million_tasks_lose_only_their_task_labels(java, collector):
    run = Run(java, collector, "million", "interval=1h,alloc=16k")
    for stage in (1, 2, 3, 4):
        for kind in ("cpu", "alloc"):
            total = run.profile(kind, stage=stage).total
            assert total == approx(run.measured[f"stage{stage}.{kind}"], rel=0.15)
    assert run.profile("alloc", task="[other]").total > 0

    profiles = read_records(run.file, "Profile")
    assert max(len(profile["labelSets"]) for profile in profiles) < 1100
    dropped = read_records(run.file, "AgentStatus")[-1]["dropped"]
    assert set(dropped) == {"taskLabels"} and dropped["taskLabels"] > 10_000
    assert len(jvmpulse("labels", run.file).stdout.splitlines()) < 300
