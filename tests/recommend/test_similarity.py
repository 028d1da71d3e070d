from functools import partial

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import liftmark
from liftmark.transforms.common.shards import Shards
from liftmark.transforms.recommend import bitmaps, matrix
from liftmark.transforms.recommend.measures import MEASURES, WEIGHTINGS, log_likelihood
from tests.recommend import by_hand
from tests.recommend.by_hand import frame_of, random_frame


def neighbors(frame, **settings):
    frame = frame_of(frame) if isinstance(frame, str) else frame
    return liftmark.item_similarity(
        frame, user="user", item="item", **{"min_support": 1} | settings
    )


def assert_as_by_hand(table, vectors, ids, k, **settings):
    expected, support = by_hand.similarities(vectors, **settings)
    places = by_hand.best(expected, k)
    assert table[:, :2].rows() == [(ids[row], ids[column]) for row, column in places]
    assert table["similarity"].to_list() == pytest.approx([expected[p] for p in places], abs=1e-9)
    assert table["support"].to_list() == [support[place] for place in places]
    ranks = table.select(pl.int_range(1, pl.len() + 1).over(table.columns[0])).to_series()
    assert table["rank"].to_list() == ranks.to_list()


@pytest.mark.parametrize("of", ["items", "users"])
@pytest.mark.parametrize("name", MEASURES)
def test_every_measure_follows_its_definition(similar, name, of):
    frame, weighted = random_frame(1), MEASURES[name].weighted
    settings = {"similarity": name, "min_support": 2, "shrink": 3, "asymmetry": 0.3}
    weights = {"value": "value", "similarity_weights": "values"} if weighted else {}
    table = similar(frame, of=of, neighbors=7, **settings, **weights)[f"{of[:-1]}_similarity"]
    values, users, items = by_hand.dense(frame)
    vectors, ids = (values.T, items) if of == "items" else (values, users)
    assert len(table) > 50
    assert_as_by_hand(table, vectors, ids, 7, **settings)


@pytest.mark.parametrize("name", MEASURES)
def test_every_measure_keeps_the_promises_that_the_search_relies_on(name):
    def formula(shared, own, other):
        return MEASURES[name].formula(shared, own, other, 200, 0.3)

    for shared, own, other in [(1, 2, 2), (1, 30, 5), (3, 5, 60), (10, 40, 12), (20, 90, 100)]:
        assert formula(shared + 1, own, other) >= formula(shared, own, other)
        assert formula(shared, own, other + 1) <= formula(shared, own, other)
        if MEASURES[name].weighted:
            factors = formula(1, own, 1) * formula(1, 1, other) / formula(1, 1, 1)
            assert formula(shared, own, other) == pytest.approx(shared * factors)


@pytest.mark.parametrize("weighting", WEIGHTINGS)
def test_every_weighting_follows_its_definition(weighting):
    frame = random_frame(2)
    table = neighbors(frame, value="value", similarity_weights="values", weighting=weighting)
    values, _, items = by_hand.dense(frame)
    assert_as_by_hand(table, values.T, items, 50, weighting=weighting)


@given(
    seed=st.integers(0, 10_000),
    shape=st.sampled_from([(3, 5, 6), (12, 500, 900), (300, 400, 1500), (400, 30, 6000)]),
    k=st.sampled_from([1, 2, 10, 1000]),
    similarity=st.sampled_from([name for name in MEASURES if not MEASURES[name].centre]),
    min_support=st.sampled_from([1, 1, 2, 3]),
    shrink=st.sampled_from([0, 2]),
    asymmetry=st.sampled_from([0, 0.5, 1]),
)
def test_skipping_columns_never_loses_a_neighbour(seed, shape, k, **settings):
    frame = random_frame(seed, *shape)
    values, _, items = by_hand.dense(frame)
    table = neighbors(frame, neighbors=k, **settings)
    assert_as_by_hand(table, (values.T > 0) * 1.0, items, k, **settings)


@pytest.mark.parametrize("min_support", [1, 300])
def test_counts_beyond_those_that_are_remembered(min_support):
    frame = random_frame(3, users=1500, items=12, rows=12_000)
    values, _, items = by_hand.dense(frame)
    table = neighbors(frame, neighbors=4, min_support=min_support)
    assert table["support"].max() > 300
    assert_as_by_hand(table, (values.T > 0) * 1.0, items, 4, min_support=min_support)


