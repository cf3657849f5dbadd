"""The flame graph, comparison and stacks views: on real JVMs, and on records with known answers."""

import itertools
import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

from support.browser import chromium, open_tab
from support.profile import Profile
from support.records import START, encode_stacks, record

SECOND = 10**9
MILLI = 10**6
MINUS = "\N{MINUS SIGN}"
ODD = "=<img src=x onerror=alert(1)>\"a';b&c\nd"
ODD_SHOWN = ODD.replace("\n", " ")
SEQUENCE = itertools.count(1)
ROUTES = ["byLambda", "byReflection", "byProxy", "byHandle"]


def cpu(process, samples, window=0, **identity):
    fields = {"kind": "cpu", "unit": "nanoseconds", "period": 1, **encode_stacks(samples)}
    return record(process, next(SEQUENCE), "Profile", window * 10_000, **fields, **identity)


def deployed():
    """Six windows. From the fourth, parsing has gone from 20% to 60% of twice the time."""
    for window in range(6):
        parse, sort = (1, 4) if window < 3 else (6, 4)
        samples = [
            (["App.main", "App.parse", "Text.copy"], parse * SECOND, {"thread": "reader"}),
            (["App.main", "App.sort", "Text.copy"], sort * SECOND, {"thread": "sorter"}),
        ]
        yield cpu("app", samples, window, labels={"zone": "east"})


def huge():
    """Over 200,000 nodes, 1,000 s in all, of which Rare.needle has 0.01%."""
    leaves = itertools.product(range(100), range(50), range(40))
    samples = [([f"A.a{a}", f"B.b{b}", f"C.c{c}"], 4_999_500, {}) for a, b, c in leaves]
    return cpu("huge", [*samples, (["A.a7", "B.b7", "C.c7", "Rare.needle"], 100 * MILLI, {})])


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture(scope="module")
def known(collector):
    deep = ["[truncated]", *(f"Deep.level{level}" for level in range(1, 5001))]
    collector.post(
        [
            *deployed(),
            cpu("deep", [(deep, SECOND, {})]),
            cpu("odd", [([ODD], SECOND, {"thread": ODD})], service=ODD, labels={"team": ODD}),
            cpu("odd", [(["Plain.run"], SECOND, {"thread": "plain"})], 1, service=ODD),
        ]
    )
    return collector


@pytest.fixture
def tab(browser, known):
    with open_tab(browser, known.url) as opened:
        yield opened


@pytest.fixture(scope="module")
def jvms(java, collector):
    """What each of three JVMs measured, by pid. The last is a straggler."""
    options = f"collector={collector.url},service=real,interval=1s,cpu=2ms,wall=20ms"
    started = [
        java.start("Indirect", number, straggle, options=options)
        for number, straggle in enumerate([0, 0, 1600])
    ]
    results = [jvm.wait(120, True) for jvm in started]
    return {result.pid: result.measured for result in results}


def choose(tab, label, value):
    tab.page.get_by_label(label, exact=True).select_option(value)


def press(tab, name):
    tab.page.get_by_role("button", name=name, exact=True).click()


def frames(tab):
    return tab.page.locator(".flame .frame")


def heading(tab):
    return tab.page.locator(".explorer h2")


def nanos_in(text):
    number, unit = re.search(r"([\d.]+) (ms|s)\b", text).groups()
    return float(number) * {"ms": MILLI, "s": SECOND}[unit]


def total_shown(tab, frame):
    return nanos_in(tab.cells("frames", frame).last.inner_text())


@pytest.mark.one_jdk
def test_three_jvms_merge_into_one_tower_for_each_code_path(tab, jvms):
    tab.open("profile", where="service=real", search="Indirect.by")
    for route in ROUTES:
        truth = sum(measured[route] for measured in jvms.values())
        assert total_shown(tab, route) == pytest.approx(truth, rel=0.1)
        expect(tab.frame(f"Indirect.{route}")).to_have_count(1)
    truth = sum(measured[route] for measured in jvms.values() for route in ROUTES)
    assert nanos_in(tab.page.locator("output").inner_text()) == pytest.approx(truth, rel=0.1)


@pytest.mark.one_jdk
def test_a_slow_method_leads_to_its_line_and_to_a_probe(tab, jvms):
    tab.open("profile", where="service=real")
    press(tab, "Line numbers")
    tab.frame(re.compile(r"Indirect\.straggle:\d+$")).click()
    expect(tab.page.locator(".selected code")).to_have_text(re.compile(r"\.straggle:\d+$"))
    press(tab, "Time this method")
    dialog = tab.page.get_by_role("dialog")
    expect(dialog.locator("code").first).to_have_text("jvmpulse.harness.Indirect.straggle")


