"""The CPU engines: true totals from each, a sound choice among them, and no harm from any."""

import os
import re
from dataclasses import dataclass

import pytest

from support import confine, harness
from support.collector import jvmpulse
from support.jvm import Result, read_records
from support.profile import Profile

ENGINES = ["perf", "ctimer", "itimer"]
PRIVILEGE = "CAP_PERFMON"


def granted(engine):
    return "ctimer" if engine == "perf" and not confine.may_sample_kernel() else engine


def shares_for(engine):
    return "longShares" if engine == "itimer" else "shares"


@dataclass
class Run:
    result: Result

    @property
    def measured(self):
        return self.result.measured

    def records(self, record_type):
        return read_records(self.result.cwd / "out.jsonl", record_type)

    @property
    def status(self):
        return self.records("AgentStatus")[-1]

    def profile(self, *flags):
        file = str(self.result.cwd / "out.jsonl")
        return Profile.parse(jvmpulse("profile", file, "--format", "collapsed", *flags).stdout)

    def assert_true_time(self, method, tolerance=0.1):
        assert self.profile().under(method) == pytest.approx(self.measured[method], rel=tolerance)

    def assert_three_to_one(self):
        profile = self.profile()
        heavy, light = profile.under("heavy"), profile.under("light")
        assert heavy / (heavy + light) == pytest.approx(0.75, abs=0.05)
        self.assert_true_time("heavy")

    def assert_sums_to_process(self):
        """The last window's own cost comes after the profile's end, and before the reading."""
        used = self.records("CpuAndMemory")[-1]["processCpuTime"]
        assert self.profile().total == pytest.approx(used, rel=0.05)


@pytest.fixture(scope="module")
def run(java):
    def run_loads(loads, options="", **how):
        options = ",".join(filter(None, ["file=out.jsonl", options]))
        return Run(
            java.run(f"{harness.PACKAGE}.engines.Work", *loads.split(), options=options, **how)
        )

    return run_loads


@pytest.mark.parametrize("engine", ENGINES)
def test_each_engine_gives_the_known_shares(run, engine):
    shares = run(shares_for(engine), f"cpu_engine={engine}")
    assert shares.status["cpuEngine"] == granted(engine)
    assert ("kernelFrames" in shares.status["off"]) == (granted(engine) != "perf")
    shares.assert_three_to_one()


@pytest.mark.one_jdk
def test_without_root_the_shares_hold_with_no_option(run):
    shares = run("shares", launcher=confine.not_root())
    shares.assert_three_to_one()
    if confine.paranoid() > 1:
        assert shares.status["cpuEngine"] == "ctimer"
        assert re.search(f"{PRIVILEGE}|seccomp", shares.status["off"]["kernelFrames"])
    assert shares.result.stderr == ""


@pytest.mark.one_jdk
@pytest.mark.parametrize(
    ("denied", "asked", "used", "reason"),
    [
        ("perf-fatally", "auto", "ctimer", "seccomp"),
        ("perf", "perf", "ctimer", "denied"),
        ("timers", "auto", "itimer", "no timer"),
        ("timers", "ctimer", "itimer", "only cpu_engine=perf"),
    ],
)
def test_a_denied_engine_gives_way_to_the_next(run, denied, asked, used, reason):
    launcher = [*confine.denying(denied), *confine.not_root()]
    shares = run(shares_for(used), f"cpu_engine={asked}", launcher=launcher)
    assert shares.status["cpuEngine"] == used
    assert reason in shares.status["off"]["kernelFrames"]
    assert (f"cpu_engine={asked} does not work" in shares.result.stderr) == (asked != "auto")
    shares.assert_three_to_one()


def test_collector_and_compiler_threads_are_in_the_sum(run):
    garbage = run("garbage", jvm_flags=["-Xmx96m", "-XX:+UseG1GC"])
    garbage.assert_sums_to_process()
    profile = garbage.profile("--by", "thread")
    threads = profile.roots()
    for pattern in ("GC Thread|G1 |VM Thread", "C2 Compiler"):
        # JDK 8 leaves its own threads under the launcher's name.
        named = [name for name in threads if re.search(rf"{pattern}|=java\]", name)]
        assert sum(threads[name] for name in named) > 0.02 * profile.total
    assert threads["[thread=[ended]]"] < 0.05 * profile.total


