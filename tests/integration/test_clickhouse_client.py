"""The collector's client for ClickHouse, against a real server, the current engine and mocks."""

import os
import random
import socket
import subprocess
from dataclasses import dataclass
from urllib.parse import quote

import pytest

from support.clickhouse import ClickHouse
from support.collector import jvmpulse
from support.loopback import LoopbackServer, QuietHandler
from support.old_clickhouse import PASSWORD, USER, old_clickhouse
from support.paths import JVMPULSE

pytestmark = pytest.mark.all_only

DRIVER = JVMPULSE.parents[1] / "tests/unit/collector/clickhouse_driver"
LOGIN = f"{USER}:{quote(PASSWORD, safe='')}@"
ROWS = b"row\n" * 100_000


@dataclass
class Outcome:
    reply: bytes
    pieces: int
    code: int
    error: str


def drive(*arguments, body=None, **variables):
    command = [DRIVER, *(["-b"] if body else []), *arguments]
    environment = os.environ | variables
    done = subprocess.run(command, input=body, capture_output=True, timeout=60, env=environment)
    pieces, code, error = done.stderr.decode().split(" ", 2)
    assert done.returncode == bool(error), error
    assert "s3cret" not in error
    return Outcome(done.stdout, int(pieces), int(code), error)


def url(port, login=LOGIN, scheme="clickhouse", database="default"):
    return f"{scheme}://{login}127.0.0.1:{port}/{database}"


@pytest.fixture(scope="module")
def ports(tmp_path_factory, secrets):
    with old_clickhouse(tmp_path_factory.mktemp("server"), secrets) as both:
        yield both


class Scripted(QuietHandler):
    """Answers as the statement says, with what a current server sends in that case."""

    def do_POST(self):
        statement = self.read_body()
        self.server.requests.append((self.client_address, self.path))
        self.send_response_only(200)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        failure = b"\r\n__exception__\r\ntag\r\nCode: 241. DB::Exception: no memory\n36 tag\r\n"
        for chunk in {b"fail": [ROWS, failure], b"cut": [ROWS], b"ok": [failure, b""]}[statement]:
            self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))
        self.close_connection = statement != b"ok"


@pytest.fixture
def mock():
    with LoopbackServer(Scripted) as server:
        server.requests = []
        yield server


def test_the_password_comes_from_the_url_or_the_environment(ports):
    assert drive(url(ports[0]), "SELECT 6 * 7").reply == b"42\n"
    named = url(ports[0], f"{USER}@")
    assert drive(named, "SELECT 1", JVMPULSE_STORE_PASSWORD=PASSWORD).reply == b"1\n"
    assert drive(named, "SELECT 1").code == 194
    wrong = drive(url(ports[0], f"{USER}:s3cret@"), "SELECT 1")
    assert (wrong.code, wrong.reply) == (193, b"")
    assert "Wrong password" in wrong.error


def test_errors_carry_the_servers_code_and_words(ports):
    missing = drive(url(ports[0]), "SELECT * FROM nowhere")
    assert (missing.code, missing.reply) == (60, b"")
    assert "default.nowhere" in missing.error
    assert drive(url(ports[0], database="absent"), "SELECT 1").code == 81


def test_a_large_binary_body_comes_back_unchanged(ports):
    store, rows = url(ports[0]), random.Random(1).randbytes(16 << 20)
    assert not drive(store, "CREATE TABLE bytes (b FixedString(4096)) ENGINE = TinyLog").error
    assert not drive(store, "INSERT INTO bytes FORMAT RowBinary", body=rows).error
    back = drive(store, "SELECT b FROM bytes FORMAT RowBinary")
    assert back.reply == rows
    assert back.pieces > 100


def test_an_endless_reply_streams_until_it_is_cancelled(ports):
    outcome = drive("-x", url(ports[0]), "SELECT number FROM system.numbers")
    assert outcome.reply.startswith(b"0\n1\n2\n")
    assert "cancelled" in outcome.error


