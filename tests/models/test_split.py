"""Who is tested on, and that nothing is learned from them."""

from datetime import date

import numpy as np
import polars as pl
import pytest

from liftmark import InputError
from liftmark.flows.steps.churn import training_rows
from liftmark.transforms.common.hashing import draws, mixed, text_hashes
from liftmark.transforms.models.content_hashes import content_hashes
from liftmark.transforms.models.folds import assign_folds
from liftmark.transforms.parsing.id_columns import find_id, named_id
from tests.models.support import customers, messages, saved, sides, train, used, with_partition

CUSTOMERS = customers()


def snapshots(months=4, size=250):
    return pl.concat(
        customers(size, seed=month).with_columns(month=date(2025, month, 1))
        for month in range(1, months + 1)
    )


def row_counts(result):
    return dict(result.evaluation.select("partition", "row_count").rows())


def test_hashes_are_the_published_functions_and_draws_never_change():
    fnv_1a = np.array([0xCBF29CE484222325, 0xAF63DC4C8601EC8C, 0x85944171F73967E8], np.uint64)
    hashes = text_hashes(pl.Series(["", "a", "foobar"]))
    assert (hashes == mixed(fnv_1a)).all()
    assert mixed(np.array([1234567], np.uint64))[0] == 6457827717110365317
    assert draws(hashes, 0, "split").round(6).tolist() == [0.93184, 0.979912, 0.167015]


def test_a_customer_stays_on_one_side_as_the_data_grows_and_is_reordered():
    first = sides(train(CUSTOMERS))
    stacked = snapshots(size=800).sample(fraction=1, shuffle=True, seed=1)
    later = sides(train(stacked))
    assert all(later[name] == side for name, side in first.items())
    assert all(len(side) == 1 for side in later.values())
    assert np.mean([side == ["2_Testing"] for side in later.values()]) == pytest.approx(
        0.3, abs=0.04
    )
    assert sides(train(CUSTOMERS, seed=1)) != first


@pytest.mark.parametrize("dropped", [[], ["customer_id"]])
def test_the_order_of_rows_and_columns_and_the_file_format_change_no_saved_model(dropped):
    frame = CUSTOMERS.drop(dropped).with_columns(weight=1 + pl.col("tenure") / 7)
    frame.sample(fraction=1, shuffle=True, seed=2).select(frame.columns[::-1]).write_csv(
        "shuffled.csv"
    )
    settings = {"model": [], "weight": "weight"}
    from_text = saved(train("shuffled.csv", **settings))
    # Only text has a decimal mark.
    assert from_text.replace('"convention":"."', '"convention":null') == saved(
        train(frame, **settings)
    )


def test_content_hashes_ignore_spelling_and_column_order():
    clean = {"a": pl.Series([1500.5, None]), "b": pl.Series(["x", "y"])}
    typed = {"B": pl.Series(["X", "y"]), "a": pl.Series(["1.500,5", "NA"])}
    assert (content_hashes(clean, 2) == content_hashes(typed, 2)).all()


def test_rows_that_are_all_alike_are_still_split_70_to_30():
    frame = pl.DataFrame({"plan": list("AAABBB") * 150, "churn": [1, 1, 0, 0, 0, 1] * 150})
    assert row_counts(train(frame))["2_Testing"] == pytest.approx(270, abs=45)


def test_a_table_with_every_row_twice_keeps_the_copies_together():
    rankings = train(pl.concat([CUSTOMERS.drop("customer_id")] * 2)).rankings.sort("row_number")
    assert rankings["partition"][:600].equals(rankings["partition"][600:])


def test_excluding_the_id_from_the_features_does_not_move_the_split():
    assert saved(train(CUSTOMERS, exclude="customer_id")) == saved(train(CUSTOMERS))


def test_rows_with_a_blank_id_do_not_all_go_to_one_side():
    frame = CUSTOMERS.with_columns(CUSTOMERS["customer_id"].clone().scatter(range(100), None))
    assert sides(train(frame))[None] == ["1_Training", "2_Testing"]


