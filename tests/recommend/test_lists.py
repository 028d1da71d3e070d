import numpy as np
import polars as pl
import pytest

import liftmark
from liftmark.transforms.recommend import ease
from liftmark.transforms.recommend.methods import METHODS
from tests.recommend import by_hand
from tests.recommend.by_hand import frame_of, random_frame


def of_user(table, user, *columns):
    return table.filter(user_id=user).select(columns or ("item_id", "score")).rows()


def assert_lists(table, expected, users, items, top):
    places = by_hand.best(expected, top)
    assert len(places) > 20
    assert table.select("user_id", "item_id").rows() == [(users[u], items[i]) for u, i in places]
    assert table["score"].to_list() == pytest.approx([expected[place] for place in places])


@pytest.mark.parametrize(("side", "shape"), [("own", (60, 40)), ("others", (15, 90))])
@pytest.mark.parametrize("method", METHODS)
def test_every_method_follows_its_definition(lists, monkeypatch, method, side, shape):
    monkeypatch.setattr(ease, "_TILE", 7)
    frame = random_frame(5, *shape, rows=300)
    values, users, items = by_hand.dense(frame)
    settings = {"neighbors": 6, "neighbor_lists": side, "alpha": 0.8, "beta": 0.4, "l2": 9}
    table = lists(frame, method=method, top=5, **settings)
    assert_lists(table, by_hand.scores((values > 0) * 1.0, method, **settings), users, items, 5)
    assert table["because"].null_count() == 0


def test_a_blend_sums_scores_scaled_by_each_users_best(lists):
    frame = random_frame(6)
    values, users, items = by_hand.dense(frame)
    user, ease = (
        by_hand.scores((values > 0) * 1.0, m, neighbors=8).clip(0) for m in ("user", "ease")
    )
    user, ease = (one / one.max(axis=1, keepdims=True).clip(1e-99) for one in (user, ease))
    table = lists(frame, method="user(neighbors=8) + 0.9 * ease", top=5)
    assert_lists(table, user + 0.9 * ease, users, items, 5)
    assert set(table["because_kind"]) == {"items", "users"}


def test_because_names_the_largest_terms(lists):
    frame = random_frame(7)
    values, users, items = by_hand.dense(frame)
    similarity = by_hand.similarities((values.T > 0) * 1.0)[0]
    for user, item, because in lists(frame).select("user_id", "item_id", "because").rows():
        terms = (values[users.index(user)] > 0) * similarity[:, items.index(item)]
        assert because == ", ".join(items[column] for _, column in by_hand.best([terms], 3))


def test_because_names_similar_users_or_items_by_name(lists):
    rows, catalog = "u1: A; u2: A B; u3: A B C", pl.DataFrame({"item": ["A"], "name": ["Ant"]})
    columns = "item_id", "because", "because_kind", "because_names"
    by_users = lists(rows, method="user", catalog=catalog)
    assert of_user(by_users, "u1", *columns)[0] == ("B", "u2, u3", "users", None)
    assert of_user(lists(rows, catalog=catalog), "u2", *columns) == [
        ("C", "B, A", "items", "B; Ant")
    ]


def test_no_list_is_padded(lists):
    rows = "u1: 5; u2: 5 7; u3: 0"
    assert of_user(lists(rows, top=3), "u1") == [("7", pytest.approx(0.707107))]
    filled = of_user(lists(rows, top=3, fallback=True), "u1", "item_id", "method", "because")
    assert filled == [("7", "item", "5"), ("0", "popular", None)]


def test_order(lists):
    expected = [("B", pytest.approx(0.816497)), ("C", pytest.approx(0.577350))]
    assert of_user(lists("u1: A; u2: A B; u3: A B C"), "u1") == expected


@pytest.mark.parametrize("rows", ["u1: A; u2: A C; u3: A B", "u3: B A; u2: C A; u1: A"])
def test_a_tie_goes_to_the_first_id(lists, rows):
    assert of_user(lists(rows, top=1), "u1", "item_id") == [("B",)]


def test_leading_zeros(recommend, tmp_path):
    frame_of("u1: 0042 9; u2: 42; u3: 0042").write_csv(file := tmp_path / "in.csv")
    result = recommend(file, method="item", fallback=False)
    assert sorted(result["items"]["item_id"]) == ["0042", "42", "9"]
    assert of_user(result.recommendations, "u3", "item_id") == [("9",)]


def test_allow_and_deny_bind_the_fallback_too(lists):
    rows = "u1: A; u2: A B C D; u3: E"
    settings = {"fallback": True, "deny_items": "C", "allow": pl.DataFrame({"sku": list("BCE")})}
    table = lists(rows, **settings)
    assert of_user(table, "u1", "item_id", "method") == [("B", "item"), ("E", "popular")]
    with pytest.raises(liftmark.InputError, match="no item to recommend"):
        lists(rows, allow_items="Z")
    with pytest.raises(liftmark.InputError, match="where a header should be"):
        lists(rows, deny=pl.DataFrame({"B": ["C"]}))


@pytest.mark.parametrize("denied", ["2", "2.0", " 2 "])
@pytest.mark.parametrize("rows", ["u1: 1.0; u2: 1.0 2.0 3.0", "u1: A; u2: A 2.0 3"])
def test_denied_ids_are_read_as_those_of_the_data(lists, tmp_path, rows, denied):
    assert of_user(lists(rows, deny_items=[denied]), "u1", "item_id") == [("3",)]
    (file := tmp_path / "deny.csv").write_text(f"{denied}\n3\n")
    with pytest.raises(liftmark.InputError, match="header"):
        lists(rows, deny=file)


