"""Makes the real recordings that tests/bench/fleet replays."""

import http.client
import json
import random
import subprocess
import sys
import tempfile
import time
from http import HTTPStatus
from pathlib import Path

from support import artifacts, jdks
from support.paths import AGENT, ROOT

SPRING = ROOT / "tests/bench/spring"
SERVICE_SECONDS = 90
PAUSE_SECONDS = 0.05


def record_spark(folder: Path) -> None:
    command = [str(ROOT / "examples/spark/run"), "--job", "skewed", f"file={folder}/spark-%p.jsonl"]
    subprocess.run(command, check=True, stdout=sys.stderr)


def place_orders(port: int) -> None:
    rng = random.Random(1)
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=60)
    deadline = time.monotonic() + SERVICE_SECONDS
    while time.monotonic() < deadline:
        customer = rng.randrange(50)
        if rng.random() < 0.5:
            order = {"customer": customer, "item": rng.choice("abcdef"), "price": rng.random()}
            headers = {"Content-Type": "application/json"}
            connection.request("POST", "/orders", json.dumps(order), headers)
        else:
            connection.request("GET", f"/customers/{customer}")
        reply = connection.getresponse()
        body = reply.read()
        if reply.status != HTTPStatus.OK:
            sys.exit(f"the Spring service answered {reply.status} {body!r}")
        time.sleep(PAUSE_SECONDS)


def record_service(file: Path) -> None:
    subprocess.run([ROOT / "tools/bootstrap", "frameworks"], check=True)
    jars = ":".join(map(str, artifacts.framework("spring3", "tomcat10")))
    jdk = jdks.preferred(17)
    with tempfile.TemporaryDirectory() as classes:
        path = ["-cp", f"{jars}:{classes}"]
        subprocess.run([jdk.javac, *path, "-d", classes, SPRING / "Orders.java"], check=True)
        timed = "methods=orders.Orders.place,methods=orders.Orders.spending"
        agent = f"-agentpath:{AGENT}=file={file},service=orders,{timed}"
        settings = ["--server.address=127.0.0.1", "--server.port=0"]
        settings += ["--logging.level.root=off", "--spring.main.banner-mode=off"]
        command = [str(jdk.java), "-Xmx256m", f"-Djava.io.tmpdir={classes}", agent, *path]
        with subprocess.Popen(
            [*command, "orders.Orders", *settings], stdout=subprocess.PIPE
        ) as jvm:
            assert jvm.stdout
            try:
                place_orders(int(jvm.stdout.readline() or sys.exit("Spring did not start")))
            finally:
                jvm.terminate()


def record_all(folder: Path) -> list[Path]:
    """Reuses the recordings of an earlier run that made them all."""
    if not folder.exists():
        partial = Path(tempfile.mkdtemp(dir=folder.parent))
        record_spark(partial)
        record_service(partial / "service.jsonl")
        partial.rename(folder)
    return sorted(folder.glob("*.jsonl"))
