"""The size query's figures, and for each of its rules a run that fires it and one that must not."""

import json
import random

import pytest

from support import applications
from support.collector import Collector, jvmpulse
from support.records import NASTY
from support.rollups import DAY, MINUTE, remove_raw_records, settle
from support.sizing import BEGIN, GIB, MIB, Executor, application
from support.wire import lines, now_millis

HEAP = "spark.executor.memory"
OVERHEAD = "spark.executor.memoryOverhead"
CORES = "spark.executor.cores"
COUNT = "spark.executor.instances"
DYNAMIC = "spark.dynamicAllocation.enabled"


def run(records, *flags):
    """From a pipe, which can be read only once."""
    return jvmpulse("size", "-", *flags, input=lines(records).decode())


def size(*executors, flags=()):
    return json.loads(run(application(*executors), "--format=json", *flags).stdout)


def changes(answer):
    return {e["setting"]: e["suggested"] for e in answer["suggestions"] if e["suggested"]}


def reason(answer, setting):
    (found,) = (each for each in answer["suggestions"] if each["setting"] == setting)
    return found["reason"]


def missing(answer):
    return " ".join(answer["missing"])


def stage(number, times, **fields):
    """A further stage, whose last task is its longest."""
    longest = {"index": 7, "runMillis": times[-1], "spillBytes": fields.pop("own_spill", 0)}
    pairs = [[millis, times.count(millis)] for millis in sorted(set(times))]
    counts = {"succeeded": len(times), "runMillis": pairs, "totalRunMillis": sum(times)}
    return {"type": "SparkTasks", "stage": number, "longest": longest, **counts, **fields}


def spilling(spill, own_spill, **fields):
    sizes = {"spillBytes": spill, "memorySpillBytes": 2 * spill, "peakExecutionBytes": GIB}
    return {3: [stage(99, [1000] * 20, own_spill=own_spill, **sizes | fields)]}


def error(message):
    return {4: [{"type": "OutOfMemory", "message": message, "count": 1}]}


def test_the_figures_add_up_over_executors_and_peak_on_one():
    def window(rss, workers):
        parts = {"rssParts": {"heap": 4 * GIB}, "children": {"rssBytes": workers}}
        return [{"type": "CpuAndMemory", "vmRSS": rss, "heapMemoryTotalUsed": 5.0 * GIB, **parts}]

    # The JVM and its workers peak at different times. The third executor replaces the second.
    first = Executor(python_ms=500, extras={2: window(7 * GIB, GIB), 3: window(5 * GIB, 2 * GIB)})
    second = Executor(windows=4, peak_tasks=2, after_gc=GIB, SparkTasks={"spillBytes": 5})
    answer = size(first, second, Executor(windows=6, first_window=4, idle_share=0.5))
    assert answer["application"] == {"appId": "app", "service": "etl"}
    assert answer["executors"] == {"count": 3, "peak": 2, "upMs": 1_200_000, "idleMs": 264_000}
    assert answer["cores"] == {
        "asked": 4,
        "askedCoreMs": 4_800_000,
        "taskMs": 54_000 * (40 + 8) + 30_000 * 24,
        "jvmCpuMs": 3 * (1_200_000 - 264_000),
        "pythonCpuMs": 5000,
        "peakTasks": 4,
    }
    assert answer["memory"] == {
        "heapBytes": 8 * GIB,
        "overheadBytes": GIB,
        "offHeapBytes": 0,
        "pythonBytes": 0,
        "containerBytes": 9 * GIB,
        "peakHeapBytes": 5 * GIB,
        "peakHeapAfterGcBytes": 3 * GIB,
        "peakRssBytes": 7 * GIB,
        "peakChildrenBytes": 2 * GIB,
        "peakOutsideHeapBytes": 4 * GIB,
        "peakContainerBytes": 8 * GIB,
        "spillBytes": 20,
        "gcShare": pytest.approx(0.02),
    }


