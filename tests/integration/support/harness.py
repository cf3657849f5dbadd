"""Compiles java-test-harness/ on demand, into the build folder."""

import fcntl
import functools
import hashlib
import os
import shutil
import subprocess
from collections.abc import Callable, Sequence
from pathlib import Path

from support import artifacts, jdks
from support.paths import BUILD, ROOT

SOURCES = ROOT / "java-test-harness/src/main"
PACKAGE = "jvmpulse.harness"

Command = Sequence[str | Path]


def _cached(name: str, sources: list[Path], command: Callable[[Path], Command]) -> Path:
    """Runs command(folder) on the sources unless the folder already holds its result."""
    folder = BUILD / "harness" / name
    folder.parent.mkdir(parents=True, exist_ok=True)
    arguments = [*command(folder), *sources]
    digest = hashlib.sha256(repr(arguments).encode())
    for source in sources:
        digest.update(source.read_bytes())
    stamp = folder / "inputs.sha256"
    with open(folder.parent / f"{name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not stamp.exists() or stamp.read_text() != digest.hexdigest():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            if sources:
                subprocess.run(arguments, check=True)
            stamp.write_text(digest.hexdigest())
    return folder


def compile_java(
    name: str, source_root: Path, release: int, *classpath: Path, processors: bool = False
) -> Path:
    """Returns a folder with the classes of every source file under source_root."""
    javac = jdks.preferred(max(release, 11)).javac
    flags = ["-J-XX:TieredStopAtLevel=1", "-g", "-encoding", "UTF-8", "-Xlint:-options"]
    if processors:
        flags += ["-processorpath", os.pathsep.join(map(str, classpath))]
    return _cached(
        name,
        sorted(source_root.rglob("*.java")),
        lambda out: [
            *(str(javac), *flags, "--release", str(release), "-d", str(out)),
            *("-cp", os.pathsep.join(map(str, [out, *classpath]))),
        ],
    )


def edited_copy(name: str, source_root: Path, script: str) -> Path:
    """Returns a folder with every source file under source_root, after a script for sed."""
    edit = 'out=$1 script=$2; shift 2; for file; do sed "$script" "$file" >"$out/${file##*/}"; done'
    sources = sorted(source_root.rglob("*.java"))
    return _cached(name, sources, lambda out: ["sh", "-ec", edit, "sh", out, script])


@functools.cache
def kotlin_classpath() -> str:
    """The Kotlin workloads, as Kotlin's own compiler makes them, and their libraries."""
    libraries = [artifacts.jar(name) for name in ("kotlin-stdlib", "kotlinx-coroutines-core-jvm")]
    parts = ["compiler-embeddable", "daemon-embeddable", "reflect", "script-runtime"]
    compiler = [*(f"kotlin-{part}" for part in parts), "annotations", "trove4j"]
    folder = _cached(
        "kotlin",
        sorted((SOURCES / "kotlin").rglob("*.kt")),
        lambda out: [
            *(jdks.preferred().java, "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"),
            *("-cp", os.pathsep.join(map(str, [*map(artifacts.jar, compiler), *libraries]))),
            *("org.jetbrains.kotlin.cli.jvm.K2JVMCompiler", "-no-stdlib", "-no-reflect", "-Werror"),
            *("-cp", os.pathsep.join(map(str, libraries)), "-d", out),
        ],
    )
    return os.pathsep.join(map(str, [folder, *libraries]))


@functools.cache
def classes() -> Path:
    """The workloads that run on every JDK."""
    return compile_java("java8", SOURCES / "java", 8)


@functools.cache
def classpath(jdk: jdks.Jdk) -> str:
    """Every workload that this JDK can run."""
    folders = [classes()]
    for release in (21, 22):
        if jdk.version >= release:
            name = f"java{release}"
            folders.append(compile_java(name, SOURCES / name, release, classes()))
    return os.pathsep.join(map(str, folders))


@functools.cache
def native_folder() -> Path:
    """The folder of libharness.so, which workloads load with System.loadLibrary("harness")."""
    return compile_library("harness", sorted((SOURCES / "c").glob("*.c"))).parent


def compile_library(name: str, sources: list[Path]) -> Path:
    """Returns the shared library that is made of these C files."""
    include = jdks.preferred().home / "include"
    library = f"lib{name}.so"
    folder = _cached(
        name,
        sources,
        lambda out: [
            *("cc", "-shared", "-fPIC", "-O2", "-g", "-pthread", "-D_GNU_SOURCE"),
            *("-Wall", "-Wextra", "-Werror", "-Wno-unused-parameter"),
            *("-isystem", include, "-isystem", include / "linux", "-o", out / library),
        ],
    )
    return folder / library


@functools.cache
def cpp_library(name: str, source: str) -> Path:
    """The shared library that is made of this file of cpp/."""
    include = jdks.preferred().home / "include"
    folder = _cached(
        name,
        [SOURCES / "cpp" / source],
        lambda out: [
            *("c++", "-std=c++17", "-shared", "-fPIC", "-O2", "-fomit-frame-pointer", "-pthread"),
            *("-Wall", "-Werror", "-isystem", include, "-isystem", include / "linux"),
            *("-o", out / f"lib{name}.so"),
        ],
    )
    return folder / f"lib{name}.so"


def late_library() -> Path:
    """The C++ library that the LateLibrary workload copies, loads and deletes."""
    return cpp_library("late", "late_library.cpp")
