"""Which columns are learned from, and as what."""

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

from liftmark import InputError
from liftmark.transforms.models.features import Reading, learn_feature
from liftmark.transforms.parsing.kinds import infer_field
from tests.models.support import customers, messages, score, train, used

HONEST = ["plan", "region", "tenure", "charges"]
CUSTOMERS = customers(1200)
CHURNED = pl.col("churn") == "Yes"
ROW = pl.int_range(pl.len())
MANY = [str(number) for number in range(100)]


@pytest.mark.parametrize(
    ("cells", "kind", "blank_words"),
    [
        (["29.85", None, "NA", "1,889.5", "$3", "5%"], "number", ()),
        (["2024-01-31", "3 Feb 2024", "n/a"], "time", ()),
        (["0", "1", "2", "3+"], "category", ()),
        ([*MANY, "01234"], "category", ()),
        ([*MANY, "Unknown", "unknown"], "number", ("unknown",)),
        ([*MANY, "12O"], "number", ()),
        (["NA", "EU"], "category", ()),
        ([None, None], "category", ()),
    ],
)
def test_kinds_are_inferred(cells, kind, blank_words):
    reading = infer_field("x", pl.Series(cells, dtype=pl.String))
    assert (reading.kind, reading.blank_words) == (kind, blank_words)


def test_spellings_of_a_category_share_a_code():
    cells = pl.Series(["Café", "Café", "CAFE\u0301", "ｃａｆé ", "2", "2.0", None])
    feature = learn_feature(Reading(name="x", kind="category"), cells)
    assert feature.levels == ["2", "Café"]
    assert feature.encode(cells).tolist() == [3, 3, 3, 3, 2, 2, 0]


def test_ids_constants_and_blanks_are_left_out_and_listed():
    random = np.random.default_rng(0)
    junk = {
        "serial": ROW + 1,
        "phone": ROW * 7919 + 5_550_000_000,
        "card": pl.Series(random.integers(10**9, 9 * 10**9, 1200)),
        "name": pl.format("Person {}", ROW),
        "surname": pl.Series(random.choice([f"S{n}" for n in range(60)], 1200)),
        "country": pl.lit("UK"),
        "one": 1,
        "nothing": None,
    }
    CUSTOMERS.with_columns(**junk).write_csv("customers.csv")
    result = train("customers.csv")
    assert used(result) == HONEST
    assert all(f"'{name}'" in messages(result, "column_left_out") for name in junk)
    assert "'customer_id'" in messages(result, "id")


def test_the_leak_of_a_cancel_reason_is_named():
    reasons = ["price", None, "moved", None] * 100
    frame = pl.DataFrame({"id": range(400), "churn": [1, 0] * 200, "cancel_reason": reasons})
    with pytest.raises(InputError, match="'cancel_reason': it gives the label away"):
        train(frame)
    result = train(frame.with_columns(tenure=ROW % 7))
    assert "'cancel_reason'" in messages(result, "leak")
    assert used(result) == ["tenure"]
    kept = train(frame, keep="cancel_reason")
    assert kept.evaluation["auc"].to_list() == [1, 1]
    assert "'cancel_reason' is used" in messages(kept, "leak")


def test_leaks_of_every_kind_are_named_and_strong_features_are_not():
    noise = pl.Series(np.random.default_rng(0).normal(size=1200))
    leaks = {
        "closed_on": pl.when(CHURNED).then(pl.date(2024, 1, 1) + pl.duration(days=ROW % 300)),
        "comment": pl.when(CHURNED).then(pl.format("Left because of {}", ROW)),
        "some_reasons": pl.when(CHURNED & (ROW % 10 < 7)).then(pl.lit("price")),
        "balance": pl.when(CHURNED).then(0).otherwise(noise * 50),
        "old_model": CHURNED * 5 + noise,
    }
    strong = {
        "duration": CHURNED * 2 + noise,
        "complained": (CHURNED & (ROW % 3 > 0)) | (ROW % 40 == 0),
    }
    result = train(CUSTOMERS.with_columns(**leaks, **strong))
    assert used(result) == [*HONEST, *strong]
    assert all(f"'{name}'" in messages(result, "leak") for name in leaks)


def test_partial_leaks_are_left_out_and_doubtful_ones_are_warned_of():
    drawn = pl.Series(np.random.default_rng(1).random(1200))

    def among(churners, stayers):
        return pl.when(pl.when(CHURNED).then(churners).otherwise(stayers) > drawn)

    leaks = {
        "cancel_date": among(0.85, 0.02).then(pl.date(2024, 1, 1) + pl.duration(days=ROW % 300)),
        "renewal": among(0, 0.8).then(pl.lit("renewed")),
        "renewed": among(0, 0.8).then(1).otherwise(0),
        "reason": among(0.45, 0).then(pl.lit("price")),
        "reason_code": among(0.45, 0).then(pl.lit("price")).otherwise(pl.lit("none")),
    }
    doubtful = {
        "gave_notice": among(0.85, 0.02).then(1).otherwise(0),
        "refund": among(0.4, 0).then(drawn * 100).otherwise(0),
    }
    honest = {"complained_on": among(0.5, 0.1).then(pl.date(2024, 1, 1))}
    result = train(CUSTOMERS.with_columns(**leaks, **doubtful, **honest))
    assert used(result) == [*HONEST, *doubtful, *honest]
    assert all(f"'{name}'" in messages(result, "leak") for name in leaks)
    warned = result.checks.filter(check="strong_feature")["message"]
    assert {message.split("'")[1] for message in warned} == set(doubtful)