def test_a_size_that_fits_is_kept():
    answer = size(Executor(), Executor())
    kept = {each["setting"]: each["current"] for each in answer["suggestions"]}
    assert kept == {HEAP: "8g", OVERHEAD: "1g", CORES: "4", COUNT: "2"}
    assert (changes(answer), answer["missing"]) == ({}, [])


ROOMY = {"after_gc": GIB}
ZGC = [
    {"name": "ZGC Cycles", "collectionCount": 9, "collectionTime": 300_000},
    {"name": "ZGC Pauses", "collectionCount": 27, "collectionTime": 54},
]
AT_LIMIT = {"pressure": {"memory": "container", "usedBytes": 9 * GIB, "limitBytes": 9 * GIB}}
DIED = {"final": False, "exit": {"cause": "out_of_memory", "message": "Java heap space"}}
RUNNING = {"running": {"count": 1, "index": 1, "runMillis": 5}}
NO_GC = {"gc": [{"name": "Copy", "collectionCount": 0, "collectionTime": 0}]}

# One executor's traits, the heap that is suggested, and words of the reason.
HEAP_CASES = {
    "roomy": (ROOMY, "2560m", "At most 1.00 GiB of the 8.00 GiB heap"),
    "nearly empty": ({"after_gc": MIB}, "512m", "300 MiB that Spark reserves"),
    "already least": ({"after_gc": MIB, "heap": 512 * MIB}, None, "The heap was enough"),
    "peak between collections": (
        ROOMY | {"SparkTasks": {"peakExecutionBytes": GIB}},
        None,
        "A task held up to 1.00 GiB, and 4 ran at once",
    ),
    "never collected": (
        {"after_gc": None, "CpuAndMemory": NO_GC | {"heapMemoryTotalUsed": 1.0 * GIB}},
        "2560m",
        "heap was in use. ",
    ),
    "slight spill": (ROOMY | {"extras": spilling(100 * MIB, 5 * MIB)}, None, "less would spill"),
    "heavy spill": ({"extras": spilling(5 * GIB, 256 * MIB)}, "11g", "needs about 1.50 GiB"),
    "vast spill": ({"extras": spilling(500 * GIB, 25 * GIB)}, "16g", "try twice"),
    "skewed spill": (
        ROOMY | {"extras": spilling(5 * GIB, 4 * GIB)},
        None,
        "Task 7 of stage 99 alone spilled 4.00 GiB",
    ),
    "spill in an empty heap": (
        ROOMY | {"extras": spilling(5 * GIB, 256 * MIB, peakExecutionBytes=MIB)},
        None,
        "spark.memory.fraction",
    ),
    "spill off the heap": (
        {"extras": spilling(5 * GIB, 256 * MIB), "SparkExecutor": {"offHeapBytes": 2 * GIB}},
        None,
        "raise spark.memory.offHeap.size from 2g",
    ),
    "full and collecting": ({"gc_share": 0.2, "after_gc": 7 * GIB}, "12g", "took 20%"),
    "compressed references": (
        {"gc_share": 0.2, "after_gc": 20 * GIB, "heap": 24 * GIB},
        "31g",
        "took 20%",
    ),
    "only garbage": (ROOMY | {"gc_share": 0.2}, None, "alloc profile"),
    "concurrent cycles": (
        {"gc_share": 0.6, "after_gc": 7 * GIB, "CpuAndMemory": {"gc": ZGC}},
        None,
        "took 0.0%",
    ),
    "survived an error": (ROOMY | {"extras": error("Java heap space")}, "12g", "ran out of"),
    "died of an error": (ROOMY | {"AgentStatus": DIED}, "12g", "ran out of"),
    "a task got no memory": (
        ROOMY | {"SparkTasks": {"failure": "org.apache.spark.memory.SparkOutOfMemoryError"}},
        "12g",
        "ran out of",
    ),
    "another failure": (ROOMY | {"SparkTasks": {"failure": "java.io.IOException"}}, "2560m", ""),
    "direct buffers": (
        ROOMY | {"extras": error("Direct buffer memory")},
        None,
        "not name the heap",
    ),
    "killed": (
        ROOMY | {"CpuAndMemory": AT_LIMIT, "AgentStatus": {"final": False}},
        None,
        "vanished at the container's memory limit",
    ),
    "lost": (ROOMY | {"SparkTasks": RUNNING}, None, "while tasks ran"),
    "ran on, and ended": (ROOMY | {"extras": {2: [stage(99, [5], **RUNNING)]}}, "2560m", ""),
}


