"""examples/demo, run as a new user would run it."""

import os
import re
import subprocess

from support.jvm import PATIENT_EXIT
from support.paths import ROOT

DEMO = ROOT / "examples/demo"


def share(table, frame):
    """Its TOTAL%, or 0 if it is not listed."""
    row = re.search(rf"([\d.]+)%  {re.escape(frame)}$", table, re.M)
    return float(row[1]) if row else 0


def test_check_finds_each_planted_fault(tmp_path):
    # A new user has no JP_BUILD, so the script installs and builds.
    env = {name: value for name, value in os.environ.items() if name != "JP_BUILD"}
    done = subprocess.run(
        [DEMO, "--check"],
        cwd=tmp_path,
        env=env | PATIENT_EXIT,
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert re.findall(r"^Found (\S+):", done.stdout, re.M) == [
        "shop.Pricing.bestPrice",
        "shop.Inventory.reserve",
        "shop.Receipts.render",
    ]
    calls, requests = re.search(r"Counted (\d+) calls .* for (\d+) requests", done.stdout).groups()
    assert int(calls) == int(requests) > 0

    parts = dict(part.split("\n", 1) for part in done.stdout.split("\n== ")[1:])
    counted = re.findall(r"Counted (\d+) of the \1 requests for (.*)", parts["Endpoints"])
    assert [name for _, name in counted] == ["GET /restock", "GET /checkout", "GET /product"]
    assert share(parts["Slow requests"], "shop.Catalog.askWarehouse") > 0
    assert "shop.Shop.checkout" not in parts["Slow requests"]
    assert re.search(r"^\[peer=127\.0\.0\.1:\d+\]", parts["Their peer"], re.M)
    holders = parts["Who held the lock"]
    assert share(holders, "shop.Inventory.recount") > share(holders, "shop.Inventory.reserve")
    assert share(parts["Exceptions"], "shop.Coupons.discount") > 0
    assert "(System.gc())" in parts["Pauses"]


def test_an_unknown_argument_is_a_wrong_call():
    done = subprocess.run([DEMO, "--chek"], capture_output=True, text=True, timeout=60)
    assert done.returncode == 2
    assert "--chek" in done.stderr
    assert "Usage: examples/demo" in done.stderr
