"""Scored rows, cut into blocks in the store."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from hashlib import blake2b
from typing import Any

import numpy as np
import polars as pl

from liftmark.transforms.common.errors import InputError
from liftmark.transforms.common.kernels import Array
from liftmark.transforms.common.shards import FrameStore, Handle, Shards
from liftmark.transforms.evaluation.sorting import ScoredRows
from liftmark.transforms.parsing.ordering import name_order

BLANK_SEGMENT = "(blank)"
MOST_PARTITIONS = 1_000
MOST_SEGMENTS = 100_000
MOST_GROUPS = 1_000_000
MOST_BLOCK_ROWS = 1 << 21
SAMPLE_PER_BLOCK = 256
# What a running shard holds for each row of its block, at the peak.
BYTES_PER_ROW = 220
BYTES_PER_SCORE = 24
WEIGHTED = ("positives", "negatives", "tp", "fp", "tn", "fn")
MOST_WEIGHT_DIGITS = 250


@dataclass(frozen=True)
class Block:
    identity: Handle
    """row_number, label, and any id and time."""
    outcome: Handle
    """is_positive, partition, and any weight and segments."""
    scores: tuple[Handle, ...]
    weight_unit: float = 1.0


@dataclass(frozen=True)
class View:
    """One way to look at the rows: one model's scores, grouped by partition and maybe a segment."""

    model: int
    segment: str | None = None
    also_scored_by: tuple[int, ...] = ()
    pooled: bool = False
    """Take all partitions as the first."""
    marked: str | None = None
    """A column of flags. The weight of the rows that it marks is counted in place of squares."""

    def rows(self, block: Block) -> tuple[ScoredRows, Array | None]:
        """A block's rows, and their weights in its unit."""
        outcome = block.outcome.load()
        scores = block.scores[self.model].load().to_series()
        for other in self.also_scored_by:
            scores = scores.set(block.scores[other].load().to_series().is_null(), None)
        weights = outcome["weight"].to_numpy() / block.weight_unit if "weight" in outcome else None
        return self.grouped(outcome, scores), weights

    def grouped(self, outcome: pl.DataFrame, scores: pl.Series) -> ScoredRows:
        groups = outcome["partition"].to_physical().to_numpy().astype(np.uint32)
        group_count = len(categories(outcome.schema["partition"]))
        if self.pooled:
            groups[:] = 0
        if self.segment:
            segment_count = len(categories(outcome.schema[self.segment])) + 1
            groups *= segment_count
            codes = outcome[self.segment].to_physical().cast(pl.UInt32)
            groups += codes.fill_null(segment_count - 1).to_numpy()
            group_count *= segment_count
        return ScoredRows(scores.to_numpy(), flags(outcome["is_positive"]), groups, group_count)


