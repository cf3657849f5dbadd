"""Fixtures for tests on real JVMs and a real collector. See docs/development.md."""

import hashlib
import os
import signal

import pytest

from support import jdks
from support.access import Secrets
from support.clickhouse import ClickHouse
from support.collector import Collector
from support.jvm import Java

# Started first, so that no worker is left alone with one of them at the end.
LONGEST_FILES = (
    "test_javac",
    "test_hostile",
    "test_spark",
    "test_install",
    "test_flink",
    "test_walker",
)
# A plain run tries these on every JDK that it finds, and each other file on one.
CORE_FILES = ("test_profiles", "test_methods", "test_whole_stacks")


def pytest_addoption(parser):
    parser.addoption("--all", action="store_true", help="require and test every supported JDK")


def pytest_configure():
    """A run in the background ignores some signals. Children inherit that, but not a handler."""
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


def wanted_versions(config):
    if os.environ.get("JP_JDKS"):
        return [int(version) for version in os.environ["JP_JDKS"].split(",")]
    if config.getoption("--all"):
        return list(jdks.SUPPORTED)
    return jdks.installed_long_term() or [jdks.PREFERRED[0]]


def pytest_report_header(config):
    return f"JDKs: {', '.join(map(str, wanted_versions(config)))}"


def pytest_generate_tests(metafunc):
    if "jdk" in metafunc.fixturenames:
        versions = wanted_versions(metafunc.config)
        metafunc.parametrize("jdk", versions, indirect=True, scope="module", ids="jdk{}".format)


def versions_for(item, versions):
    for marker in item.iter_markers("min_jdk"):
        versions = [version for version in versions if version >= marker.args[0]]
    for marker in item.iter_markers("max_jdk"):
        versions = [version for version in versions if version <= marker.args[0]]
    if not os.environ.get("JP_JDKS") and not item.get_closest_marker("every_release"):
        versions = [version for version in versions if version in jdks.LONG_TERM]
    if item.get_closest_marker("one_jdk"):
        return [version for version in jdks.PREFERRED if version in versions][:1]
    if item.config.getoption("--all") or os.environ.get("JP_JDKS") or item.path.stem in CORE_FILES:
        return versions
    name = item.path.stem
    return sorted(versions, key=lambda jdk: hashlib.sha256(f"{name}{jdk}".encode()).digest())[:1]


def pytest_collection_modifyitems(config, items):
    versions = wanted_versions(config)
    kept, deselected = [], []
    for item in items:
        version = item.callspec.params.get("jdk") if hasattr(item, "callspec") else None
        applies = version is None or version in versions_for(item, versions)
        if item.get_closest_marker("all_only") and not config.getoption("--all"):
            applies = False
        (kept if applies else deselected).append(item)
    config.hook.pytest_deselected(items=deselected)
    items[:] = sorted(kept, key=lambda item: item.path.stem not in LONGEST_FILES)


@pytest.fixture(scope="module")
def jdk(request):
    """Each JDK in turn. One that is wanted and missing fails the test."""
    return jdks.find(request.param)


@pytest.fixture(scope="module")
def java(jdk, tmp_path_factory):
    """Runs workloads on each JDK in turn, and kills any that a test leaves behind."""
    launcher = Java(jdk, tmp_path_factory.mktemp(str(jdk)))
    yield launcher
    launcher.close()


@pytest.fixture(scope="module")
def collector(tmp_path_factory):
    """A collector that a module's tests and JDKs share. Tell runs apart by their service."""
    with Collector(tmp_path_factory.mktemp("collector")) as running:
        yield running


@pytest.fixture
def fresh_collector(tmp_path):
    """An empty collector for one test."""
    with Collector(tmp_path / "collector") as running:
        yield running


@pytest.fixture(scope="module")
def secrets(tmp_path_factory):
    """Certificates and token files."""
    return Secrets(tmp_path_factory.mktemp("secrets"))


@pytest.fixture(scope="module")
def encrypted(secrets, tmp_path_factory):
    """A collector that needs tokens and TLS."""
    flags = secrets.token_flags + secrets.tls_flags
    with Collector(tmp_path_factory.mktemp("encrypted"), *flags) as running:
        yield running


@pytest.fixture(scope="module")
def clickhouse(tmp_path_factory):
    """ClickHouse's current engine, for tests that are marked all_only."""
    with ClickHouse(tmp_path_factory.mktemp("clickhouse")) as running:
        yield running
