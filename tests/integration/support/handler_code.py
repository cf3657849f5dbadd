"""Follows a library's x86-64 machine code from its signal handlers to all that they can reach."""

import bisect
import re
import subprocess
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

_FUNCTION = re.compile(r"([0-9a-f]+) <(.+)>:")
_INSTRUCTION = re.compile(r" *([0-9a-f]+):\t(.*)")
_REFERENCE = re.compile(r"([0-9a-f]+) <([^>]+)>")
_INDIRECT = re.compile(r"\b(call|jmp)q? +\*")
_STACK_CANARY = "%fs:0x28"


@dataclass
class _Function:
    name: str
    code: list[tuple[int, str]] = field(default_factory=list)


@dataclass
class Reach:
    """Each finding, with a chain of calls that leads to it."""

    functions: set[str] = field(default_factory=set)
    imports: dict[str, str] = field(default_factory=dict)
    thread_local: dict[str, str] = field(default_factory=dict)  # By instruction.
    pointer_calls: dict[str, str] = field(default_factory=dict)  # By line of source.


def _output(*command: str | Path) -> str:
    return subprocess.check_output(command, text=True)


def _disassemble(library: Path) -> dict[int, _Function]:
    functions: dict[int, _Function] = {}
    for line in _output("objdump", "-d", "-j", ".text", "--no-show-raw-insn", library).split("\n"):
        if start := _FUNCTION.fullmatch(line):
            current = functions[int(start[1], 16)] = _Function(start[2])
        elif instruction := _INSTRUCTION.fullmatch(line):
            current.code.append((int(instruction[1], 16), instruction[2]))
    return functions


def _source_line(library: Path, address: int) -> str:
    place = _output("addr2line", "-e", library, hex(address)).split(" (")[0].strip()
    path, _, number = place.rpartition(":")
    if not number.isdigit() or not Path(path).exists():
        return f"no source for {address:#x}, which the debug information puts at {place}"
    return Path(path).read_text().split("\n")[int(number) - 1].strip()


def _pointer_calls(function: _Function) -> Iterator[int]:
    """Leaves out imports and the jump of a switch, which adds a table's entry to its address."""
    for index, (address, text) in enumerate(function.code):
        if (indirect := _INDIRECT.search(text)) and "@" not in text:
            before = " ".join(earlier for _, earlier in function.code[max(index - 5, 0) : index])
            if indirect[1] == "call" or not re.search(r"movslq +\S*\(.*,4\).* add ", before):
                yield address


def reach(library: Path, handlers: Iterable[str]) -> Reach:
    """A function counts as reached if reached code calls it, jumps into it or takes its address."""
    functions = _disassemble(library)
    starts = sorted(functions)
    end = functions[starts[-1]].code[-1][0]
    by_name = {function.name: start for start, function in functions.items()}
    chains = {by_name[handler]: handler for handler in handlers}
    pending = list(chains)
    found = Reach()
    while pending:
        start = pending.pop(0)
        function, chain = functions[start], chains[start]
        found.functions.add(function.name)
        for address in _pointer_calls(function):
            found.pointer_calls[_source_line(library, address)] = chain
        for _, text in function.code:
            if "%fs:" in text and _STACK_CANARY not in text:
                found.thread_local[text] = chain
            if not (reference := _REFERENCE.search(text)):
                continue
            address, name = int(reference[1], 16), reference[2]
            if starts[0] <= address <= end:
                target = starts[bisect.bisect_right(starts, address) - 1]
                if target not in chains:
                    chains[target] = f"{chain} > {functions[target].name}"
                    pending.append(target)
            elif "@" in name and (name.endswith("@plt") or "+" not in name):
                found.imports.setdefault(name.partition("@")[0], chain)
    return found
