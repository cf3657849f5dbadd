"""Who may post, read and control: tokens, sessions and TLS, on the collector and its commands."""

import hashlib
import hmac
import json
import os
import socket
import ssl
import stat
import subprocess
import time

import pytest

from support.access import (
    AGENT_TOKEN,
    NEXT_AGENT_TOKEN,
    READ_TOKEN,
    WRONG_TOKEN,
    ForwardProxy,
    bearer,
)
from support.collector import Collector, jvmpulse
from support.wire import lines, note, post, send

QUERIES = ["processes", "records", "methods", "profile", "diff", "application", "timeline", "size"]
GUARDED = [("GET", f"/v1/{name}") for name in [*QUERIES, "labels", "runs", "probes"]]
GUARDED += [("POST", f"/v1/{name}") for name in ["runs", "runs/a/stop", "probes", "session"]]
GUARDED += [("GET", "/metrics"), ("GET", "/v1/resolutions")]


@pytest.fixture(scope="module")
def guarded(secrets, tmp_path_factory):
    with Collector(tmp_path_factory.mktemp("guarded"), *secrets.token_flags) as running:
        yield running


def read(collector, headers):
    return send(collector, "GET", "/v1/processes", None, headers)


def refused_start(tmp_path, *flags):
    return jvmpulse("serve", "--listen=127.0.0.1:0", "--data", tmp_path / "d", *flags, check=False)


class TestTokens:
    @pytest.mark.parametrize(
        ("headers", "status", "cause"),
        [
            ({}, 401, "none was sent"),
            ({"Authorization": f"Basic {READ_TOKEN}"}, 401, "none was sent"),
            (bearer(WRONG_TOKEN), 401, "not one of"),
            (bearer(READ_TOKEN[:-1]), 401, "not one of"),
            (bearer(READ_TOKEN + "0"), 401, "not one of"),
            (bearer(AGENT_TOKEN), 403, "can only post"),
        ],
    )
    def test_reading_and_control_need_a_read_token(self, guarded, headers, status, cause):
        for method, path in GUARDED:
            reply = send(guarded, method, path, None, headers)
            assert (path, reply.status) == (path, status)
            assert cause in reply.json["error"]
            assert ("WWW-Authenticate" in reply.headers) == (status == 401)
        assert send(guarded, "HEAD", "/v1/records", None, headers).status == status

    def test_a_read_token_passes_everywhere(self, guarded):
        for method, path in GUARDED:
            assert send(guarded, method, path, None, bearer(READ_TOKEN)).status not in (401, 403)

    def test_only_batches_with_a_token_are_stored(self, guarded):
        tokens = [AGENT_TOKEN, NEXT_AGENT_TOKEN, READ_TOKEN, WRONG_TOKEN, ""]
        replies = [post(guarded, lines([note(i)]), bearer(t)) for i, t in enumerate(tokens)]
        assert [reply.status for reply in replies] == [200, 200, 200, 401, 401]
        stored = send(guarded, "GET", "/v1/records", None, bearer(READ_TOKEN)).body
        assert [json.loads(line)["seq"] for line in stored.splitlines()] == [0, 1, 2]

    def test_the_refusal_does_not_wait_for_the_body(self, guarded):
        assert post(guarded, None, {"Content-Length": "1000000"}).status == 401

    @pytest.mark.parametrize("path", ["/healthz", "/", "/app.js"])
    def test_health_and_the_page_itself_are_open(self, guarded, path):
        assert send(guarded, "GET", path).status == 200

    def test_the_collector_makes_a_private_read_token_and_keeps_it(self, secrets, tmp_path):
        tokens = []
        for folder in ["a", "a", "b"]:
            with Collector(tmp_path / folder, f"--token-file={secrets.agents}") as collector:
                path = collector.data / "read-token"
                tokens.append(path.read_text().strip())
                assert stat.S_IMODE(path.stat().st_mode) == 0o600
                assert str(path) in collector.stderr
                assert tokens[-1] not in collector.stderr
                assert read(collector, bearer(tokens[-1])).status == 200
                assert read(collector, bearer(AGENT_TOKEN)).status == 403
        assert tokens[0] == tokens[1] != tokens[2]

    def test_a_read_token_alone_closes_posting_too(self, secrets, tmp_path):
        with Collector(tmp_path, f"--read-token-file={secrets.readers}") as collector:
            assert post(collector, None).status == 401

    @pytest.mark.parametrize(
        ("content", "cause"),
        [
            (None, "No such file"),
            (b"", "no token"),
            (b"# nothing yet\r\n\r\n", "no token"),
            (b"\n\nhunter2\n", "line 3 has 7 characters"),
            (b"hunter2" * 1000, "has 7000 characters"),
            (b"hunter2hunter2hunter2 hunter2", "holds a space"),
            (AGENT_TOKEN.encode("utf-16"), "not UTF-8"),
            (b"hunter2hunter2hunter2\n" * 65, "over 64 tokens"),
            (AGENT_TOKEN.encode(), "would let agents read"),
        ],
        ids=lambda value: value if isinstance(value, str) else "",
    )
    def test_a_bad_file_is_refused_without_quoting_it(self, secrets, tmp_path, content, cause):
        path = tmp_path / "tokens"
        if content is not None:
            path.write_bytes(content)
        done = refused_start(tmp_path, "--token-file", secrets.agents, "--read-token-file", path)
        assert done.returncode == 1
        assert cause in done.stderr
        assert str(path) in done.stderr
        assert "hunter2" not in done.stderr

    def test_a_token_file_permits_another_address(self, tmp_path):
        # The missing file stops it before it listens beyond loopback.
        assert refused_start(tmp_path, "--listen=0.0.0.0:0").returncode == 2
        done = refused_start(tmp_path, "--listen=0.0.0.0:0", "--token-file", tmp_path / "none")
        assert (done.returncode, "loopback" in done.stderr) == (1, False)

    @pytest.mark.parametrize(
        "flags", [["--token-file=t", "--allow-anonymous"], ["--tls-cert=c"], ["--token-file="]]
    )
    def test_flags_that_leave_doubt_are_a_wrong_call(self, tmp_path, flags):
        assert refused_start(tmp_path, *flags).returncode == 2


