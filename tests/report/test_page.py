"""Reports in a real browser."""

import numpy as np
import polars as pl
import pytest

import liftmark
from liftmark.config.jobs import JOBS
from tests.browser import browser, page  # noqa: F401
from tests.monitoring.support import scored_months
from tests.report.texts import AWKWARD

EXPECTED = {
    "snapshots": ["Churn rate", "Retention by cohort", "Churners who came back"],
    "calls": ["Whom to contact first", "What each order would have earned"],
    "results": ["Qini curve of contact", "Deciles"],
    "evaluate": ["ROC curve", "Precision and recall", "Cumulative gains", "Lift", "Calibration"],
    "train": ["Profit", "Confusion matrix", "The decision tree", "AUC by contract"],
    "score": ["Customers by risk", "Have the customers changed since training?"],
    "similar": ["Look up an item", "The most popular items"],
    "recommend": ["Quality against the baseline", "A few of the lists"],
}


@pytest.fixture
def opened(page):  # noqa: F811
    """Opens a run's report, and fails on any error or request that it makes."""
    faults = []
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("pageerror", faults.append)
    page.on("dialog", lambda dialog: (faults.append("a dialog"), dialog.dismiss()))
    page.on("request", lambda sent: sent.url.endswith("/report.html") or faults.append(sent.url))

    def open_report(result):
        page.goto((result.folder / "report.html").as_uri())
        page.wait_for_selector("body[data-drawn]")
        return page

    yield open_report
    assert not faults


def panel(report, title):
    return report.locator("figure").filter(
        has=report.get_by_role("heading", name=title, exact=True)
    )


def matrix(report):
    return {cell: report.inner_text(f".matrix .{cell} b") for cell in ("tp", "fp", "tn", "fn")}


@pytest.mark.parametrize("job", [*JOBS, "calls", "results"])
def test_each_job_draws_its_charts_on_a_laptop_and_a_phone(job, demo_runs, opened):
    report = opened(demo_runs[job])
    assert set(EXPECTED[job]) <= set(report.locator("h3").all_inner_texts())
    for chart in report.locator(".chart").all():
        assert chart.locator(".role-mark path").count() > 0
    report.set_viewport_size({"width": 360, "height": 700})
    assert report.evaluate("document.documentElement.scrollWidth") == 360


def test_periods_are_drawn_as_a_dot_each(opened):
    rows = scored_months(3, 400)
    report = opened(liftmark.evaluate(rows, label="churn", score="steady", time="day"))
    for title in ("AUC by period", "Drift by period"):
        assert panel(report, title).locator(".role-mark.mark-symbol path").count() >= 3


def test_the_slider_shows_exact_counts_at_every_stop(worked_run, opened):
    report = opened(worked_run)
    report.get_by_label("Model").select_option("tree_a")
    assert matrix(report) == {"tp": "36", "fp": "44", "tn": "178", "fn": "22"}
    for partition in ("1_Training", "2_Testing"):
        report.get_by_role("button", name=partition).first.click()
        rows = worked_run.confusion.filter(model="tree_a", partition=partition)
        slider = report.get_by_role("slider")
        slider.press("End")
        for row in rows.sort("threshold", descending=True).iter_rows(named=True):
            assert matrix(report) == {cell: f"{row[cell]:.0f}" for cell in ("tp", "fp", "tn", "fn")}
            slider.press("ArrowLeft")


def test_the_slider_opens_at_the_saved_threshold(demo_runs, opened):
    saved = demo_runs["train"].models.filter("selected")["threshold"].item()
    assert float(opened(demo_runs["train"]).inner_text("output")) == pytest.approx(saved, rel=1e-5)


def test_switching_the_partition_redraws_the_curves(worked_run, opened):
    report = opened(worked_run)
    curve = panel(report, "ROC curve").locator(".mark-line path").last
    before = curve.get_attribute("d")
    report.get_by_role("button", name="1_Training").first.click()
    assert curve.get_attribute("d") != before


def test_the_search_box_finds_an_item_and_lists_its_neighbours(demo_runs, opened):
    report = opened(demo_runs["similar"])
    report.get_by_role("searchbox").fill("TENT two")
    expected = demo_runs["similar"].item_similarity.filter(item_name="Two-person tent").head(10)
    shown = report.locator(".search tbody small").all_inner_texts()
    assert shown == expected["neighbor_id"].to_list()
    report.get_by_role("searchbox").fill("no such thing")
    assert "No item" in report.inner_text(".search")


def test_the_tree_opens_deeper_on_a_click(demo_runs, opened):
    report = opened(demo_runs["train"])
    nodes = demo_runs["train"].tree_nodes
    assert report.locator(".node:visible").count() == (nodes["depth"] <= 3).sum()
    report.locator(".node[aria-expanded=false]:visible").first.click()
    assert report.locator(".node:visible").count() == (nodes["depth"] <= 3).sum() + 2


def test_names_stay_text_in_tables_charts_and_tooltips(awkward_run, opened):
    report = opened(awkward_run)
    assert report.locator("img, h1 b, h3 i").count() == 0
    assert set(report.locator("#headline td:first-child").all_inner_texts()) == set(AWKWARD)
    assert panel(report, "ROC curve").locator(".mark-line path").count() == len(AWKWARD) + 1
    assert set(report.locator("option").all_text_contents()) == set(AWKWARD)
    for partition in AWKWARD[:3]:
        report.get_by_role("button", name=partition).first.click()
        assert panel(report, "Lift").locator(".mark-line path").count() == len(AWKWARD) + 1
    segments = panel(report, "AUC by <i>region</i>").locator(".mark-symbol path").all()
    hints = []
    for dot in segments:
        dot.hover(force=True)
        hints.append(report.locator("#vg-tooltip-element .value").first.inner_text())
    assert set(hints) == set(AWKWARD)


def test_item_names_stay_text(opened):
    pairs = [(user, item) for user in "abc" for item in AWKWARD]
    frame = pl.DataFrame(pairs, schema=["user", "item"], orient="row")
    report = opened(liftmark.similar(frame, user="user", item="item"))
    assert set(report.locator(".matches button").all_inner_texts()) == set(AWKWARD)
    assert report.locator("img").count() == 0


def test_the_trend_marks_a_failed_run(opened):
    labels = np.arange(200) % 2
    noise = np.random.default_rng(0).normal(size=200)

    def run(strength):
        frame = pl.DataFrame({"y": labels, "score": noise + strength * labels})
        return liftmark.evaluate(frame, label="y", min_auc=0.7, name="weekly")

    run(2)
    with pytest.raises(liftmark.GateError):
        run(0)
    trend = panel(opened(run(3)), "Over the last 3 runs")
    assert [group.locator("path").count() for group in trend.locator(".mark-symbol").all()] == [
        3,
        1,
    ]


@pytest.mark.parametrize(
    ("labels", "settings"),
    [([1, 1, 1, 1], {}), ([0, 0, 1, 0], {}), ([1, 0, 1, 0], {"tables": "evaluation"})],
    ids=["one class", "one class in testing", "only the main table"],
)
def test_little_data_still_makes_a_report(labels, settings, opened):
    frame = pl.DataFrame(
        {"y": labels, "score": [9, 3, 4, 1], "partition": ["test", "test", "train", "train"]}
    ).with_columns(gaps=pl.when(partition="train").then("score"))
    report = opened(liftmark.evaluate(frame, label="y", score=["score", "gaps"], **settings))
    for button in report.locator(".switch button").all():
        button.click()
    assert report.locator("#headline tbody tr").count() == 2
    assert "NaN" not in report.inner_text("main")
