"""What the agent's signal handlers may reach, and the check of a built agent against it."""

import re
import subprocess
from pathlib import Path

from support.handler_code import Reach, reach
from support.paths import ROOT

SAFE_IMPORTS = {
    # POSIX lists these as async-signal-safe.
    *("clock_gettime", "getpid", "pthread_self", "raise", "sem_post", "sigaction"),
    *("memcmp", "memcpy", "memmove", "memset", "strcmp", "strlen", "strncmp", "strnlen"),
    # A bare system call, errno's fixed place, a variable, and clang's spelling of memcmp.
    *("syscall", "__errno_location", "__libc_stack_end", "bcmp"),
    # Hardened builds add these.
    *("__stack_chk_fail", "__memcpy_chk", "__memmove_chk", "__memset_chk"),
}
# Each call through a pointer, with the agent's functions that it can lead to in a handler.
POINTER_CALLS: dict[str, list[str]] = {
    "call_trace(&trace": [],  # HotSpot made AsyncGetCallTrace to be called from a signal handler.
    "].sa_handle(": [],  # The handler that the fault would have gone to without the guard.
    "source->fetch(": ["fetch_directly", "fetch_guarded"],
}

# The hooks of the allocator also call the functions that they stand for, and count in a word of
# the thread's descriptor.
ORIGINAL_CALLS = (
    "hook_redirects[hook].original)(",
    "DEFINE_MAPPING(",
    "= map(hint,",
    "= remap(old,",
)
THREAD_WORD = re.compile(r"%fs:(0x0)?\(%r\w+\)")


def faults(found: Reach) -> dict[str, str]:
    unsafe = {name: chain for name, chain in found.imports.items() if name not in SAFE_IMPORTS}
    pointers = {
        line: chain
        for line, chain in found.pointer_calls.items()
        if not any(call in line for call in POINTER_CALLS)
    }
    return unsafe | pointers | found.thread_local


def assert_signal_safe(agent: Path) -> None:
    source = "".join(path.read_text() for path in (ROOT / "agent").rglob("*.c"))
    handlers = set(re.findall(r"\bsa_(?:sigaction|handler?) = (?!SIG_)(\w+)", source))
    found = reach(agent, handlers.union(*POINTER_CALLS.values()))
    assert {"table_add", "walker_walk", "native_step", "memory_on_fault"} <= found.functions
    assert faults(found) == {}, faults(found)
    dynamic = subprocess.check_output(["readelf", "-d", agent], text=True)
    assert "BIND_NOW" in dynamic, "imports must be bound before any handler runs"


def assert_hooks_safe(agent: Path) -> None:
    symbols = subprocess.check_output(["nm", agent], text=True)
    hooks = set(re.findall(r" t (hook_(?:_Z\w+|\w*(?:alloc|align|free|map)\w*))$", symbols, re.M))
    assert {"hook_malloc", "hook_free", "hook__Znwm", "hook_mremap"} <= hooks
    found = reach(agent, hooks.union(*POINTER_CALLS.values()))
    assert {"site_add", "walker_walk_call", "regions_cut"} <= found.functions
    unsafe = {
        fault: chain
        for fault, chain in faults(found).items()
        if not THREAD_WORD.search(fault) and not any(call in fault for call in ORIGINAL_CALLS)
    }
    assert unsafe == {}, unsafe
