"""The jars of tools/artifacts.txt and tools/frameworks.txt, which tools/bootstrap installs."""

import platform
import zipfile
from pathlib import Path

from support.paths import CACHE, ROOT


def jar(artifact: str) -> Path:
    listed = [line.split(":") for line in (ROOT / "tools/artifacts.txt").read_text().split()]
    (version,) = (version for _, name, version in listed if name == artifact)
    path = CACHE / f"maven/{artifact}-{version}.jar"
    if not path.exists():
        raise LookupError(f"{path.name} is not installed; run tools/bootstrap test")
    return path


def framework(*names: str) -> list[Path]:
    """The jars of these lines of tools/frameworks.txt."""
    folders = [CACHE / "frameworks" / name for name in names]
    for folder in folders:
        if not folder.exists():
            raise LookupError(f"{folder.name} is not installed; run tools/bootstrap frameworks")
    return [path for folder in folders for path in sorted(folder.glob("*.jar"))]


def async_profiler(folder: Path) -> Path:
    """Unpacks its agent library into the folder."""
    machine = {"x86_64": "x64", "aarch64": "arm64"}[platform.machine()]
    with zipfile.ZipFile(jar("async-profiler")) as archive:
        return Path(archive.extract(f"linux-{machine}/libasyncProfiler.so", folder))
