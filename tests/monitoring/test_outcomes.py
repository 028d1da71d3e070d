from datetime import date

import polars as pl
import pytest
from polars import col

from liftmark import InputError
from tests.models.support import messages
from tests.monitoring.support import evaluate, scored_months
from tests.reading import write

ROWS = scored_months(3, 400)
SCORES, OUTCOMES = ROWS["id", "day", "steady"], ROWS["id", "day", "churn"].reverse()


def fates(result):
    return {(side, fate): n for side, fate, n, _ in result.outcome_matches.rows() if n}


def test_a_join_gives_what_one_table_gives():
    SCORES.write_csv("scores.csv")
    OUTCOMES.rename({"id": "ID"}).write_csv("outcomes.csv", separator=";", date_format="%d.%m.%Y")
    joined = evaluate("scores.csv", outcomes="outcomes.csv", score="steady", time="day")
    whole = evaluate(ROWS, score="steady", time="day")
    for table in ("evaluation", "evaluation_by_period", "rankings"):
        assert joined[table].drop("run_id").equals(whole[table].drop("run_id"))


def test_every_row_is_accounted_for():
    known = OUTCOMES.filter(col.day < date(2024, 3, 1), col.id != "00000")
    stranger = known.head(1).with_columns(id=pl.lit("99999"))
    torn = known.tail(1).with_columns(churn=1 - col.churn)
    outcomes = pl.concat([known, known.head(5), stranger, torn])
    result = evaluate(
        pl.concat([SCORES, SCORES.tail(3)]), outcomes=outcomes, score="steady", time="day"
    )
    assert fates(result) == {
        ("scores", "matched"): 797,
        ("scores", "pending"): 400,
        ("scores", "unmatched"): 3,
        ("scores", "repeated"): 3,
        ("outcomes", "matched"): 797,
        ("outcomes", "unmatched"): 1,
        ("outcomes", "repeated"): 7,
    }
    assert result.evaluation["row_count"].item() == 797 and messages(result, "outcomes_disagree")


def test_a_missing_outcome_is_not_a_customer_who_stayed():
    leavers = OUTCOMES.tail(400).filter(churn=1).drop("day")
    result = evaluate(SCORES.head(400), outcomes=leavers, score="steady")
    assert result.evaluation["negatives", "auc"].row(0) == (0, None)
    assert "arrive first" in messages(result, "outcomes")


def test_ids_that_differ_in_form():
    scores = write("s.csv", "id,score\n007,0.9\n008,0.1\nA1,0.3\nA2,0.2\n")
    result = evaluate(scores, outcomes=write("o.csv", "id,churn\n7,1\n8.0,0\nA1,1\nA2,0\n"))
    assert "2 ids" in messages(result, "id_forms") and "'007' and '7'" in messages(
        result, "id_forms"
    )


@pytest.mark.parametrize(
    ("outcomes", "cause"),
    [
        (OUTCOMES.with_columns(col.id.cast(int)).filter(col.id > 0), "'00001' and '1'"),
        (OUTCOMES.with_columns(id="x" + col.id), "No id in --outcomes"),
        (OUTCOMES.with_columns(col.day.dt.offset_by("3d")), "the date of the score"),
        (OUTCOMES.drop("churn"), "no column 'churn'"),
    ],
)
def test_outcomes_that_match_nothing(outcomes, cause):
    with pytest.raises(InputError, match=cause):
        evaluate(SCORES, outcomes=outcomes, score="steady", time="day")


def test_two_sources_with_different_columns_get_a_hint():
    with pytest.raises(InputError, match="--outcomes"):
        evaluate([SCORES, OUTCOMES], score="steady")
