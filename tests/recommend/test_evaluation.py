import json
import pickle
import tomllib
from contextlib import nullcontext
from dataclasses import dataclass

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn.metrics import ndcg_score
from threadpoolctl import threadpool_limits

import liftmark
from liftmark.flows.io.spill.shared import SharedStore
from liftmark.flows.runtime import runner
from liftmark.flows.steps.recommend import method_choice
from liftmark.transforms.common.shards import Shards
from liftmark.transforms.recommend import blocks, tuning
from liftmark.transforms.recommend.collecting import Merging, collect
from liftmark.transforms.recommend.methods import METHODS
from liftmark.transforms.recommend.metrics import METRICS, Hits
from liftmark.transforms.recommend.splits import Splitter
from liftmark.transforms.recommend.training import Training
from liftmark.transforms.tables.recommend import RECOMMENDER_EVALUATION
from tests.recommend.by_hand import frame_of, random_frame


def tastes(seed=0):
    """Users of five tastes, so that there is something to learn."""
    frame = random_frame(seed, users=300, items=24, rows=2500)
    return frame.with_columns(item=pl.col("item") + 12 * (pl.col("user") % 5))


def figures(result, method="item", partition="2_Testing"):
    rows = result.recommender_evaluation.filter(method=method, partition=partition)
    return rows.row(-1, named=True)


def held_out(frame, rule, seed=0):
    frame = frame.with_columns(pl.col("^time$").str.to_datetime(time_unit="us"))
    data = collect([frame], len(frame), Merging(), Shards())[0]
    held = Splitter(rule, 0.2, seed).split(data).test
    users, items = held.users.gather(held.pairs.entry_rows()), held.items.gather(held.pairs.columns)
    return set(zip(users, items, strict=True))


def test_metrics():
    assert set(METRICS) < set(RECOMMENDER_EVALUATION.columns)
    hits = Hits(np.array([[1, 0, 0, 0], [0, 1, 0, 1], [0, 0, 0, 0]], bool), np.array([1, 6, 2]))
    second = ndcg_score([[0, 1, 0, 1, 1, 1, 1, 1]], [np.arange(8, 0, -1)], k=4)
    assert {name: metric(hits).tolist() for name, metric in METRICS.items()} == {
        "precision": [0.25, 0.5, 0],
        "recall": [1, 2 / 6, 0],
        "ndcg": [1, pytest.approx(second), 0],
        "map": [1, (1 / 2 + 2 / 4) / 4, 0],
        "hit_rate": [1, 1, 0],
    }


def test_a_pair_on_both_sides_of_the_cut_belongs_to_training(recommend):
    rows = "u1: A@1 B@2 A@9 C@9; u2: A@1 C@1"
    result = recommend(rows, time="time", test_from="2024-01-05", method="item", top=4)
    assert (figures(result)["recall"], figures(result)["precision"]) == (1, 0.25)
    assert result.recommendations.select("user_id", "item_id").rows() == [("u2", "B")]


def test_a_user_with_no_list_scores_nothing_and_new_users_stand_apart(recommend):
    test = frame_of("u1: A B; u3: B; new: A unknown")
    result = recommend("u1: A; u2: A B; u3: Z", test=test, method="item", fallback=False)
    assert (figures(result)["user_count"], figures(result)["recall"]) == (2, 0.5)
    assert figures(result)["coverage"] == 1 / 3
    assert figures(result, "item", "2_Testing_new_users")["recall"] == 0
    assert figures(result, "popular", "2_Testing_new_users")["recall"] == 0.5


def test_ids_match_across_file_types(recommend, tmp_path):
    frame_of("1: 1; 2: 1 2").write_csv(tmp_path / "train.csv")
    pl.DataFrame({"user": [1], "item": [2]}).write_parquet(tmp_path / "test.parquet")
    result = recommend(tmp_path / "train.csv", test=tmp_path / "test.parquet", method="item")
    assert figures(result)["ndcg"] == 1


def test_a_share_of_each_user_is_held_out_whoever_else_there_is():
    frame = random_frame(1).unique(["user", "item"])
    held = held_out(frame, "share")
    for user, count in frame["user"].value_counts().rows():
        expected = min(max(round(count / 5), 1), count - 1)
        assert sum(who == str(user) for who, _ in held) == expected
    fewer = held_out(frame.filter(pl.col("user") < 20), "share")
    assert fewer == {pair for pair in held if int(pair[0]) < 20}
    assert held_out(frame, "share", seed=1) != held


def test_splits_by_time():
    frame = frame_of("u1: A@1 B@2 C@9 A@9; u2: A@3 B@4; u3: C@5")
    assert held_out(frame, "last") == {("u1", "C"), ("u2", "B")}
    assert held_out(frame, "time") == {("u1", "C"), ("u3", "C")}


def dated(seed):
    random = np.random.default_rng(seed)
    days, values = random.integers(1, 29, 2500), random.choice([-2.0, 1, 2, 3], 2500)
    return tastes().with_columns(time=pl.date(2024, 1, pl.Series(days)), value=values)


