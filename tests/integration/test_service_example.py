"""examples/service/run: the agent from JAVA_TOOL_OPTIONS, with its options in a file."""

import os
import re
import subprocess

from support.jvm import PATIENT_EXIT
from support.paths import BUILD, ROOT


def test_the_example_profiles_the_service_and_counts_each_request(tmp_path):
    done = subprocess.run(
        [ROOT / "examples/service/run"],
        cwd=tmp_path,
        env=os.environ | PATIENT_EXIT | {"JP_BUILD": str(BUILD), "TMPDIR": str(tmp_path)},
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    served, processes, cpu, methods = done.stdout.split("\n== ")
    requests = int(re.search(r"served (\d+) requests", served)[1])
    assert re.search(r"\bshop\b", processes)
    assert "shop.Pricing." in cpu
    calls = re.findall(r"^\S+\s+(\d+)\s.*shop\.Shop\.checkout$", methods, re.M)
    assert sum(map(int, calls)) == requests > 0, methods
    assert list(tmp_path.iterdir()) == []
