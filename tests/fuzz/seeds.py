"""Usage: seeds.py FUNCTION FOLDER. Fills the folder with a fuzz target's first inputs."""

import shutil
import sys
from pathlib import Path

from support import harness


def harness_classes(folder: Path) -> None:
    for path in harness.classes().rglob("*.class"):
        shutil.copy(path, folder / f"{path.parent.name}.{path.name}")


def replies(folder: Path) -> None:
    orders = "jvmpulse-orders 1 p1\nrun 5f1c cpu 1000000 30\nprobe a.B.c\nprobe a.B.*\nend\n"
    (folder / "orders").write_text(orders)


if __name__ == "__main__":
    globals()[sys.argv[1]](Path(sys.argv[2]))