def session_until(end, token=READ_TOKEN):
    signed = f"1.{int(end)}."
    return signed + hmac.new(token.encode(), signed.encode(), hashlib.sha256).hexdigest()


def cookie(collector, session):
    return {"Cookie": f"jvmpulse_session_{collector.port}={session}"}


class TestSessions:
    def test_the_cookie_is_guarded_and_holds_on_another_collector(
        self, secrets, encrypted, guarded
    ):
        reply = send(encrypted, "POST", "/v1/session", None, bearer(READ_TOKEN), tls=secrets.trust)
        pair, *attributes = reply.headers["Set-Cookie"].split("; ")
        assert attributes == ["Max-Age=43200", "HttpOnly", "SameSite=Strict", "Secure"]
        session = pair.partition("=")[2]
        assert READ_TOKEN not in session
        assert int(session.split(".")[1]) == pytest.approx(time.time() + 43200, abs=600)
        assert read(guarded, cookie(guarded, session)).status == 200

    @pytest.mark.parametrize("scheme", ["http", "https"])
    def test_it_is_secure_where_a_proxy_ends_tls(self, guarded, scheme):
        headers = {**bearer(READ_TOKEN), "Origin": f"{scheme}://127.0.0.1:{guarded.port}"}
        reply = send(guarded, "POST", "/v1/session", None, headers)
        assert ("Secure" in reply.headers["Set-Cookie"]) == (scheme == "https")

    def test_only_a_current_session_from_a_read_token_holds(self, guarded):
        end = int(time.time()) + 3600
        good = session_until(end)
        assert read(guarded, cookie(guarded, good)).status == 200
        for bad in [
            session_until(time.time() - 1),
            session_until(end, AGENT_TOKEN),
            session_until(end, WRONG_TOKEN),
            good.replace(str(end), str(end + 1)),
            good[:-1],
            "1." + "9" * 200,
            READ_TOKEN,
        ]:
            reply = read(guarded, cookie(guarded, bad))
            assert (reply.status, "sign in again" in reply.json["error"]) == (401, True)

    def test_a_session_neither_prolongs_itself_nor_serves_another_site(self, guarded):
        headers = cookie(guarded, session_until(time.time() + 3600))
        assert send(guarded, "POST", "/v1/session", None, headers).status == 401
        for other in [{"Origin": "http://127.0.0.1:1"}, {"Host": "other.example"}]:
            for method, path in [*GUARDED, ("DELETE", "/v1/session")]:
                assert send(guarded, method, path, None, headers | other).status == 403


