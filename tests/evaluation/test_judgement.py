"""What the verdict, the checks and the gates say, held against the rows."""

import re
from datetime import UTC, datetime
from itertools import permutations

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

from liftmark import InputError
from liftmark.flows.runtime.report import summary
from tests.evaluation.support import messages, random_rows, review
from tests.evaluation.test_checks_and_gates import failure, with_auc


@pytest.mark.parametrize(
    "names",
    [
        ("2", "9", "12"),
        ("Sep-2024", "Oct-2024", "Jan-2025"),
        ("9/1/2024", "10/1/2024", "12/1/2024"),
        ("01SEP2024", "01OCT2024", "01DEC2024"),
    ],
)
def test_the_latest_period_is_judged_against_the_first(names):
    first, _, last = names
    rows = with_auc(**dict(zip(names, (0.9, 0.85, 0.7), strict=True))).reverse()
    result = review(rows)
    assert result.evaluation["partition"].to_list() == list(names)
    assert [heading.group for heading in summary(result).grid.headings[1::2]] == list(names)
    assert set(result.stability["reference_partition"]) == {first}
    assert f"(AUC 0.700 on {last}), a decay from 0.900 on {first}." in summary(result).verdict[0]
    assert f"on {last} is 0.700" in str(failure(rows, min_auc=0.8))


def test_partitions_after_the_as_of_date_are_ignored():
    rows = with_auc(**{"2024Q1": 0.9, "2024Q2": 0.8, "2024Q3": 0.6})
    assert review(rows).run["as_of"].item() == datetime(2024, 7, 1, tzinfo=UTC)
    result = review(rows, as_of="2024-04-01")
    assert result.evaluation["partition"].to_list() == ["2024Q1", "2024Q2"]
    assert messages(result, "after_as_of")[0].startswith("Ignored 150 rows of '2024Q3'")
    assert result.sources["rows_left_out"].item() == 150
    with pytest.raises(InputError, match="Every row is after"):
        review(rows, as_of="2023-12-31")


def test_ambiguous_dates_are_asked_about():
    rows = with_auc(**{"1/2/2024": 0.9, "2/1/2024": 0.8})
    with pytest.raises(InputError, match="--date-order"):
        review(rows)
    assert "0.900 on 1/2/2024" in summary(review(rows, date_order="dmy")).verdict[0]


@pytest.mark.parametrize("late", ["oot", "Out of time", "oot_validation"])
def test_a_fall_out_of_time_leads_as_decay(late):
    result = review(with_auc(train=0.9, test=0.89, **{late: 0.7}))
    assert f"(AUC 0.700 on {late}), a decay from 0.890 on test." in summary(result).verdict[0]
    assert len(messages(result, "decay")) == 1
    assert not messages(result, "overfitting")


def test_overfitting_is_no_decay():
    in_time = review(with_auc(train=0.9, test=0.7, oot=0.7))
    coded = with_auc(**{"1": 0.9, "2": 0.7, "3": 0.7})
    coded = review(coded, training_partition=1, testing_partition=2, validation_partition=3)
    for result in (in_time, coded):
        assert len(messages(result, "overfitting")) == 1
        assert not messages(result, "decay")


def test_a_slow_fall_fails_against_the_first_run_until_there_is_a_new_baseline():
    job = {"out": "job", "max_auc_drop": 0.05, "keep_runs": 1}
    for auc in (0.8, 0.77, 0.75):
        review(with_auc(all=auc), **job)
    error = str(failure(with_auc(all=0.73), **job))
    assert "since the first run that passed is 0.070. If that is the new normal" in error
    review(with_auc(all=0.73), new_baseline=True, **job)
    assert review(with_auc(all=0.7), **job).passed


def test_a_slow_shift_fails_against_the_first_run():
    def shifted(by):
        return {"y": [0, 1] * 500, "s": np.random.default_rng(0).normal(by, size=1000)}

    job = {"out": "job", "max_psi": 0.2, "keep_runs": 1}
    for by in (0, 0.2, 0.4):
        review(shifted(by), **job)
    failed = failure(shifted(0.6), **job).result
    assert failed.stability.select("reference", pl.col.psi > 0.2).rows() == [
        ("previous_run", False),
        ("first_run", True),
    ]


@pytest.mark.parametrize("skipped", [[], ["comparisons"]])
def test_models_are_ranked_on_the_rows_that_they_share(skipped):
    easy = with_auc(all=0.9).with_columns(t=with_auc(all=0.8)["s"])
    rows = pl.concat([easy, with_auc(all=0.5).with_columns(t=None)], how="vertical_relaxed")
    said = summary(review(rows, score=["t", "s"], skip_tables=skipped))
    assert said.verdict[0].startswith("The best of 2 models, s,")
    assert "On the 150 rows that t scored too, its AUC is 0.900 against 0.800." in said.verdict
    assert said.grid.rows[said.grid.marked][0] == "s"


