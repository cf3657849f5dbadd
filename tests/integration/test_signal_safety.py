"""All that the agent's signal handlers can reach in the built library is signal-safe."""

import re
import subprocess

import pytest

from support.handler_code import reach
from support.paths import AGENT, ROOT

SAFE_IMPORTS = {
    # POSIX lists these as async-signal-safe.
    *("clock_gettime", "getpid", "pthread_self", "sem_post"),
    *("memcmp", "memcpy", "memmove", "memset", "strcmp", "strlen", "strncmp", "strnlen"),
    # A bare system call, errno's fixed place, a variable, and clang's spelling of memcmp.
    *("syscall", "__errno_location", "__libc_stack_end", "bcmp"),
    # Hardened builds add these.
    *("__stack_chk_fail", "__memcpy_chk", "__memmove_chk", "__memset_chk"),
}
# Each call through a pointer, with the agent's functions that it can lead to in a handler.
POINTER_CALLS = {
    "async_get_call_trace(": [],  # HotSpot made it to be called from a signal handler.
    "source->fetch(": ["fetch_directly", "fetch_by_kernel"],
}


def faults(found):
    unsafe = {name: chain for name, chain in found.imports.items() if name not in SAFE_IMPORTS}
    pointers = {
        line: chain
        for line, chain in found.pointer_calls.items()
        if not any(call in line for call in POINTER_CALLS)
    }
    return unsafe | pointers | found.thread_local


def test_the_agents_handlers_reach_nothing_unsafe():
    source = "".join(path.read_text() for path in (ROOT / "agent").rglob("*.c"))
    handlers = set(re.findall(r"\bsa_(?:sigaction|handler) = (?!SIG_)(\w+)", source))
    found = reach(AGENT, handlers.union(*POINTER_CALLS.values()))
    assert {"table_add", "walker_walk", "native_step"} <= found.functions
    assert faults(found) == {}


def test_imports_are_bound_before_any_handler_runs():
    assert "BIND_NOW" in subprocess.check_output(["readelf", "-d", AGENT], text=True)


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