def test_short_threads_are_in_the_sum_with_their_stacks(run):
    brief = run("shortThreads")
    brief.assert_sums_to_process()
    # Which of them meet a tick is chance, and more so when they wait for a core.
    assert brief.profile().under("brief") > 0.5 * brief.measured["brief"]


@pytest.mark.one_jdk
def test_what_living_threads_owe_at_the_exit_is_in_the_sum(run):
    run("lingerers", "wall=off").assert_sums_to_process()


@pytest.fixture(scope="module")
def system_calls(run):
    return run("systemCalls polls", "cpu=1ms,cpu_engine=perf")


def test_one_stack_runs_from_java_into_the_kernel(system_calls):
    if not confine.may_sample_kernel():
        assert re.search(f"{PRIVILEGE}|denied", system_calls.status["off"]["kernelFrames"])
        return
    reads = system_calls.profile().through("Natives.readZeros")
    whole = reads.through("Java_jvmpulse_harness_engines_Natives_readZeros").through("vfs_read_[k]")
    assert whole.total > 0.7 * reads.total
    assert all(stack[-1].endswith("_[k]") for stack in whole.stacks)
    assert system_calls.profile().through("betweenCalls").under("vfs_read_[k]") == 0


@pytest.mark.one_jdk
@pytest.mark.all_only
def test_kernel_frames_return_after_long_computing(run):
    profile = run("quiet systemCalls", "cpu=10ms,cpu_engine=perf").profile()
    reads = profile.through("Natives.readZeros")
    assert (reads.under("vfs_read_[k]") > 0.6 * reads.total) == confine.may_sample_kernel()


def test_kernel_time_stays_with_its_caller(system_calls):
    system_calls.assert_true_time("readZeros", tolerance=0.2)
    system_calls.assert_true_time("betweenCalls", tolerance=0.2)


def test_native_code_near_the_end_of_its_stack_survives_and_keeps_its_time(run):
    deep = run("stackEnd")
    assert deep.profile().under("[unsampled]") > 0.8 * deep.measured["deep"]
    assert deep.profile().under("Natives.spinNearStackEnd") < 0.2 * deep.measured["deep"]


def test_a_poll_that_does_not_retry_is_never_interrupted(system_calls):
    assert system_calls.measured["interrupted"] == 0


@pytest.mark.one_jdk
def test_perf_samples_between_the_kernels_ticks(run):
    shares = run("shares", "cpu=1ms,cpu_engine=perf")
    shares.assert_three_to_one()
    assert shares.status["cpuEngine"] == granted("perf")
    if confine.may_sample_kernel():
        assert shares.profile("--value", "samples").under("heavy") > 0.7 * 900


@pytest.mark.one_jdk
def test_a_thousand_threads_take_no_descriptors(run):
    crowd = run("crowd", "cpu=1ms", launcher=["prlimit", "--nofile=256"])
    assert crowd.measured["opened"] == 235
    assert crowd.status["dropped"] == {}
    crowd.assert_sums_to_process()
    sampled = crowd.profile("--by", "thread").through("inCrowd").roots()
    assert sampled["[thread=long]"] == pytest.approx(4e9, rel=0.15)
    # On a busy machine the scheduler starts many of these at one tick, and they end by the next.
    assert sampled["[thread=short]"] > 0.4 * (crowd.measured["inCrowd"] - 4e9)


@pytest.mark.one_jdk
def test_threads_without_a_timer_keep_their_weight(run):
    crowd = run("crowd", launcher=confine.few_signals(600))
    assert crowd.status["dropped"]["cpuTimers"] >= 700
    crowd.assert_sums_to_process()
    assert crowd.profile("--by", "thread").roots()["[thread=long]"] == pytest.approx(4e9, rel=0.1)


@pytest.mark.one_jdk
def test_the_jvms_of_one_user_leave_half_of_its_signals_to_the_application(java):
    how = {"options": "file=out.jsonl", "launcher": confine.few_signals(400)}
    jvms = [java.start(f"{harness.PACKAGE}.engines.OwnTimers", 250, **how) for _ in range(3)]
    for jvm in jvms:
        jvm.wait_for_output("ready")
    first, *others = [Run(jvm.wait()) for jvm in jvms]

    # The agents may each take the last few at the same moment.
    assert 180 <= first.measured["timers"] <= 210
    for each in (first, *others):
        refused = "RLIMIT_SIGPENDING" in each.status["off"].get("kernelFrames", "")
        assert refused or each.status["dropped"]["cpuTimers"] > 0


