"""Who is on the list, who is marked for a call, and when no list is made."""

from datetime import date

import numpy as np
import polars as pl
import pytest

from liftmark import InputError
from liftmark.flows.io.warehouse.database import Database
from liftmark.flows.steps.churn.call_list import CallList
from liftmark.transforms.models.model_boosted import Boosted
from tests.models.support import customers, messages, score, train

PAST = customers(1200, unlabelled=0.2)
NEXT = customers(400, seed=7).drop("churn")
ROW = pl.int_range(pl.len())


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    return train(PAST, model="logistic", out=tmp_path_factory.mktemp("models") / "train")


def months(**columns):
    """The first four customers in January and February."""
    rows = pl.concat(NEXT[:4].with_columns(month=date(2025, month, 1)) for month in (1, 2))
    return rows.with_columns(**{name: pl.Series(cells) for name, cells in columns.items()})


def listed(result):
    return sorted(int(name[1:]) for name in result.predictions["id"])


def test_where_judges_a_customers_latest_row(trained):
    rows = months(opt_out=["no", "no", "yes", "yes", "no", "yes", "no", "yes"])
    assert listed(score(rows, trained, time="month", where="opt_out=no")) == [0, 2]
    in_january = ["opt_out=no", "month<2025-02-01"]
    assert listed(score(rows, trained, time="month", where=in_january)) == [0, 1]
    assert "2 customers" in messages(score(rows, trained, where="opt_out=no"), "later_rows")
    all_out = months(opt_out=["no"] * 4 + ["yes"] * 4)
    assert listed(score(all_out, trained, time="month", where="opt_out=no")) == []


def test_a_customer_who_has_since_left_is_not_listed(trained):
    rows = months(churn=[None, None, "Yes", None, "Yes", "No", None, None])
    assert listed(score(rows, trained, time="month")) == [1, 2, 3]
    later = customers(1200, seed=3).with_columns(month=date(2025, 2, 1))
    stacked = pl.concat([PAST.with_columns(month=date(2025, 1, 1)), later])
    stayed = later.filter(PAST["churn"].is_null(), churn="No")["customer_id"]
    assert set(train(stacked, time="month").predictions["id"]) == set(stayed)


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        ("plan != Monthly and tenure > 3", "second comparison"),
        ("region != East,West", r"Put \| between"),
        ("plan <> Monthly", "write != for <>"),
        ("region = Est", "It has 'East', 'North', 'South', 'West'"),
    ],
)
def test_a_condition_that_would_mislead_is_refused(trained, condition, message):
    with pytest.raises(InputError, match=message):
        score(NEXT, trained, where=condition)


def test_a_value_that_no_row_has_is_reported_and_a_quoted_one_may_hold_a_sign(trained):
    assert "'est'" in messages(score(NEXT, trained, where="region != Est"), "unmatched_value")
    rows = months(income=["<=50K", ">50K"] * 4)
    assert listed(score(rows, trained, where="income = '<=50K'")) == [0, 2]


def test_a_budget_caps_the_list(trained):
    free = score(NEXT, trained).predictions["above_threshold"].sum()
    for budget, count in [(100, 100), ("10%", 40), (399, free)]:
        marks = score(NEXT, trained, budget=budget).predictions["above_threshold"]
        assert marks.to_list() == [True] * count + [False] * (400 - count)
    assert train(PAST, budget=7).predictions["above_threshold"].sum() == 7


