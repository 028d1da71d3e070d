"""The charts of a review that have a line for each model, and the threshold slider."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import polars as pl
from polars import col

from liftmark.transforms.evaluation.judgement import Judgement
from liftmark.transforms.report import charts
from liftmark.transforms.report.charts import COLOURS, axis, share_axis
from liftmark.transforms.report.content import Chart, Panel, Row, Section, Widget, section
from liftmark.transforms.report.review import is_reversed, last_partitions
from liftmark.transforms.report.tables import RunTables
from liftmark.transforms.report.wording import shown, titled

MOST_PARTITIONS = 4
MOST_GIVEN_THRESHOLDS = 50
STOPS_PER_AXIS = 100
RULES = {
    "youden": "Best separation (Youden)",
    "f1": "Best F1",
    "profit": "Most profit",
    "budget": "Within budget",
    "profit_in_budget": "Most profit within budget",
}

_COUNTS = ("tp", "fp", "tn", "fn", "profit")
_RATES = ("tpr", "fpr", "precision", "accuracy")
_STOP = ("threshold", *_COUNTS, *_RATES)
_DIAGONAL = ((0, 0), (1, 1))
_CAUGHT = "Positives caught"
_CONTACTED = "Share contacted, from the highest score down"


@dataclass(frozen=True)
class Curves:
    """The series of the leading models on the main partitions, each a row of lists."""

    tables: RunTables
    focus: Judgement

    @cached_property
    def models(self) -> list[str]:
        return self.focus.models[: len(COLOURS)]

    @cached_property
    def partitions(self) -> list[str]:
        return last_partitions(self.focus, MOST_PARTITIONS)

    @cached_property
    def stops(self) -> list[Row]:
        """Exact rows of `confusion`, spread along the curve, from the highest threshold down."""
        given = self.tables.given.get("threshold") or []
        return self.series("confusion", lambda rows: _thinned(rows, given[:MOST_GIVEN_THRESHOLDS]))

    def series(self, table: str, shape: Callable[[pl.LazyFrame], pl.LazyFrame]) -> list[Row]:
        def narrow(whole: pl.LazyFrame) -> pl.LazyFrame:
            rows = whole.filter(col.model.is_in(self.models), col.partition.is_in(self.partitions))
            lists = shape(rows).group_by(
                name=col.model, partition=col.partition, maintain_order=True
            )
            return lists.agg(pl.exclude("model", "partition", "run_id"))

        # The leading model is drawn last, on top.
        return sorted(self.tables.query(table, narrow), key=lambda s: -self.models.index(s["name"]))

    def chart(
        self, series: Sequence[Row], x: charts.Spec, y: charts.Spec, **style: Any
    ) -> Chart | None:
        drawable = [row for row in series if _has(row[x["field"]]) and _has(row[y["field"]])]
        if not drawable:
            return None
        legend = charts.colours(self.models)
        return charts.lines(drawable, x, y, legend, partition=self.focus.partition, **style)

    def switchable(self, title: str, *panels: Panel | None) -> Section:
        made = section(title, *panels)
        made.partitions, made.partition = (
            list(map(shown, self.partitions)),
            shown(self.focus.partition),
        )
        cut = " and ".join(
            f"{len(some)} of {len(every):,} {things}"
            for things, some, every in (
                ("models", self.models, self.focus.models),
                ("partitions", self.partitions, self.focus.roles.of),
            )
            if len(some) < len(every)
        )
        made.note = cut and f"This shows {cut}."
        return made


def _has(values: Sequence[float | None]) -> bool:
    return any(value is not None for value in values)


def _thinned(confusion: pl.LazyFrame, given: Sequence[float]) -> pl.LazyFrame:
    """Keep the last row of each short stretch of the ROC curve, and each threshold asked for."""
    stretch = ((col.tpr.fill_null(0) + col.fpr.fill_null(0)) * STOPS_PER_AXIS).ceil()
    asked = pl.when(col.threshold.is_in(pl.Series(given, dtype=pl.Float64).implode()))
    height = -(col.tp + col.fp)
    return (
        confusion.group_by(
            "model",
            "partition",
            stretch=stretch,
            asked=asked.then(col.threshold),
            maintain_order=True,
        )
        .agg(col(_STOP).last())
        .sort(height, descending=True, maintain_order=True)
        .select(
            "model",
            "partition",
            "threshold",
            col(_COUNTS).round_sig_figs(12),
            col(_RATES).round(5),
            contacted=((col.tp + col.fp) / (col.tp + col.fp + col.tn + col.fn))
            .round(5)
            .fill_nan(None),
        )
    )


def _panel(title: str, reading: str, chart: Chart | None) -> Panel | None:
    return Panel(title, reading, chart) if chart else None


def ranking_section(curves: Curves) -> Section:
    gains = curves.series(
        "gains",
        lambda rows: rows.sort("percent").select(
            "model", "partition", col("gain", "lift").round(4), contacted=col.percent / 100
        ),
    )
    from_origin = [
        row | {"contacted": [0, *row["contacted"]], "gain": [0, *row["gain"]]}
        for row in gains
        if _has(row["gain"])
    ]
    # Precision has no value where nobody is flagged; its first step reaches back to there.
    stepped = [
        row | {"precision": row["precision"][1:2] + row["precision"][1:]} for row in curves.stops
    ]
    contacted, caught = share_axis("contacted", _CONTACTED), share_axis("tpr", _CAUGHT)
    at_threshold = [{"field": "threshold", "type": "nominal", "title": "Threshold"}]
    false_alarms = share_axis("fpr", "Negatives flagged by mistake")
    precision = share_axis("precision", "Flagged who are positive")
    lift = axis("lift", "Times better than random")
    return curves.switchable(
        "Ranking",
        _panel(
            "ROC curve",
            "The nearer a curve comes to the top left, the better. The dashed line is guessing.",
            curves.chart(curves.stops, false_alarms, caught, dashed=_DIAGONAL, hints=at_threshold),
        ),
        _panel(
            "Cumulative gains",
            "Contact this share, best scores first, to reach that share of positives.",
            curves.chart(from_origin, contacted, share_axis("gain", _CAUGHT), dashed=_DIAGONAL),
        ),
        _panel(
            "Lift",
            "How much richer in positives the top of the list is than a random pick.",
            curves.chart(gains, contacted, lift, dashed=((0, 1), (1, 1))),
        ),
        _panel(
            "Precision and recall",
            "Catching more positives costs precision. A higher line wastes fewer contacts.",
            curves.chart(stepped, caught, precision, interpolate="step-before", hints=at_threshold),
        ),
        _calibration(curves),
        _panel(
            "Profit",
            "The value saved less the cost of the contacts, by the share that is contacted.",
            curves.chart(
                curves.stops, contacted, axis("profit", "Profit", ",f"), hints=at_threshold
            ),
        ),
    )


def _calibration(curves: Curves) -> Panel | None:
    """Only probabilities can be calibrated, so scores on other scales are left out."""
    bins = curves.series(
        "calibration",
        lambda rows: (
            rows.filter(
                ((col.min_score >= 0) & (col.max_score <= 1)).all().over("model"),
                col.positive_rate.is_not_null(),
            )
            .sort("bin")
            .select("model", "partition", col("mean_score", "positive_rate").round(5))
        ),
    )
    top = max((max(row["mean_score"] + row["positive_rate"]) for row in bins), default=1)
    x, y = axis("mean_score", "Predicted", ".0%"), axis("positive_rate", "What happened", ".0%")
    return _panel(
        "Calibration",
        "Each dot is a band of scores. On the dashed line, a score is a true probability.",
        curves.chart(bins, x, y, dashed=((0, 0), (top, top)), dots=True),
    )


def rule_title(rule: str) -> str:
    return RULES.get(rule) or titled(rule)


def slider_panel(curves: Curves) -> Panel | None:
    if not curves.stops:
        return None
    chosen = {
        (row["name"], row["partition"]): row
        for row in curves.series(
            "operating_points", lambda rows: rows.select("model", "partition", "rule", *_STOP)
        )
    }
    series = [
        {
            "model": shown(row["name"]),
            "partition": shown(row["partition"]),
            "sign": -1 if is_reversed(curves.tables, row["name"]) else 1,
            "stops": {field: row[field] for field in _STOP},
            "presets": _presets(chosen.get((row["name"], row["partition"]))),
        }
        for row in reversed(curves.stops)
    ]
    saved = curves.tables.row("models", selected=True) or {}
    opening = saved.get("threshold_rule", "profit")
    given = curves.tables.given.get("threshold") or [None]
    return Panel(
        "Confusion matrix",
        "Scores from the threshold up are flagged. Lower it to catch more, at more false alarms.",
        Widget("slider", {"series": series, "rule": opening, "threshold": given[0]}),
        wide=True,
    )


def _presets(points: Row | None) -> list[Row]:
    return (
        [
            {"rule": rule, "title": rule_title(rule)}
            | {field: points[field][at] for field in _STOP}
            for at, rule in enumerate(points["rule"])
        ]
        if points
        else []
    )
