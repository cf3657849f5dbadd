"""Compiles the probe class into a C array: embed_probe.py JAVAC SOURCE OUTPUT."""

import subprocess
import sys
import tempfile
from pathlib import Path


def compile_probe(javac: str, source: str) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        flags = ["--release", "8", "-Xlint:all,-options", "-Werror", "-d", folder]
        subprocess.run([javac, *flags, source], check=True)
        return Path(folder, "java/lang/JvmpulseProbe.class").read_bytes()


def main() -> None:
    javac, source, output = sys.argv[1:]
    numbers = ",".join(map(str, compile_probe(javac, source)))
    Path(output).write_text(f"static const unsigned char probe_bytes[] = {{{numbers}}};\n")


if __name__ == "__main__":
    main()