def test_a_denied_id_that_matches_nothing_is_a_warning(recommend):
    result = recommend("u1: A; u2: A B", deny_items="b", method="item")
    assert result.checks.filter(check="unknown_items")["severity"].item() == "warning"


def test_a_stray_rating_cannot_set_the_likes(lists):
    frame = pl.concat([random_frame(1), pl.DataFrame({"user": 99, "item": 0, "value": 99.0})])
    with pytest.raises(liftmark.InputError, match=r"likes: 1 of .*--liked-from"):
        lists(frame, rating="value")
    assert len(lists(frame, rating="value", liked_from=0.4))


def test_a_code_for_no_rating_cannot_make_all_ratings_likes(lists):
    frame = pl.concat([random_frame(1), pl.DataFrame({"user": 99, "item": 0, "value": -99.0})])
    with pytest.raises(liftmark.InputError, match=r"from -99 to 0.5.*--liked-from"):
        lists(frame, rating="value")


def test_names_are_found_whichever_side_spells_ids_as_floats(lists):
    catalog = pl.DataFrame({"item": ["2.0", "3", "A"], "name": ["Two", "Three", "Ant"]})
    table = lists("u1: A; u2: A 2 3.0", catalog=catalog)
    assert of_user(table, "u1", "item_name") == [("Two",), ("Three",)]


def test_repeats_let_own_items_in(lists):
    rows = "u1: A B; u2: A B C"
    assert of_user(lists(rows), "u1", "item_id") == [("C",)]
    assert of_user(lists(rows, repeats=True), "u1", "item_id") == [("C",), ("A",), ("B",)]


def test_a_disliked_item_is_seen_but_vouches_for_nothing(recommend):
    rows = "u1: A=1 B=5; u2: A=5 C=5; u3: B=4 D=4 A=4"
    result = recommend(rows, rating="value", method="item", split="none", fallback=False)
    assert of_user(result.recommendations, "u1", "item_id", "because") == [("D", "B")]
    assert '"liked_from": 4.0' in result.run["decisions"].item()


def test_weights_for_scoring_are_apart_from_those_for_similarity(lists):
    rows = "u1: A=8@1 B=1@21 B=1@21; u2: A=1@1 X=1@1; u3: B=1@1 Y=1@1"
    weights = {"value": "value", "time": "time"}
    cosine = np.sqrt(0.5)
    totals = of_user(lists(rows, scoring_weights="values", **weights), "u1")
    assert totals == [("X", pytest.approx(8 * cosine)), ("Y", pytest.approx(2 * cosine))]
    decayed = of_user(lists(rows, half_life=5, **weights), "u1")
    assert decayed == [("Y", pytest.approx(2 * cosine)), ("X", pytest.approx(cosine / 2))]


@pytest.mark.parametrize(("time", "expected"), [("time", 5), (None, 3.5)])
def test_the_latest_rating_stands(lists, time, expected):
    settings = {"liked_from": 0, "scoring_weights": "values", "similarity": "count"}
    table = lists("u1: A=5@2 A=2@1; u2: A=3 B=3", rating="value", time=time, **settings)
    assert of_user(table, "u1") == [("B", expected)]


@pytest.mark.parametrize("method", ["item", "user"])
def test_predicted_ratings(recommend, method):
    frame = random_frame(8, rows=900)
    values, users, items = by_hand.dense(frame, "mean")
    asked = pl.DataFrame({"user": [*users[:9], "new"]}).join(
        pl.DataFrame({"item": items}), how="cross"
    )
    table = recommend(frame, rating="value", method=method, neighbors=4, predict=asked)
    predictions = table.rating_predictions
    vectors = values.T if method == "item" else values
    similarity = by_hand.similarities(vectors, "pearson")[0]
    means = vectors.sum(axis=1) / (vectors > 0).sum(axis=1)
    requested = predictions.filter(partition="requested", method=method)
    assert len(requested) > 200
    for user, item, found in requested.select("user_id", "item_id", "raw_prediction").rows():
        target, holder = (users.index(user), items.index(item))[:: -1 if method == "item" else 1]
        weights = by_hand.cut(similarity[[target]] * (vectors[:, holder] > 0), 4)[0]
        expected = means[target] + weights @ (vectors[:, holder] - means) / weights.sum()
        assert found == pytest.approx(expected)
    assert set(predictions.filter(user_id="new")["method"]) == {"mean"}
    assert predictions["prediction"].is_between(0.1, 0.5).all()
    trust = requested["neighbor_count"] / (requested["neighbor_count"] + 5)
    mean = values[values > 0].mean()
    by_item = ((values - mean) * (values > 0)).sum(axis=0) / ((values > 0).sum(axis=0) + 5)
    by_user = ((values - mean - by_item) * (values > 0)).sum(axis=1) / (
        (values > 0).sum(axis=1) + 5
    )
    pairs = requested.select("user_id", "item_id").rows()
    baseline = pl.Series(mean + by_user[users.index(u)] + by_item[items.index(i)] for u, i in pairs)
    damped = (trust * requested["raw_prediction"] + (1 - trust) * baseline).clip(0.1, 0.5)
    assert requested["prediction"].to_list() == pytest.approx(damped.to_list())
    held = predictions.filter(partition="2_Testing")
    errors = (held["prediction"] - held["rating"]).to_numpy()
    expected = len(errors), np.sqrt(np.mean(errors**2)), np.mean(abs(errors))
    assert table.rating_evaluation.filter(method=method).row(0)[2:5] == pytest.approx(expected)
