"""Writing and reading a run's `models.json`."""

import json
from collections.abc import Collection
from pathlib import Path

import numpy as np
import polars as pl
from pydantic import ValidationError

from liftmark.flows.io.publish.output import latest_run
from liftmark.transforms.common.errors import InputError
from liftmark.transforms.common.hashing import text_hashes
from liftmark.transforms.common.kernels import Array
from liftmark.transforms.models.migration import from_format_1
from liftmark.transforms.models.saved import FORMAT_VERSION, SavedModels

FILE_NAME = "models.json"
TRAINED_IDS = "trained_ids.npy"
"""Hashes of the customers that the models were fitted on."""


def save_models(saved: SavedModels, customers: Array, run_folder: Path) -> None:
    if saved.id:
        np.save(run_folder / TRAINED_IDS, np.unique(customers))
    (run_folder / FILE_NAME).write_text(saved.model_dump_json(), encoding="utf-8")


def find_models(location: Path) -> Path:
    """The file, given itself, a run's folder, or an output folder and so its last good run."""
    path = location if location.is_file() else latest_run(location) / FILE_NAME
    if not path.is_file():
        raise InputError(f"--models: {location} holds no models. Name an output folder of train.")
    return path


def was_trained_on(path: Path, fingerprints: Collection[str]) -> bool:
    """Whether the run that saved these models read a source with one of the fingerprints."""
    sources = _beside(path, "sources")
    return sources is not None and not (
        sources.filter(pl.col.fingerprint.is_in(list(fingerprints)), role="sources")
        .collect()
        .is_empty()
    )


def count_trained_ids(path: Path, ids: pl.Series) -> int | None:
    """How many of the ids that run trained on; None if nothing beside the models tells."""
    if (hashes := path.with_name(TRAINED_IDS)).is_file():
        return int(np.isin(text_hashes(ids), np.load(hashes)).sum())
    # Runs of format 1 have only their tables.
    evaluation, rankings = _beside(path, "evaluation"), _beside(path, "rankings")
    if evaluation is None or rankings is None:
        return None
    training = evaluation.filter(role="training").collect()["partition"].to_list()
    trained = rankings.filter(pl.col.partition.is_in(training), pl.col.id.is_in(ids.implode()))
    return trained.select("id").unique().collect(engine="streaming").height


def _beside(path: Path, table: str) -> pl.LazyFrame | None:
    file = path.with_name(f"{table}.parquet")
    return pl.scan_parquet(file, glob=False) if file.is_file() else None


def load_models(path: Path) -> SavedModels:
    try:
        content = json.loads(path.read_bytes())
        if (version := content["format_version"]) > FORMAT_VERSION:
            raise InputError(
                f"{path} is in format {version}, and this Liftmark reads up to format "
                f"{FORMAT_VERSION}. Upgrade Liftmark, or train again with this version."
            )
        saved = SavedModels.model_validate(content)
        return from_format_1(saved) if version == 1 else saved
    except ValidationError as error:
        fault = error.errors()[0]
        cause = f"{'.'.join(map(str, fault['loc']))} {fault['msg']}".strip()
        raise InputError(f"{path} is damaged: {cause}. Train again.") from None
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{path} is not a file of saved models, or it is damaged.") from None
