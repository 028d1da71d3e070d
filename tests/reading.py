"""Reading sources the way a job does, in the test's own folder."""

from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import polars as pl
import pytest

from liftmark.config.reading import ReadingSettings
from liftmark.flows.io.warehouse.warehouse import open_warehouse
from liftmark.transforms.common.errors import InputError
from liftmark.transforms.parsing.fields import Field

WAREHOUSE = Path("out/.liftmark/warehouse")


class Outcome(NamedTuple):
    rows: pl.DataFrame
    sources: pl.DataFrame
    rejects: pl.DataFrame
    findings: dict[str, str]

    def __getitem__(self, column):
        return self.rows[column].to_list()


def write(name, content, encoding="utf-8"):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode(encoding))
    return name


@contextmanager
def warehouse(frames=None, secrets=None, **settings):
    with open_warehouse(
        WAREHOUSE.absolute(),
        Path("out/.liftmark/scratch").absolute(),
        ReadingSettings.parse({"sources": "unused", **settings}),
        frames=frames or {},
        ignore=Path("out").absolute(),
        memory=1 << 30,
        secrets=(secrets or {}).__getitem__,
    ) as opened:
        yield opened


def read(source, kinds, required=(), batch_rows=1 << 20, **settings):
    """Read a path, a list of paths or a frame. `kinds` maps each column's name to its kind."""
    is_named = isinstance(source, str | Path | list)
    names = (
        [str(one) for one in (source if isinstance(source, list) else [source])]
        if is_named
        else ["frame"]
    )
    with warehouse(None if is_named else {"frame": source}, **settings) as opened:
        dataset = opened.load(names, "sources")
        fields = {name: Field(dataset.find(name, "--test"), kind) for name, kind in kinds.items()}
        rows = pl.concat(dataset.batches(fields, batch_rows, required))
        sources = opened.sources()
        accounted = sources["rows_used"] + sources["rows_left_out"] + sources["rows_rejected"]
        assert sources["rows_read"].to_list() == accounted.to_list()
        assert sources["rows_used"].sum() == len(rows)
        findings = {finding.check: finding.message for finding in opened.findings}
        return Outcome(rows, sources, opened.rejects(), findings)


def column(cells, kind, delimiter="\t", **settings):
    """Read cells as one column of a text file."""
    lines = [f'k{delimiter}"{cell}"' for cell in ["x", *cells]]
    return read(write("column.txt", "\n".join(lines)), {"x": kind}, **settings)["x"]


def refusal(reader, *arguments, **settings):
    with pytest.raises(InputError) as raised:
        reader(*arguments, **settings)
    return str(raised.value)