def same(first, second, table):
    assert_frame_equal(first[table].drop("run_id"), second[table].drop("run_id"))


@pytest.mark.parametrize(
    "settings",
    [
        {"half_life": 3, "similarity_weights": "decayed", "weighting": "bm25"},
        {"value": "value", "scoring_weights": "values"},
        {"rating": "value"},
    ],
)
def test_a_split_by_time_equals_rows_cut_by_hand(recommend, settings):
    frame, is_early = dated(1), pl.col("time").dt.day() < 22
    settings = settings | {"time": "time", "method": ["item", "user"]}
    split = recommend(frame, test_from="2024-01-22", **settings)
    by_hand = recommend(frame.filter(is_early), test=frame.filter(~is_early), **settings)
    for table in ["recommender_evaluation", "tuning"] + ["rating_evaluation"] * (
        "rating" in settings
    ):
        same(split, by_hand, table)


def test_validation_by_time_equals_rows_cut_by_hand(recommend):
    frame, settings = dated(2), {"time": "time", "value": "value", "half_life": 3}
    validated = recommend(frame, test=tastes(1), method=["item", "popular"], **settings)
    cut = json.loads(recommend(frame, method="item", **settings).run["decisions"].item())
    is_early = pl.col("time").cast(pl.String) < cut["test_from"][:10]
    by_hand = recommend(
        frame.filter(is_early), test=frame.filter(~is_early), method="item", **settings
    )
    assert figures(validated, partition="3_Validation")["ndcg"] == figures(by_hand)["ndcg"]


def test_leaving_the_last_out_ignores_what_the_user_did_later():
    frame = frame_of("u1: A=2@1 B@1 C@5 C@6 A=7@8 B=-1@9; u2: A@1 A@9")
    frame = frame.with_columns(pl.col("time").str.to_datetime(time_unit="us"))
    merging = Merging(keeps_rows=True)
    data = collect([frame], len(frame), merging, Shards())[0]
    split = Splitter("last", 0.2, 0, merging).split(data)
    assert split.train.rating_table().rows() == [("u1", "A", 2), ("u1", "B", 1), ("u2", "A", 2)]
    assert split.test.rating_table().rows() == [("u1", "C", 2)]


def test_baskets_are_split_within(recommend):
    rows = "; ".join(f"b{day}: A@{day} B@{day} C@{day}" for day in range(1, 20))
    result = recommend(rows, time="time", method="item")
    warnings = dict(result.checks.filter(severity="warning").select("check", "message").rows())
    assert "only 0 of 4 held-out users" in warnings["split_within_users"]
    assert "only 19 users" in warnings["few_testing_users"]
    assert "no_recommendations" in warnings
    assert figures(result)["user_count"] == 19


def test_testing_pairs_that_no_list_can_find_are_counted(recommend):
    result = recommend("u1: A; u2: A B", test=frame_of("u1: A X Y; u2: X"), method="item")
    found = {row["check"]: row for row in result.checks.to_dicts()}
    assert "4 pairs of --test, 1 are also in training" in found["test_overlap"]["message"]
    assert "3 are of 2 items" in found["test_unknown_items"]["message"]
    assert found["test_unknown_items"]["severity"] == "warning"


def test_two_settings_of_one_method_are_told_apart_by_their_text(recommend):
    texts = ["item(neighbors=2)", "item(neighbors=50)"]
    result = recommend(tastes(), method=texts, alpha=2)
    for text in texts:
        assert figures(result, text)["ndcg"] == figures(recommend(tastes(), method=text))["ndcg"]
    assert "--alpha" in result.checks.filter(check="unused_setting")["message"].item()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"tables": ["user_similarity"]}, "Comparing all users"),
        ({"rating": "value", "rating_method": "user"}, "Comparing all users"),
        ({"method": "user"}, "heaviest item is 'bag', with 900 users"),
        ({"method": "rp3beta", "max_work": 3000}, "heaviest user"),
    ],
)
def test_too_much_work_is_refused_before_any_fit(recommend, monkeypatch, settings, message):
    monkeypatch.delattr(Training, "fit")
    frame = pl.DataFrame({"user": [*range(900), 0], "item": ["bag"] * 900 + ["A"], "value": 1})
    frame = pl.concat([frame, frame.with_columns(item=pl.format("i{}", pl.col("user") % 9))])
    given = {"method": "item", "max_work": 1e5, "tables": ["tuning"]} | settings
    with pytest.raises(liftmark.InputError, match=message):
        recommend(frame, **given)


def test_too_much_scoring_is_refused_before_any_fit(recommend, monkeypatch):
    monkeypatch.delattr(Training, "fit")
    frame = pl.DataFrame({"user": range(9000), "item": np.arange(9000) % 50})
    with pytest.raises(liftmark.InputError, match="to score all users"):
        recommend(frame, method="item", max_work=3e5)