def test_the_ways_of_large_data_give_the_same_table(monkeypatch):
    frame = random_frame(4, users=3000, items=300, rows=20_000)
    expected = neighbors(frame)
    monkeypatch.setattr(matrix, "LARGE", 0)
    monkeypatch.setattr(matrix, "PIECE_ROWS", 1000)
    monkeypatch.setattr("liftmark.flows.jobs.similar.Shards", partial(Shards, workers=3))
    assert_frame_equal(neighbors(frame), expected, check_exact=True)


@pytest.mark.parametrize("min_support", [1, 2])
@pytest.mark.parametrize("shape", [(2000, 600, 40_000), (60, 1500, 2500)])
def test_popular_items_as_bits(shape, min_support, monkeypatch):
    monkeypatch.setattr(bitmaps, "LARGE", 0)
    monkeypatch.setattr(bitmaps, "LEAST_PER_ROW", 0)
    frame = random_frame(5, *shape)
    values, _, items = by_hand.dense(frame)
    assert len(items) > bitmaps.WIDTH
    table = neighbors(frame, neighbors=10, min_support=min_support)
    assert_as_by_hand(table, (values.T > 0) * 1.0, items, 10, min_support=min_support)


@pytest.mark.parametrize(
    "spell", [lambda n: n * 7919 - 10**9, lambda n: "customer number " + n.cast(str)]
)
def test_many_ids_are_told_apart(spell):
    number = pl.int_range(140_000, eager=True)
    frame = pl.DataFrame({"user": spell(number // 2), "item": number % 2}).sample(
        140_000, shuffle=True
    )
    assert neighbors(frame).rows() == [("0", "1", 1, 1.0, 70_000), ("1", "0", 1, 1.0, 70_000)]


def test_rounding_does_not_decide_between_equal_similarities():
    # Each of 30 items is a multiple of one vector, so all have one cosine with X.
    rows = [("u1", "X", 0.3), ("u2", "X", 0.7), ("u3", "X", 0.1)]
    for n in range(30):
        rows += [("u1", f"i{n:02}", 0.1 * (n + 1)), ("u2", f"i{n:02}", 0.37 * (n + 1))]
    frame = pl.DataFrame(rows, ["user", "item", "value"], orient="row")
    table = neighbors(frame, rating="value", neighbors=30).filter(item_id="X")
    assert table["neighbor_id"].to_list() == [f"i{n:02}" for n in range(30)]
    assert table["similarity"].n_unique() == 1


def test_a_pair_counts_once():
    rows = "u1: A A A B; u2: A; u3: B"
    assert neighbors(rows).row(0) == ("A", "B", 1, 0.5, 1)
    assert neighbors(rows, similarity="jaccard")["similarity"].to_list() == [1 / 3, 1 / 3]


def test_flat_ratings_have_no_centred_neighbour(similar):
    rows = "u1: A=0 B=0; u2: A=1 B=5; u3: A=0.1 B=0.1 C=0.1; u4: A=2 B=3"
    table = similar(rows, rating="value", of="users", similarity="pearson").user_similarity
    assert table.drop("run_id").rows() == [("u2", "u4", 1, 1.0, 2), ("u4", "u2", 1, 1.0, 2)]


def test_one_shared_item(similar):
    rows, settings = "u1: A=5 B=2; u2: A=1 C=4", {"rating": "value", "of": "users"}
    table = similar(rows, **settings).user_similarity
    assert table.row(0)[:5] == ("u1", "u2", 1, pytest.approx(0.225189, abs=1e-6), 1)
    by_default = similar(rows, min_support=None, **settings)
    assert by_default.user_similarity.is_empty()
    assert "--min-support" in by_default.checks.filter(check="no_neighbors")["message"].item()


def test_narrow_integers_do_not_overflow():
    frame = frame_of("u1: A=50000 B=50000").cast({"value": pl.Int32})
    table = neighbors(frame, value="value", similarity_weights="values")
    assert table["similarity"].to_list() == [1, 1]


def test_returns_cancel_purchases(similar):
    result = similar("u1: A=2 A=-2 B=1; u2: A=1 B=1; u3: A=-1", value="value")
    assert result.item_similarity["similarity"].to_list() == pytest.approx([0.707107] * 2, abs=1e-6)
    assert "Dropped 2 pairs" in result.checks.filter(check="cancelled_pairs")["message"].item()
    assert neighbors("u1: A=0.1 A=0.2 A=-0.3 B=1", value="value").is_empty()


@pytest.mark.parametrize(
    ("cells", "expected"),
    [((1, 0, 0, 1), 2.772589), ((10, 0, 0, 10), 27.72589), ((5, 1995, 0, 100000), 39.33052)],
)
def test_log_likelihood_ratio(cells, expected):
    both, first, second, _ = cells
    ratio = log_likelihood(both, both + first, both + second, sum(cells), 0)
    assert ratio == pytest.approx(expected, abs=1e-5)


def test_frames_follow_the_rules_of_files():
    frame = pl.DataFrame({"user": [1.0, 1.0, None, np.nan, 1.0], "item": ["A ", "B", "A", "B", ""]})
    for given_as in (frame, frame.lazy(), frame.to_pandas(), frame.to_arrow()):
        assert neighbors(given_as).rows() == [("A", "B", 1, 1.0, 1), ("B", "A", 1, 1.0, 1)]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"user": "usr"}, "Did you mean 'user'"),
        ({"item": "USER"}, "same column"),
        ({"similarity": "cosin"}, "--similarity"),
        ({"neighbours": 3}, "Did you mean 'neighbors'"),
        ({"similarity": "pearson"}, "needs --rating or --value"),
        ({"similarity": "lift", "weighting": "bm25"}, "lift counts pairs"),
        ({"half_life": 3}, "needs --time"),
        ({"value": "time"}, "is not a number"),
        ({"value": "value"}, "No pair has a positive total"),
        ({"max_work": 5}, "heaviest user is 'bot', with 3 items.*--max-items-per-user"),
    ],
)
def test_bad_input_gets_a_message(settings, message):
    frame = frame_of("u1: A=-1; bot: A=-1 B=0 C=-2")
    with pytest.raises(liftmark.InputError, match=message):
        liftmark.item_similarity(frame, **{"user": "user", "item": "item"} | settings)