@pytest.mark.parametrize("split", ["share", "partition", "time", "test"])
def test_changing_the_testing_rows_changes_no_saved_model(split):
    frame = snapshots().with_columns(note=pl.lit(None, pl.String), spare=pl.lit("1"))
    settings = {"model": [], "calibrate": "isotonic", "customer_value": 100, "contact_cost": 20}
    if split == "partition":
        frame = with_partition(frame)
    if split == "time":
        settings["time"] = "month"

    def trained(rows):
        if split == "test":
            return train(rows[:700], test=rows[700:], **settings)
        return train(rows, refit=False, **settings)

    before = trained(frame)
    testing = before.rankings.filter(partition="2_Testing")["row_number"].unique().to_list()
    is_testing = pl.int_range(1, pl.len() + 1).is_in(testing)
    changes = {
        "churn": pl.when(pl.col("churn") == "Yes").then(pl.lit("No")).otherwise(pl.lit("Yes")),
        "plan": pl.lit("MONTHLY"),
        "region": pl.format("new {}", pl.int_range(pl.len())),
        "tenure": pl.col("tenure") * 1000,
        "charges": None,
        "note": pl.col("churn"),
        "spare": pl.lit("2"),
    }
    after = trained(
        frame.with_columns(
            pl.when(is_testing).then(new).otherwise(name).alias(name)
            for name, new in changes.items()
        )
    )
    assert saved(after) == saved(before)
    for table in ("models", "features", "importance", "tree_nodes", "splits", "coefficients"):
        assert after[table].drop("run_id").equals(before[table].drop("run_id"))
    assert not after.evaluation["auc"].equals(before.evaluation["auc"])


def test_a_customer_is_in_one_fold_and_every_fold_has_both_classes():
    owners = np.repeat(np.arange(200, dtype=np.uint64), 3)
    is_positive = np.isin(np.arange(600), [0, 30, 31, 32, 91])
    folds = assign_folds(owners, is_positive, 0)
    assert (folds.reshape(-1, 3) == folds[::3, None]).all()
    assert set(folds[is_positive]) == set(folds[~is_positive]) == {0, 1, 2}


def test_repeated_customers_do_not_flatter_the_out_of_fold_auc():
    noise = CUSTOMERS.with_columns(pl.col("churn").shuffle(1))
    result = train(pl.concat([noise] * 6), prune=False)
    assert result.models["selection_auc"].item() < 0.58


def test_the_choices_are_made_on_validation_rows_where_there_are_some():
    result = train(customers(1500), validation_share=0.2, model=["tree", "logistic"])
    assert row_counts(result)["3_Validation"] == pytest.approx(300, abs=50)
    validation = result.evaluation.filter(partition="3_Validation")
    assert result.models["selection_auc"].to_list() == pytest.approx(validation["auc"].to_list())
    assert result.models.filter("selected")["model"].item() == validation.sort("auc")["model"][-1]
    assert result.models["fitted_rows"][0] == row_counts(result)["1_Training"]


@pytest.mark.parametrize("spelling", ["%Y-%m", "%Y%m", "%b %Y"])
def test_a_month_can_be_the_time(spelling):
    snapshots().with_columns(pl.col("month").dt.to_string(spelling)).write_csv("months.csv")
    result = train("months.csv", time="month", test_from="2025-03-01")
    assert row_counts(result) == {"1_Training": 500, "2_Testing": 500}


def test_an_out_of_time_split_tests_on_the_latest_whole_periods():
    assert row_counts(train(snapshots(), time="month")) == {"1_Training": 750, "2_Testing": 250}
    result = train(snapshots(), time="month", test_from="2025-03-01", validation_share=0.25)
    assert row_counts(result) == {"1_Training": 250, "2_Testing": 500, "3_Validation": 250}
    assert "month" not in used(result)


def test_a_run_with_no_testing_rows_says_that_it_is_flattered():
    assert "selection_auc" in messages(train(CUSTOMERS, split="none"), "no_testing_rows")
    assert not messages(train(CUSTOMERS), "no_testing_rows")


def test_a_testing_file_may_spell_its_labels_another_way():
    test = customers(200, seed=5).with_columns(pl.col("churn", "region").str.to_uppercase())
    result = train(CUSTOMERS, test=test, segment="region")
    assert row_counts(result) == {"1_Training": 600, "2_Testing": 200}
    assert result.evaluation["positives"][1] == (test["churn"] == "YES").sum()
    assert result.evaluation_by_segment["segment"].n_unique() == 4


def test_rows_that_do_not_fit_in_memory_are_sampled_but_all_are_evaluated(monkeypatch):
    monkeypatch.setattr(training_rows, "BYTES_PER_CELL", 100_000)
    monkeypatch.setattr("liftmark.flows.steps.churn.customers.BATCH_CELLS", 1)
    frame = customers(5000, unlabelled=0.1)
    result = train(frame, memory="1GB")
    fitted, counts = result.models["fitted_rows"].item(), row_counts(result)
    assert 100 < fitted < counts["1_Training"] / 2
    assert f"a sample of {fitted:,} of the {counts['1_Training']:,}" in messages(result, "sampled")
    assert sum(counts.values()) + result.predictions.height == 5000
    assert saved(train(frame.reverse(), memory="1GB")) == saved(result)


