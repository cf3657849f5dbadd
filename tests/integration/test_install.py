"""The released files, and each way to install jvmpulse outside the checkout."""

import hashlib
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from playwright.sync_api import expect

from support import harness, jdks
from support.browser import Tab, chromium, new_page
from support.collector import Collector, jvmpulse
from support.jvm import Java
from support.paths import AGENT, CACHE, ROOT
from support.profile import Profile
from support.signal_safety import assert_signal_safe

pytestmark = pytest.mark.all_only

CHECK_AGENT = ROOT / "packaging/check-agent"
INSTALLED_AGENT = "lib/jvmpulse/libjvmpulse.so"
UNIT = "lib/systemd/system/jvmpulse.service"
HEAVY = f"{harness.PACKAGE}.CpuShares.heavy"


def attempt(*command, **how):
    return subprocess.run(command, capture_output=True, text=True, timeout=1200, **how)


def run(*command, **how):
    done = attempt(*command, **how)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def only(paths):
    (path,) = paths
    return path


def dpkg(root, *arguments):
    """Changes nothing outside `root`."""
    private = [f"--root={root}", f"--log={root}/dpkg.log", "--force-script-chrootless"]
    return run("dpkg", *private, "--force-not-root,bad-path", "--path-include=*", *arguments)


def install_deb(release, root):
    # With this machine's list of packages, dpkg checks Depends.
    (root / "var/lib/dpkg/updates").mkdir(parents=True)
    shutil.copy("/var/lib/dpkg/status", root / "var/lib/dpkg")
    dpkg(root, "--install", only(release.glob("*.deb")))
    return root / "usr"


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    run(ROOT / "tools/release", "the files", cwd=folder)
    return folder / "the files"


@pytest.fixture(scope="module")
def tarball(release, tmp_path_factory):
    folder = tmp_path_factory.mktemp("un packed")
    run("tar", "-xzf", only(release.glob("*.tar.gz")), "-C", folder)
    return only(folder.iterdir())


@pytest.fixture(scope="module")
def deb(release, tmp_path_factory):
    return install_deb(release, tmp_path_factory.mktemp("root"))


@pytest.fixture(scope="module")
def git(tmp_path_factory):
    """The last commit, installed by the README's own line. The clone is gone afterwards."""
    folder = tmp_path_factory.mktemp("git")
    clone = folder / "clone"
    run("git", "clone", "--quiet", "--depth=1", ROOT.as_uri(), clone)
    line = only(re.findall(r"^tools/.* meson install .*", (clone / "README.md").read_text(), re.M))
    run("bash", "-c", line, cwd=clone, env={**os.environ, "DESTDIR": str(folder)})
    shutil.rmtree(clone)
    return folder / Path.home().relative_to("/") / ".local"


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


def assert_true_cpu_time(profile, result):
    assert profile.under("CpuShares.heavy") == pytest.approx(result.measured["heavy"], rel=0.2)


def run_under(agent, options, java, **how):
    flags = [f"-agentpath:{agent}={options}"]
    return java.run("CpuShares", options=None, jvm_flags=flags, **how)


@pytest.mark.one_jdk
@pytest.mark.parametrize("way", ["tarball", "deb", "git"])
class TestInstalled:
    def test_it_profiles_a_program_and_serves_the_page(self, way, request, java, browser, tmp_path):
        prefix = request.getfixturevalue(way)
        with Collector(tmp_path, command=prefix / "bin/jvmpulse") as collector:
            options = f"collector={collector.url},service=from-{way},methods={HEAVY}"
            result = run_under(prefix / INSTALLED_AGENT, options, java)
            assert result.stderr == ""
            assert_true_cpu_time(collector.profile("cpu"), result)
            assert only(collector.methods())["count"] > 0
            with new_page(browser) as page:
                Tab(page, collector.url).open("processes")
                expect(page.locator("main")).to_contain_text(f"from-{way}")

    def test_the_command_finds_its_agent_through_a_symlink(self, way, request, jdk, tmp_path):
        prefix = request.getfixturevalue(way)
        (tmp_path / "jvmpulse").symlink_to(prefix / "bin/jvmpulse")
        command = ["jvmpulse", "run", "--report", "r.html", "--", jdk.java, "-version"]
        done = attempt(*command, cwd=tmp_path, env={"PATH": str(tmp_path)})
        assert done.returncode == 0, done.stderr
        assert f"-agentpath:{prefix / INSTALLED_AGENT}=" in done.stderr
        assert (tmp_path / "r.html").exists()


