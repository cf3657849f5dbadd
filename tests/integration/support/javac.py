"""A real program to profile: javac compiling the java.xml module from its own JDK's sources."""

import hashlib
import zipfile
from dataclasses import dataclass
from pathlib import Path

MODULE = "java.xml"

# javac calls it once for each file that it compiles, so the right count is known.
TIMED_METHOD = "com.sun.tools.javac.parser.JavacParser.parseCompilationUnit"


@dataclass(frozen=True)
class Compilation:
    """The unpacked sources of one JDK, ready to be compiled any number of times."""

    java_home: Path
    module_dir: Path
    sources: list[Path]
    argument_file: Path

    def command(self, output: Path, *jvm_flags: str) -> list[str]:
        """The javac command that writes class files under `output`."""
        return [
            str(self.java_home / "bin" / "javac"),
            *(f"-J{flag}" for flag in jvm_flags),
            "-nowarn",
            "-proc:none",
            *("-encoding", "UTF-8"),
            *("--patch-module", f"{MODULE}={self.module_dir}"),
            *("-d", str(output)),
            f"@{self.argument_file}",
        ]


def prepare(java_home: Path, folder: Path, under: str = "") -> Compilation:
    """Unpacks the module's sources, or those `under` one path, into `folder`."""
    archive = java_home / "lib" / "src.zip"
    if not archive.exists():
        raise FileNotFoundError(f"{archive} is missing: install this JDK's source package")
    with zipfile.ZipFile(archive) as sources_zip:
        names = sorted(
            name
            for name in sources_zip.namelist()
            if name.startswith(f"{MODULE}/{under}")
            and name.endswith(".java")
            and not name.endswith("/module-info.java")
        )
        sources_zip.extractall(folder, names)
    sources = [folder / name for name in names]
    argument_file = folder / "sources.txt"
    argument_file.write_text("".join(f'"{source}"\n' for source in sources))
    return Compilation(java_home, folder / MODULE, sources, argument_file)


def class_digests(output: Path) -> dict[str, str]:
    """The SHA-256 of each class file under `output`, by relative path."""
    return {
        str(path.relative_to(output)): hashlib.sha256(path.read_bytes()).hexdigest()
        for path in output.rglob("*.class")
    }
