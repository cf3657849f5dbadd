"""The growth query ranks a leak above caches, garbage and noise, on files and on both stores."""

import json
import random
import re

import pytest
from playwright.sync_api import expect

from support.browser import chromium, open_tab
from support.collector import Collector, jvmpulse
from support.levels import MIB, level_profile, life
from support.records import NASTY, START, record
from support.rollups import DAY, HOUR, MINUTE, reach, settle
from support.wire import lines

COPY = "java.util.Arrays.copyOf byte[]"
SHOP = {
    f"shop.Api.get shop.Audit.log {COPY}": lambda window: 1 + window,
    f"shop.Api.put shop.Audit.log {COPY}": lambda window: window / 2,
    f"shop.Main.main shop.Prices.load {COPY}": lambda window: 900,
    "shop.Api.get shop.Pages.warm byte[]": lambda window: min(window, 8) * 50,
    "shop.Api.get shop.Fonts.load byte[]": lambda window: 300 * (window >= 13),
    "shop.Api.get shop.Json.write byte[]": lambda window: 100 + window % 7 * 80,
    "shop.Api.get shop.Rare.keep byte[]": lambda window: 2 * (window > 18),
    "shop.Main.main shop.Boot.scan byte[]": lambda window: 100 - window,
}
# Midnight, so that slots lie alike in every run.
PAST = (START // DAY - 5) * DAY - START


@pytest.fixture
def source(tmp_path):
    def write(*lives):
        path = tmp_path / "levels.jsonl"
        path.write_bytes(lines([each for records in lives for each in records]))
        return path

    return write


def growth(source, *flags):
    return json.loads(jvmpulse("growth", source, "--format", "json", *flags).stdout)


def rows(answer, *fields):
    """Each site's name and verdict, and those fields in MiB."""
    return [
        (each["site"], each["verdict"], *(each[field] / MIB for field in fields))
        for each in answer["sites"]
    ]


def test_a_small_leak_ranks_above_caches_and_garbage(source):
    path = source(life("shop", 21, SHOP))
    answer = growth(path)
    assert rows(answer, "gain", "start", "end") == [
        ("shop.Audit.log", "growing", 30, 1, 31),
        ("shop.Pages.warm", "levelled", 400, 0, 400),
        ("shop.Fonts.load", "levelled", 300, 0, 300),
        ("shop.Json.write", "unclear", 160, 100, 260),
        ("shop.Rare.keep", "unclear", 2, 0, 2),
    ]
    leak = answer["sites"][0]
    assert leak["gainPerSecond"] == pytest.approx(30 * MIB / 200)
    assert (leak["trend"][0], leak["trend"][-1]) == (MIB, 31 * MIB)
    assert leak["trend"] == sorted(leak["trend"])
    assert [(each["frames"][0], each["gain"] / MIB) for each in leak["stacks"]] == [
        ("shop.Api.get", 20),
        ("shop.Api.put", 10),
    ]
    assert (answer["startMillis"], answer["endMillis"]) == (START + 10_000, START + 210_000)
    assert growth(path, "--limit", "2")["omittedSites"] == 3
    assert rows(growth(path, "--own", "shop.Api.put"), "gain")[:2] == [
        ("shop.Audit.log", "growing", 20),
        ("shop.Api.put", "growing", 10),
    ]

    table = jvmpulse("growth", path, "--depth", "1").stdout
    row = r"1 +growing +\+30.00 MiB +1.00 MiB +31.00 MiB +\+540.00 MiB/h +_\S+# +shop.Audit.log"
    assert re.search(row, table)
    assert "byte[]\n      java.util.Arrays.copyOf\n      shop.Audit.log\n      ...\n" in table


def test_garbage_is_never_called_growing_and_does_not_hide_a_leak(source):
    teeth = {
        f"app.Saw.p{period}at{phase} byte[]": lambda w, p=period, at=phase: 20 + (w + at) % p * 9
        for period in (3, 7, 10, 16, 25, 40)
        for phase in range(period)
    }
    leak = {"app.Both.handle byte[]": lambda window: 4 * window + window % 5 * 10}
    found = rows(growth(source(life("app", 60, teeth | leak)), "--limit", "200"))
    assert [name for name, verdict in found if verdict == "growing"] == ["app.Both.handle"]


def test_sampling_and_thinning_are_not_taken_for_growth(source):
    """Forty caches replace a tenth of their samples in each window, and are thinned once."""
    rng = random.Random(1)
    held = dict.fromkeys((f"app.Cache.c{i} byte[]" for i in range(40)), 200)
    records = []
    for window in range(30):
        grain = 0.5 if window < 20 else 4
        for name, count in held.items():
            stays = 0.9 / (8 if window == 20 else 1)
            held[name] = sum(rng.random() < stays for _ in range(count))
            held[name] += sum(rng.random() < 0.01 for _ in range(round(1000 / grain)))
        stacks = {name: count * grain for name, count in held.items()}
        profile = level_profile(stacks | {"app.Leak.add byte[]": 4 * window}, int(grain * MIB))
        records.append(record("app", window, "Profile", window * 10_000, kind="live", **profile))
    first, *others = rows(growth(source(records)))
    assert first == ("app.Leak.add", "growing")
    assert {verdict for _, verdict in others} == {"unclear"}


def test_gains_are_measured_in_each_process_and_summed(source):
    """Each restart fills the cache again, and takes the leak back to nothing."""
    sites = {"app.Leak.add byte[]": lambda w: 2 * w, "app.Cache.load byte[]": lambda w: 500}
    lives = [life(f"p{i}", 11, sites, offset=i * 120_000) for i in range(3)]
    young = life("young", 1, sites, offset=360_000)
    path = source(*lives, young)
    answer = growth(path)
    assert rows(answer, "gain") == [("app.Leak.add", "growing", 60), ("app.Cache.load", "new", 500)]
    leak = answer["sites"][0]
    assert (leak["growingProcesses"], answer["processes"]) == (3, 4)
    assert leak["gainPerSecond"] == pytest.approx(20 * MIB / 100)

    # Only the last profile of p0 is in this range.
    later = growth(path, "--from", START + 100_000, "--to", START + 360_000)
    assert rows(later, "gain") == [("app.Leak.add", "growing", 40)]
    assert (later["processes"], later["unmeasuredProcesses"]) == (2, 1)


def test_a_leak_shows_in_one_process_of_many_and_when_it_is_too_slow_for_any_one(source):
    def sites(process):
        return {
            "app.Main.main byte[]": lambda w: 1,
            "app.One.add byte[]": lambda w: 3 * w if process == 7 else 30 - 10 * (w % 4),
            "app.All.add byte[]": lambda w: w // 2 / 2,
        }

    answer = growth(source(*(life(f"p{i}", 11, sites(i)) for i in range(12))))
    assert sorted(rows(answer, "sustained")) == [
        ("app.All.add", "growing", 30),
        ("app.One.add", "growing", 30),
    ]
    by_name = {each["site"]: each for each in answer["sites"]}
    assert by_name["app.One.add"]["processUuid"] == "p7"
    assert by_name["app.All.add"]["growingProcesses"] == 0


def test_a_helper_that_also_serves_a_cache_is_split_by_its_callers(source):
    helper = "app.Lib.open app.Lib.open0 Java_app_Lib_open0 malloc"
    sites = {
        f"app.Main.main app.Cache.load {helper}": lambda w: 500 * (w > 0),
        f"app.Main.main app.Job.run {helper}": lambda w: 2 * w,
        "start_thread compact arena_alloc malloc": lambda w: 1 + w,
    }
    answer = growth(source(life("app", 21, sites, kind="native")), "--kind", "native")
    assert [(each["site"], each.get("caller"), each["verdict"]) for each in answer["sites"]] == [
        ("app.Lib.open0", "app.Job.run", "growing"),
        ("compact", None, "growing"),
        ("app.Lib.open0", None, "levelled"),
    ]
    assert [each.get("otherCallers") for each in answer["sites"]] == [None, None, True]


def test_a_burst_in_short_windows_ranks_first_in_any_order_of_records(source):
    """The JVM's first profiles are empty, since it has yet to collect."""
    calm = {"app.Cache.load byte[]": lambda w: 200 * (w > 2)}
    records = [*life("app", 30, calm)]
    for i in range(100):
        stacks = level_profile({"app.Cache.load byte[]": 200, "app.Report.build byte[]": i + 1})
        made = record("app", 30 + i, "Profile", 300_000 + i * 50, kind="live", **stacks)
        records.append(made | {"epochMillis": made["startMillis"] + 50})
    answer = growth(source(records))
    assert rows(answer, "gain") == [("app.Report.build", "growing", 100)]
    assert answer["profiles"] <= 33
    random.Random(1).shuffle(records)
    assert growth(source(records)) == answer


def test_an_empty_result_gives_its_reason_and_a_sum_is_refused(source):
    flat = {"app.Cache.load byte[]": lambda w: 50}
    rising = {f"{NASTY}.x": lambda w: 9 * w}
    path = source(
        life("flat", 5, flat),
        life("busy", 5, rising, kind="handles", unit="count", level=True),
        life("summed", 5, rising, kind="faults", unit="count"),
    )

    def notice(*flags):
        done = jvmpulse("growth", path, *flags)
        assert done.stdout == ""
        return done.stderr

    assert "no site has gained in the 5 live profiles" in notice()
    assert "a gain needs two live profiles" in notice("--from", START + 40_000)
    assert "no live samples in the selection" in notice("--where", "service=busy")
    assert "no live samples match thread=x" in notice("--where", "thread=x")
    assert "no process has service=typo" in notice("--where", "service=typo")
    for kind in ("cpu", "faults"):
        refused = jvmpulse("growth", path, "--kind", kind, check=False)
        assert refused.returncode == 2
        assert f'wrong kind "{kind}": it adds up over time' in refused.stderr
    assert 'unknown kind "lve"' in jvmpulse("growth", path, "--kind=lve", check=False).stderr
    assert rows(growth(path, "--kind", "handles")) == [(f"{NASTY}.x", "growing")]
    assert "\x1b" not in jvmpulse("growth", path, "--kind", "handles").stdout


def test_a_timeline_has_no_false_gaps_where_windows_are_short_or_skipped(source):
    def values(path, kind):
        answer = json.loads(jvmpulse("timeline", path, "--kind", kind, "--format=json").stdout)
        return [value / MIB for _, value in answer["points"]]

    steady = {"app.Cache.load byte[]": lambda w: 7}
    seldom = [life(f"p{i}", 4, steady, offset=i * 20_000, every=60_000) for i in range(3)]
    assert values(source(*seldom), "live") == [21] * 4

    for kind, expected in (("live", [7] * 6), ("alloc", [7] * 3 + [140] * 3)):
        pressed = [
            each | {"seq": 3 + each["seq"], "epochMillis": each["startMillis"] + 500}
            for each in life("app", 60, steady, 30_000, 500, kind=kind)
        ]
        assert values(source(life("app", 3, steady, kind=kind), pressed), kind) == expected


def fleet():
    """In four days, one process lives throughout, one for three hours, and one for five minutes."""
    cache = {"app.Cache.load byte[]": lambda w: 900}
    return [
        *life("days", 96, cache | {"app.Days.add byte[]": lambda w: w}, PAST, HOUR),
        *life("hours", 180, cache | {"app.Hours.add byte[]": lambda w: w}, PAST + DAY, MINUTE),
        *life("minutes", 30, cache | {"app.Minutes.add byte[]": lambda w: w}, PAST + 50 * HOUR),
    ]


def check_store(collector, source):
    collector.post(fleet())
    settle(collector)
    answer = growth(collector.url)
    assert rows(answer, "end") == [
        ("app.Hours.add", "growing", 179),
        ("app.Days.add", "growing", 95),
        ("app.Minutes.add", "growing", 29),
    ]
    assert all(each["start"] <= each["end"] / 16 for each in answer["sites"])
    rates = [each["gainPerSecond"] / MIB for each in answer["sites"]]
    assert rates == pytest.approx([1 / 60, 1 / 3600, 1 / 10], rel=0.01)
    assert answer["profiles"] <= 3 * 33
    path = source(fleet())
    for flags in (
        ["--where", "process=minutes"],
        ["--where", "service!=days", "--from", START + PAST + 50 * HOUR + 35_000],
        ["--from", START + PAST + DAY + 30_000, "--to", START + PAST + DAY + 10 * MINUTE + 1],
    ):
        assert growth(collector.url, *flags) == growth(path, *flags)
        assert growth(path, *flags)["sites"]


def test_a_store_follows_each_process_over_its_own_life(fresh_collector, source):
    check_store(fresh_collector, source)


@pytest.mark.all_only
def test_clickhouse_does_too(clickhouse, tmp_path, source):
    with Collector(tmp_path, "--store", clickhouse.store()) as collector:
        check_store(collector, source)


def test_a_leak_is_found_where_only_rollups_are_left(tmp_path):
    noise = random.Random(1)
    sites = {"app.Cache.load byte[]": lambda w: 900, "app.Leak.add byte[]": lambda w: 2 * w}
    with Collector(tmp_path, "--max-size", "1m") as collector:
        for each in life("app", 30, sites, PAST, 30_000):
            collector.post([each | {"padding": noise.randbytes(60_000).hex()}])
        settle(collector)
        gone = START + PAST + 6 * MINUTE
        assert (reach(collector)["raw"] or START) >= gone
        assert rows(growth(collector.url), "start", "end") == [("app.Leak.add", "growing", 2, 58)]
        assert rows(growth(collector.url, "--to", gone), "gain") == [
            ("app.Leak.add", "growing", 20)
        ]


def test_the_page_leads_from_a_process_to_the_leak_and_its_flame_graph(collector):
    nasty = {f"{NASTY}.x": lambda w: w}
    collector.post([*life("shop", 21, SHOP | nasty), *life("flat", 3, {"a.B.c": lambda w: 9})])
    with chromium() as browser, open_tab(browser, collector.url) as tab:
        page = tab.page
        tab.open("process", where="process=shop")
        tab.follow("Memory growth")
        sites = page.locator(".sites summary")
        expect(sites.first.locator("> *")).to_have_text(
            ["shop.Audit.log", "growing", "", "+30 MiB", "1 MiB", "31 MiB", "+540 MiB/h"]
        )
        expect(sites.nth(1)).to_contain_text('=<b>"a;b",')
        expect(sites.first.get_by_role("img")).to_have_accessible_name("From 1 MiB to 31 MiB")
        expect(page.locator(".sites .frame-list").first).to_contain_text("shop.Api.get")
        expect(page.get_by_role("navigation", name="Kind")).not_to_contain_text("CPU")
        tab.follow("Show in the flame graph")
        expect(page.get_by_role("searchbox")).to_have_value("shop.Audit.log")
        expect(tab.frame("Prices.load")).to_be_visible()
        tab.follow("See what has grown")
        page.get_by_label("Your packages").fill("shop.Api.")
        page.keyboard.press("Enter")
        expect(sites.filter(has_text="shop.Api.put")).to_contain_text("+10 MiB")

        for title, parameters in {
            "Nothing has grown": {"where": "service=flat"},
            "The range is too short": {"where": "service=flat", "from": str(START + 20_000)},
            "No samples in this selection": {"where": "service=flat", "kind": "native"},
        }.items():
            tab.open("growth", **parameters)
            expect(page.get_by_role("heading", name=title)).to_be_visible()


@pytest.mark.min_jdk(11)
def test_a_real_leak_ranks_above_a_larger_cache_and_a_busier_site(java, tmp_path):
    path = tmp_path / "leak.jsonl"
    options = f"file={path},interval=100ms"
    flags = ["-Xmx500m", "-Xmn120m", "-XX:SurvivorRatio=3", "-XX:+UseSerialGC"]
    result = java.run("HeapLeak", 200, 10, options=options, jvm_flags=flags)
    first = growth(path, "--from", result.measured["loadedMillis"])["sites"][0]
    assert (first["site"], first.get("caller"), first["verdict"]) == (
        "jvmpulse.harness.HeapLeak.buffer",
        "jvmpulse.harness.HeapLeak.remember",
        "growing",
    )
    assert first["end"] == pytest.approx(result.measured["leaked"], rel=0.6)
