"""Where the sources, the build and the downloaded tools are."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
BUILD = Path(os.environ.get("JP_BUILD", ROOT / "build")).resolve()
AGENT = BUILD / "agent/libjvmpulse.so"
JVMPULSE = Path(os.environ.get("JP_COMMAND", BUILD / "collector/jvmpulse")).resolve()
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "jvmpulse"