@pytest.mark.one_jdk
def test_wall_views_part_sleep_from_work(tab, jvms):
    tab.open("profile", where="service=real", kind="wall", search="Indirect.rest")
    truth = pytest.approx(sum(measured["rest"] for measured in jvms.values()), rel=0.15)
    assert total_shown(tab, "Indirect.rest") == truth
    tab.follow("Off CPU")
    expect(heading(tab)).to_contain_text("of waiting thread time")
    assert total_shown(tab, "Indirect.rest") == truth
    expect(tab.frame("Indirect.burn")).to_have_count(0)
    tab.follow("On CPU")
    expect(heading(tab)).to_contain_text("of runnable thread time")
    expect(tab.frame("Indirect.straggle")).to_be_visible()


@pytest.mark.one_jdk
def test_one_process_against_the_rest_finds_the_straggler(tab, jvms, collector):
    pid = list(jvms)[-1]
    process = next(each for each in collector.processes(service="real") if each["pid"] == pid)
    tab.open("compare", search="Indirect.straggle")
    choose(tab, "One against the rest", process["processUuid"])
    change = tab.cells("frames", "Indirect.straggle").last.inner_text()
    assert change.startswith("+")
    assert nanos_in(change) == pytest.approx(jvms[pid]["straggle"], rel=0.1)


@pytest.mark.one_jdk
def test_stacks_show_which_node_differs(tab, jvms):
    tab.open("stacks", where="service=real")
    choose(tab, "Depth", "3")
    pid = list(jvms)[-1]
    nodes = tab.page.locator(".nodes .card")
    heaviest = nodes.filter(has_text=f"{pid}@").locator(".top-stacks > li").first
    expect(heaviest.locator("li")).to_contain_text(["scramble", "burn", "straggle"])
    expect(heaviest.locator("li")).to_have_count(3)
    expect(nodes).to_have_count(3)
    expect(nodes.filter(has_text="straggle")).to_have_count(1)
    shown = nanos_in(heaviest.locator(".metered").inner_text())
    assert shown == pytest.approx(jvms[pid]["straggle"], rel=0.15)


def test_filters_add_invert_and_go(tab):
    tab.open("profile", where="service=app")
    expect(heading(tab)).to_have_text("45 s of CPU time")
    choose(tab, "Filter", "thread=reader")
    expect(heading(tab)).to_have_text("21 s of CPU time")
    chip = tab.page.locator(".filter-chip", has_text="thread")
    chip.get_by_role("button", name="is").click()
    expect(heading(tab)).to_have_text("24 s of CPU time")
    chip.get_by_role("button", name="✕").click()
    expect(heading(tab)).to_have_text("45 s of CPU time")
    choose(tab, "Split by", "label.zone")
    expect(tab.frame("[label.zone=east]")).to_be_visible()


def test_brush_chooses_a_range_by_pointer_and_by_keys(tab):
    tab.open("profile", where="service=app")
    chart = tab.page.locator(".brush .u-over")
    box = chart.bounding_box()
    middle = box["y"] + box["height"] / 2
    tab.page.mouse.move(box["x"] + box["width"] * 2.5 / 6, middle)
    tab.page.mouse.down()
    tab.page.mouse.move(box["x"] + box["width"] * 4.5 / 6, middle, steps=3)
    tab.page.mouse.up()
    expect(heading(tab)).to_have_text("25 s of CPU time")
    assert f"from={START + 20_000}&to={START + 50_000}" in tab.page.url

    expect(chart).to_be_visible()
    for key in ["Home", "Shift+ArrowRight", "Enter"]:
        tab.page.get_by_role("application", name="Timeline").press(key)
    expect(heading(tab)).to_have_text("10 s of CPU time")
    press(tab, "Clear range")
    expect(heading(tab)).to_have_text("45 s of CPU time")


def test_reversed_graph_starts_at_the_leaves_and_the_table_stays(tab):
    tab.open("profile", where="service=app")
    press(tab, "Reverse")
    order = ["root", "Text.copy", "App.sort", "App.parse", "App.main", "App.main"]
    expect(frames(tab)).to_have_text(order)
    tab.page.reload()
    expect(frames(tab)).to_have_text(order)
    expect(tab.cells("frames", "Text.copy")).to_have_text(["Text.copy", "45 s 100%", "45 s 100%"])
    names = tab.page.get_by_role("table", name="frames").locator("code")
    press(tab, "Total")
    expect(names).to_have_text(["Text.copy", "App.main", "App.sort", "App.parse"])
    press(tab, "Frame")
    tab.page.reload()
    expect(names).to_have_text(["App.main", "App.parse", "App.sort", "Text.copy"])


def test_keys_walk_and_zoom_the_graph(tab):
    tab.open("profile", where="service=app")
    expect(frames(tab)).to_have_count(6)
    graph = tab.page.get_by_role("application", name="Flame graph")
    for key in ["ArrowDown", "ArrowDown", "ArrowRight"]:
        graph.press(key)
    expect(tab.fact("Total")).to_have_text("21 s · 46.7%")
    graph.press("Enter")
    expect(frames(tab)).to_have_text(["root", "App.main", "App.parse", "Text.copy"])
    graph.press("Escape")
    expect(frames(tab)).to_have_count(6)


