"""Wall samples in blocking I/O name what they wait for, and never something else."""

import pytest

from support import confine
from support.runs import Run

pytestmark = pytest.mark.all_only
NAMES_MAX = 128
CROWD = 140
SOCKETS = ["plain", "timed", "channel", "writes", "secure", "six", "connects", "connectsTimed"]


@pytest.fixture(scope="module")
def run(java, collector):
    how = {"options": "interval=500ms,wall=50ms", "launcher": confine.not_root()}
    return Run(java, collector, "Peers", CROWD, **how).finish()


def peers(run: Run, thread: str) -> dict[str, int]:
    """The thread's time in I/O by peer, which is "" for none."""
    roots = run.profile("wall", by="peer", thread=thread, state="IO_WAIT").roots()
    return {root.partition("=")[2].removesuffix("]"): weight for root, weight in roots.items()}


def assert_waits_for(run: Run, thread: str, peer: str) -> None:
    seen = peers(run, thread)
    assert seen.get(peer, 0) > 0.8 * sum(seen.values()) > 0, seen


@pytest.mark.parametrize("thread", SOCKETS)
def test_a_socket_names_its_server(run, thread):
    assert_waits_for(run, thread, run.measured[thread])


def test_accepted_connections_share_one_value(run):
    assert peers(run, "serves").keys() - {""} == {"127.0.0.1:*"}
    assert_waits_for(run, "serves", "127.0.0.1:*")


def test_files_that_differ_by_counters_and_uuids_share_one_value(run):
    (name,) = peers(run, "file").keys() - {""}
    assert name.startswith("/")
    assert name.endswith("/part-*-*.log")


@pytest.mark.min_jdk(17)
def test_both_ends_of_a_unix_socket_name_its_path(run):
    assert_waits_for(run, "unix", "db.sock")


@pytest.mark.parametrize("thread", ["selects", "accepts"])
def test_a_wait_for_anyone_has_no_peer(run, thread):
    assert peers(run, thread).keys() == {""}


def test_a_descriptor_that_was_closed_and_reused_is_not_named(run):
    seen = peers(run, "closed")
    assert seen
    assert all(name.endswith("/closed-*") for name in seen if name), seen


def test_the_values_are_bounded_and_the_loss_is_counted(run):
    named = peers(run, "crowd").keys() - {""}
    assert "[other]" in named
    assert NAMES_MAX - 2 * len(SOCKETS) < len(named) < NAMES_MAX
    assert run.status()["dropped"]["peerLabels"] >= CROWD - len(named)
    assert "peers" not in run.status()["off"]


@pytest.mark.one_jdk
def test_peers_can_be_turned_off(java, collector):
    run = Run(java, collector, "Peers", 0, options="wall=50ms,peers=off").finish()
    for thread in ("plain", "serves", "file"):
        assert peers(run, thread).keys() == {""}
