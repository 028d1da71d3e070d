"""What must not be published: returns, denied items, and the lists of a broken allow file."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import liftmark
from liftmark.cli import main
from tests.recommend.by_hand import frame_of, random_frame

RETURNS = "u1: A B B=-1; u2: A B C; u3: B=-1; u4: A B=0"


def offered(table, user):
    return table.filter(user_id=user)["item_id"].to_list()


@pytest.mark.parametrize("method", ["item", "user + ease", "popular"])
def test_a_return_is_not_offered_back(lists, method):
    table = lists(RETURNS, value="value", method=method, fallback=True)
    assert offered(table, "u1") == ["C"]
    assert offered(table, "u3") == ["A", "C"]
    assert sorted(offered(table, "u4")) == ["B", "C"]


@pytest.mark.parametrize("split", ["time", "last", "share"])
def test_a_purchase_with_no_date_is_not_offered_back(recommend, split):
    frame = frame_of("u1: A B@5 Z@5; u2: A A B@2 C@9; u3: A B C=-1; u9: A@5")
    frame = frame.with_columns(pl.col("time").replace("2024-01-05", None))
    result = recommend(frame, method="item", value="value", time="time", split=split)
    assert offered(result.recommendations, "u1") == ["C"]
    assert offered(result.recommendations, "u3") == []
    assert "3 rows with a blank 'time'" in " ".join(result.checks["message"])


def test_repeats_offer_a_return_again(lists):
    assert "B" in offered(lists(RETURNS, value="value", repeats=True), "u1")


def test_a_return_is_neither_listed_nor_relevant_in_testing(recommend):
    rows = "u1: A B B=-1@2 B@9 C@9; u2: A B C; u3: A=-1 B@9; u5: A B"
    settings = {"value": "value", "time": "time", "test_from": "2024-01-05", "top": 1}
    table = recommend(rows, method="item", **settings).recommender_evaluation
    assert table.select("user_count", "recall").rows() == [(1, 1)] * 4


def test_a_return_after_the_cut_is_unknown_in_training(recommend):
    rows = "u1: A B@8 B=-1@9 C@9; u2: A B; u3: A B C"
    settings = {"value": "value", "time": "time", "test_from": "2024-01-05", "top": 1}
    result = recommend(rows, method="item", **settings)
    assert result.recommender_evaluation["recall"].to_list() == [0, 0]
    assert offered(result.recommendations, "u1") == []


@pytest.mark.parametrize(
    "settings",
    [{}, {"similarity": "lift"}, {"rating": "value", "liked_from": 0.2, "weighting": "tfidf"}],
)
@pytest.mark.parametrize("rule", ["deny_items", "allow_items"])
def test_an_excluded_item_is_published_nowhere(recommend, rule, settings):
    frame = random_frame(1).with_columns(item=pl.format("sku{}x", pl.col("item")))
    out = ["sku0x", "sku1x", "sku7x"]
    listed = out if rule == "deny_items" else sorted(set(frame["item"]) - set(out))
    settings = settings | {"method": "item(neighbors=9) + ease", "min_support": 1}
    result = recommend(frame, neighbors=5, **{rule: listed}, **settings)
    texts = [pl.read_parquet(one).write_json() for one in result.folder.glob("*.parquet")]
    assert sum("sku2x" in text for text in texts) >= 3
    texts = [text for text in texts if '"decisions"' not in text]  # `run` repeats the settings.
    assert not any(item in text for item in out for text in texts)
    assert result.recommendations["because"].null_count() < len(result.recommendations) / 4

    everything = recommend(frame, neighbors=99, **settings).item_similarity
    expected = everything.filter(~pl.col("item_id").is_in(out), ~pl.col("neighbor_id").is_in(out))
    expected = expected.with_columns(rank=pl.int_range(1, pl.len() + 1).over("item_id"))
    assert_frame_equal(
        result.item_similarity.drop("run_id"), expected.filter(pl.col("rank") <= 5).drop("run_id")
    )


@pytest.mark.parametrize(
    ("item", "denied"),
    [
        ("Ab1", "aB1"),
        ("0042", "42"),
        ("42", "0042"),
        ("17850", "17850.00"),
        ("17850", "17,850"),
        ("100000", "1e+05"),
        ("0042", "'0042"),
        ("é", "e\u0301"),
    ],
)
def test_a_denied_id_finds_its_item_in_any_form(lists, item, denied):
    table = lists(f"u1: A; u2: A Z {item}", deny=pl.DataFrame({"item": [denied]}))
    assert offered(table, "u1") == ["Z"]


def test_an_id_that_matches_exactly_leaves_its_look_alikes_alone(lists):
    assert offered(lists("u1: A; u2: A 42 0042", deny_items="42"), "u1") == ["0042"]


def test_a_look_alike_is_not_allowed(recommend):
    result = recommend("u1: A; u2: A B 0042", method="item", allow_items=["B", "42"])
    assert offered(result.recommendations, "u1") == ["B"]
    assert "'0042' for '42'" in result.checks.filter(check="unknown_items")["message"].item()


def test_a_rounded_id_cannot_be_denied(lists):
    with pytest.raises(liftmark.InputError, match="a spreadsheet has rounded"):
        lists("u1: A; u2: A 4006381333931", deny_items=["4.00638E+12"])


@pytest.mark.parametrize("ids", [["0", "1"], ["0", *"abcdefgh"]])
def test_an_allow_file_that_leaves_almost_nothing_fails_the_run(tmp_path, monkeypatch, ids):
    random_frame(1).write_csv(orders := tmp_path / "orders.csv")
    pl.DataFrame({"item": ids}).write_csv(allow := tmp_path / "allow.csv")
    live = tmp_path / "out/latest/recommendations.parquet"

    def run(*options):
        job = f"recommend {orders} --user user --item item --method item --out {tmp_path}/out"
        monkeypatch.setattr("sys.argv", ["liftmark", *job.split(), *map(str, options)])
        with pytest.raises(SystemExit) as stopped:
            main()
        return stopped.value.code or 0

    if len(ids) > 2:
        assert run("--allow", allow) == 3
    assert run() == 0
    before = live.read_bytes()
    assert run("--allow", allow) == 3
    assert live.read_bytes() == before
    assert run("--allow", allow, "--new-baseline") == 0
    assert run("--allow", allow) == 0
    assert set(pl.read_parquet(live)["item_id"]) <= set(ids)


@pytest.mark.parametrize(("bots", "each"), [(1, 200_000), (30, 30_000)])
def test_outliers_are_named_before_the_work_starts(similar, recommend, bots, each):
    rows = np.arange(bots * each)
    heavy = pl.DataFrame({"user": rows // each, "item": rows % each}).cast(pl.String)
    frame = pl.concat([heavy, frame_of("u1: 1 2; u2: 1 2 3").select("user", "item")])
    message = f"heaviest user is '0', with {each:,} items.*--max-items-per-user"
    with pytest.raises(liftmark.InputError, match=message):
        similar(frame)
    with pytest.raises(liftmark.InputError, match=message):
        recommend(frame, method="item", skip_tables=["item_similarity"])
    with pytest.raises(liftmark.InputError, match="--max-users-per-item"):
        similar(frame, user="item", item="user", of="users")
    assert len(similar(frame, max_items_per_user=9).item_similarity) == 6
