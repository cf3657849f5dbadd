"""Controls keep one order and reads are fresh, whatever the ClickHouse user's profile sets."""

import json
import threading
import urllib.parse
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.collector import Collector
from support.loopback import LoopbackServer, QuietHandler
from support.wire import note, send

pytestmark = pytest.mark.all_only

SMALL_BLOCKS = {
    "max_block_size": "1",
    "max_insert_block_size": "1",
    "min_insert_block_size_rows": "1",
    "min_insert_block_size_bytes": "1",
}
PROFILES = {
    "default": {},
    "disabled": {"deduplicate_insert": "disable"},
    "older-switch": {"deduplicate_insert": "backward_compatible_choice", "insert_deduplicate": "0"},
    "small-blocks": SMALL_BLOCKS,
}


class Handler(QuietHandler):
    def do_POST(self):
        body = self.read_body()
        fields = dict(urllib.parse.parse_qsl(self.path.partition("?")[2], keep_blank_values=True))
        self.reply(*self.server.answer(fields, body))


class Front(LoopbackServer):
    """Adds a profile's settings, and can hold two claims back until both have been made."""

    def __init__(self, engine):
        self.engine = engine
        self.profile = {}
        self.unknown_setting = None
        self.claims = []
        self.first_arrived = threading.Event()
        self.second_arrived = threading.Event()
        self.first_answered = threading.Event()
        super().__init__(Handler)

    def answer(self, fields, body):
        if self.unknown_setting in fields:
            return 404, b"Code: 115. DB::Exception: Unknown setting"
        if self.unknown_setting:
            known = f"(SELECT * FROM system.settings WHERE name != '{self.unknown_setting}')"
            body = body.replace(b"system.settings", known.encode())
        if "insert_deduplication_token" not in fields:
            return self.forward(fields, body)
        self.claims.append(fields["insert_deduplication_token"])
        if len(self.claims) == 1:
            self.first_arrived.set()
            assert self.second_arrived.wait(60)
        else:
            self.second_arrived.set()
            assert self.first_answered.wait(60)
        try:
            return self.forward(fields, body)
        finally:
            self.first_answered.set()

    def forward(self, fields, body):
        return self.engine.forward(f"/?{urllib.parse.urlencode(self.profile | fields)}", body)


def start_run(collector, processes):
    headers = {"Content-Type": "application/json"}
    reply = send(collector, "POST", "/v1/runs", json.dumps({"processes": processes}), headers)
    assert reply.status == 200, reply.body
    return reply.json


@pytest.mark.parametrize(
    ("profile", "unknown_setting"),
    [
        *(pytest.param(profile, None, id=name) for name, profile in PROFILES.items()),
        pytest.param({}, "deduplicate_insert", id="older-server"),
    ],
)
def test_of_two_claims_to_one_version_one_wins(clickhouse, tmp_path, profile, unknown_setting):
    database = f"test_{uuid.uuid4().hex}"
    others = [f"other-{i}" for i in range(5)]
    folders = [tmp_path / "one", tmp_path / "two"]
    for folder in folders:
        folder.mkdir()
    with Front(clickhouse) as front:
        store = f"clickhouse://127.0.0.1:{front.server_port}/{database}"
        with (
            Collector(folders[0], "--store", store) as one,
            Collector(folders[1], "--store", store) as two,
            ThreadPoolExecutor() as pool,
        ):
            one.post([note(0, process) for process in ["shared", *others]])
            front.profile, front.unknown_setting = profile, unknown_setting
            first = pool.submit(start_run, one, ["shared"])
            assert front.first_arrived.wait(60)
            # The loser's claim is the longer, so it has blocks that the winner's lacks.
            loser = start_run(two, ["shared", *others])
            winner = first.result()
    assert front.claims == [f"{version:019}" for version in (1, 1, 2)]
    assert [part["status"] for part in winner["processes"]] == ["pending"]
    statuses = {part["processUuid"]: part["status"] for part in loser["processes"]}
    assert statuses == {"shared": "failed", **dict.fromkeys(others, "pending")}
    rows = "SELECT DISTINCT name FROM controls WHERE version = 1 AND type = 'run'"
    assert clickhouse.query(rows, database).split() == [winner["id"]]


class CachingFront(Front):
    """As a profile with use_query_cache does for reads of records."""

    def __init__(self, engine):
        self.replies = {}
        super().__init__(engine)

    def answer(self, fields, body):
        if fields.get("use_query_cache") == "0" or b"FROM records PREWHERE" not in body:
            return self.forward(fields, body)
        return self.replies.setdefault(body, self.forward(fields, body))


def test_a_query_cache_hides_no_record(clickhouse, tmp_path):
    """The compactor reads in the same way, and would leave the record out of rollups for good."""
    with CachingFront(clickhouse) as front:
        store = f"clickhouse://127.0.0.1:{front.server_port}/test_{uuid.uuid4().hex}"
        with Collector(tmp_path, "--store", store, "--retain", "off") as collector:
            for seq in range(2):
                collector.post([note(seq)])
                assert len(collector.get("/v1/records").splitlines()) == seq + 1