def test_columns_are_screened_by_weight():
    random = np.random.default_rng(0)
    rows = [
        (f"R{region}", plan, churn, count)
        for region, share in enumerate(random.uniform(0.02, 0.8, 60))
        for plan, left in zip("ABCDEFGHIJKL", random.binomial(200, share, 12), strict=True)
        for churn, count in ((1, left), (0, 200 - left))
    ]
    frame = pl.DataFrame(rows, schema=["region", "plan", "churn", "n"], orient="row")
    result = train(frame, weight="n", frequency_weights=True)
    shares = frame.select((pl.col("n") * pl.col("churn")).sum().over("region"))
    best = roc_auc_score(frame["churn"], shares, sample_weight=frame["n"])
    assert "region" in used(result)
    assert result.features["auc_alone"][0] == pytest.approx(best, abs=0.02)


@pytest.mark.parametrize("as_text", [False, True])
def test_a_name_makes_codes_only_of_whole_numbers(as_text):
    frame = CUSTOMERS.with_columns(Mobile="charges", email=ROW % 9, zip=ROW % 5, risk_code=ROW % 4)
    frame.write_csv("customers.csv")
    features = train("customers.csv" if as_text else frame, number="risk_code").features
    assert features["kind"][4:].to_list() == ["number", "number", "category", "number"]


def test_the_largest_numbers_can_be_learned_from():
    frame = CUSTOMERS.with_columns(huge=pl.when(ROW % 3 == 0).then(1e308).otherwise(-1e308))
    assert train(frame, model=[]).evaluation["auc"].min() > 0.7


def test_a_number_that_is_certain_only_in_its_tail_is_kept_with_a_warning():
    noise = pl.Series(np.random.default_rng(0).normal(size=1200))
    result = train(CUSTOMERS.with_columns(size=noise + CHURNED * (noise + 4.5)))
    assert used(result) == [*HONEST, "size"]
    assert "'size' may be a leak: alone it has an AUC of 0.9" in messages(result, "strong_feature")


def test_dates_codes_and_missing_words_are_learned_from():
    frame = CUSTOMERS.with_columns(
        joined=(pl.date(2025, 1, 1) - pl.duration(days=30 * pl.col("tenure"))).dt.to_string(
            "%d/%m/%Y"
        ),
        plan_id=pl.col("plan").rank("dense"),
        charges=pl.col("charges").cast(pl.String).fill_null("Unknown"),
    ).drop("tenure", "plan")
    frame.write_csv("customers.csv")
    result = train("customers.csv")
    kinds = dict(result.features.select("feature", "kind").rows())
    assert kinds == {
        "region": "category",
        "charges": "number",
        "joined": "time",
        "plan_id": "category",
    }
    assert (
        result.splits.filter(feature="joined")["rule"].str.contains(r"<= 202\d-\d\d-\d\d$").item()
    )
    assert "'unknown'" in messages(result, "blank_words")
    frame.drop("churn").write_csv("next.csv")
    assert score("next.csv", result).predictions.height == 1200


def test_with_a_time_column_dates_are_counted_back_from_it():
    def dated(frame, year):
        month = pl.date(year, ROW % 12 + 1, 1)
        joined = month - pl.duration(days=pl.col("tenure"))
        return frame.with_columns(month=month, joined=joined).drop("tenure")

    result = train(dated(CUSTOMERS, 2024), time="month")
    assert result.splits.filter(feature="joined")["rule"].item().startswith("days since joined <= ")
    now, later = (score(dated(CUSTOMERS, year), result).predictions for year in (2024, 2030))
    assert now["score", "reason_1"].equals(later["score", "reason_1"])
    with pytest.raises(InputError, match="from 'joined' to 'month'"):
        score(dated(CUSTOMERS, 2030).drop("month"), result)


def test_a_typo_in_a_column_of_numbers_stops_the_job_at_its_line():
    CUSTOMERS.with_columns(CUSTOMERS["tenure"].cast(pl.String).scatter(5, "1O")).write_csv("a.csv")
    with pytest.raises(InputError, match="line 7, column 'tenure'"):
        train("a.csv")
    assert train("a.csv", max_bad_rows=1).evaluation["row_count"].sum() == 1199


def test_options_choose_the_features():
    assert used(train(CUSTOMERS, exclude=["Region", "plan"])) == ["tenure", "charges"]
    result = train(CUSTOMERS, feature="tenure", category="tenure", keep="tenure")
    assert result.features.select("feature", "kind", "used").rows() == [
        ("tenure", "category", True)
    ]


def test_names_that_look_like_patterns_stay_text():
    names = {"plan": "^p.*$", "tenure": "*", "region": "Score", "charges": '{a} "b" <i>'}
    frame = customers(unlabelled=0.1).rename(names)
    result = train(frame, model=[], carry=list(names.values()))
    assert used(result) == frame.columns[1:-1]
    assert result.predictions.columns[-5:-1] == ["^p.*$", "*", "source_Score", names["charges"]]


def test_rows_without_a_class_or_weight_are_left_out_but_current_customers_need_neither():
    frame = CUSTOMERS.with_columns(
        CUSTOMERS["churn"].clone().scatter([0, 1, 2], "Pending").scatter([3, 4], None),
        weight=pl.when(~ROW.is_in([3, 5])).then(1.0),
    )
    result = train(frame, positive="Yes", negative="No", weight="weight")
    assert result.sources.select("rows_used", "rows_left_out").row(0) == (1196, 4)
    assert "3 rows" in messages(result, "rows_left_out")
    assert set(result.predictions["row_number"]) == {4, 5}