def test_zoom_to_a_frame_that_is_gone_shows_its_caller(tab):
    tab.open("profile", where="service=app", zoom="App.gone")
    expect(tab.page.locator(".selected")).to_contain_text("This selection has no App.gone")
    expect(frames(tab)).to_have_count(6)


def test_failed_zoom_says_so_and_keeps_the_graph(tab):
    tab.open("profile", where="service=app")
    tab.page.route("**/v1/profile?*focus=*", lambda route: route.abort())
    tab.frame("App.sort").click()
    expect(tab.page.get_by_role("alert")).to_contain_text("does not answer")
    expect(frames(tab)).to_have_count(6)


def test_export_holds_the_selection(tab):
    tab.open("profile", where="thread=reader")
    tab.page.get_by_text("Export", exact=True).click()
    with tab.page.expect_download() as download:
        tab.follow("Collapsed stacks")
    exported = Profile.parse(Path(download.value.path()).read_text())
    assert exported.stacks == {("App.main", "App.parse", "Text.copy"): 21 * SECOND}


def test_before_and_after_is_normalised(tab):
    tab.open("compare", where="service=app")
    tab.page.get_by_label("Before and after").select_option(label="Halfway")
    expect(heading(tab)).to_have_text("30 s of CPU time against 15 s")
    expect(tab.cells("frames", "App.parse").last).to_have_text("+12 s +40 pt")
    expect(tab.cells("frames", "Text.copy").last).to_have_text("0 s 0 pt")
    tab.frame("App.sort").hover()
    expect(tab.fact("Baseline, scaled")).to_have_text("24 s · 80%")
    for frame, hue in {"App.parse": "6", "App.sort": "212"}.items():
        expect(tab.frame(frame).locator("rect")).to_have_attribute("fill", re.compile(rf"\({hue} "))
    press(tab, "Swap sides")
    expect(tab.cells("frames", "App.parse").last).to_have_text(f"{MINUS}6 s {MINUS}40 pt")


def test_comparison_says_what_is_missing(tab):
    tab.open("compare")
    expect(tab.page.get_by_text("Choose what to compare")).to_be_visible()
    tab.open("compare", **{"where": "service=app", "base-where": "service=nobody"})
    expect(tab.page.get_by_text("No samples in the baseline")).to_be_visible()


def test_one_click_reaches_a_rare_frame_among_200_000(browser, fresh_collector):
    fresh_collector.post([huge()])
    with open_tab(browser, fresh_collector.url) as tab:
        with tab.page.expect_response(re.compile("format=tree")) as reply:
            tab.open("profile", search="needle")
        assert reply.value.text().count('"name"') == 101
        expect(tab.page.locator(".trimmed")).to_contain_text("100% ends in frames too thin")
        expect(tab.page.locator("output")).to_have_text("0.01% matched (100 ms)")
        expect(tab.page.locator(".hides-match")).to_have_text(["A.a7"])
        expect(tab.cells("frames", "needle")).to_have_text(["Rare.needle", *["100 ms 0.01%"] * 2])
        press(tab, "Rare.needle")
        expect(frames(tab)).to_have_text(["root", "A.a7", "B.b7", "C.c7", "Rare.needle"])
        tab.frame("B.b7").click()
        expect(frames(tab)).to_have_count(3 + 40 + 1)
        expect(tab.page.locator(".trimmed")).to_have_count(0)


def test_zoom_5000_frames_down_survives_a_reload_and_truncation_is_marked(tab):
    tab.open("profile", where="service=deep", search="level5000")
    expect(tab.page.locator(".explorer .legend")).to_contain_text("Truncated")
    press(tab, "Deep.level5000")
    expect(tab.page.locator(".selected code")).to_have_text("Deep.level5000")
    tab.page.reload()
    expect(tab.page.locator(".selected code")).to_have_text("Deep.level5000")
    expect(frames(tab).last).to_be_in_viewport()


def test_odd_names_stay_text_and_still_filter_and_zoom(tab):
    tab.open("profile", where=f"service={ODD}")
    choose(tab, "Filter", f"thread={ODD}")
    expect(heading(tab)).to_have_text("1 s of CPU time")
    expect(tab.page.locator(".filter-chip .value")).to_have_text([ODD_SHOWN] * 2)
    choose(tab, "Split by", "label.team")
    expect(frames(tab)).to_have_text(["root", f"[label.team={ODD_SHOWN}]", ODD_SHOWN])
    frames(tab).last.click()
    expect(tab.page.locator(".selected code")).to_have_text(ODD_SHOWN)
    expect(tab.page.locator("main img")).to_have_count(0)
    tab.follow("Stacks")
    expect(tab.page.locator(".top-stacks code")).to_have_text([ODD_SHOWN])
    expect(tab.page.locator("main img")).to_have_count(0)