class TestReleasedAgent:
    def test_every_package_has_the_same_file_and_it_passes_the_check(self, release, tarball, deb):
        agent = release / AGENT.name
        run(CHECK_AGENT, agent)
        for prefix in (tarball, deb):
            assert (prefix / INSTALLED_AGENT).read_bytes() == agent.read_bytes()

    def test_the_check_refuses_the_ordinary_build(self):
        done = attempt(CHECK_AGENT, AGENT)
        assert done.returncode == 1
        assert re.search(r"needs GLIBC_2\.(29|3\d), which glibc 2\.17 lacks", done.stderr)

    def test_the_check_names_other_faults(self, tmp_path):
        (tmp_path / "faulty.c").write_text("""
            int zlibVersion(void), absent(void);
            int helper(void) { return zlibVersion() + absent(); }
            int Agent_OnLoad(void) { return 0; }
        """)
        flags = ["-shared", "-fPIC", "-Wl,-rpath,/opt/build", "-lz"]
        run("cc", "faulty.c", "-o", "faulty.so", *flags, cwd=tmp_path)
        done = attempt(CHECK_AGENT, "faulty.so", cwd=tmp_path)
        assert done.returncode == 1
        for fault in ("needs libz.so.1", "needs absent", "exports helper", "/opt/build"):
            assert fault in done.stderr
        assert "does not export Agent_OnAttach" in done.stderr

    def test_its_handlers_are_signal_safe(self, release):
        # The check reads the line numbers that the released file is stripped of.
        unstripped = ROOT / "build-release/agent" / AGENT.name
        code = ["readelf", "--hex-dump=.text"]
        same_code = run(*code, unstripped) == run(*code, release / AGENT.name)
        assert same_code
        assert_signal_safe(unstripped)

    def test_only_the_demangler_comes_from_libiberty(self, release):
        """Most of libiberty lacks the demangler's permission to link."""
        archive = run("cc", "-print-file-name=libiberty.a").strip()
        offered = re.findall(r":(\S+\.o):\S+ [TDRB] (\S+)", run("nm", "-A", archive))
        linked = set(re.findall(r" [tdrb] (\S+)", run("nm", release / AGENT.name), re.I))
        assert {member for member, name in offered if name in linked} == {"cp-demangle.o"}

    def test_it_profiles_on_every_jdk(self, release, java):
        result = run_under(release / AGENT.name, "file=out.jsonl", java)
        assert_true_cpu_time(cpu_profile(result.cwd / "out.jsonl"), result)


def cpu_profile(recording):
    return Profile.parse(jvmpulse("profile", recording, "--format", "collapsed").stdout)


class TestOldGlibc:
    """A JVM on glibc 2.17's own loader and libraries, among which there is no libcurl."""

    @pytest.fixture
    def start(self, tmp_path):
        libraries = CACHE / "sysroot-2.17/x86_64-conda-linux-gnu/sysroot/lib64"
        jdk = jdks.Jdk(11, (CACHE / "jdk-11/bin/java").resolve(strict=True).parents[1])
        # The launcher looks for its JDK around /proc/self/exe, which here is the loader.
        loader = tmp_path / "home/bin/ld.so"
        loader.parent.mkdir(parents=True)
        shutil.copy(libraries / "ld-2.17.so", loader)
        (tmp_path / "home/lib").symlink_to(jdk.home / "lib")
        launcher = [loader, "--inhibit-cache", "--library-path", libraries]
        java = Java(jdk, tmp_path)
        yield lambda agent, options, **how: run_under(
            agent, options, java, launcher=launcher, **how
        )
        java.close()

    def test_the_ordinary_build_cannot_load(self, start):
        result = start(AGENT, "", check=False)
        assert result.returncode != 0
        assert re.search(r"version `GLIBC_2\.\d+' not found", result.stdout + result.stderr)

    def test_the_released_agent_says_what_is_missing_and_records(self, start, release, collector):
        result = start(release / AGENT.name, f"collector={collector.url},methods={HEAVY}")
        assert "libcurl is needed" in result.stderr
        recording = result.cwd / f"jvmpulse-{result.pid}.jsonl"
        assert_true_cpu_time(cpu_profile(recording), result)
        assert HEAVY.rpartition(".")[2] in jvmpulse("methods", recording).stdout


