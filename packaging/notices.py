"""Prints the notices of the third-party code that is built into the agent and the command.

The texts come from the Debian and npm packages that the build used.
"""

import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path

WEB = Path(__file__).resolve().parents[1] / "collector/web"
DEBIAN_PACKAGES = {
    "libjansson-dev": "Jansson, in the agent",
    "libprotobuf-c-dev": "protobuf-c, in the agent",
    "zlib1g-dev": "zlib, in the agent",
    "uthash-dev": "uthash, in the agent and the command",
    "libiberty-dev": (
        "libiberty's C++ demangler, in the agent.\n"
        "Only cp-demangle.c is linked. Its own header puts it under the GPL, version 2 or later,\n"
        "with unlimited permission to link it into other programs and to distribute the result.\n"
        "Debian's notice for the whole library follows."
    ),
}


def debian_notices() -> Iterator[tuple[str, str]]:
    cited: set[str] = set()
    for package, title in DEBIAN_PACKAGES.items():
        text = Path("/usr/share/doc", package, "copyright").read_text("utf-8")
        cited.update(re.findall(r"/usr/share/common-licenses/[\w.-]*\w", text))
        yield title, text
    for path in sorted(cited):
        yield f"{path}, which a notice above cites", Path(path).read_text("utf-8")


def npm_notices() -> Iterator[tuple[str, str]]:
    packages = json.loads((WEB / "package-lock.json").read_text("utf-8"))["packages"]
    for folder, package in packages.items():
        if not folder or package.get("dev"):
            continue
        files = sorted(
            path
            for path in (WEB / folder).iterdir()
            if re.match(r"licen[cs]e|copying|notice", path.name, re.I)
        )
        if not files:
            raise FileNotFoundError(f"{folder} has no licence file")
        name = folder.rpartition("node_modules/")[2]
        text = "\n".join(path.read_text("utf-8") for path in files)
        yield f"{name} {package['version']}, in the page", text


def main() -> None:
    try:
        notices = [*debian_notices(), *npm_notices()]
    except OSError as error:
        sys.exit(f"cannot gather the third-party notices: {error}")
    rule = "=" * 80
    sections = [f"{rule}\n{title}\n{rule}\n\n{text.strip()}\n" for title, text in notices]
    text = "\n".join(["jvmpulse contains the third-party code below.\n", *sections])
    sys.stdout.buffer.write(text.encode())


if __name__ == "__main__":
    main()
