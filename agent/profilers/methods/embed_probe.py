"""Compiles the first source into a C array named like OUTPUT: JAVAC OUTPUT SOURCE..."""

import subprocess
import sys
import tempfile
from pathlib import Path


def compile_probe(javac: str, sources: list[str]) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        flags = ["--release", "8", "-Xlint:all,-options", "-Werror", "-d", folder]
        subprocess.run([javac, *flags, *sources], check=True)
        return Path(folder, "java/lang", Path(sources[0]).stem + ".class").read_bytes()


def main() -> None:
    javac, output, *sources = sys.argv[1:]
    numbers = ",".join(map(str, compile_probe(javac, sources)))
    array = Path(output).stem
    Path(output).write_text(f"static const unsigned char {array}[] = {{{numbers}}};\n")


if __name__ == "__main__":
    main()