class TestPackages:
    def test_the_checksums_cover_every_file(self, release):
        listed = set((release / "SHA256SUMS").read_text().splitlines())
        files = [path for path in release.iterdir() if path.name != "SHA256SUMS"]
        assert listed == {f"{hashlib.sha256(f.read_bytes()).hexdigest()}  {f.name}" for f in files}

    def test_every_library_of_the_command_is_declared(self, release, tarball):
        depends = run("dpkg-deb", "--field", only(release.glob("*.deb")), "Depends")
        packages = [entry.split()[0] for entry in depends.split(",")]
        provided = {Path(file).name for file in run("dpkg", "-L", *packages).split("\n")}
        dynamic = run("readelf", "--dynamic", tarball / "bin/jvmpulse")
        needed = set(re.findall(r"NEEDED.*\[(.*)\]", dynamic))
        assert {"libsqlite3.so.0", "librdkafka.so.1"} <= needed
        assert needed <= provided
        assert needed <= set((tarball / "share/doc/jvmpulse/REQUIREMENTS").read_text().split())

    def test_the_notices_are_there(self, tarball, deb):
        for prefix in (tarball, deb):
            notices = (prefix / "share/doc/jvmpulse/THIRD-PARTY-NOTICES").read_text()
            for holder in ("Lehtinen", "Gailly", "Hanson", "Free Software", "Sorokin"):
                assert holder in notices

    def test_an_upgrade_keeps_the_settings_and_a_purge_keeps_the_store(self, release, tmp_path):
        prefix = install_deb(release, tmp_path)
        settings, store = tmp_path / "etc/default/jvmpulse", tmp_path / "var/lib/jvmpulse"
        settings.write_text("SERVE_FLAGS=--retain=off\n")
        store.mkdir()
        dpkg(tmp_path, "--install", only(release.glob("*.deb")))
        assert settings.read_text() == "SERVE_FLAGS=--retain=off\n"
        dpkg(tmp_path, "--purge", "jvmpulse")
        assert store.exists()
        assert not settings.exists()
        assert not prefix.exists()


class TestUnit:
    def test_it_names_the_installed_command(self, tarball, deb, git):
        for prefix, meant in (
            (tarball, "/usr/local"),
            (deb, "/usr"),
            (git, Path.home() / ".local"),
        ):
            assert f'ExecStart="{meant}/bin/jvmpulse" serve' in (prefix / UNIT).read_text()

    def test_systemd_accepts_it_and_finds_it_confined(self, deb, tmp_path):
        unit = tmp_path / "jvmpulse.service"
        unit.write_text((deb / UNIT).read_text().replace('"/usr/', f'"{deb}/'))
        verified = attempt("systemd-analyze", "verify", unit)
        assert verified.returncode == 0, verified.stderr
        assert "jvmpulse" not in verified.stderr  # A mistyped setting is only a warning.
        run("systemd-analyze", "security", "--offline=yes", "--threshold=20", unit)

    def test_its_command_serves_from_a_linked_state_folder(self, deb, tmp_path):
        """DynamicUser makes the state folder a symlink."""
        (tmp_path / "private").mkdir(mode=0o700)
        (tmp_path / "data").symlink_to("private")
        example = (deb.parent / "etc/default/jvmpulse").read_text()
        flags = only(re.findall(r'^#SERVE_FLAGS="(--retain.*)"', example, re.M)).split()
        with Collector(tmp_path, *flags, command=deb / "bin/jvmpulse") as collector:
            assert "ok" in collector.get("/healthz")
        assert any((tmp_path / "private").iterdir())
