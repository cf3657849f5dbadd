"""The agent's side of access: its token, the certificates that it trusts, and proxies."""

import json
import stat

import pytest

from support.access import (
    AGENT_TOKEN,
    NEXT_AGENT_TOKEN,
    READ_TOKEN,
    WRONG_TOKEN,
    ForwardProxy,
    bearer,
)
from support.collector import Collector
from support.jvm import read_records
from support.receiver import Receiver
from support.waiting import wait_until
from support.wire import send

pytestmark = pytest.mark.one_jdk


def start(java, options, **variables):
    env = {"no_proxy": "", "NO_PROXY": "", "http_proxy": "", "https_proxy": "", **variables}
    options = f"interval=100ms,file=copy,{options}"
    return java.start("Exits", "return", options=options, env=env)


def await_log(jvm, text):
    wait_until(lambda: text in jvm.stderr, f"the agent to log {text!r}")


def stored(secrets, collector, service):
    path = f"/v1/records?where=service={service}"
    body = send(collector, "GET", path, None, bearer(READ_TOKEN), tls=secrets.trust).body
    return sorted(map(json.loads, body.splitlines()), key=lambda record: record["seq"])


def replace(path, text):
    path.with_suffix(".new").write_text(text, "utf-8")
    path.with_suffix(".new").rename(path)


@pytest.mark.parametrize(("first", "cause"), [(WRONG_TOKEN, "HTTP 401"), (None, "No such file")])
def test_records_wait_until_the_token_file_is_put_right(
    java, secrets, encrypted, tmp_path, first, cause
):
    token = tmp_path / "token"
    if first:
        replace(token, first)
    access = f"collector={encrypted.url},ca_file={secrets.authority},token_file={token}"
    jvm = start(java, f"{access},service={tmp_path.name}", JVMPULSE_TOKEN=AGENT_TOKEN)
    await_log(jvm, cause)
    assert stored(secrets, encrypted, tmp_path.name) == []
    replace(token, f"\ufeff# From May\r\n{NEXT_AGENT_TOKEN}\r\n")
    result = jvm.wait()
    records = read_records(result.cwd / "copy")
    assert stored(secrets, encrypted, tmp_path.name) == records
    assert records[-1]["settings"]["token_file"] == str(token)
    written = result.stderr + json.dumps(records)
    assert not [each for each in (WRONG_TOKEN, AGENT_TOKEN, NEXT_AGENT_TOKEN) if each in written]


@pytest.mark.parametrize("bypassed", [False, True])
def test_https_proxy_is_honoured_and_sees_no_token(java, secrets, encrypted, tmp_path, bypassed):
    with ForwardProxy(encrypted.port) as proxy:
        result = start(
            java,
            f"collector={encrypted.url},ca_file={secrets.authority},service={tmp_path.name}",
            JVMPULSE_TOKEN=AGENT_TOKEN,
            https_proxy=proxy.url,
            no_proxy="127.0.0.1" if bypassed else "",
        ).wait()
    assert result.stderr == ""
    assert stored(secrets, encrypted, tmp_path.name) == read_records(result.cwd / "copy")
    assert {head.split()[0] for head in proxy.heads} == (set() if bypassed else {"CONNECT"})
    assert AGENT_TOKEN not in "".join(proxy.heads) + (result.cwd / "copy").read_text()


def test_a_refused_agent_leaves_a_private_spool_for_the_next(java, secrets, encrypted, tmp_path):
    spool = tmp_path / "spool"
    options = f"collector={encrypted.url},ca_file={secrets.authority},spool={spool}"
    jvm = start(java, f"{options},service=refused,flush_timeout=3s", JVMPULSE_TOKEN=WRONG_TOKEN)
    await_log(jvm, "HTTP 401")
    refused = jvm.wait()
    left = list(spool.rglob("*"))
    assert left
    assert not [path for path in [spool, *left] if stat.S_IMODE(path.stat().st_mode) & 0o077]
    with start(java, options, JVMPULSE_TOKEN=AGENT_TOKEN):
        records = read_records(refused.cwd / "copy")
        wait_until(lambda: stored(secrets, encrypted, "refused") == records, "the spool to be sent")


def test_http_proxy_is_honoured(java, fresh_collector):
    with ForwardProxy(fresh_collector.port) as proxy:
        result = start(java, f"collector={fresh_collector.url}", http_proxy=proxy.url).wait()
    assert proxy.heads[0].startswith(f"POST {fresh_collector.url}/v1/records ")
    assert "Authorization" not in proxy.heads[0]
    assert len(fresh_collector.records()) == len(read_records(result.cwd / "copy"))


@pytest.mark.parametrize("trusted", ["system", "stranger", "missing"])
def test_an_unknown_authority_gets_nothing(java, secrets, encrypted, tmp_path, trusted):
    ca_file = {"system": "", "stranger": secrets.stranger, "missing": tmp_path / "none"}[trusted]
    options = f"collector={encrypted.url},ca_file={ca_file},service=untrusting"
    with start(java, options, JVMPULSE_TOKEN=AGENT_TOKEN) as jvm:
        await_log(jvm, "certificate")
    assert stored(secrets, encrypted, "untrusting") == []


def test_a_certificate_for_another_name_gets_nothing(java, secrets, tmp_path):
    cert, key = secrets.misnamed
    with (
        Collector(tmp_path, f"--tls-cert={cert}", f"--tls-key={key}") as collector,
        start(java, f"collector={collector.url},ca_file={secrets.authority}") as jvm,
    ):
        await_log(jvm, "subject name")


@pytest.mark.parametrize("status", [302, 307])
def test_no_redirect_is_followed(java, status):
    with Receiver() as receiver:
        receiver.script = [status]
        jvm = start(java, f"collector={receiver.url}", JVMPULSE_TOKEN=AGENT_TOKEN)
        await_log(jvm, f"HTTP {status}, and redirects are not followed")
        result = jvm.wait()
    assert {post.path for post in receiver.posts} == {"/v1/records"}
    assert receiver.accepted() == read_records(result.cwd / "copy")


def test_a_reply_that_quotes_the_token_is_logged_without_it(java):
    with Receiver() as receiver:
        receiver.status = 401
        receiver.body = json.dumps({"error": f"who is {AGENT_TOKEN}?"}).encode()
        with start(java, f"collector={receiver.url}", JVMPULSE_TOKEN=AGENT_TOKEN) as jvm:
            await_log(jvm, "who is ***")
            assert AGENT_TOKEN not in jvm.stderr
