"""The lint step that keeps the direction of includes, on small trees with planted faults."""

import subprocess
import sys

import pytest

from support.paths import ROOT

# agent/jvm/ has a status.h of its own, which a bare name must not mistake for another folder's.
LEGAL = {
    "include/jvmpulse/text.h": "#include <jansson.h>",
    "include/jvmpulse/util.h": "#include <stdlib.h>",
    "include/jvmpulse/model/block.h": '#include "jvmpulse/util.h"',
    "core/model/block.c": '#include "jvmpulse/model/block.h"',
    "agent/status.h": "",
    "agent/jvm/status.h": '#include "jvmpulse/text.h"',
    "agent/jvm/threads.h": '#include "status.h"',
    "agent/profilers/cpu.h": '#include "jvm/threads.h"',
    "agent/profilers/cpu_sigsafe.c": '#include "cpu.h"\n/* Not #include "ship/queue.h". */',
    "agent/profilers/wall.h": '#include "profilers/cpu.h"',
    "agent/ship/queue.h": '#include "generated.pb-c.h"',
    "collector/web/assets.h": "",
    "collector/http/server.c": '#include "assets.h"',
}


def check(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text + "\n")
    command = [sys.executable, ROOT / "tools/check_includes.py"]
    result = subprocess.run(command, cwd=root, capture_output=True, text=True, check=False)
    return result.returncode, result.stderr.splitlines()


def test_includes_that_point_down_pass(tmp_path):
    assert check(tmp_path, LEGAL) == (0, [])


@pytest.mark.parametrize(
    ("file", "header", "finding"),
    [
        ("agent/jvm/a.c", '"ship/queue.h"', "agent/jvm/a.c:1: agent/ship/queue.h is not in a"),
        ("agent/jvm/a.c", '"../ship/queue.h"', "agent/jvm/a.c:1: agent/ship/queue.h is not in a"),
        ("agent/jvm/a.c", "<status.h>", "agent/jvm/a.c:1: agent/status.h is not in a"),
        ("agent/integrations/a.c", '"profilers/cpu.h"', "folder below agent/integrations/"),
        ("collector/query/a.c", '"assets.h"', "collector/web/assets.h is not in a"),
        ("collector/cli/a.c", '"../../agent/jvm/status.h"', "agent/jvm/status.h is not in a"),
        ("core/a.c", '"jvmpulse/model/block.h"', "not in a folder below core/"),
        ("core/model/a.c", '"jvmpulse/text.h"', "core/model/a.c must not reach jansson.h"),
        ("agent/unheard_of/a.c", "<stdio.h>", "agent/unheard_of/ is not in LAYERS"),
        (
            "agent/profilers/cpu_sigsafe.c",
            '"wall.h"',
            "circle: agent/profilers/cpu -> agent/profilers/wall -> agent/profilers/cpu",
        ),
    ],
)
def test_a_planted_fault_is_the_only_finding(tmp_path, file, header, finding):
    code, (line,) = check(tmp_path, {**LEGAL, file: f"#include {header}"})
    assert code == 1
    assert finding in line
