"""Builds the agent and the command of the last release, from the project's history."""

import fcntl
import os
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from support import jdks
from support.paths import CACHE, ROOT

COMMIT = "7ab1e61"
_AGENT, _COMMAND = "agent/libjvmpulse.so", "collector/jvmpulse"


@dataclass(frozen=True)
class Version:
    agent: Path
    command: Path


def _run(what: str, *command: str | Path) -> None:
    done = subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace")
    if done.returncode != 0:
        raise AssertionError(f"cannot {what}\n{done.stdout[-4000:]}{done.stderr}")


def _build(folder: Path) -> None:
    """The folder appears last, so a build that was cut short is never taken for a whole one."""
    with tempfile.TemporaryDirectory(prefix="release-build-", dir=CACHE) as scratch:
        source, archive = Path(scratch), Path(scratch, "source.tar")
        build, kept = source / "build", source / "kept"
        _run(
            f"read commit {COMMIT}; a shallow clone needs `git fetch --unshallow`",
            *("git", "-C", ROOT, "archive", "--output", archive, COMMIT),
        )
        _run("unpack the release", "tar", "-xf", archive, "-C", source)
        # A compiler that is newer than the release may have new warnings.
        options = ["--buildtype=plain", "-Dwerror=false", "-Dtests=disabled"]
        options.append(f"-Djdk={jdks.preferred(11).home}")
        _run("configure the release", "meson", "setup", *options, build, source)
        _run("build the release", "ninja", "-C", build, _AGENT, _COMMAND)
        kept.mkdir()
        for target in (_AGENT, _COMMAND):
            os.rename(build / target, kept / Path(target).name)
        os.rename(kept, folder)


def build() -> Version:
    """Builds the release unless the cache has it."""
    folder = CACHE / f"release-{COMMIT}"
    CACHE.mkdir(parents=True, exist_ok=True)
    with open(CACHE / "release.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            _build(folder)
    return Version(folder / Path(_AGENT).name, folder / Path(_COMMAND).name)
