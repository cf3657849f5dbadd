"""The `wait` label on each JDK, from stand-ins for Flink's tasks. test_flink.py has real ones."""

from support.runs import Run
from support.waiting import wait_until


def test_a_sleeping_task_is_labelled_by_its_running_timer(java, collector):
    run = Run(
        java, collector, "FlinkWaits", options="interval=200ms,wall=20ms", jvm_flags=["-Xcheck:jni"]
    )

    def waits():
        """In the latest window: the value of `wait` for each operator and thread."""
        windows = [
            r for r in collector.records("Profile", service=run.service) if r["kind"] == "wall"
        ]
        sets = max(windows, key=lambda r: r["seq"])["labelSets"] if windows else []
        return {(s["operator"], s["thread"]): s.get("wait") for s in sets if "operator" in s}

    expected = {
        ("starved", "Flink task"): "idle",
        ("soft", "Flink task"): "backPressured",
        ("hard", "Flink task"): "backPressured",
        ("sleeper", "Flink task"): "other",
        ("lookalike", "Flink task"): None,
        ("source", "Flink task"): None,
        ("source", "Legacy Source Thread"): "backPressured",
        ("released", "Flink task"): "idle",
    }
    wait_until(lambda: waits() == expected, "each task's wait")
    run.jvm.send_line()
    expected["released", "Flink task"] = "other"
    wait_until(lambda: waits() == expected, "a timer to stop under a sleeping thread")
    run.finish()
    assert "WARNING" not in run.jvm.stdout
    assert run.status()["warnings"] == []