def test_settings_reach_the_server(ports):
    sql = "SELECT value FROM system.settings WHERE name = 'max_block_size'"
    assert drive("-s", "77", url(ports[0]), sql).reply == b"77\n"


def test_tls_is_verified(ports, secrets):
    store = url(ports[1], scheme="clickhouses")
    assert drive("-c", secrets.authority, store, "SELECT 1", "SELECT 2").reply == b"1\n2\n"
    assert "certificate" in drive(store, "SELECT 1").error
    assert "certificate" in drive("-c", secrets.stranger, store, "SELECT 1").error
    misnamed = store.replace("127.0.0.1", "localhost")
    assert "host name" in drive("-c", secrets.authority, misnamed, "SELECT 1").error
    assert "clickhouses://" in drive("-c", secrets.authority, url(ports[0]), "SELECT 1").error


@pytest.mark.parametrize("login", [LOGIN, f"{USER}@"], ids=["url", "file"])
def test_the_collector_signs_in_and_refuses_a_server_that_is_too_old(
    ports, secrets, login, tmp_path
):
    store = ["--store", url(ports[1], login, "clickhouses"), "--store-ca-file", secrets.authority]
    if login != LOGIN:
        (tmp_path / "password").write_text(f"\ufeff{PASSWORD}\r\n")
        store += ["--store-password-file", tmp_path / "password"]
    done = jvmpulse("serve", "--listen", "127.0.0.1:0", *store, check=False, timeout=30)
    assert done.returncode == 1
    assert "ClickHouse 18.16.1 is too old" in done.stderr
    assert "s3cret" not in done.stderr


def test_parameters_stay_text_on_the_current_engine(tmp_path):
    sql = "SELECT {text:String}, '|', {list:Array(String)}[1] FORMAT TSVRaw"
    with ClickHouse(tmp_path) as engine:
        for text in ["", "\\N", "a\\", 'it\'s\t"x"\r\n', "%41+&=#{text:String} \u00e9\x1b"]:
            outcome = drive("-p", text, engine.store("default"), sql)
            assert outcome.reply.decode() == f"{text}\t|\t{text}\n", outcome.error


def test_a_failure_after_200_is_an_error_and_never_a_row(mock):
    failed = drive(url(mock.server_port), "fail")
    assert failed.code == 241
    assert failed.error.endswith("no memory")
    assert failed.reply
    assert ROWS.startswith(failed.reply)
    assert "lost clickhouse://127.0.0.1" in drive(url(mock.server_port), "cut").error


def test_statements_share_a_connection_and_no_url_holds_credentials(mock):
    outcome = drive(url(mock.server_port), "ok", "ok", "ok")
    assert not outcome.error, "rows that look like an error are rows"
    assert mock.requests == [(mock.requests[0][0], "/?wait_end_of_query=0&database=default")] * 3


def test_a_silent_or_absent_server_is_an_error():
    with socket.socket() as server:
        server.bind(("127.0.0.1", 0))
        store = url(server.getsockname()[1])
        assert "cannot reach clickhouse://127.0.0.1" in drive(store, "SELECT 1").error
        server.listen()
        assert "silent for 1 s" in drive("-t", "1", store, "SELECT 1").error


@pytest.mark.parametrize(
    ("store", "cause"),
    [
        ("http://u:s3cret@127.0.0.1/db", "another scheme"),
        ("clickhouse://u:s3cret@127.0.0.1", "the database's name"),
        ("clickhouse://u:s3cret@127.0.0.1/a`b", "the database's name"),
        ("clickhouse://127.0.0.1/db?password=s3cret", "no '?'"),
        ("clickhouse://u:s3cret/x@127.0.0.1/db", "percent-encode"),
    ],
)
def test_a_wrong_address_is_refused_without_quoting_it(store, cause):
    assert cause in drive(store).error
