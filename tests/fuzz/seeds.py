"""Usage: seeds.py FUNCTION FOLDER. Fills the folder with a fuzz target's first inputs."""

import shutil
import sys
from pathlib import Path

from support import harness


def harness_classes(folder: Path) -> None:
    for path in harness.classes().rglob("*.class"):
        shutil.copy(path, folder / f"{path.parent.name}.{path.name}")


if __name__ == "__main__":
    globals()[sys.argv[1]](Path(sys.argv[2]))