def test_no_usable_row_gets_a_message():
    for frame in (frame_of("u1: A").clear(), frame_of("u1: A").with_columns(user=None)):
        with pytest.raises(liftmark.InputError, match="No row has a value"):
            neighbors(frame)


def test_a_cap_is_the_users_choice_and_is_reported(similar):
    rows = "u1: A B; bot: A B C D"
    assert len(similar(rows).item_similarity) == 12
    result = similar(rows, max_items_per_user=3)
    assert result.item_similarity["support"].to_list() == [1, 1]
    assert "1 user with more than 3 items" in result.checks.filter(check="capped")["message"].item()


def test_names_come_from_a_catalogue(similar):
    catalog = pl.DataFrame({"sku": ["A", "A", "A", "Z"], "title": ["typo", "Ant", "Ant", "Zed"]})
    result = similar("u1: A B", catalog=catalog)
    names = result.item_similarity.select("item_name", "neighbor_name").rows()
    assert names == [("Ant", None), (None, "Ant")]
    assert "'B'" in result.checks.filter(check="unnamed_items")["message"].item()


@pytest.mark.parametrize(("of", "user", "item"), [("items", "a", "b"), ("users", "b", "a")])
def test_a_few_who_make_most_links_are_named(similar, of, user, item):
    usual = pl.DataFrame({"a": [f"u{n // 2}" for n in range(400)], "b": [1, 2] * 200})
    frame = pl.concat([usual, pl.DataFrame({"a": "bot", "b": range(25)})])
    is_heavy = pl.col("check").str.starts_with("heavy")
    message = similar(frame, user=user, item=item, of=of).checks.filter(is_heavy)["message"].item()
    assert all(part in message for part in ("60%", "'bot'", f"--max-{of}-per-"))
    assert similar(usual, user=user, item=item, of=of).checks.filter(is_heavy).is_empty()
