"""The page's views of a Spark job's stages, tasks and size, of two runs, and of Flink's jobs."""

# ruff: noqa: RUF001

import json
import re

import pytest
from playwright.sync_api import expect

from support.applications import spark
from support.browser import chromium, open_tab
from support.page_clusters import (
    GENERATED,
    MARKUP,
    killed_run,
    long_runs,
    session_cluster,
    stillborn,
    today,
    yesterday,
)
from support.records import START
from support.skewed_task import open_skewed_task, zoom_to_hottest_method
from support.waiting import wait_until

TODAY = "appId=night-2"


@pytest.fixture(scope="module")
def tab(collector):
    collector.post([*yesterday(), *stillborn(), *today(), *session_cluster(), *spark()])
    collector.post([*long_runs(), *killed_run()])
    with chromium() as browser, open_tab(browser, collector.url) as opened:
        yield opened


@pytest.fixture(autouse=True)
def no_markup_from_records(tab):
    yield
    expect(tab.page.locator("main img, main b")).to_have_count(0)


def reads(cells, *texts):
    expect(cells).to_have_text(list(texts), use_inner_text=True)


def headings(tab, table):
    return tab.page.get_by_role("table", name=table).locator("th")


def stages(tab, table="ranking"):
    rows = tab.page.get_by_role("table", name=table)
    return rows.get_by_role("link", name=re.compile(r"^Stage \d+$"))


def kinds(tab):
    expect(tab.page.locator("[aria-busy=true]")).to_have_count(0)
    return tab.page.get_by_role("navigation", name="Kind")


def test_stages_have_their_names_tasks_and_python_time(tab):
    tab.open("applications", where=TODAY)
    expect(stages(tab)).to_have_text(["Stage 4", "Stage 3", "Stage 5"])
    reads(headings(tab, "ranking"), "Stage", "Elapsed", "CPU", "Tasks", "Shuffle", "Spill", "Skew")
    reads(
        tab.cells("ranking", "Stage 3"),
        f"Stage 3 Join {MARKUP} save at Nightly.java:42 · query 1 Sort → SortMergeJoin → Project",
        "9 s",
        "12 s",
        "5 tasks median 1 s longest 9 s",
        "130 MiB read",
        "64 MiB",
        "▲ task 7 on executor 2 9.0× the others' median",
    )
    expect(tab.cells("ranking", "Stage 4").first).to_contain_text("collect at nightly.py:7")
    reads(tab.cells("ranking", "Stage 4").nth(2), "14.5 s Python 14 s JVM 500 ms")
    expect(tab.cells("ranking", "Stage 5").nth(3)).to_contain_text("4 tasks · 2 failed")
    expect(tab.cells("matrix", "Stage 4").nth(1)).to_have_text("14.5 s")
    reads(
        tab.card("At a glance").get_by_role("listitem"),
        re.compile(r"heaviest is stage 4 .* 14.5 s of CPU time, or 52.7%.* Python .* 96.6%"),
        re.compile(r"Task 0 on executor 1 held up stage 4"),
        re.compile(r"Task 7 on executor 2 held up stage 3 .*: it ran for 9 s, 9.0× the median"),
        re.compile(r"Task 2 on executor 2 held up stage 5"),
        re.compile(r"stage 3 .* spilled 64 MiB"),
        re.compile(r"stage 5 .* 2 task attempts failed, the latest with java.net.ConnectException"),
    )
    tab.follow("Python 14 s")
    expect(tab.page.locator(".explorer h2")).to_have_text("14 s of Python CPU time")


def test_a_killed_runs_task_is_not_said_to_be_running_now(tab):
    tab.open("applications", where="appId=killed-1")
    expect(tab.card("At a glance")).to_contain_text(
        "Task 4 on executor 1 was holding up stage 0 at its last report: it had run for 30 s"
    )
    row = tab.page.get_by_role("table", name="ranking")
    expect(row).to_contain_text("4 tasks · 1 unfinished")
    expect(row).to_contain_text("running at its last report")
    open_skewed_task(tab, 0)
    expect(tab.page.locator(".stat").first).to_contain_text("Run time at its last report")


