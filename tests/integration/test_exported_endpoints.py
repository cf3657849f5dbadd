"""Endpoints reach Pyroscope and OTLP's profiles only when asked for, and OTLP's metrics always."""

import pytest

from support import endpoints, pprof
from support.jvm import read_records
from support.otlp import OtlpReceiver
from support.pyroscope import Pyroscope
from support.waiting import wait_until

pytestmark = [pytest.mark.all_only, pytest.mark.one_jdk]


def endpoints_in(label_sets):
    return {value for labels in label_sets for key, value in labels if key == "endpoint"}


@pytest.mark.parametrize("asked", [False, True])
def test_profiles_get_no_new_label_unasked(java, asked, tmp_path):
    with Pyroscope() as pyroscope, OtlpReceiver(tmp_path) as receiver:
        options = f"{endpoints.OPTIONS},pyroscope={pyroscope.url},otlp={receiver.url}"
        jvm = java.start("Served", options=options + ",export_endpoints=on" * asked)
        client, replies, out = endpoints.Client(jvm), [], jvm.cwd / "out"

        def one_is_sampled():
            replies.extend(client.send(*["GET /order"] * 20))
            return out.exists() and b'"calls.wall"' in out.read_bytes()

        wait_until(one_is_sampled, "a wall sample inside a request")
        endpoints.await_requests(out, len(replies))
        jvm.wait()
        durations = receiver.points()["jvmpulse.endpoint.duration"]
        sent = receiver.samples()

    walls = [push for push in pyroscope.pushes if push.type_ids[0].startswith("wall:")]
    for number, push in enumerate(walls):
        (tmp_path / f"{number}.pb.gz").write_bytes(push.pprof)
    _, pushed = pprof.read_labelled(*tmp_path.glob("*.pb.gz"))
    for label_sets in ([labels for _, labels in pushed], [key[3] for key in sent]):
        assert endpoints_in(label_sets) == ({"GET /order"} if asked else set())
        assert not {"peer", "duration"} & {key for labels in label_sets for key, _ in labels}
    assert len(walls) == sum(record["kind"] == "wall" for record in read_records(out, "Profile"))

    assert {point.attributes["jvmpulse.endpoint"] for point in durations} == {"GET /order"}
    assert sum(int(point.data["count"]) for point in durations) == len(replies)