@pytest.mark.one_jdk
@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize(("period", "threads"), [("1ms", 500), ("10ms", 3000)])
@pytest.mark.all_only
def test_a_large_pool_of_brief_tasks_has_its_stacks(java, engine, period, threads):
    options = f"file=out.jsonl,cpu={period},cpu_engine={engine}"
    pool = Run(java.run(f"{harness.PACKAGE}.engines.Pool", threads, 10 * threads, options=options))
    # On a busy machine many tasks start at one tick and end by the next, where no timer sees them.
    least, most = sorted([pool.measured["task"], pool.measured["ticked"]])
    assert 0.9 * least < pool.profile().under("Pool.task") < 1.1 * most
    assert pool.profile().total == pytest.approx(
        pool.records("CpuAndMemory")[-1]["processCpuTime"], rel=0.1
    )


@pytest.mark.one_jdk
@pytest.mark.parametrize("engine", ["perf", "itimer"])
def test_a_large_heap_forks_and_the_child_inherits_nothing(run, engine):
    forks = run("forks", f"cpu=1ms,cpu_engine={engine}", jvm_flags=["-Xmx900m"])
    assert forks.status["cpuEngine"] == granted(engine)
    assert forks.measured["cleanChildren"] == 5


@pytest.mark.one_jdk
@pytest.mark.parametrize("engine", ["perf", "itimer"])
@pytest.mark.parametrize("when", ["before", "after"])
def test_a_library_gets_its_own_signals(run, engine, when):
    library = str(harness.native_folder() / "libharness.so")
    env = {"LD_PRELOAD": library, "HARNESS_CLAIM_SIGNALS": "1"} if when == "before" else {}
    handlers = run("ownHandlers", f"cpu=1ms,cpu_engine={engine}", env=env)
    assert handlers.measured["own"] == 3
    assert handlers.measured["foreignLater"] == 0
    if when == "before":
        assert handlers.measured["foreignAtFirst"] == 0
    else:
        assert "has taken signal" in handlers.result.stderr
    assert handlers.status["cpuEngine"] == granted(engine)
    handlers.assert_true_time("light")


@pytest.mark.one_jdk
@pytest.mark.parametrize("engine", ENGINES)
def test_a_thread_gets_on_when_a_sample_outlasts_the_period(run, engine):
    options = f"cpu=1ms,cpu_engine={engine},depth=16384,alloc=off"
    dear = run("dearSamples", options, jvm_flags=["-Xint"])
    used = dear.measured["dear"]
    assert dear.profile("--by", "thread").roots()["[thread=dear]"] == pytest.approx(used, rel=0.1)
    assert dear.profile().under("allocateAtDepth") > 0.8 * used


@pytest.mark.one_jdk
def test_rounding_does_not_add_up_over_restarts_of_the_engine(run):
    """The budget restarts it in the same way, but not on demand."""
    turns = run("takenSignals", "cpu=50ms,wall=off")
    assert len(turns.measured) == 8 and "has taken signal" in turns.result.stderr
    threads = turns.profile("--by", "thread").roots()
    for name, used in turns.measured.items():
        assert threads[f"[thread={name}]"] == pytest.approx(used, abs=1.5 * 50e6)
    turns.assert_sums_to_process()


@pytest.mark.one_jdk
@pytest.mark.all_only
def test_half_a_core(run):
    """Without the right to make a group, only the process's own use can be checked."""
    with confine.half_a_core() as launcher:
        shares = run("shares systemCalls", "interval=1s", launcher=launcher or [])
    shares.assert_three_to_one()
    assert launcher or os.geteuid() != 0 or not os.access("/sys/fs/cgroup/cpu", os.W_OK)
    if launcher:
        whole_windows = shares.records("CpuAndMemory")[1:-1]
        assert whole_windows
        for window in whole_windows:
            group = window["container"]
            assert group["cpuLimitCores"] == 0.5
            assert group["cpuUsedCores"] == pytest.approx(window["processCpuCores"], abs=0.05)
            assert group["cpuQuotaShare"] == pytest.approx(group["cpuUsedCores"] / 0.5, abs=0.01)
            assert group["cpuUsedCores"] < 0.65