@pytest.mark.parametrize("case", HEAP_CASES)
def test_the_heap(case):
    traits, suggested, words = HEAP_CASES[case]
    answer = size(Executor(**traits))
    assert changes(answer).get(HEAP) == suggested
    assert words in reason(answer, HEAP)


def test_a_task_that_ends_in_a_brief_last_window_was_not_lost():
    end = BEGIN + 10 * MINUTE
    brief = {"startMillis": end, "endMillis": end + 500, "epochMillis": end + 500}
    executor = Executor(**ROOMY, SparkTasks=RUNNING, extras={9: [stage(9, [5], **brief)]})
    assert changes(size(executor)) == {HEAP: "2560m"}


def test_one_full_executor_keeps_the_heap_of_all():
    assert HEAP not in changes(size(Executor(**ROOMY), Executor(), Executor(**ROOMY)))


OVERHEAD_CASES = {
    "workers": ({"workers": 2 * GIB}, "3328m", "up to 2.00 GiB in Python workers"),
    "workers with room of their own": (
        {"workers": 2 * GIB, "SparkExecutor": {"pythonBytes": 2 * GIB}},
        None,
        "The container has 3.00 GiB for that. That is enough.",
    ),
    "tight beside an empty heap": ({"outside_heap": 1000 * MIB}, None, "That is enough."),
    "tight in a full container": (
        {"outside_heap": 1000 * MIB, "CpuAndMemory": {"vmHWM": 9 * GIB - MIB}},
        "1280m",
        "8.98 GiB of its 9.00 GiB",
    ),
    "killed": (
        {"CpuAndMemory": AT_LIMIT, "AgentStatus": {"final": False}},
        "1536m",
        "1 executor vanished",
    ),
    "near the limit, and exited": ({"CpuAndMemory": AT_LIMIT}, None, "That is enough."),
    "roomy": ({"overhead": 4 * GIB}, "1g", "up to 600.00 MiB"),
    "nearly unused": ({"outside_heap": MIB}, "384m", ""),
    "roomy, but lost": ({"overhead": 4 * GIB, "SparkTasks": RUNNING}, None, "Settle that"),
    "the default of a heap that shrinks": (ROOMY | {"overhead": 819 * MIB}, "819m", "explicitly"),
    "the default of a heap that stays": ({"overhead": 819 * MIB}, None, "That is enough."),
}


@pytest.mark.parametrize("case", OVERHEAD_CASES)
def test_the_overhead(case):
    traits, suggested, words = OVERHEAD_CASES[case]
    answer = size(Executor(**traits))
    assert changes(answer).get(OVERHEAD) == suggested
    assert words in reason(answer, OVERHEAD)


CORES_CASES = {
    "unused slots": ({"peak_tasks": 2, "cpu_cores": 1.9}, "2", "never needed"),
    "two cores a task": (
        {"peak_tasks": 2, "cpu_cores": 2, "SparkExecutor": {"taskCpus": 2}},
        None,
        "2 slots",
    ),
    "busy workers": (
        {"peak_tasks": 2, "cpu_cores": 1.9, "python_ms": 100_000},
        None,
        "used 3.8 of",
    ),
    "threads of their own": ({"cpu_cores": 9}, None, "spark.task.cpus"),
    "starved": ({"cpu_cores": 0.5, "CpuAndMemory": {"cpuWaitNanos": 10**12}}, None, "overloaded"),
    "waiting": ({"cpu_cores": 0.5}, None, "mostly wait"),
}


@pytest.mark.parametrize("case", CORES_CASES)
def test_the_cores(case):
    traits, suggested, words = CORES_CASES[case]
    answer = size(Executor(**traits))
    assert changes(answer).get(CORES) == suggested
    assert words in reason(answer, CORES)


