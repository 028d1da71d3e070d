"""The Python interface. Each job takes the settings of its command, with _ in place of -."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl

from liftmark.config.job_file import read_job_file
from liftmark.config.jobs import settings_model
from liftmark.flows.runtime.result import GateError, Result
from liftmark.transforms.common.errors import InputError

Source = Any
"""A path, glob or address, a polars, pandas or Arrow frame, or a list of these."""
_COLUMN_SETTINGS = ("weight", "partition", "segment", "time", "id", "treatment", "value")


def evaluate(sources: Source, *, label: str | None = None, **settings: Any) -> Result:
    """Review scores: AUC and Gini per model and partition, and all that goes with them.

    >>> evaluate("scored.csv", label="churn", score=["tree_a", "tree_b"]).evaluation
    """
    return _launch("evaluate", sources=sources, label=label, **settings)


def snapshots(
    sources: Source, *, id: str, time: str, horizon: str | int, **settings: Any
) -> Result:
    """Turn an event log into a table with a row for each customer and date, for `train`.

    >>> snapshots("orders.csv", id="customer_id", time="ordered_at", horizon="90d").snapshots
    """
    return _launch("snapshots", sources=sources, id=id, time=time, horizon=horizon, **settings)


def train(sources: Source, *, label: str | None = None, **settings: Any) -> Result:
    """Split a customer table, fit models, review them and save them.

    >>> train("customers.csv", label="churn", id="customer_id").predictions
    """
    return _launch("train", sources=sources, label=label, **settings)


def score(sources: Source, *, models: str | os.PathLike[str] | Result, **settings: Any) -> Result:
    """Apply saved models, given as the result of `train` or as its output folder.

    >>> score("next_month.csv", models="reports/train-customers").predictions
    """
    return _launch("score", sources=sources, models=models, **settings)


def similar(sources: Source, *, user: str, item: str, **settings: Any) -> Result:
    """Find each item's, or each user's, nearest neighbours.

    >>> similar("purchases.csv", user="customer_id", item="product_id").item_similarity
    """
    return _launch("similar", sources=sources, user=user, item=item, **settings)


def recommend(sources: Source, *, user: str, item: str, **settings: Any) -> Result:
    """Tune and evaluate recommenders, and make each user's list.

    >>> recommend("purchases.csv", user="customer_id", item="product_id").recommendations
    """
    return _launch("recommend", sources=sources, user=user, item=item, **settings)


def run(job_file: str | os.PathLike[str], *, track: bool = False, **overrides: Any) -> Result:
    """Run a job file, with any of its settings replaced."""
    from liftmark.flows.orchestration.launch import launch

    overrides, frames = _as_text(overrides)
    return launch(read_job_file(Path(job_file), overrides).settings, frames, track=track)


def review(labels: Any, scores: Any, **settings: Any) -> Result:
    """`evaluate` for arrays or series, with nothing written. The result shows itself in a notebook.

    `scores` may be a dict of several models'. `weight`, `partition`, `segment`, `time`, `id`,
    `treatment` and `value` may be arrays too.

    >>> review(y_test, {"tree": tree_chances, "boosted": boosted_chances}).verdict
    """
    from liftmark.flows.io.read.frames import frame_of_arrays

    models = dict(scores) if isinstance(scores, Mapping) else {"score": scores}
    others = {name: one for name in _COLUMN_SETTINGS if (one := settings.get(name)) is not None}
    if taken := {"label", *others} & set(models):
        raise InputError(f"A model cannot be called '{min(taken)}' here.")
    frame = frame_of_arrays({"label": labels, **others, **models})
    if settings.get("reverse") is True:
        settings["reverse"] = list(models)
    columns = {name: name for name in ("label", *others)} | {"score": list(map(str, models))}
    return _unwritten(sources=frame, **{"name": "review"} | settings | columns)


def auc_table(frame: Source, *, scores: str | Sequence[str] = (), **settings: Any) -> pl.DataFrame:
    """The exact AUC and Gini per model and partition. Nothing is written.

    It takes the sources and settings of `evaluate`, and is quickest on a frame with no more than
    `label`, `scores`, `partition`, `positive`, `negative` and `reverse`.
    """
    from liftmark.flows.jobs import auc_table as quick

    settings = {"score": scores, **settings}
    is_named = isinstance(frame, str | os.PathLike | list | tuple | Result)
    if not is_named and {name for name in settings if settings[name]} <= quick.SETTINGS:
        return quick.auc_table(frame, **settings)
    return _unwritten(sources=frame, **settings | {"tables": "evaluation"}).evaluation[
        quick.COLUMNS
    ]


def uplift_table(frame: Any, *, label: str, treatment: str, **settings: Any) -> pl.DataFrame:
    """The Qini curves of a frame, as in `uplift`, with each one's `qini`. Nothing is written.

    It takes `score`, `reverse`, `untreated`, `weight`, `positive` and `negative`.
    """
    from liftmark.flows.jobs.uplift_table import uplift_table

    return uplift_table(frame, treatment, label=label, **settings)


def item_similarity(frame: Any, *, user: str, item: str, **settings: Any) -> pl.DataFrame:
    """Each item's nearest neighbours in a frame of interactions. Nothing is written.

    It takes `neighbors`, `min_support`, `similarity` and the other measure settings of `similar`.
    """
    from liftmark.flows.jobs.similar import item_similarity

    return item_similarity(frame, user=user, item=item, **settings)


def _launch(job: str, *, track: bool = False, **given: Any) -> Result:
    from liftmark.flows.orchestration.launch import launch

    settings, frames = _as_text(given)
    return launch(settings_model(job).parse(settings), frames, track=track)


def _unwritten(**given: Any) -> Result:
    """Evaluate in a folder that is gone afterwards."""
    from liftmark.flows.runtime.resources import refuse_forked_child
    from liftmark.flows.runtime.runner import execute

    refuse_forked_child()
    with TemporaryDirectory(prefix="liftmark-") as out:
        settings, frames = _as_text({"out": out, **given})
        try:
            return execute(settings_model("evaluate").parse(settings), frames).in_memory()
        except GateError as failure:
            failure.result.in_memory()
            raise


def _as_text(given: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Settings hold only plain values, so paths become text and frames travel beside them."""
    frames: dict[str, Any] = {}

    def plain(value: Any) -> Any:
        if isinstance(value, list | tuple):
            return [plain(one) for one in value]
        if isinstance(value, dict):
            return {name: plain(one) for name, one in value.items()}
        if isinstance(value, Result):
            return str(value.folder)
        if isinstance(value, os.PathLike):
            return os.fspath(value)
        if isinstance(value, pl.LazyFrame) or hasattr(value, "__arrow_c_stream__"):
            name = f"<frame {len(frames) + 1}>"
            frames[name] = value
            return name
        return value

    return {name: plain(value) for name, value in given.items()}, frames
