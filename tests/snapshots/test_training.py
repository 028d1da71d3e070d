"""`train` on a snapshots folder."""

from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from polars import col

import liftmark
from liftmark.transforms.models.folds import forward_folds
from tests.models.support import messages, score
from tests.snapshots.logs import events, snapshots

LOG = events(customers=900, days=330)
TEST_FROM = datetime(2024, 9, 1, tzinfo=UTC)


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    return snapshots(LOG, horizon="45d", amount="total", out=tmp_path_factory.mktemp("table"))


@pytest.fixture(scope="module")
def trained(table, tmp_path_factory):
    return liftmark.train(table, test_from=TEST_FROM, out=tmp_path_factory.mktemp("trained"))


def test_it_needs_no_option(table):
    result = liftmark.train(table.folder.parents[1], model="logistic")
    assert set(result.predictions["id"]) == set(table.snapshots.filter(col.churn.is_null())["id"])
    assert result.run["as_of"].equals(table.run["as_of"])
    assert not {"id_overlap", "duplicate_ids", "column_left_out"} & set(result.checks["check"])


def test_no_training_window_reaches_the_testing_dates(table, trained):
    dates = table.snapshots["as_of"].gather(trained.rankings["row_number"] - 1)
    last = dates.filter(trained.rankings["partition"] == "1_Training").max()
    assert last == datetime(2024, 7, 1, tzinfo=UTC)
    assert "forward" in trained.models["chosen_on"][0]


def test_forward_folds_are_fitted_only_on_finished_windows():
    times = np.repeat(np.arange(12), 200)
    folds = forward_folds(times, np.arange(len(times)) % 3 == 0, 2)
    assert len(folds) > 1 and sum(fold.held_out for fold in folds).max() == 1
    assert all(times[fold.fitted].max() + 2 == times[fold.held_out].min() for fold in folds)
    assert not forward_folds(times[:600], np.arange(600) % 3 == 0, 2)


def test_the_refit_changes_the_saved_models_and_not_the_review(table, trained):
    tested = liftmark.train(table, test_from=TEST_FROM, refit=False)
    assert tested.evaluation.drop("run_id").equals(trained.evaluation.drop("run_id"))
    assert tested.models["tuning", "selected"].equals(trained.models["tuning", "selected"])
    labelled = table.snapshots.drop_nulls("churn")
    assert trained.models["fitted_rows", "fitted_until"].row(0) == (
        labelled.height,
        labelled["as_of"].max(),
    )
    chosen = trained.models.filter("selected").row(0, named=True)
    assert (
        chosen["threshold"]
        in tested.rankings.filter(model=chosen["model"], partition="2_Testing")["score"]
    )
    again = score(table, trained)
    assert again.predictions["id", "score"].equals(trained.predictions["id", "score"])
    assert "up to 2024-10-01" in messages(again, "seen_in_training")
    assert not messages(score(table, tested, where="as_of >= 2024-09-01"), "seen_in_training")


def test_an_earlier_as_of_date_hides_the_labels_that_came_later(table):
    as_of = datetime(2024, 9, 1, tzinfo=UTC)
    result = liftmark.train(table, as_of=as_of, model="tree")
    assert result.models["fitted_until"].item() + timedelta(45) <= as_of


def test_copies_of_a_customer_do_not_narrow_the_interval():
    random = np.random.default_rng(0)
    rows = pl.DataFrame({"id": range(600), "churn": random.integers(0, 2, 600)})
    rows = rows.with_columns(
        a=col.churn + random.normal(size=600), b=col.churn + random.normal(size=600)
    )
    months = pl.DataFrame({"month": ["2024-01-01", "2024-02-01", "2024-03-01", "2024-04-01"]})
    once = liftmark.evaluate(rows, label="churn", score=["a", "b"])
    often = liftmark.evaluate(
        rows.join(months, how="cross"), label="churn", score=["a", "b"], time="month"
    )
    assert often.evaluation["auc_low"].to_list() == pytest.approx(
        once.evaluation["auc_low"].to_list(), abs=1e-4
    )
    assert often.comparisons["z"].item() == pytest.approx(once.comparisons["z"].item(), rel=0.005)


def test_skewed_amounts_are_taken_as_logarithms():
    random = np.random.default_rng(0)
    spend = random.lognormal(4, 2, 3000)
    rows = pl.DataFrame({"spend": spend, "churn": random.logistic(size=3000) < 4 - np.log1p(spend)})
    result = liftmark.train(rows, label="churn", model="logistic")
    assert result.coefficients.filter(feature="spend")["term", "coefficient"].row(0) == (
        "ln(1 + spend / 1.0)",
        pytest.approx(-1, abs=0.1),
    )


@pytest.mark.parametrize(
    ("file", "columns", "amount", "first", "test_from", "counts", "least_auc"),
    [
        (
            "CDNOW_master.txt",
            ("customer_id", "date"),
            ["dollar_value", "number_of_cds"],
            "1997-04-01",
            "1998-04-01",
            [(83_452, 56_619), (3_817, 2_061)],
            0.727,
        ),
        (
            "online_retail.parquet",
            ("CustomerID", "InvoiceDate"),
            ["Amount", "Quantity"],
            "2011-03-01",
            "2011-09-01",
            [(7_308, 3_088), (1_923, 613)],
            0.758,
        ),
    ],
)
def test_public_logs(reference_data, file, columns, amount, first, test_from, counts, least_auc):
    settings = {"id": columns[0], "time": columns[1], "amount": amount, "first": first}
    table = snapshots(reference_data / "events" / file, horizon="90d", **settings)
    result = liftmark.train(table, test_from=test_from)
    rows = result.evaluation.filter(model=result.models.filter("selected")["model"].item())
    assert rows["row_count", "positives"].rows() == counts
    assert rows["auc"][-1] >= least_auc