def test_executors_that_never_get_a_task_can_go():
    answer = size(Executor(), *[Executor(peak_tasks=0, idle_share=1, after_gc=None)] * 3)
    assert changes(answer) == {COUNT: "1"}
    assert "No more than 4 tasks ran at once" in reason(answer, COUNT)


SPARSE = {"peak_tasks": 1, "tasks_in_window": 1, "idle_share": 0.6, "cpu_cores": 1}


def test_fewer_executors_keep_their_cores_and_get_heap_for_more_tasks():
    answer = size(*[Executor(**SPARSE, after_gc=512 * MIB)] * 8)
    assert changes(answer) == {COUNT: "2", HEAP: "5g"}
    assert "each may hold 2.00 GiB" in reason(answer, HEAP)


def test_tasks_are_not_crowded_onto_executors_that_could_not_hold_them():
    assert changes(size(*[Executor(**SPARSE)] * 8)) == {CORES: "1", DYNAMIC: "true"}


@pytest.mark.parametrize(
    ("traits", "setting", "suggested", "words"),
    [
        ({}, DYNAMIC, "true", "That is 5.0 min each"),
        ({"windows": 2}, COUNT, None, "too little for dynamic allocation"),
        ({"SparkExecutor": {"dynamicAllocation": 1}}, DYNAMIC, None, "on already"),
    ],
)
def test_executors_that_are_all_idle_at_times(traits, setting, suggested, words):
    answer = size(*[Executor(idle_share=0.5, **traits)] * 3)
    assert changes(answer).get(setting) == suggested
    assert words in reason(answer, setting)


@pytest.mark.parametrize(
    ("tasks", "is_straggler"),
    [
        (stage(99, [1000] * 11 + [290_000]), True),
        (stage(99, [1000] * 11, running={"count": 1, "index": 7, "runMillis": 290_000}), True),
        (stage(99, [280_000] * 11 + [290_000]), False),
        (stage(99, [1000] * 11 + [20_000]), False),
    ],
)
def test_idle_time_behind_a_straggler_is_not_cured_by_fewer_executors(tasks, is_straggler):
    answer = size(Executor(extras={5: [tasks]}), *[Executor(idle_share=0.5)] * 2)
    assert changes(answer) == ({} if is_straggler else {DYNAMIC: "true"})
    if is_straggler:
        assert "task 7 of stage 99 ran for 4.8 min, against a median of 1.0 s" in reason(
            answer, COUNT
        )


@pytest.mark.parametrize(
    ("traits", "flags", "words"),
    [
        ({"window_ms": 5000}, [], "No executor was up for more than 50.0 s"),
        ({}, [f"--from={BEGIN + MINUTE}"], "only a part of the run"),
        ({}, [f"--to={BEGIN + 9 * MINUTE}"], "only a part of the run"),
        ({}, ["--where=executor=0"], "leaves out 1 of the application's executors"),
    ],
)
def test_a_part_of_a_run_shows_a_shortage_and_no_surplus(traits, flags, words):
    answer = size(*[Executor(**ROOMY, **traits)] * 2, flags=flags)
    assert answer["suggestions"] == [] and words in missing(answer)
    short = Executor(**ROOMY, **traits, extras=error("GC overhead limit exceeded"))
    assert changes(size(short, short, flags=flags)) == {HEAP: "12g"}


def test_a_range_has_its_own_figures():
    answer = size(Executor(), flags=[f"--from={BEGIN + MINUTE}", f"--to={BEGIN + 3 * MINUTE}"])
    assert (answer["executors"]["upMs"], answer["cores"]["jvmCpuMs"]) == (120_000, 324_000)
    around = [f"--from={BEGIN}", f"--to={BEGIN + 10 * MINUTE}"]
    assert size(Executor(**ROOMY), flags=around) == size(Executor(**ROOMY))