def test_models_that_share_no_row_have_no_best():
    halves = [with_auc(all=0.9), with_auc(all=0.8).rename({"s": "t"})]
    said = summary(review(pl.concat(halves, how="diagonal"), score=["s", "t"]))
    assert "none beats all the rest" in said.verdict[0]
    assert said.grid.marked is None


@pytest.mark.parametrize("seed", range(12))
def test_the_words_never_contradict_the_rows(seed):
    random, count, models = np.random.default_rng(seed), 900, ["a", "b", "c"]
    names = [["train", "test", "oot"], ["9", "10", "11"], ["train", "valid", "test"]][seed % 3]
    y, place = random.random(count) < 0.4, random.integers(3, size=count)
    rows = pl.DataFrame({"y": y, "partition": pl.Series(names).gather(place)})
    for model in models:
        strength = random.uniform(-1.5, 1 if seed % 4 else -0.5, 3)[place] + 0.5
        scores = random.normal(y * strength)
        scores[random.random(count) < random.choice([0, 0.6])] = np.nan
        rows = rows.with_columns(pl.Series(model, scores, nan_to_null=True))
    campaign = {"customer_value": 10, "contact_cost": 3, "success_rate": 1}
    skipped = ["rankings", *["comparisons"] * (seed % 2)]
    result = review(rows, score=models, skip_tables=skipped, min_auc=0, **campaign)
    said, latest = summary(result), rows.filter(partition=names[-1])
    main, words = said.verdict[0], " ".join(said.verdict)

    def auc(model, *others, of=latest):
        shared = of.drop_nulls([model, *others])
        return roc_auc_score(shared["y"], shared[model])

    beaten = {a for a, b in permutations(models, 2) if auc(a, b) < auc(b, a)}
    ranked = result.evaluation.filter(pl.col.auc_high >= 0.5, partition=names[-1])["model"]
    model = re.search(r"[,;] ([abc])\b", main)[1]
    if len(ranked) == 3:
        assert ("The best" in main) == (model not in beaten) == (len(beaten) < 3)
        assert said.grid.marked == (None if model in beaten else models.index(model))
    else:
        assert len(ranked) == 0 or model in ranked
        assert ("The best of 2" in main) == (len(ranked) == 2)
        assert not any(
            re.search(f"(ahead of|behind) {one}\\b", words) for one in {*models} - {*ranked}
        )
    assert model in beaten or "clearly behind" not in words
    assert f"(AUC {auc(model):.3f} on {names[-1]})" in main
    assert f"{model} on {names[-1]} is {auc(model):.3f}" in " ".join(messages(result, "min_auc"))

    def findings(check):
        return " ".join(one for one in messages(result, check) if one.startswith(f"{model} "))

    row = result.evaluation.filter(model=model, partition=names[-1]).row(0, named=True)
    is_reversed = f"{names[-1]}: AUC {auc(model):.3f}. Is the" in findings("auc_below_chance")
    assert ("wrong way round" in main) == is_reversed == (row["auc_high"] < 0.5)
    assert ("accuracy" in main) == (row["auc_low"] > 0.5)
    assert ("decay" in main) == bool(findings("decay"))
    for check in ("decay", "overfitting"):
        for before, after in re.findall(r"on (\w+) to \S+ on (\w+)", findings(check)):
            earlier, later = (auc(model, of=rows.filter(partition=p)) for p in (before, after))
            assert earlier > later + 0.02
            assert (after == "test") == (check == "overfitting")
    for flagged, threshold in re.findall(r"the (\d+) who score (\S+) or more", words):
        assert (latest[model] >= float(threshold)).sum() == int(flagged)


def test_a_printed_threshold_gives_the_printed_count():
    rows = {"y": [1, 1, 0, 0], "s": [0.9, 39 / 67, 0.58208, 0.1]}
    verdict = " ".join(summary(review(rows, customer_value=10, contact_cost=1)).verdict)
    printed = re.search(r"the 2 who score (\S+) or more", verdict)[1]
    at_it = review(rows, threshold=printed).confusion.filter(threshold=float(printed))
    assert at_it.select("tp", "fp").row(0) == (2, 0)


@pytest.mark.parametrize("power", [1, 30])
@pytest.mark.parametrize("direction", [1, -1])
def test_platts_curve_keeps_the_ranking(power, direction):
    rows = random_rows(3, decimals=2).with_columns(s=direction * pl.col.a**power)
    result = review(rows, calibrate="platt")
    own, twin = (result.rankings.filter(model=name) for name in ("s", "s (platt)"))
    assert twin["score"].rank().equals(own["score"].rank())
    assert twin["score"].is_between(0, 1).all()
