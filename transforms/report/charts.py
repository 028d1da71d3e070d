"""The few shapes of chart that reports use, as Vega-Lite specifications.

Users' text only ever goes into data and literal values, never into a field name or an expression.
"""

from collections.abc import Mapping, Sequence
from datetime import date, timedelta
from typing import Any

from liftmark.transforms.report.content import Chart, Row
from liftmark.transforms.report.wording import shown

Spec = dict[str, Any]

COLOURS = ("#1d5fd1", "#e2711d", "#0f9488", "#9146c9", "#d1356b", "#a38300", "#3aa5dc", "#5d6b7a")
PALE = "#a9c5f2"
GREY = "#9aa5b1"
BAR_STEP = 26
BRIEF, WEEK = timedelta(minutes=10), timedelta(weeks=1)
STYLE: Spec = {
    "font": "-apple-system, BlinkMacSystemFont, 'Segoe UI', Roboto, 'Noto Sans', sans-serif",
    "view": {"stroke": None},
    "axis": {
        "domain": False,
        "ticks": False,
        "gridColor": "#e9edf2",
        "labelColor": "#566273",
        "labelFontSize": 11.5,
        "labelPadding": 6,
        "labelSeparation": 8,
        "titleColor": "#566273",
        "titleFontSize": 12,
        "titleFontWeight": 500,
        "titlePadding": 10,
    },
    "axisQuantitative": {"tickCount": 5},
    "axisBand": {"labelColor": "#1a2330", "labelFontSize": 12, "labelLimit": 170},
    "legend": {
        "orient": "bottom",
        "title": None,
        "columns": 4,
        "labelFontSize": 12,
        "symbolType": "stroke",
        "symbolOpacity": 1,
    },
    "title": {"anchor": "start", "fontSize": 15, "subtitleColor": "#566273", "offset": 14},
}


def colours(names: Sequence[str]) -> dict[str, str]:
    """By name and not by rank, so that a line keeps its colour from run to run."""
    first = list(map(shown, names[: len(COLOURS)]))
    return {name: COLOURS[sorted(first).index(name)] for name in first}


def axis(
    field: str, title: str, format: str = "~g", domain: Sequence[float] = (), zero: bool = True
) -> Spec:
    scale = {"domain": list(domain)} if domain else {"zero": zero}
    return {
        "field": field,
        "type": "quantitative",
        "title": title,
        "scale": scale,
        "axis": {"format": format},
    }


def time_axis(title: str, span: timedelta) -> Spec:
    """For a field `time` of `instants`."""
    pattern = "%d %b %Y" if span >= WEEK else "%d %b %H:%M"
    return {
        "field": "time",
        "type": "temporal",
        "title": title,
        "scale": {"type": "utc", "padding": 14},
        "axis": {"tickCount": 6, "grid": False, "format": pattern + ":%S" * (span < BRIEF)},
    }