def test_a_range_has_nothing_of_the_counters_from_before_it():
    def memory(mark_rises_at, *flags):
        rise = {"type": "CpuAndMemory", "vmHWM": 8 * GIB}
        counters = {"vmHWM": 7 * GIB, "gc": ZGC}
        executor = Executor(CpuAndMemory=counters, extras={mark_rises_at: [rise]})
        return size(executor, flags=flags)["memory"]

    late = f"--from={BEGIN + 5 * MINUTE}"
    assert memory(None)["peakRssBytes"] == 7 * GIB
    assert memory(None, late)["peakRssBytes"] == 4 * GIB + 600 * MIB
    assert memory(9, late)["peakRssBytes"] == 8 * GIB
    assert "gcShare" in memory(None) and "gcShare" not in memory(None, late)


def test_each_application_of_a_local_driver_is_judged_by_itself():
    driver = {"role": "driver", "executor": "driver", "processUuid": "notebook"}
    traits = {"SparkExecutor": {"local": 1}, "CpuAndMemory": {"vmHWM": 7 * GIB}, "identity": driver}
    first = Executor("first", **ROOMY, **traits)
    second = Executor("second", first_window=10, **traits, AgentStatus=DIED)
    records = [each | {"seq": seq} for seq, each in enumerate(application(first, second))]

    def ask(app, *flags):
        return json.loads(run(records, f"--where=appId={app}", "--format=json", *flags).stdout)

    assert ask("first") == size(first)
    assert changes(ask("first")) == {"spark.driver.memory": "2560m"}
    part = ask("first", f"--from={BEGIN + MINUTE}")
    assert part["suggestions"] == [] and "only a part of the run" in missing(part)
    assert changes(ask("second")) == {"spark.driver.memory": "12g"}
    assert ask("second")["memory"]["peakRssBytes"] == 4 * GIB + 600 * MIB


def test_an_executor_without_metrics_is_not_said_to_be_filtered_out():
    records = application(Executor(AgentStatus={"settings": {"cpu": "10ms"}}))
    profiles = [each for each in records if each["type"] in ("Profile", "AgentStatus")]
    said = missing(json.loads(run(profiles, "--format=json").stdout))
    assert "The agent is older" in said and "leaves out" not in said


def test_the_idle_time_behind_several_stragglers_is_not_put_down_to_one():
    extras = {5: [stage(98, [1000] * 11 + [100_000]), stage(99, [1000] * 11 + [150_000])]}
    answer = size(Executor(extras=extras), *[Executor(idle_share=0.5)] * 2)
    assert "8.3 min of that they waited for stragglers. For example, task 7 of stage 99" in reason(
        answer, COUNT
    )


def test_a_run_with_hardly_a_task_says_only_that_it_idles():
    answer = size(Executor(**ROOMY, peak_tasks=1, idle_share=0.99))
    assert [each["setting"] for each in answer["suggestions"]] == [DYNAMIC]
    assert "Tasks ran for only 6.0 s" in missing(answer)


def test_a_running_application_is_judged_so_far():
    start = (now_millis() - BEGIN) // MINUTE - 9
    status = {"final": False, "intervalMillis": MINUTE}
    answer = size(Executor(**ROOMY, first_window=start, AgentStatus=status, SparkTasks=RUNNING))
    assert changes(answer) == {HEAP: "2560m"} and "still running" in missing(answer)


def test_each_size_of_executor_is_judged_by_itself():
    spill = spilling(500 * GIB, 25 * GIB)
    small = Executor(heap=2 * GIB, cores=1, peak_tasks=1, cpu_cores=1, after_gc=GIB, extras=spill)
    small.SparkTasks = None
    answer = size(small, Executor(**ROOMY), Executor(**ROOMY))
    heaps = [each for each in answer["suggestions"] if each["setting"] == HEAP]
    assert [(e["current"], e["suggested"]) for e in heaps] == [("8g", "2560m"), ("2g", "4g")]
    assert heaps[0]["reason"].startswith("For the 2 executors with 4 cores and 8g of heap: ")
    assert "asked" not in answer["cores"] and "heapBytes" not in answer["memory"]
    assert answer["cores"]["askedCoreMs"] == 9 * 600_000 and "2 sizes" in missing(answer)
    many = size(*(Executor(cores=cores) for cores in range(4, 13)))
    assert many["suggestions"] == [] and "more than 8 sizes" in missing(many)


