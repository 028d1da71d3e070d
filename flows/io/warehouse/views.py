"""Datasets as a query sees them: numbers and dates compare as such, and ids stay as written."""

from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple, Self

import polars as pl

from liftmark.flows.io.warehouse.dataset import Dataset
from liftmark.transforms.common.errors import InputError
from liftmark.transforms.parsing.fields import Field
from liftmark.transforms.parsing.id_columns import names_a_code
from liftmark.transforms.parsing.kinds import holds_whole_numbers, infer_field, needs_convention


class Mentions(NamedTuple):
    """The columns that a query uses, in lower case."""

    named: set[str]
    keys: set[str]
    """Those that it joins on, and the job's ids."""
    has_star: bool

    def with_keys(self, names: list[str]) -> Self:
        return self._replace(keys=self.keys | {name.lower() for name in names})


class ViewColumn(NamedTuple):
    field: Field | None
    """None for a column that is there only so that a misspelt name can be put right."""
    cast: pl.DataType | None = None


def typed_views(
    views: Mapping[str, Dataset], mentions: Mentions
) -> Iterator[tuple[str, Iterator[pl.DataFrame]]]:
    typed = {name: dict(_columns(dataset, mentions)) for name, dataset in views.items()}
    # Beside a namesake that holds 007, a 7 is text too. DuckDB would make the two equal.
    texts = {
        name.lower()
        for columns in typed.values()
        for name, column in columns.items()
        if column.field and column.field.kind == "id" and column.cast is None
    }
    for view, columns in typed.items():
        for name, column in columns.items():
            if name.lower() in texts and column.field and column.field.kind != "time":
                columns[name] = ViewColumn(Field(name, "id"))
        yield view, _batches(views[view], columns)


def _batches(dataset: Dataset, columns: Mapping[str, ViewColumn]) -> Iterator[pl.DataFrame]:
    fields: dict[str, Field] = {}
    selected = []
    for place, (name, (field, cast)) in enumerate(columns.items()):
        values = pl.col(str(place)) if field else pl.repeat(None, pl.len(), dtype=pl.Boolean)
        fields |= {str(place): field} if field else {}
        selected.append((values.cast(cast, strict=False) if cast else values).alias(name))
    return (batch.select(selected) for batch in dataset.batches(fields, last_pass=True))


def _columns(dataset: Dataset, mentions: Mentions) -> Iterator[tuple[str, ViewColumn]]:
    for name in dataset.columns:
        is_key = name.lower() in mentions.keys or names_a_code(name)
        if name.lower() in mentions.named:
            yield name, typed_column(dataset, name, is_key)
        elif mentions.has_star:
            with suppress(InputError):  # A column that no job can read, such as a list.
                yield name, _stored(dataset, name) or _passed_on(dataset, name, is_key)
        else:
            yield name, ViewColumn(None)


def typed_column(dataset: Dataset, name: str, is_key: bool = False) -> ViewColumn:
    return _stored(dataset, name) or _parsed(dataset, name, is_key or names_a_code(name))


def _stored(dataset: Dataset, name: str) -> ViewColumn | None:
    """A column that its files give a type."""
    kind, types = dataset.native_kind(name), dataset.stored_types(name)
    if kind == "category" and types != {pl.Boolean()}:
        return ViewColumn(Field(name, "text"))
    if len(types) == 1 and types.isdisjoint([pl.String(), pl.Null(), pl.Float32(), pl.Float64()]):
        return ViewColumn(Field(name, "stored"))
    if kind == "number" and all(dtype.is_integer() for dtype in types):
        return ViewColumn(Field(name, "key"))
    if kind in ("number", "time"):
        return ViewColumn(Field(name, kind, infinite_is_blank=True))
    return None


def _parsed(dataset: Dataset, name: str, is_key: bool) -> ViewColumn:
    if holds_whole_numbers(_cells(dataset, name)):
        return ViewColumn(Field(name, "id"), pl.Int64())
    found = [infer_field(name, cells) for cells in _cells(dataset, name) if cells.count()]
    kinds = {field.kind for field in found}
    if kinds == {"time"}:
        times = (batch["time"] for batch in dataset.batches({"time": found[0]}))
        are_days = all((one == one.dt.truncate("1d")).all() for one in times)
        return ViewColumn(found[0], pl.Date() if are_days else pl.Datetime("us"))
    if kinds == {"number"} and not is_key:
        words = {word for field in found for word in field.blank_words}
        return ViewColumn(Field(name, "number", tuple(sorted(words)), infinite_is_blank=True))
    return ViewColumn(Field(name, "id" if is_key else "text"))


def _passed_on(dataset: Dataset, name: str, is_key: bool) -> ViewColumn:
    """Text as written, unless it takes the rest of its file to tell what 1,250 or 1/2/24 means."""
    if not is_key and needs_convention(_cells(dataset, name)):
        with suppress(InputError):  # The job asks, if it needs the column.
            column = _parsed(dataset, name, is_key)
            deque(dataset.batches({"value": column.field} if column.field else {}), maxlen=0)
            return column
    return ViewColumn(Field(name, "text"))


def _cells(dataset: Dataset, name: str) -> Iterator[pl.Series]:
    return (batch["cell"] for batch in dataset.batches({"cell": Field(name, "text")}))
