"""Compiles Java sources into C headers: JAVAC HEADER... SOURCE...

The first header holds the classes of the first source, and so on. Further sources are only compiled
against. Each header defines an array of `struct class_file` that is named like itself.
"""

import subprocess
import sys
import tempfile
from pathlib import Path


def header_text(array: str, class_files: list[Path]) -> str:
    lines = [f"static const struct class_file {array}[] = {{"]
    for path in class_files:
        data = path.read_bytes()
        numbers = ",".join(map(str, data))
        lines.append(f'{{"java/lang/{path.stem}", (const uint8_t[]){{{numbers}}}, {len(data)}}},')
    return "\n".join(['#include "hooks/java_classes.h"', *lines, "{0}};", ""])


def main() -> None:
    javac, *files = sys.argv[1:]
    headers = [Path(name) for name in files if name.endswith(".h")]
    sources = [Path(name) for name in files if name.endswith(".java")]
    with tempfile.TemporaryDirectory() as folder:
        flags = ["--release", "8", "-Xlint:all,-options", "-Werror", "-d", folder]
        subprocess.run([javac, "-J-XX:TieredStopAtLevel=1", *flags, *sources], check=True)
        package = Path(folder, "java/lang")
        for index, header in enumerate(headers):
            source = sources[index]
            nested = sorted(package.glob(f"{source.stem}$*.class"))
            header.write_text(header_text(header.stem, [package / f"{source.stem}.class", *nested]))


if __name__ == "__main__":
    main()
