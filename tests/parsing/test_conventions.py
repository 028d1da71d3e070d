"""A decimal mark or date order that is carried from one reading to the next."""

from datetime import UTC, datetime

import polars as pl
import pytest

from liftmark.transforms.parsing.fields import Field
from tests.reading import warehouse, write


def read_x(cells, kind, convention=None, **settings):
    lines = ["other\tx", *(f"0.5\t{cell}" for cell in cells)]
    with warehouse(**settings) as opened:
        dataset = opened.load([write("a.tsv", "\n".join(lines))], "sources")
        values = dataset.read({"x": Field("x", kind, convention=convention)})["x"]
        return values[0], dataset.convention("x")


@pytest.mark.parametrize(
    ("cells", "kind", "convention", "settings", "expected"),
    [
        (["4.462"], "number", None, {}, (4.462, ".")),
        (["4.462"], "number", ",", {}, (4462, ",")),
        (["4,462"], "number", ",", {}, (4.462, ",")),
        (["4.462", "0.5"], "number", ",", {}, (4.462, ".")),
        (["4.462"], "number", ",", {"decimal": "."}, (4.462, ".")),
        (["0,5"], "number", None, {}, (0.5, ",")),
        (["12"], "number", None, {}, (12, None)),
        (["01/02/2024"], "time", "mdy", {}, (datetime(2024, 1, 2, tzinfo=UTC), "mdy")),
        (
            ["13/02/2024"],
            "time",
            "mdy",
            {"decimal": ","},
            (datetime(2024, 2, 13, tzinfo=UTC), "dmy"),
        ),
    ],
)
def test_it_ranks_below_options_and_the_column_itself(cells, kind, convention, settings, expected):
    assert read_x(cells, kind, convention, **settings) == expected


def test_a_typed_column_has_none():
    with warehouse({"frame": pl.DataFrame({"x": [4.462]})}, decimal=",") as opened:
        assert opened.load(["frame"], "sources").convention("x") is None