CODES = [f"K{number:04}" for number in range(60)]
MONTHS = sorted(["2025-01", "2025-02", "2025-03"] * 60)


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"RowNumber": range(60), "CustomerId": range(60)}, "CustomerId"),
        ({"id": range(120), "CLIENTNUM": [*range(60)] * 2}, "CLIENTNUM"),
        ({"客户编号": range(60)}, "客户编号"),
        ({"who": CODES, "phone": [f"555-{n}" for n in range(60)]}, "who"),
        ({"Phone Number": [f"555-{n}" for n in range(60)]}, "Phone Number"),
        ({"acct": [*range(70_000, 70_060)] * 2, "month": sorted([1, 2] * 60)}, "acct"),
        ({"income": [*range(70_000, 70_059), 70_000], "sex": [1, 2] * 30}, None),
        ({"id": range(180), "who": CODES * 3, "month": sorted([1, 2, 3] * 60)}, "who"),
        ({"plan_id": [1, 2, 3] * 20, "paid": range(60), "income": range(50_000, 50_060)}, None),
        ({"postcode": CODES * 3, "age": [*range(90)] * 2}, None),
        ({"subscriber": [*range(60)] * 3, "month": MONTHS}, "subscriber"),
        ({"policy_number": [*range(60)] * 3, "month": MONTHS}, "policy_number"),
        ({"firm": [f"Acme {n} Ltd" for n in range(60)] * 3, "as_of": MONTHS}, "firm"),
        ({"pay": [*range(0, 6000, 100)] * 3, "x": [*range(60)] * 3, "month": MONTHS}, "x"),
        ({"spend": [n + 0.5 for n in range(60)] * 3, "month": MONTHS}, None),
        ({"age": [*range(60)] * 3, "plan": sorted("ABC" * 60)}, None),
        ({"member": [n % 40 for n in range(200)], "account": [n + 0.5 for n in range(200)]}, None),
        ({"account_id": range(180), "customer_id": CODES * 3}, "customer_id"),
        ({"id": range(500), "account_code": CODES[:25] * 20}, "id"),
        ({"joined": [f"{day:02}-Jan-2024" for day in range(1, 31)]}, None),
    ],
)
def test_the_id_is_found(columns, expected):
    cells = {name: pl.Series(values).cast(pl.String) for name, values in columns.items()}
    assert find_id(cells) == expected


def test_an_id_is_found_by_name_alone():
    assert named_id(["ID", "account_id", "CustomerID"]) == "CustomerID"
    assert named_id(["ID", "user_id", "customer_id"]) == "ID"
    assert named_id(["plan_id", "score"]) is None


def test_snapshots_with_a_plain_id_are_split_by_customer_or_warned_of():
    stacked = snapshots().with_columns(x=pl.col("customer_id").rank("dense")).drop("customer_id")
    found = sides(train(stacked))
    assert sorted(map(len, found.values())) == [1] * 250
    assert "'x'" in messages(train(stacked.drop("month")), "possible_id")
    assert not messages(train(CUSTOMERS.drop("customer_id")), "possible_id")


def test_a_testing_file_is_checked_for_customers_of_training():
    plain, others = CUSTOMERS.drop("customer_id"), customers(seed=5).drop("customer_id")
    assert "200 rows" in messages(train(plain, test=plain[:200]), "id_overlap")
    assert not messages(train(plain, test=others), "id_overlap")
    with pytest.raises(InputError, match="--test lacks 'customer_id'"):
        train(CUSTOMERS, test=others)


@pytest.mark.parametrize(
    ("change", "settings", "message"),
    [
        ({"partition": pl.col("region")}, {}, "--training-partition"),
        ({}, {"partition": "region", "validation_share": 0.1}, "already divides"),
        ({}, {"test_share": 0.6, "validation_share": 0.4}, "nothing to train on"),
        ({"day": date(2025, 1, 1)}, {"time": "day"}, "too few different times"),
        ({"day": date(2025, 1, 1)}, {"time": "day", "test_from": "2026-01-01"}, "one side"),
        ({"churn": pl.lit("No")}, {}, "0 positive customers"),
        ({}, {"exclude": "tenur"}, "Did you mean 'tenure'"),
        ({}, {"feature": "churn"}, "another role"),
        ({}, {"model": "forest"}, "--model"),
        ({}, {"threshold_rule": "profit"}, "no rule 'profit'"),
    ],
)
def test_what_cannot_be_trained_gets_a_clear_message(change, settings, message):
    with pytest.raises(InputError, match=message):
        train(CUSTOMERS.with_columns(**change), **settings)
