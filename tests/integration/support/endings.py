"""Made-up processes that ended in each way, for the tests of `exit` and of its page."""

from typing import Any

from support.records import NASTY, Record, record

MIB = 1 << 20
LIMIT = 1000 * MIB
# Innermost first.
STACK = ["java.util.Arrays.copyOf", *(f"shop.Report.step{i}" for i in range(40))]
ERROR = {"message": "Java heap space", "thread": "http-1", "stack": STACK}
OUT_OF_MEMORY = {"cause": "out_of_memory", **ERROR}
CRASH = {"cause": "crash", "signal": "SIGSEGV", "thread": NASTY, "stack": ["zip.Native.read"]}
CRASH["message"] = "SIGSEGV (0xb) at pc=0x7f34"
USAGE = {"heapMemoryTotalUsed": 30 * MIB, "heapMemoryMax": 64 * MIB, "vmRSS": 90 * MIB}


def pressure(free_mib: float, growth_mib: float, memory: str = "container") -> Record:
    figures = {"usedBytes": LIMIT - int(free_mib * MIB), "limitBytes": LIMIT, "windowMillis": 500}
    return {"memory": memory, "growthBytesPerSecond": int(growth_mib * MIB), **figures}


def life(name: str, *windows: Record, offset: int = 0) -> list[Record]:
    """A window has the fields of its AgentStatus, and the `pressure` of its CpuAndMemory."""
    made = []
    for number, window in enumerate(windows):
        status: dict[str, Any] = {"intervalMillis": 10_000, "final": False, **window}
        usage = USAGE | ({"pressure": status.pop("pressure")} if "pressure" in status else {})
        start = offset + number * 500
        made.append(record(name, 2 * number, "CpuAndMemory", start, **usage))
        made.append(record(name, 2 * number + 1, "AgentStatus", start, **status))
    return made