class TestTls:
    @pytest.mark.filterwarnings("ignore:ssl.TLSVersion")
    @pytest.mark.parametrize("version", ["TLSv1", "TLSv1_1", "TLSv1_2", "TLSv1_3"])
    def test_only_current_versions_are_spoken(self, secrets, encrypted, version):
        context = ssl.create_default_context(cafile=secrets.authority)
        context.set_ciphers("ALL:@SECLEVEL=0")
        context.minimum_version = context.maximum_version = ssl.TLSVersion[version]
        with socket.create_connection(("127.0.0.1", encrypted.port), 60) as plain:
            if version in ("TLSv1_2", "TLSv1_3"):
                with context.wrap_socket(plain, server_hostname="127.0.0.1") as link:
                    assert link.version() == version.replace("_", ".")
            else:
                with pytest.raises(OSError, match=r"EOF|ALERT|reset"):
                    context.wrap_socket(plain, server_hostname="127.0.0.1")

    def test_bad_files_are_named(self, secrets, tmp_path):
        locked, cut = tmp_path / "locked", tmp_path / "cut"
        command = ["openssl", "pkey", "-in", secrets.key, "-aes128", "-passout", "pass:test"]
        subprocess.run([*command, "-out", locked], check=True)
        cut.write_text(secrets.cert.read_text()[:200])
        for cert, key, cause in [
            (tmp_path / "none", secrets.key, "none: No such file"),
            (secrets.key, secrets.cert, "no certificate in PEM form"),
            (cut, secrets.key, f"--tls-cert {cut}: "),
            (secrets.cert, secrets.cert, "no private key"),
            (secrets.cert, locked, "is encrypted"),
            (secrets.cert, secrets.misnamed[1], "not that of the first certificate"),
        ]:
            done = refused_start(tmp_path, "--tls-cert", cert, "--tls-key", key)
            assert done.returncode == 1
            assert cause in done.stderr

    def test_one_file_saved_on_windows_can_hold_both(self, secrets, tmp_path):
        both = tmp_path / "both.pem"
        both.write_text(
            secrets.key.read_text() + secrets.cert.read_text(), "utf-8-sig", None, "\r\n"
        )
        with Collector(tmp_path, f"--tls-cert={both}", f"--tls-key={both}") as collector:
            assert send(collector, "GET", "/v1/processes", tls=secrets.trust).json == []


def run_with(variables, *args):
    env = {k: v for k, v in os.environ.items() if not k.lower().endswith("_proxy")}
    return jvmpulse(*args, env=env | variables, check=False)


class TestCommands:
    def test_a_large_import_reads_back_over_tls(self, secrets, encrypted, tmp_path):
        records = [note(seq, "imported", text="x" * 1000) for seq in range(1000)]
        (tmp_path / "in").write_bytes(lines(records))
        trust = ["--ca-file", secrets.authority]
        jvmpulse(
            "import", tmp_path / "in", "--to", encrypted.url, *trust, "--token-file", secrets.agents
        )
        done = run_with({"JVMPULSE_TOKEN": f"{READ_TOKEN}\n"}, "records", encrypted.url, *trust)
        assert [json.loads(line) for line in done.stdout.splitlines()] == records

    def test_a_large_import_without_a_token_is_told_why(self, secrets, encrypted, tmp_path):
        records = [note(seq, text=os.urandom(500).hex()) for seq in range(1500)]
        (tmp_path / "in").write_bytes(lines(records))
        call = ["import", tmp_path / "in", "--to", encrypted.url, "--ca-file", secrets.authority]
        assert "401: this collector needs a token" in run_with({}, *call).stderr

    @pytest.mark.parametrize("command", ["processes", "runs", "probe", "record"])
    def test_each_sends_the_token_and_verifies(self, secrets, encrypted, command):
        call = [command, encrypted.url] + ["--where=service=none"] * (command == "record")
        trust, token = f"--ca-file={secrets.authority}", f"--token-file={secrets.readers}"
        done = run_with({"JVMPULSE_TOKEN": WRONG_TOKEN}, *call, trust, token)
        assert "no live process" in done.stderr if command == "record" else done.returncode == 0
        for flags, cause in [([trust], "see --token-file"), ([token], "with --ca-file")]:
            done = run_with({}, *call, *flags)
            assert done.returncode == 1
            assert cause in done.stderr

    def test_a_certificate_for_another_name_is_refused(self, secrets, tmp_path):
        cert, key = secrets.misnamed
        with Collector(tmp_path, f"--tls-cert={cert}", f"--tls-key={key}") as collector:
            done = run_with({}, "processes", collector.url, "--ca-file", secrets.authority)
        assert done.returncode == 1
        assert "subject name" in done.stderr

    def test_a_bad_token_is_not_sent(self, guarded):
        done = run_with({"JVMPULSE_TOKEN": "hunter2"}, "processes", guarded.url)
        assert "JVMPULSE_TOKEN: the token on line 1 has 7 characters" in done.stderr

    def test_proxy_variables_are_honoured(self, secrets, encrypted):
        call = ["runs", encrypted.url, "--ca-file", secrets.authority]
        with ForwardProxy(encrypted.port) as proxy:
            variables = {"https_proxy": proxy.url, "JVMPULSE_TOKEN": READ_TOKEN}
            assert run_with(variables, *call).returncode == 0
            assert run_with(variables | {"no_proxy": "127.0.0.1"}, *call).returncode == 0
        (head,) = proxy.heads
        assert head.startswith("CONNECT")
        assert READ_TOKEN not in head