@dataclass(frozen=True)
class Scored:
    models: tuple[str, ...]
    blocks: tuple[Block, ...]
    sample: pl.DataFrame
    """A few rows of each block, by which score ranges of even size are cut."""
    blanks: tuple[int, ...]
    """For each model, how many rows it did not score."""
    blank_marks: tuple[bytes, ...]
    """Equal for two models just when they left the same rows blank."""
    row_count: int
    has_ids: bool
    is_panel: bool = False
    """Whether rows have an id and a time, so that a customer may rightly have several."""

    @property
    def partitions(self) -> list[str]:
        return categories(self.sample.schema["partition"])

    @property
    def weight_unit(self) -> float:
        """What weights are counted in, so that their products neither overflow nor vanish."""
        return self.blocks[0].weight_unit

    def weighed(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Give a table's weighted counts back the scale of the user's weights."""
        return rows.with_columns(
            pl.selectors.by_name(WEIGHTED, require_all=False) * self.weight_unit
        )

    def release(self, store: FrameStore) -> None:
        store.release(one for b in self.blocks for one in (b.identity, b.outcome, *b.scores))

    def has_scores(self, model: int) -> bool:
        return self.blanks[model] < self.row_count

    def groups(self, segment: str | None = None) -> pl.DataFrame:
        """What each group code of a view stands for."""
        groups = pl.DataFrame({"partition": self.partitions})
        if segment:
            segments = pl.DataFrame(
                {"segment": [*categories(self.sample.schema[segment]), BLANK_SEGMENT]}
            )
            if groups.height * segments.height > MOST_GROUPS:
                raise InputError(
                    f"{groups.height:,} partitions of {segments.height:,} segments are more than "
                    f"the limit of {MOST_GROUPS:,} groups. Choose a --segment with fewer values."
                )
            groups = groups.join(segments, how="cross", maintain_order="left_right")
        return groups.with_row_index("group")


def categories(dtype: pl.DataType) -> list[str]:
    assert isinstance(dtype, pl.Enum)
    return dtype.categories.to_list()


def flags(values: pl.Series) -> Array:
    """Booleans without nulls for a kernel, in a twentieth of the time of `to_numpy`."""
    yes, no = (pl.Series([value], dtype=pl.UInt8) for value in (1, 0))
    return yes.zip_with(values, no).to_numpy().view(np.bool_)


def block_rows(shards: Shards, model_count: int) -> int:
    """The rows of a block that lets every worker run within the memory budget."""
    row_bytes = BYTES_PER_ROW + BYTES_PER_SCORE * model_count
    fitting = max(1 << 10, shards.memory // (shards.workers * row_bytes))
    return min(MOST_BLOCK_ROWS, 1 << (fitting.bit_length() - 1))


def _weight_unit(lightest: float, heaviest: float, row_count: int) -> float:
    """A power of two midway between them, by which weights divide exactly."""
    if math.log10(heaviest) - math.log10(lightest) > MOST_WEIGHT_DIGITS:
        raise InputError(
            f"The weights run from {lightest:g} to {heaviest:g}, more than the limit of "
            f"1e{MOST_WEIGHT_DIGITS} times apart. Give the lightest rows a weight of 0."
        )
    if math.isinf(heaviest * row_count):
        raise InputError(f"Weights as large as {heaviest:g} cannot be added up. Scale them down.")
    return 2.0 ** int((math.log2(lightest) + math.log2(heaviest)) / 2)


def _in_order(batches: Iterable[pl.DataFrame], date_order: str | None) -> Iterator[pl.DataFrame]:
    """Number partitions and segments by the order of their names, which every table then has."""
    recoded = None
    for batch in batches:
        if recoded is None:
            recoded = {}
            for column, dtype in batch.select("^(partition|segment_[0-9]+)$").schema.items():
                if len(names := categories(dtype)) <= MOST_PARTITIONS:
                    order = name_order(names, date_order)
                    ordered = list((order.settled() if column == "partition" else order).names)
                    if ordered != names:
                        recoded[column] = pl.Series(column, names, pl.Enum(ordered))
        yield batch.with_columns(new.gather(batch[c].to_physical()) for c, new in recoded.items())


def store_scores(
    shards: Shards,
    batches: Iterable[pl.DataFrame],
    models: Sequence[str],
    date_order: str | None = None,
    *,
    allows_unscored: bool = False,
) -> Scored:
    """Put scored rows in the store. Batches of `block_rows` suit best; larger ones are cut.

    A batch has row_number, label (Enum), is_positive, partition (Enum) and score_0, score_1...,
    which are null where a model gave no score. It may have id, time, weight and segment_N.
    """
    score_names = [f"score_{model}" for model in range(len(models))]
    marks = [blake2b() for _ in models]
    blanks = np.zeros(len(models), np.int64)
    random = np.random.default_rng(0)
    blocks, samples, has_ids, row_count = [], [], False, 0
    extremes: list[Any] = []
    for batch in _in_order(batches, date_order):
        for rows in batch.iter_slices(block_rows(shards, len(models))):
            identity = rows.select(
                pl.selectors.by_name("row_number", "id", "time", "label", require_all=False)
            )
            outcome = rows.drop(*identity.columns, *score_names).rechunk()
            scores = [rows.select(name).rechunk() for name in score_names]
            kept_identity, kept_outcome, *kept = shards.store.put_all([identity, outcome, *scores])
            blocks.append(Block(kept_identity, kept_outcome, tuple(kept)))
            drawn = random.integers(rows.height, size=SAMPLE_PER_BLOCK)
            samples.append(rows.drop(identity.columns)[drawn])
            has_ids, row_count = "id" in identity, row_count + rows.height
            if "weight" in rows and len(weights := rows["weight"].filter(rows["weight"] > 0)):
                extremes += weights.min(), weights.max()
            for model, name in enumerate(score_names):
                if rows[name].has_nulls():
                    blank = rows["row_number"].filter(rows[name].is_null())
                    marks[model].update(blank.to_numpy().tobytes())
                    blanks[model] += len(blank)
    if not blocks:
        raise InputError("No row is left to evaluate: each lacks a label, a partition or a score.")
    for name, blank_count in zip(models, blanks, strict=True):
        if blank_count == row_count and not allows_unscored:
            raise InputError(f"'{name}' has no score in any row that has a label.")
    unit = _weight_unit(min(extremes, default=1), max(extremes, default=1), row_count)
    return Scored(
        tuple(models),
        tuple(replace(block, weight_unit=unit) for block in blocks),
        pl.concat(samples, rechunk=True),
        tuple(blanks.tolist()),
        tuple(mark.digest() for mark in marks),
        row_count,
        has_ids,
        has_ids and "time" in identity,
    )
