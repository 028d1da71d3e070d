"""Fitting one tree, and the train and score commands."""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.harness import LIFTMARK, Bench, show, time_call, time_command
from liftmark.config.train import TrainSettings
from liftmark.transforms.evaluation.auc import auc
from liftmark.transforms.models.contract import Rows
from liftmark.transforms.models.features import Reading, encode_all, learn_feature
from liftmark.transforms.models.folds import assign_folds, customer_folds
from liftmark.transforms.models.model_tree import Tree

DEPTH = 8
CATEGORY_SIZES = (2, 3, 4, 8, 20, 50)

PEER_SCORING = """
import sys, lightgbm, numpy as np, polars as pl
rows = pl.read_parquet(sys.argv[1])
booster = lightgbm.Booster(model_file=sys.argv[2])
features = rows.drop("customer_id").with_columns(pl.col(pl.String).str.slice(1).cast(pl.Float64))
listed = rows.select(id="customer_id", score=booster.predict(features.to_numpy()))
listed = listed.with_columns(rank=pl.col("score").rank("min", descending=True))
listed.sort("rank").write_parquet(sys.argv[3])
"""


def customers(count: int, seed: int = 0, first_id: int = 0) -> pl.DataFrame:
    """20 features: 10 continuous (2 with blanks), 4 counts and 6 categories."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(10, count))
    counts = [random.poisson(mean, count) for mean in (1, 3, 10, 40)]
    codes = [random.integers(size, size=count) for size in CATEGORY_SIZES]
    log_odds = -1.6 + x[0] - 0.7 * x[1] + 0.6 * x[2] * (x[3] > 0) + 0.3 * np.sin(2 * x[4])
    log_odds += 0.3 * counts[0] + 0.8 * (codes[2] == 1) + 0.5 * np.sin(codes[4]) * (x[0] > 0)
    x[8:][random.random((2, count)) < 0.1] = np.nan
    return pl.DataFrame(
        {
            "customer_id": "C" + pl.int_range(first_id, first_id + count, eager=True).cast(str),
            **{f"x{n}": pl.Series(values, nan_to_null=True) for n, values in enumerate(x)},
            **{f"n{n}": values for n, values in enumerate(counts)},
            **{f"c{n}": "k" + pl.Series(values).cast(str) for n, values in enumerate(codes)},
            "churn": random.logistic(size=count) < log_odds,
        }
    )


def encoded(frame: pl.DataFrame) -> Rows:
    columns = frame.drop("customer_id", "churn").get_columns()
    readings = [
        Reading(name=c.name, kind="category" if c.name[0] == "c" else "number") for c in columns
    ]
    features = list(map(learn_feature, readings, columns))
    values, is_positive = encode_all(features, columns), frame["churn"].to_numpy()
    return Rows(features, values, is_positive, np.ones(frame.height), pl.thread_pool_size())


def bench_tree(bench: Bench) -> None:
    """Each starts from the same matrix of numbers, and sorts or bins it in its own time."""
    import lightgbm
    from sklearn.tree import DecisionTreeClassifier

    rows, testing = encoded(customers(bench.rows(2_000_000))), encoded(customers(100_000, seed=1))
    settings = TrainSettings(sources=["-"], label="churn", max_depth=DEPTH)
    matrix = np.ascontiguousarray(rows.values.T)
    categories = [place for place, feature in enumerate(rows.features) if feature.is_category]
    # On a 0/1 label, squared error picks the same splits as Gini impurity.
    one_tree = {"objective": "l2", "max_depth": DEPTH, "num_leaves": 2**DEPTH, "verbosity": -1}

    folds = assign_folds(np.arange(len(rows), dtype=np.uint64), rows.is_positive, 0)
    masks = customer_folds(folds, rows.is_positive)

    def fit_lightgbm() -> lightgbm.Booster:
        data = lightgbm.Dataset(matrix, rows.is_positive, categorical_feature=categories)
        return lightgbm.train(one_tree, data, 1)

    def tune_and_fit() -> Tree:
        unsorted = replace(rows)
        tuning, _ = Tree.tune(unsorted, masks, settings)
        return Tree.fit(unsorted, tuning, settings)

    # A copy of the rows each time, or later calls would find them sorted already.
    ours = time_call(lambda: Tree.fit(replace(rows), {"leaf_cost": 0, "shrinkage": 0}, settings))
    pruned = time_call(tune_and_fit, repeats=1)
    boosting = time_call(fit_lightgbm)
    scikit = DecisionTreeClassifier(max_depth=DEPTH, random_state=0)
    exact = time_call(lambda: scikit.fit(matrix, rows.is_positive), repeats=1)

    reached = auc(ours.answer.predict(testing.values), testing.is_positive)
    for scores in (
        boosting.answer.predict(testing.values.T),
        scikit.predict_proba(testing.values.T)[:, 1],
    ):
        assert reached > auc(scores, testing.is_positive) - 0.01
    peers = {
        "scikit-learn": exact,
        "one LightGBM tree": boosting,
        "liftmark, choosing pruning too": pruned,
    }
    show(f"One tree of depth {DEPTH}, {len(rows):,} rows x 20 features", ours, peers)


def bench_train(bench: Bench) -> None:
    for count in (7_000, bench.rows(2_000_000)):
        customers(count).write_parquet(source := bench.folder / f"customers-{count}.parquet")
        command = [*LIFTMARK, "train", source, "--label", "churn", "--out", source.with_suffix("")]
        show(f"train, three models, {count:,} rows x 20 features", time_command(command))


def bench_score(bench: Bench) -> None:
    """The peer applies as many trees of the same size, and gives no reasons and no drift."""
    import lightgbm

    import liftmark

    past = customers(bench.rows(100_000))
    trained = liftmark.train(past, label="churn", model="boosted", out=bench.folder / "train")
    tuning = trained.models["tuning"].str.json_decode(pl.Struct({"leaves": int, "rounds": int}))[0]
    numbers = past.drop("customer_id", "churn").with_columns(
        pl.col(pl.String).str.slice(1).cast(float)
    )
    data = lightgbm.Dataset(
        numbers.to_numpy(), past["churn"].to_numpy(), categorical_feature=list(range(14, 20))
    )
    parameters = {
        "objective": "binary",
        "num_leaves": tuning["leaves"],
        "learning_rate": 0.06,
        "verbosity": -1,
    }
    lightgbm.train(parameters, data, tuning["rounds"]).save_model(
        booster := bench.folder / "peer.txt"
    )

    for count in (bench.rows(2_000_000), bench.rows(8_000_000)):
        source = _next_month(bench.folder / f"next-{count}.parquet", count)
        out, theirs = source.with_suffix(""), bench.folder / "peer.parquet"
        ours = time_command([*LIFTMARK, "score", source, "--models", trained.folder, "--out", out])
        peer = time_command([sys.executable, "-c", PEER_SCORING, source, booster, theirs])
        both = pl.read_parquet(out / "latest" / "predictions.parquet", columns=["id", "score"])
        both = both.join(pl.read_parquet(theirs), "id")
        assert both.height == count
        assert both.select(pl.corr("score", "score_right")).item() > 0.9
        show(f"score, {count:,} rows x 20 features", ours, {"polars + LightGBM script": peer})


def bench_score_by_value(bench: Bench) -> None:
    import liftmark

    past = customers(bench.rows(100_000))
    trained = liftmark.train(past, label="churn", model="boosted", out=bench.folder / "train")
    count = bench.rows(2_000_000)
    source = _next_month(bench.folder / "next.parquet", count)
    fees = np.random.default_rng(0).lognormal(4, 1, count).round(2)
    pl.read_parquet(source).with_columns(fee=fees).write_parquet(source)
    command = [
        *LIFTMARK,
        "score",
        source,
        "--models",
        trained.folder,
        "--out",
        bench.folder / "out",
    ]
    plain = time_command(command, repeats=3)
    priced = time_command([*command, "--value=fee", "--contact-cost=5", "--success-rate=30%"], 3)
    show(f"score --value, {count:,} rows", priced, {"score without it": plain})


def _next_month(path: Path, count: int) -> Path:
    starts = range(0, count, 1_000_000)
    parts = (customers(min(1_000_000, count - start), start + 1, start) for start in starts)
    pl.concat(parts).drop("churn").write_parquet(path)
    return path
