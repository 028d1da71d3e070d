"""`gains` and `calibration`: the counts, cut at even shares of the rows."""

import numpy as np
import polars as pl
from polars import col

BIN_COUNT = 10
PERCENTS = np.arange(1, 101)


def gain_cuts(counts: pl.DataFrame) -> pl.DataFrame:
    """An extract of the score at which each whole percent is reached, if it is in this range."""
    reached = counts["reached"].to_numpy()
    total = counts["positives"][0] + counts["negatives"][0]
    cuts = np.minimum(PERCENTS * total / 100, total)
    cuts[-1] = total
    rows = np.searchsorted(reached, cuts)
    is_here = (rows < counts.height) & (total > 0)
    reaching: pl.DataFrame = counts[rows[is_here]]
    return reaching.with_columns(percent=PERCENTS[is_here], cut=cuts[is_here])


def gains(cuts: pl.DataFrame) -> pl.DataFrame:
    """Every range from the one that holds a cut downwards claims it, so the first is right."""
    excess = ((col.reached - col.cut) / col.weight).clip(0, 1)
    found = col.tp - excess * col.positive
    return cuts.unique(["group", "percent"], keep="first", maintain_order=True).select(
        "group",
        "percent",
        threshold="score",
        row_count=col.row_count - excess * col.tied,
        positives=found,
        gain=found / col.positives,
        lift=found / col.positives * 100 / col.percent,
    )


def bin_parts(counts: pl.DataFrame) -> pl.DataFrame:
    """An extract of this range's share of each tenth. A tie goes whole to where its middle is."""
    weight = counts["weight"].to_numpy()
    middle = counts["reached"].to_numpy() - weight / 2
    total = counts["positives"][0] + counts["negatives"][0]
    edges = np.searchsorted(middle, np.arange(1, BIN_COUNT) * total / BIN_COUNT)
    starts, stops = np.append(0, edges), np.append(edges, counts.height)
    bins = np.flatnonzero(stops > starts)
    starts, stops, scores = starts[bins], stops[bins], counts["score"].to_numpy()
    with np.errstate(over="ignore"):
        sums = {
            "row_count": counts["tied"].to_numpy(),
            "positives": counts["positive"].to_numpy(),
            "weight": weight,
            "square": counts["negative_square"].to_numpy() + counts["positive_square"].to_numpy(),
            "score_sum": scores * weight,
        }
        return pl.DataFrame(
            {"bin": bins + 1, "min_score": scores[stops - 1], "max_score": scores[starts]}
            | {name: np.add.reduceat(values, starts) for name, values in sums.items()}
        )


def calibration(parts: pl.DataFrame) -> pl.DataFrame:
    # The last of a running sum adds in one order, which a grouped sum does not.
    added = col("row_count", "positives", "weight", "square", "score_sum").cum_sum().last()
    # Halfway to the next bin, so that a tie which moves by a hair stays in its own.
    below = col.max_score.shift(-1).over("group")
    halfway = col.min_score / 2 + below / 2
    return (
        parts.group_by("group", "bin", maintain_order=True)
        .agg(added, col.min_score.min(), col.max_score.max())
        .with_columns(
            lower_edge=pl.when(halfway > below).then(halfway).otherwise("min_score"),
            mean_score=col.score_sum / col.weight,
            positive_rate=col.positives / col.weight,
            share=(col.weight / col.weight.cum_sum().last().over("group")).fill_nan(0),
        )
    )