def test_a_query_narrows_the_stages(tab):
    tab.open("applications", where=TODAY)
    tab.follow("query 1")
    expect(stages(tab)).to_have_text(["Stage 3"])
    tab.page.get_by_label("Query", exact=True).select_option("")
    expect(stages(tab)).to_have_count(3)
    tab.page.get_by_label("Query", exact=True).select_option("2")
    expect(stages(tab)).to_have_text(["Stage 4", "Stage 5"])


def test_the_skewed_tasks_hot_method_is_two_clicks_away(tab):
    tab.open("applications", where=TODAY)
    open_skewed_task(tab, 3)
    expect(tab.page.locator(".subject")).to_contain_text(f"Join {MARKUP}")
    expect(tab.page.locator(".stat strong")).to_have_text(
        ["9 s", "1,234,567", "90 MiB", "64 MiB", "2"]
    )
    expect(tab.page.locator(".side-title")).to_contain_text(
        ["Task 7", "Its 4 siblings, 1 s each on average"]
    )
    expect(tab.page.locator(".explorer h2")).to_have_text(["8 s of CPU time", "4 s of CPU time"])
    reads(
        tab.cells("hottest methods", "Pricing"),
        "shop.Pricing.score your code mostly in java.lang.StrictMath.pow",
        "6 s 75%",
        "250 ms 25%",
    )
    expect(tab.cells("hottest methods", "Sorter").first).not_to_contain_text("your code")
    expect(tab.page.locator("#flame-graph .own")).to_have_text(
        ["shop.Udf.call", "shop.Pricing.score"]
    )
    expect(tab.page.locator("main")).not_to_contain_text(re.compile("mostly (waited|in Python)"))
    assert zoom_to_hottest_method(tab) == "shop.Pricing.score"
    expect(tab.frame("shop.Pricing.score").first).to_be_in_viewport()
    tab.follow("night-2")
    expect(stages(tab)).to_have_count(3)


@pytest.mark.parametrize(
    ("stage", "verdict", "offer", "total"),
    [
        (4, "in Python. Its workers used 11 s", "Show Python CPU", "11 s of Python CPU time"),
        (
            5,
            "waited. It used 1 s .* in 8 s. Its threads waited 3 s for a core",
            "Show where it waited",
            "8 s of thread time",
        ),
    ],
)
def test_a_task_whose_time_is_not_the_jvms_says_so(tab, stage, verdict, offer, total):
    tab.open("applications", where=TODAY)
    open_skewed_task(tab, stage)
    expect(tab.page.locator("main .warnings p")).to_have_text([re.compile(verdict)])
    tab.follow(offer)
    expect(tab.page.locator(".explorer h2").first).to_have_text(total)


def test_wall_time_is_not_taken_for_a_tasks_run_time(tab):
    """Only the longest task's run time is known. Wall time adds up all of a task's threads."""
    tab.open("task", where=[TODAY, "stage=4", "task=1"])
    expect(tab.page.locator("main .warnings p")).to_contain_text(["mostly in Python"])
    expect(tab.page.locator("main")).not_to_contain_text("mostly waited")


@pytest.mark.parametrize("narrowing", [{"from": str(START)}, {"where": [TODAY, "executor=2"]}])
def test_a_task_that_may_be_cut_short_gets_no_verdict(tab, narrowing):
    tab.open("applications", **{"where": TODAY, **narrowing})
    open_skewed_task(tab, 5)
    notices = tab.page.locator("main .warnings p")
    expect(notices).to_contain_text(["may leave out a part of this task or of its siblings"])
    expect(tab.page.locator("main")).not_to_contain_text("mostly waited")
    tab.follow("Show them whole")
    expect(notices).to_contain_text(["mostly waited"])


