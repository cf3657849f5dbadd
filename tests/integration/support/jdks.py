"""Finds the installed JDKs."""

import functools
import os
import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from support.paths import CACHE

LONG_TERM = (8, 11, 17, 21, 25)
# Unless they are asked for by number, these get only the tests that are marked every_release.
SHORT_TERM = (22, 23, 24)
SUPPORTED = tuple(sorted(LONG_TERM + SHORT_TERM))
# Among several JDKs, tests that need only one take the first of these.
PREFERRED = (17, 21, 25, 11, 8, *SHORT_TERM)


@dataclass(frozen=True)
class Jdk:
    version: int
    home: Path

    @property
    def java(self) -> Path:
        return self.home / "bin/java"

    @property
    def javac(self) -> Path:
        return self.home / "bin/javac"

    def __str__(self) -> str:
        return f"jdk{self.version}"


def _version_of(home: Path) -> int | None:
    if not (home / "bin/javac").exists():
        return None
    if (home / "release").exists():
        description = (home / "release").read_text()
    else:  # Some builds have no such file.
        asked = subprocess.run([home / "bin/java", "-fullversion"], capture_output=True, text=True)
        description = asked.stderr
    match = re.search(r'(?:JAVA_VERSION=|full version )"(?:1\.)?(\d+)', description)
    return int(match[1]) if match else None


def _candidates() -> list[Path]:
    launchers = [shutil.which("javac"), *sorted(CACHE.glob("jdk-*/bin/javac"))]
    homes = [Path(os.environ["JAVA_HOME"])] if os.environ.get("JAVA_HOME") else []
    homes += sorted(Path("/usr/lib/jvm").glob("*"))
    return homes + [Path(javac).resolve().parents[1] for javac in launchers if javac]


@functools.cache
def installed() -> dict[int, Jdk]:
    """One JDK for each supported version that is installed, oldest first."""
    found: dict[int, Jdk] = {}
    for home in _candidates():
        version = _version_of(home)
        if version is not None and version in SUPPORTED:
            found.setdefault(version, Jdk(version, home.resolve()))
    return dict(sorted(found.items()))


def installed_long_term() -> list[int]:
    """The versions to use where none is asked for."""
    return [version for version in installed() if version in LONG_TERM]


def find(version: int) -> Jdk:
    if version not in installed():
        raise LookupError(f"JDK {version} is not installed; run tools/bootstrap jdks")
    return installed()[version]


def preferred(minimum: int = 8) -> Jdk:
    """The JDK to use where any from `minimum` on will do."""
    for version in PREFERRED:
        if version >= minimum and version in installed():
            return installed()[version]
    raise LookupError(f"no JDK {minimum} or later is installed; run tools/bootstrap jdks")


if __name__ == "__main__":
    for jdk in installed().values():
        print(jdk.version, jdk.home)
