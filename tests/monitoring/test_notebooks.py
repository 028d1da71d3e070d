import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import liftmark
from tests.browser import browser, page  # noqa: F401
from tests.monitoring.support import scored_months

ROWS = scored_months(1, 500)
Y, P = ROWS["churn"].to_numpy(), ROWS["steady"].to_numpy()


@pytest.mark.parametrize("kind", [np.array, list, pd.Series])
def test_review_takes_arrays_and_writes_nothing(kind):
    result = liftmark.review(kind(Y), {"a": kind(P), "b": ROWS["fading"]}, weight=kind(ROWS["w"]))
    assert result.evaluation["auc"][0] == pytest.approx(
        roc_auc_score(Y, P, sample_weight=ROWS["w"])
    )
    assert "AUC" in result.verdict == str(result) and "<iframe" in result._repr_html_()
    assert not list(Path().iterdir()) and not result.folder.exists()


@pytest.mark.parametrize(
    ("scores", "cause"), [(P[:9], "differ in length"), (np.c_[1 - P, P], ":, 1")]
)
def test_arrays_that_do_not_fit(scores, cause):
    with pytest.raises(liftmark.InputError, match=cause):
        liftmark.review(Y, scores)


def test_auc_table_takes_what_evaluate_takes(worked_example):
    export = liftmark.auc_table(worked_example / "churn_modeler_export.csv", label="流失")
    assert export["auc"].round(3).to_list()[:2] == [0.747, 0.711]
    quick = liftmark.auc_table(ROWS, label="churn", reverse="points")
    assert quick["auc"].item() == pytest.approx(roc_auc_score(Y, -ROWS["points"]))
    weighted = liftmark.auc_table(ROWS, label="churn", score="steady", weight="w")
    assert weighted["auc"].item() == pytest.approx(roc_auc_score(Y, P, sample_weight=ROWS["w"]))
    assert weighted.schema == quick.schema and not list(Path().iterdir())


def test_two_results_in_one_notebook(page):  # noqa: F811
    nbformat = pytest.importorskip("nbformat", reason="nbconvert is not installed")
    cells = [
        "import liftmark; liftmark.review([1, 0, 1, 0], [0.9, 0.2, 0.4, 0.5])",
        "liftmark.review([1, 0, 1, 0], {'<b>x</b>': [0.9, 0.2, 0.6, 0.5]})",
    ]
    nbformat.write(
        nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells))), "a.ipynb"
    )
    convert = ["nbconvert", "--execute", "--to=html", "--template=basic", "a.ipynb"]
    subprocess.run([sys.executable, "-m", *convert], check=True, capture_output=True)
    faults = []
    page.on("pageerror", faults.append)
    page.on("request", lambda sent: sent.url.endswith("/a.html") or faults.append(sent.url))
    page.goto(Path("a.html").absolute().as_uri())
    for frame, words in zip(page.frames[1:], ("AUC 0.750", "<b>x</b>"), strict=True):
        frame.wait_for_selector("body[data-drawn]")
        assert words in frame.inner_text("h1") and frame.locator("#headline table").count() == 1
        assert frame.locator(".chart .role-mark path").count() > 0
    assert not faults