def test_local_mode_has_only_the_drivers_heap():
    driver = {"role": "driver", "executor": "driver"}
    answer = size(Executor(**ROOMY, SparkExecutor={"local": 1}, identity=driver, python_ms=7))
    assert [(e["setting"], e["suggested"]) for e in answer["suggestions"]] == [
        ("spark.driver.memory", "2560m")
    ]
    assert answer["cores"]["pythonCpuMs"] == 70 and "In local mode" in missing(answer)


def test_the_driver_of_a_cluster_is_no_executor():
    identity = {"role": "driver", "executor": "driver"}
    driver = Executor(SparkExecutor=None, peak_tasks=0, heap=64 * GIB, identity=identity)
    driver.extras = error("Java heap space") | {0: [{"type": "SparkStage", "stage": 0}]}
    assert size(Executor(), driver) == size(Executor())
    alone = size(driver)
    assert alone["executors"] == {} and "No executor has reported" in missing(alone)


@pytest.mark.parametrize(
    ("status", "words"),
    [
        ({"settings": {"cpu": "10ms"}}, "The agent is older"),
        ({"settings": {"spark": "off"}}, "spark=off"),
        ({"off": {"integration.spark_tasks": "no field conf"}}, "The agent says: no field conf"),
    ],
)
def test_without_the_agents_record_use_is_told_and_nothing_suggested(status, words):
    silent = Executor(SparkExecutor=None, SparkTasks=None, AgentStatus=status)
    answer = size(silent, silent)
    assert (answer["executors"], answer["cores"]) == ({"count": 2}, {"jvmCpuMs": 3_240_000})
    assert answer["memory"]["peakHeapAfterGcBytes"] == 3 * GIB
    assert answer["suggestions"] == [] and words in missing(answer)
    mixed = size(Executor(**ROOMY), silent)
    assert mixed["suggestions"] == [] and words in missing(mixed)
    assert "leave out 1 executor" in missing(mixed)


@pytest.mark.parametrize(
    ("traits", "setting", "words"),
    [
        ({"after_gc": None}, HEAP, "no Pause record"),
        ({"SparkTasks": None}, HEAP, "no task that ended"),
        ({"CpuAndMemory": {"rssParts": {}}}, OVERHEAD, "how much of its resident memory is heap"),
        ({"SparkExecutor": {"overheadBytes": "1g"}}, OVERHEAD, f"did not report their {OVERHEAD}"),
        ({"SparkExecutor": {"taskCpus": 0}}, CORES, f"did not report their {CORES}"),
    ],
)
def test_a_setting_whose_data_are_missing_is_not_judged(traits, setting, words):
    answer = size(Executor(**traits))
    assert {e["setting"] for e in answer["suggestions"]} == {HEAP, OVERHEAD, CORES, COUNT} - {
        setting
    }
    assert words in missing(answer)


def test_unmeasured_workers_are_not_taken_for_idle_ones():
    off = {"off": {"integration.spark_python": NASTY}}
    answer = size(Executor(peak_tasks=2, cpu_cores=1, AgentStatus=off))
    assert "pythonCpuMs" not in answer["cores"] and NASTY in missing(answer)
    assert CORES not in changes(answer)


def test_flink_and_an_empty_selection_give_their_reasons():
    embedded = [each | {"role": ""} for each in applications.flink()]
    answer = json.loads(run(embedded, "--format=json").stdout)
    assert answer["suggestions"] == [] and "Flink" in missing(answer)
    plain = [each for each in application(Executor()) if each["type"] == "CpuAndMemory"]
    done = run(plain, "--format=json")
    assert json.loads(done.stdout)["application"] is None
    assert "no stage of a Spark application" in done.stderr


def test_the_table_has_the_latest_application_and_no_control_character():
    status = {"off": {"integration.spark_python": NASTY}}
    latest = application(Executor(**ROOMY, app=NASTY, first_window=1, AgentStatus=status))
    text = run(application(Executor()) + latest).stdout
    assert "the latest of 2 applications" in text and not {"\x1b", "\x9b"} & set(text)
    assert "peak heap after GC 1.00 GiB 8.00 GiB 12.5%" in " ".join(text.split())
    assert f"Set {HEAP}=2560m (now 8g)" in text and f"Keep {OVERHEAD}=1g" in text
    assert max(map(len, text.splitlines())) <= 100