def test_size_sets_what_was_asked_for_against_what_was_used(tab, collector):
    tab.open("applications", where=TODAY)

    def gauge(name):
        return tab.card("Size").get_by_role("group", name=name)

    expect(gauge("running tasks")).to_contain_text("30 s of 40 s 75%")
    expect(gauge("on the CPU")).to_contain_text("30 s of 40 s 75%")
    expect(gauge("on the CPU")).to_contain_text("Python workers 14 s")
    expect(gauge("Executors")).to_contain_text("Idle for 2 s")
    expect(gauge("Heap")).to_contain_text("1 GiB of 7 GiB")
    expect(gauge("Container")).to_contain_text("2 GiB of 8 GiB 25%")
    expect(gauge("Container")).to_contain_text("Python workers up to 512 MiB")
    bars = gauge("Container").locator(".bar span")
    assert bars.evaluate_all("all => all.map(bar => bar.style.width)") == ["25%", "18.75%", "100%"]
    suggestions = json.loads(collector.get("/v1/size", {"appId": "night-2"}))["suggestions"]
    assert suggestions
    for each in suggestions:
        expect(tab.cells("suggestions", each["reason"])).to_have_text(
            [each["setting"], each["current"], each["suggested"] or "keep", each["reason"]]
        )


def test_the_stages_do_not_wait_for_the_size(tab):
    held = []
    tab.page.route("**/v1/size?*", lambda route: held.append(route))
    try:
        tab.open("applications", where=TODAY)
        expect(stages(tab)).to_have_count(3)
        # Playwright calls a route's handler only while the test is inside one of its calls.
        wait_until(lambda: tab.page.title() and held, "the page to ask for the size")
        held[0].fulfill(status=503, json={"error": "The store is busy."})
        expect(tab.page.get_by_role("alert")).to_contain_text("loaded. The store is busy.")
        expect(stages(tab)).to_have_count(3)
    finally:
        tab.page.unroute("**/v1/size?*")


def test_a_run_is_compared_with_the_previous_by_stage_and_by_method(tab):
    tab.open("applications", where=TODAY)
    tab.follow("Compare with the previous run")
    expect(stages(tab, "pairs")).to_have_text(["Stage 3", "Stage 5", "Stage 4", "Stage 15"])
    expect(tab.page.get_by_label("Compare with")).to_have_value("night-1")
    join = tab.cells("pairs", "Stage 3")
    expect(join.first).to_contain_text(f"Stage 3 (was 13) Join {MARKUP}")
    reads(join.nth(2), "2 s → 9 s +7 s · 4.5×")
    reads(join.nth(3), "5 s → 12 s +7 s · 2.4×")
    expect(tab.cells("pairs", "Stage 5").first).to_contain_text("only in this run")
    expect(tab.cells("pairs", "Stage 15").first).to_contain_text("only in the earlier run")

    join.get_by_role("link", name="Compare methods").click()
    expect(tab.page.locator(".explorer h2")).to_have_text("12 s of CPU time against 5 s")
    reads(tab.cells("frames", "StrictMath.pow").nth(3), "+6 s 7.0×")
    reads(tab.cells("frames", "Sorter.sort").nth(3), "+1 s +25%")
    tab.page.get_by_label("Scale").select_option(label="Shares")
    reads(tab.cells("frames", "Sorter.sort").nth(3), "−4.6 s −38.3 pt")


def test_a_part_of_a_run_is_not_set_against_a_whole_one_unsaid(tab):
    whole = "All the stages together went from 20.5 s to 27.5 s"
    part = [TODAY, "executor=1"]
    tab.open("applications", where=part, **{"from": str(START)})
    tab.follow("Compare with the previous run")
    expect(tab.page.locator("main")).to_contain_text(whole)
    tab.open("applications", where=part, **{"base-where": "appId=night-1"})
    expect(tab.page.locator("main .warnings p")).to_contain_text(["the earlier run is whole"])
    expect(tab.page.locator("main")).not_to_contain_text("All the stages together")
    tab.follow("Compare the whole runs")
    expect(tab.page.locator("main")).to_contain_text(whole)


def test_figures_of_a_cut_list_of_stages_say_so(tab):
    tab.open("applications", where="appId=long-2")
    expect(tab.card("At a glance")).to_contain_text("Among the heaviest 500 of 510 stages")
    tab.follow("Compare with the previous run")
    pairs = tab.card("Stages, run against run")
    expect(pairs).to_contain_text("Of this run's 510, only those that grew most are listed")
    tab.open("applications", where="appId=long-3", **{"base-previous": "true"})
    expect(pairs).to_contain_text("1 stage in both runs, at least 500 only in the earlier one")
    expect(tab.page.locator("main")).not_to_contain_text("All the stages together")