def test_auto_selects_on_validation_and_its_settings_pin_the_lists(recommend):
    result = recommend(tastes())
    table = result.recommender_evaluation.filter(k=10)
    assert set(table["method"]) == {*METHODS, "blend", "popular"}
    winner = table.filter(partition="3_Validation").sort("ndcg", descending=True).row(0, named=True)
    assert set(table.filter("selected")["method"]) == {winner["method"]}
    assert figures(result, winner["method"])["ndcg"] > 2 * figures(result, "popular")["ndcg"]
    pinned = recommend(tastes(), **tomllib.loads(winner["settings"]))
    assert pinned.recommendations.drop("run_id").equals(result.recommendations.drop("run_id"))
    blend = recommend(tastes(), **tomllib.loads(figures(result, "blend")["settings"]))
    assert figures(blend, "blend")["ndcg"] == figures(result, "blend")["ndcg"]


def test_testing_data_changes_neither_the_choice_nor_the_lists(recommend):
    first, second = (recommend(tastes(), test=tastes(seed)) for seed in (1, 2))
    assert figures(first)["ndcg"] != figures(second)["ndcg"]
    for table in ("recommendations", "tuning", "item_similarity"):
        assert first[table].drop("run_id").equals(second[table].drop("run_id"))


def test_auto_keeps_given_settings_and_its_limits(recommend, monkeypatch):
    monkeypatch.setattr(tuning, "TUNING_PAIRS", 900)
    monkeypatch.setattr(method_choice, "TESTING_USERS", 70)
    frame = pl.concat(
        [tastes(), pl.DataFrame({"user": range(5000), "item": [999] * 5000, "value": 1.0})]
    )
    result = recommend(frame, similarity="jaccard", neighbors=9, max_work=1e7)
    tried = result.tuning.filter(method="item")["settings"]
    assert len(tried) > 2
    assert all("neighbors=9," in one and "=jaccard" in one for one in tried)
    messages = " ".join(result.checks["message"])
    assert all(part in messages for part in ("auto left out user", "Tuned on", "Tested on 70 of"))


def test_auto_on_too_little_data_says_so(recommend):
    result = recommend("u1: A; u2: B")
    assert {"not_tuned", "not_tested"} <= set(result.checks["check"])
    assert json.loads(result.run["decisions"].item())["method"].startswith("item(")
    assert result.recommendations["item_id"].to_list() == ["B", "A"]


@dataclass(frozen=True)
class Remote(Shards):
    """Sends each shard and its outcome as a cluster would, and holds them to being small."""

    def _outcomes(self, work, shards):
        for shard in shards:
            call, argument = pickle.loads(sent := pickle.dumps((work, shard)))
            back = pickle.dumps(call(argument))
            assert len(sent) + len(back) < 30_000
            yield pickle.loads(back)


def test_row_order_threads_and_shards_change_nothing(recommend, monkeypatch, tmp_path):
    frame = tastes().with_columns(time=pl.date(2024, 1, 1 + pl.int_range(pl.len()) % 28))
    settings = {"value": "value", "time": "time", "half_life": 9, "similarity_weights": "decayed"}
    settings |= {"method": "item + user + rp3beta + ease"}
    expected = recommend(frame, **settings)
    remote = Remote(workers=3, store=SharedStore(str(tmp_path)))
    monkeypatch.setattr(runner, "open_shards", lambda *_: nullcontext(remote))
    monkeypatch.setattr(blocks, "_LEAST_STEPS", 3e5)
    with threadpool_limits(1):
        result = recommend(frame.sample(fraction=1, shuffle=True, seed=1), **settings)
    for table in (
        "recommendations",
        "recommender_evaluation",
        "item_similarity",
        "user_similarity",
    ):
        ours, theirs = (one[table].drop("run_id") for one in (result, expected))
        assert_frame_equal(ours, theirs, check_exact=True)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"method": "itm"}, "Did you mean 'item'"),
        ({"method": "ease(neighbors=3)"}, "no parameter 'neighbors'"),
        ({"method": "item(neighbors=0)"}, "--neighbors"),
        ({"method": "item + popular"}, "cannot be part of a blend"),
        ({"method": "item(("}, "is not a method"),
        ({"method": ["item", "item"]}, "names item twice"),
        ({"time": "time", "test_from": "1970-01-01"}, "no pair is first seen before 1970"),
        ({"split": "last"}, "needs --time"),
        ({"split": "none"}, "name one --method"),
        ({"time": "time", "test_from": "2030-01-01"}, "no pair is first seen from 2030"),
        ({"rating": "value", "liked_from": 4}, "highest rating is 1"),
        ({"method": "user", "max_work": 100}, "method user takes about.*--max-work"),
    ],
)
def test_bad_settings_get_a_message(recommend, settings, message):
    with pytest.raises(liftmark.InputError, match=message):
        recommend("u1: A B; u2: A", **settings)


def test_ease_is_refused_where_it_cannot_fit(recommend):
    frame = pl.DataFrame({"user": range(40_000), "item": range(40_000)})
    with pytest.raises(liftmark.InputError, match="ease needs about 13 GB"):
        recommend(frame, method="ease", memory="4GB")