def test_odd_values_give_an_answer():
    rng = random.Random(1)
    odd = [0, 1, -1, 2**63 - 1, -(2**63), 1e308, 1e-308, "x", None, [], {}]

    def spoil(value):
        if rng.random() < 0.1:
            return rng.choice(odd)
        if isinstance(value, dict):
            return {key: spoil(each) for key, each in value.items()}
        return [*map(spoil, value)] if isinstance(value, list) else value

    traits = {"windows": 2, "idle_share": 0.5, "workers": GIB, "SparkTasks": {"spillBytes": GIB}}
    for _ in range(20):
        records = application(Executor(**traits), Executor(windows=2, **ROOMY))
        for each in records:
            if each["type"] in ("SparkExecutor", "SparkTasks", "CpuAndMemory"):
                each.update({key: spoil(each[key]) for key in [*each][11:] if key != "type"})
        assert json.loads(run(records, "--format=json").stdout)["application"]["appId"] == "app"


def test_a_recording_may_have_more_metrics_than_a_query_may_hold():
    """Each of these records counts for 30 MiB or more, and a query may hold 1 GiB."""
    bulky = Executor(**ROOMY, windows=36, CpuAndMemory={"memoryPools": [[]] * 120_000})
    assert size(bulky) == size(Executor(**ROOMY, windows=36))


def test_of_a_recording_only_the_chosen_application_counts():
    records = application(Executor(**ROOMY, first_window=1))
    decoy = application(Executor(app="decoy", heap=64 * GIB, extras=error("Java heap space")))
    alone = run(records, "--format=json").stdout
    assert run(decoy[:30] + records + decoy[30:], "--format=json").stdout == alone
    assert changes(json.loads(alone)) == {HEAP: "2560m"}


def long_run():
    """Enough records for rollups to answer. Each peak is in one window, and one short pause."""
    brief = {"type": "Pause", "durationNanos": 10**4, "cause": "GC", "heapAfterBytes": 2 * GIB}
    workers = {"type": "CpuAndMemory", "vmRSS": 4 * GIB, "children": {"rssBytes": 3 * GIB}}
    extras = {700: [brief], 900: [workers], 1000: [stage(9999, [1000] * 11 + [9_000_000])]}
    common = {"windows": 1600, "window_ms": 10_000, "after_gc": GIB, "python_ms": 3}
    return application(Executor(**common, extras=extras), Executor(**common, idle_share=0.6))


@pytest.mark.parametrize(
    "store", ["sqlite", pytest.param("clickhouse", marks=pytest.mark.all_only)]
)
def test_rollups_give_the_same_answer_as_raw_records(tmp_path, request, store):
    records = long_run()
    expected = json.loads(run(records, "--format=json").stdout)
    assert changes(expected) == {HEAP: "5g"} and "straggler" in reason(expected, COUNT)
    is_sqlite = store == "sqlite"
    flags = (
        ["--max-size", "12m"] if is_sqlite else ["--store", request.getfixturevalue(store).store()]
    )
    with Collector(tmp_path, *flags) as collector:
        collector.post(records + application(Executor(app="decoy", heap=64 * GIB)))
        collector.post(records[::5])
        assert json.loads(collector.get("/v1/size")) == expected
        settle(collector)
        assert json.loads(collector.get("/v1/size")) == expected
        if is_sqlite:
            remove_raw_records(collector, BEGIN + DAY)
            assert collector.records("SparkExecutor") == []
            assert json.loads(collector.get("/v1/size")) == expected
            view = json.loads(collector.get("/v1/application", {"appId": "app"}))
            (row,) = (each for each in view["rows"] if each["name"] == "9999")
            assert (row["tasks"]["count"], row["tasks"]["maxMs"]) == (12, 9_000_000)