def instants(days: Sequence[date]) -> list[int]:
    return [(day - date(1970, 1, 1)) // timedelta(milliseconds=1) for day in days]


def share_axis(field: str, title: str) -> Spec:
    return axis(field, title, ".0%", domain=(0, 1))


def guide(start: tuple[float, float], end: tuple[float, float], x: Spec, y: Spec) -> Spec:
    """A dashed line to compare with, such as that of guessing."""
    return {
        "data": {"values": [{x["field"]: at[0], y["field"]: at[1]} for at in (start, end)]},
        "mark": {"type": "line", "color": GREY, "strokeDash": [4, 4], "strokeWidth": 1.2},
        "encoding": {"x": x, "y": y},
    }


def lines(
    series: Sequence[Row],
    x: Spec,
    y: Spec,
    legend: Mapping[str, str],
    *,
    partition: str = "",
    dashed: tuple[tuple[float, float], tuple[float, float]] | None = None,
    hints: Sequence[Spec] = (),
    interpolate: str = "linear",
    dots: bool = False,
) -> Chart:
    """Each of `series` has a `name`, a list for each axis and hint, and perhaps a `partition`."""
    fields = [channel["field"] for channel in (x, y, *hints)]
    names = list(legend)
    values: list[Row] = [
        {name: shown(row[name]) for name in ("name", "partition") if name in row}
        | {field: row[field] for field in fields}
        | {"series": names.index(shown(row["name"]))}
        for row in series
    ]
    present = sorted({row["series"] for row in values})
    # Lines are told apart by number: Vega cannot group by a name such as __proto__.
    colour = {
        "field": "series",
        "type": "nominal",
        "scale": {"domain": present, "range": [legend[names[at]] for at in present]},
        "legend": {"labelExpr": "names[datum.value]"},
    }
    encoding = {"x": x, "y": y, "color": colour}
    tooltip = [_NAME_HINT, *map(_hint, (x, y, *hints))]
    line = {"type": "line", "strokeWidth": 2.2, "strokeJoin": "round", "interpolate": interpolate}
    point = {"type": "circle", "size": 45 if dots else 160, "opacity": int(dots)}
    drawn = {
        "data": {"values": values},
        "transform": [
            {"filter": "(datum.partition || '') === partition"},
            {"flatten": fields, "as": fields},
            {"window": [{"op": "row_number", "as": "place"}]},
        ],
        "layer": [
            {"mark": line, "encoding": encoding | {"order": {"field": "place"}}},
            {"mark": point, "encoding": encoding | {"tooltip": tooltip}},
        ],
    }
    spec = {
        "height": 290,
        "params": [
            {"name": "partition", "value": shown(partition)},
            {"name": "names", "value": names},
        ],
        "layer": [*([guide(*dashed, x, y)] if dashed else []), drawn],
    }
    return Chart(spec, {names[at]: legend[names[at]] for at in present})


def ring(chart: Chart, condition: str) -> None:
    """Circle the points of a line chart for which a Vega expression holds."""
    layers = chart.spec["layer"][-1]["layer"]
    layers.append(
        {
            "transform": [{"filter": condition}],
            "mark": {"type": "point", "size": 200, "color": "#c62f3e", "strokeWidth": 1.5},
            "encoding": {channel: layers[0]["encoding"][channel] for channel in "xy"},
        }
    )


def bars(rows: Sequence[Row], x: Spec, colour_of: Mapping[str, str] | None = None) -> Chart:
    """A labelled bar for each row's `name`."""
    values = [
        {
            "name": shown(row["name"]),
            x["field"]: row[x["field"]],
            "colour": colour_of[row["name"]] if colour_of else COLOURS[0],
        }
        for row in rows
    ]
    # The labels stand in for the axis, and need room beyond the longest bar.
    longest = max(*(row[x["field"]] for row in rows), *x["scale"].get("domain", [0]))
    length = x | {"stack": None, "scale": {"domain": [0, 1.2 * longest or 1]}, "axis": _TITLE_ONLY}
    encoding = {"x": length, "y": _NAMES, "tooltip": [_NAME_HINT, _hint(x)]}
    bar = {"type": "bar", "height": 15, "cornerRadiusEnd": 3}
    label = {"type": "text", "align": "left", "dx": 5, "color": "#566273", "fontSize": 11.5}
    text = {"field": x["field"], "format": _hint(x)["format"]}
    layers = [
        {"mark": bar, "encoding": encoding | {"color": _OWN_COLOUR}},
        {"mark": label, "encoding": encoding | {"text": text}},
    ]
    return Chart({"height": BAR_STEP * len(rows), "data": {"values": values}, "layer": layers})


def auc_intervals(rows: Sequence[Row], name: str, legend: Mapping[str, str]) -> Chart:
    """A dot with its 95% interval for each row of an evaluation table, against 0.5."""
    kept = ("auc", "auc_low", "auc_high", "row_count")
    values = [
        {"name": shown(row[name]), "colour": legend.get(shown(row["model"]), GREY)}
        | {field: row[field] for field in kept}
        for row in rows
    ]
    x = axis("auc", "AUC", ".2f", zero=False)
    hints = [
        _hint(x),
        *(_hint(axis(end, end.removeprefix("auc_").title(), ".2f")) for end in kept[1:3]),
    ]
    encoding = {
        "y": _NAMES,
        "color": _OWN_COLOUR,
        "tooltip": [_NAME_HINT, *hints, _hint(axis("row_count", "Rows", ",d"))],
    }
    span = {"x": x | {"field": "auc_low"}, "x2": {"field": "auc_high"}}
    layers = [
        {
            "data": {"values": [{"auc": 0.5}]},
            "mark": {"type": "rule", "color": GREY, "strokeDash": [4, 4]},
            "encoding": {"x": x},
        },
        {"mark": {"type": "circle", "size": 90, "opacity": 1}, "encoding": encoding | {"x": x}},
        {
            "mark": {"type": "rule", "strokeWidth": 4, "strokeCap": "round", "opacity": 0.35},
            "encoding": encoding | span,
        },
    ]
    return Chart({"height": BAR_STEP * len(rows), "data": {"values": values}, "layer": layers})


_NAMES = {"field": "name", "type": "nominal", "sort": None, "title": None}
_TITLE_ONLY = {"labels": False, "grid": False, "titleAnchor": "start"}
_NAME_HINT = {"field": "name", "title": "Name"}
_OWN_COLOUR = {"field": "colour", "type": "nominal", "scale": None}
_FINER = {".0%": ".1%", ".2f": ".3f", "~g": ",.4~g", ",f": ",.6~r"}


def _hint(channel: Spec) -> Spec:
    """A tooltip's line for an axis, with a digit more than the axis shows."""
    hint = {key: channel[key] for key in ("field", "type", "title")}
    if channel["type"] == "temporal":
        return hint | {"timeUnit": "utcyearmonthdatehoursminutes"}
    coarse = channel.get("axis", {}).get("format")
    return hint | ({"format": _FINER.get(coarse, coarse)} if coarse else {})
