"""All that the agent's signal handlers can reach in the built library is signal-safe."""

import subprocess

import pytest

from support.handler_code import reach
from support.paths import AGENT
from support.signal_safety import assert_hooks_safe, assert_signal_safe, faults


def test_the_agents_handlers_reach_nothing_unsafe():
    assert_signal_safe(AGENT)


def test_the_hooks_of_the_allocator_reach_nothing_unsafe():
    assert_hooks_safe(AGENT)


@pytest.mark.parametrize(
    ("statement", "fault"),
    [
        ("kept = malloc(signo);", "malloc"),
        ("lazy = signo;", "__tls_get_addr"),
        ("fixed = signo;", "%fs:"),
        ("pointer(signo); kept = 0;", "pointer(signo)"),
        ("pointer(signo);", "pointer(signo)"),
        ("kept = (void *)getenv;", "getenv"),
    ],
)
def test_the_check_finds_a_fault_two_calls_down(tmp_path, statement, fault):
    (tmp_path / "faulty.c").write_text(f"""
        #include <stdlib.h>
        void *kept;
        void (*pointer)(int);
        __thread int lazy;
        __thread int fixed __attribute__((tls_model("initial-exec")));
        __attribute__((noinline)) void inner(int signo) {{ {statement} }}
        __attribute__((noinline)) void outer(int signo) {{ inner(signo + 1); }}
        void handler(int signo) {{ outer(signo); kept = 0; }}
        void innocent(int signo) {{ kept = 0; }}
    """)
    flags = ["-shared", "-fPIC", "-O2", "-g", "-fvisibility=hidden"]
    subprocess.run(["cc", *flags, "-o", tmp_path / "faulty.so", tmp_path / "faulty.c"], check=True)
    ((found, chain),) = faults(reach(tmp_path / "faulty.so", ["handler"])).items()
    assert fault in found
    assert chain == "handler > outer > inner"
    assert faults(reach(tmp_path / "faulty.so", ["innocent"])) == {}