def test_stages_that_an_old_agent_did_not_name_may_be_in_both_runs(tab):
    tab.open("applications", where=TODAY, **{"base-where": "appId=app-1"})
    pairs = tab.card("Stages, run against run")
    expect(pairs).to_contain_text("3 unmatched in this one, 1 unmatched in the earlier one")
    expect(pairs).not_to_contain_text("only in")


def test_the_first_run_has_none_to_compare_with(tab):
    tab.open("applications", where="appId=night-1")
    expect(kinds(tab)).to_be_visible()
    expect(stages(tab)).to_have_count(3)
    expect(tab.page.locator("main")).not_to_contain_text("Compare with")
    tab.open("applications", where="appId=night-1", **{"base-previous": "true"})
    expect(tab.page.get_by_label("What is not known").first).to_contain_text("nothing to compare")


def test_a_session_clusters_jobs_stay_apart(tab):
    tab.open("applications")
    tab.follow("session")
    sections = tab.page.locator("section.job")
    expect(sections.locator("h2.part")).to_have_text([f"Job {MARKUP}", "Job calm"])
    expect(sections.first.locator(".glance")).to_contain_text(
        "Enrich causes the back pressure: it holds up Source. It is on the CPU for 90%"
    )
    expect(sections.last).not_to_contain_text("causes")
    tab.follow("See what it computes")
    expect(tab.frame("job")).to_have_text(["job0.Enrich.run"])
    tab.page.go_back()
    sections.last.get_by_role("link", name="Enrich").first.click()
    expect(tab.frame("job")).to_have_text(["job1.Enrich.run"])
    tab.page.go_back()
    tab.page.get_by_label("Job", exact=True).select_option(MARKUP)
    expect(sections.locator("h2.part")).to_have_text([f"Job {MARKUP}"])


def test_choosing_a_job_keeps_the_applications_processes(tab):
    tab.open("applications", where=["appId=", "service=session", "job=calm"])
    expect(tab.card("Processes that died")).to_contain_text("taskmanager box:7")
    tab.follow("Its processes")
    expect(tab.page.get_by_role("link", name="session@box")).to_be_visible()


def test_an_old_agents_application_says_what_is_missing(tab, collector):
    tab.open("applications", where="appId=app-2")
    missing = json.loads(collector.get("/v1/application", {"appId": "app-2"}))["missing"]
    assert missing
    expect(tab.page.get_by_label("What is not known").get_by_role("listitem")).to_have_text(missing)
    expect(kinds(tab)).not_to_contain_text("Python")
    expect(tab.page.locator("main")).not_to_contain_text(re.compile("At a glance|Size|Compare"))


def test_python_is_offered_only_where_there_is_some(tab):
    tab.open("profile", where="service=nightly")
    expect(kinds(tab)).to_contain_text("Python CPU")
    tab.open("profile", where="service=etl")
    expect(kinds(tab)).not_to_contain_text("Python")
    tab.open("processes")
    expect(tab.page.locator("nav.links").first).not_to_contain_text("Python")


def test_a_generated_frame_keeps_its_operators_in_sight(tab):
    tab.open("profile", where=TODAY, search="sortmergejoin")
    expect(tab.page.locator(".explorer output")).to_contain_text("(12 s)")
    frame = tab.frame("SortMergeJoin")
    expect(frame).to_have_text(GENERATED)
    frame.click()
    expect(tab.page.locator(".explorer .selected code")).to_have_text(GENERATED)
    tab.page.get_by_role("button", name="Time this method").click()
    expect(tab.page.locator("dialog code").first).to_have_text(GENERATED.split(" ")[0])

    tab.open("profile", where=TODAY, by="task")
    expect(tab.page.locator(".explorer .legend")).to_contain_text("Generated from a query's plan")
    expect(frame.last).to_have_text("[Sort, SortMergeJoin, Project] processNext")