def test_the_saved_threshold_earns_the_most_within_the_budget():
    campaign = {"customer_value": 100, "contact_cost": 20, "success_rate": 1, "budget": "10%"}
    result = train(PAST, model="logistic", validation_share=0.3, **campaign)
    rows = result.rankings.filter(partition="3_Validation").sort("score", descending=True)
    affordable = rows.head(rows.height // 10)
    profits = ((affordable["label"] == "Yes").cast(int) * 100 - 20).cum_sum()
    assert result.models["threshold"].item() == affordable["score"][profits.arg_max()]


def test_a_threshold_must_be_a_chance(trained):
    with pytest.raises(InputError, match=r"write 0\.5"):
        score(NEXT, trained, threshold=50)


def test_labelled_rows_are_a_look_back_and_known_ones_flatter(trained):
    past = PAST.drop_nulls("churn")
    result = score(past, trained)
    assert sorted(result.predictions["id", "label"].rows()) == past["customer_id", "churn"].rows()
    assert "look back" in messages(result, "look_back")
    share = trained.models["fitted_rows"].item() / past.height
    assert f"{share:.0%} of these" in messages(result, "seen_in_training")
    strangers = score(PAST.with_columns(pl.col("customer_id") + "x"), trained)
    assert not messages(strangers, "seen_in_training")
    assert f"{past.height} rows with a label" in messages(strangers, "labelled_rows")
    assert not strangers.predictions["label"].count()
    PAST.drop("customer_id").write_csv("past.csv")
    assert "very file" in messages(score("past.csv", train("past.csv")), "seen_in_training")


def test_an_important_feature_that_is_mostly_unknown_stops_the_job(trained):
    renamed = NEXT.with_columns(pl.col("plan").replace("Monthly", "Month-to-month"))
    for rows in (renamed, NEXT.with_columns(tenure=None)):
        with pytest.raises(InputError, match="--allow-unknown"):
            score(rows, trained)
        assert score(rows, trained, allow_unknown=True).predictions.height == 400


def test_numbers_and_dates_are_read_as_in_training():
    PAST.drop("charges").with_columns(
        tenure=pl.format("{}.125", "tenure"),
        joined=pl.format("0{}/0{}/2020", ROW % 9 + 1, ROW % 7 + 1),
    ).write_csv("past.csv")
    result = train("past.csv", model="logistic", decimal=",", date_order="dmy")
    assert score("past.csv", result).predictions["score"].equals(result.predictions["score"])


def test_a_model_that_lacks_a_library_is_left_out_unless_asked_for(monkeypatch):
    monkeypatch.setattr(Boosted, "lacks", lambda: "libgomp")
    result = train(PAST, model=[])
    assert set(result.models["model"]) == {"tree", "logistic"}
    assert "libgomp" in messages(result, "model_left_out")
    with pytest.raises(InputError, match="boosted needs libgomp"):
        train(PAST, model="boosted")


@pytest.mark.parametrize("distinct_scores", [1, 3, 10_000])
def test_a_call_list_in_pieces_equals_one_sorted_in_memory(tmp_path, distinct_scores):
    random = np.random.default_rng(0)
    rows = pl.DataFrame(
        {
            "id": pl.Series(random.integers(2000, size=3000)).cast(pl.String).scatter([5, 6], None),
            "row_number": range(1, 3001),
            "score": random.integers(distinct_scores, size=3000) / distinct_scores,
            "above_threshold": False,
        }
    )
    call_list = CallList(Database(tmp_path, 0))
    for batch in rows.iter_slices(700):
        call_list.add(batch)
    pieces = list(call_list.ranked(piece_rows=300))
    best = {}
    for row in sorted(rows.rows(), key=lambda row: -row[2]):
        best.setdefault(row[0] or row[1], row)
    ranks = pl.Series([row[2] for row in best.values()]).rank("min", descending=True)
    assert pl.concat(pieces).drop("group").rows() == [
        (*row, n) for row, n in zip(best.values(), ranks, strict=True)
    ]
    assert max(map(len, pieces)) < 400


SPENDS = ["0,5", "1,25", "1,3", "900,5", "1.250", "", "1,250", "2"]
DAYS = [f"{day:02}/02/2024" for day in (1, 2, 3, 4, 5, 6, 7, 13)]


@pytest.mark.parametrize(
    ("condition", "options", "expected"),
    [
        ("spend<1,250", {"decimal": ","}, [0]),
        ("spend<=1,250", {}, [0, 1, 6]),
        ("spend>=1.250", {"decimal": ","}, [4]),
        ("spend>1.3", {}, [3, 4, 7]),
        ("spend=1.25", {}, [1, 6]),
        ("spend!=1,25|", {}, [0, 2, 3, 4, 7]),
        ("day<03/02/2024", {}, [0, 1]),
        ("day=2024-02-05|2024-02-13", {}, [4, 7]),
        ("code=7", {}, [1, 2]),
        ("code=007", {}, [0]),
    ],
)
def test_a_value_is_read_as_a_cell_of_its_column(trained, condition, options, expected):
    codes = ["007", "7", "7.0", "07", "x", "70", "", "7E0"]
    columns = {"spend": SPENDS, "day": DAYS, "code": codes}
    rows = NEXT[:8].with_columns(pl.Series(name, cells) for name, cells in columns.items())
    assert listed(score(rows, trained, where=condition, **options)) == expected


def test_a_value_that_its_column_does_not_settle_is_asked_about(trained):
    with pytest.raises(InputError, match=r"'tenure<1,250' is ambiguous.*--decimal"):
        score(NEXT, trained, where="tenure<1,250")
    assert score(NEXT, trained, where="tenure<1,250", decimal=".").predictions.height == 400
