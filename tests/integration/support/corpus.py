"""Large bodies of real classes, and the rewriter as a function to run on them."""

import ctypes
import subprocess
import zipfile
from dataclasses import dataclass, field
from pathlib import Path

from support import harness
from support.jdks import Jdk
from support.paths import BUILD

Classes = dict[str, bytes]  # By the path of the class file.

_RECEIVER = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_size_t)


def _is_class(path: str) -> bool:
    return path.endswith(".class") and path != "module-info.class" and "META-INF" not in path


def read_jar(jar: Path) -> Classes:
    with zipfile.ZipFile(jar) as archive:
        return {path: archive.read(path) for path in archive.namelist() if _is_class(path)}


def write_jar(jar: Path, classes: Classes) -> Path:
    with zipfile.ZipFile(jar, "w") as archive:
        for path, content in classes.items():
            archive.writestr(path, content)
    return jar


def java_base(jdk: Jdk, folder: Path) -> Classes:
    command = [str(jdk.home / "bin/jimage"), "extract", "--include", "regex:/java.base/.*"]
    subprocess.run([*command, "--dir", folder, jdk.home / "lib/modules"], check=True)
    root = folder / "java.base"
    paths = (str(path.relative_to(root)) for path in root.rglob("*.class"))
    return {path: (root / path).read_bytes() for path in paths if _is_class(path)}


def idle_probe(jdk: Jdk, folder: Path) -> Classes:
    """The class that rewritten code calls, to be added to java.base."""
    sources, name = harness.SOURCES / "patch", "java/lang/IdleProbe"
    command = [str(jdk.javac), "--patch-module", f"java.base={sources}", "-d", str(folder)]
    subprocess.run([*command, sources / f"{name}.java"], check=True)
    return {f"{name}.class": (folder / f"{name}.class").read_bytes()}


@dataclass
class Rewritten:
    classes: Classes  # All of them, changed or not.
    methods: int = 0
    refusals: list[str] = field(default_factory=list)


def rewrite(classes: Classes, function: str = "rewrite_all") -> Rewritten:
    """Puts probes into every method that has code; or advice, with "advise_all"."""
    rewrite_all = ctypes.CDLL(str(BUILD / "tests/unit/bytecode/librewrite_all.so"))[function]
    rewrite_all.argtypes = [ctypes.c_char_p, ctypes.c_size_t, _RECEIVER, _RECEIVER]
    result = Rewritten(dict(classes))
    received: list[bytes] = []
    on_class = _RECEIVER(lambda at, size: received.append(ctypes.string_at(at, size)))
    on_refusal = _RECEIVER(
        lambda at, size: result.refusals.append(repr(ctypes.string_at(at, size)))
    )
    for path, content in classes.items():
        methods = rewrite_all(content, len(content), on_class, on_refusal)
        if methods < 0:
            raise ValueError(f"the rewriter could not read {path}")
        if methods:
            result.classes[path] = received.pop()
            result.methods += methods
    return result
