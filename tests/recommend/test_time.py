from datetime import UTC, date, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import liftmark
from tests.recommend import by_hand
from tests.recommend.by_hand import frame_of, random_frame


def orders(seed=0):
    frame = random_frame(seed)
    days = np.random.default_rng(seed).integers(180, size=len(frame)).tolist()
    return frame.with_columns(time=pl.Series([date(2024, 1, 1) + timedelta(day) for day in days]))


def with_stray(frame, day):
    stray = pl.DataFrame({"user": 0, "item": 39, "value": 1.0, "time": day})
    return pl.concat([frame.head(7), stray, frame[7:]])


def same(first, second, **tolerance):
    assert_frame_equal(first.drop("run_id"), second.drop("run_id"), **tolerance)


@pytest.mark.parametrize("day", [date(2025, 3, 1), date(2204, 3, 1), date(9000, 1, 1)])
def test_a_stray_date_is_named_before_it_outweighs_the_rest(similar, lists, tmp_path, day):
    with_stray(orders(), day).write_csv(file := tmp_path / "orders.csv")
    settings = {"time": "time", "half_life": 30}
    for job in (similar, lists):
        with pytest.raises(liftmark.InputError, match=f"line 9, column 'time': the time {day}"):
            job(file, **settings)
    with pytest.raises(liftmark.InputError, match="row 8"):
        liftmark.item_similarity(with_stray(orders(), day), user="user", item="item", **settings)
    same(*(lists(source, as_of="2024-07-01", **settings) for source in (file, orders())))


@pytest.mark.parametrize("day", [date(2204, 3, 1), date(1924, 3, 1)])
def test_a_stray_date_moves_neither_the_split_nor_the_date_of_the_run(recommend, day):
    clean, stray = (
        recommend(frame, time="time", method="item").run
        for frame in (orders(), with_stray(orders(), day))
    )
    assert stray["decisions"].item() == clean["decisions"].item()
    assert stray["as_of"].item() == datetime(2024, 6, 28, tzinfo=UTC)


def test_a_user_whose_whole_history_is_old_gets_the_same_list(lists):
    frame, is_old = orders(), pl.col("user") < 10
    aged = frame.with_columns(time=pl.col("time") - pl.duration(days=is_old * 9000))
    recent, old = (lists(one, time="time", half_life=5) for one in (frame, aged))
    same(recent.drop("score"), old.drop("score"))


@pytest.mark.parametrize("half_life", [0.01, 1e-300])
@pytest.mark.parametrize("method", ["item", "user", "item + rp3beta"])
def test_a_short_half_life_leaves_the_lists_full(lists, method, half_life):
    plain = lists(orders(), method=method)
    decayed = lists(orders(), method=method, time="time", half_life=half_life)
    assert decayed["user_id"].equals(plain["user_id"])


def test_with_a_short_half_life_the_latest_item_leads(lists):
    rows = "u1: A@1 B@2 C@28; u2: A X; u3: B Y; u4: C Z"
    table = lists(rows, time="time", half_life=0.001).filter(user_id="u1")
    assert table["item_id"].to_list() == ["Z", "Y", "X"]


@pytest.mark.parametrize("of", ["items", "users"])
def test_old_items_and_users_keep_their_neighbours(similar, of):
    early = orders().with_columns(pl.col("time") - timedelta(9000), pl.col("user", "item") + 100)
    alone, together = (
        similar(frame, time="time", half_life=5, of=of)[f"{of[:-1]}_similarity"]
        for frame in (early, pl.concat([early, orders(1)]))
    )
    same(alone, together.filter(pl.col("neighbor_id").cast(int) >= 100))


def test_ratings_are_centred_before_they_decay(similar):
    frame = orders().unique(["user", "item"], maintain_order=True)
    ratings, _, items = by_hand.dense(frame)
    ages = (pl.col("time").max() - pl.col("time")).dt.total_days()
    decay = by_hand.dense(frame.with_columns(value=0.5 ** (ages / 60)))[0]
    expected = by_hand.similarities(by_hand._centred(ratings.T, 1) * decay.T)[0]
    table = similar(frame, rating="value", time="time", half_life=60, similarity="pearson")
    found = table.item_similarity.select("item_id", "neighbor_id", "similarity").rows()
    assert len(found) == np.count_nonzero(expected)
    for item, neighbor, similarity in found:
        assert similarity == pytest.approx(expected[items.index(item), items.index(neighbor)])


def test_as_of_gives_what_the_rows_before_it_give(similar, recommend):
    frame, is_known = orders(), pl.col("time") < date(2024, 5, 1)
    assert len(frame.filter(time=date(2024, 5, 1)))
    settings = {"time": "time", "value": "value"}
    cut, by_rows = (
        similar(frame, as_of="2024-05-01", **settings),
        similar(frame.filter(is_known), **settings),
    )
    same(cut.item_similarity, by_rows.item_similarity)
    assert cut.run["as_of"].item() == datetime(2024, 5, 1, tzinfo=UTC)
    assert cut.sources["rows_used"].item() == len(frame.filter(is_known))
    settings["method"] = ["item", "user"]
    cut = recommend(frame, test=orders(1), as_of="2024-05-01", **settings)
    by_rows = recommend(frame.filter(is_known), test=orders(1).filter(is_known), **settings)
    for table in ("recommendations", "recommender_evaluation", "items"):
        same(cut[table], by_rows[table])


def test_ages_count_from_the_as_of_date(lists):
    frame = frame_of("u1: A@1; u2: A@1 B@1")
    table = lists(frame, time="time", half_life=10, as_of="2024-01-21")
    assert table["score"].to_list() == pytest.approx([np.sqrt(0.5) / 4])


def test_a_counter_orders_rows_but_is_no_date(recommend):
    by_week = orders().with_columns(pl.col("time").dt.week())
    by_monday = orders().with_columns(pl.col("time").dt.truncate("1w"))
    counted, dated = (recommend(one, time="time", method="item") for one in (by_week, by_monday))
    same(counted.recommender_evaluation, dated.recommender_evaluation)
    assert counted.run["as_of"].item().year > 2000
    assert "1970" not in counted.run["decisions"].item()
    for settings in ({"half_life": 3}, {"test_from": "2024-05-01"}):
        with pytest.raises(liftmark.InputError, match="needs dates"):
            recommend(by_week, time="time", **settings)
    with pytest.raises(liftmark.InputError, match="needs dates"):
        liftmark.item_similarity(by_week, user="user", item="item", time="time", half_life=3)
