"""A user's own SELECT, run in a DuckDB that can reach nothing but its views."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa

from liftmark.config.query import names_a_file
from liftmark.flows.io.read.arrow_stream import write_selection
from liftmark.flows.io.warehouse.database import Database
from liftmark.flows.io.warehouse.dataset import Dataset
from liftmark.flows.io.warehouse.views import Mentions, typed_views
from liftmark.sql import query
from liftmark.transforms.common.errors import InputError, listing


class Select:
    def __init__(self, given: str, scratch: Path, memory: int) -> None:
        self.text = _from_file(given) if names_a_file(given) else given
        self._scratch, self._memory = scratch, memory
        with self._explained({}), duckdb.connect(config={"enable_external_access": False}) as bare:
            # COPY could overwrite the very files that the views are allowed to read.
            kinds = [statement.type for statement in bare.extract_statements(self.text)]
            tree = bare.sql(query("parse_select"), params={"text": self.text}).fetchall()[0][0]
        parsed = json.loads(tree)
        if kinds != [duckdb.StatementType.SELECT] or parsed["error"]:
            raise InputError("--query takes exactly one SELECT, and no other statement.")
        self._mentions = _mentions(parsed)

    def write(self, views: Mapping[str, Dataset], ids: list[str], target: Path) -> None:
        """Write the result as parquet. `ids` are the columns that the job takes for ids."""
        # One thread gives the same rows in the same order, and the same sums, on every run.
        database = Database(self._scratch, self._memory, threads=1)
        try:
            for name, batches in typed_views(views, self._mentions.with_keys(ids)):
                database.add(name, batches)
            database.confine()
            with self._explained(views):
                write_selection("--query", database.connection.sql(self.text), target)
        finally:
            database.close()

    @contextmanager
    def _explained(self, views: Mapping[str, Dataset]) -> Iterator[None]:
        try:
            yield
        except (duckdb.Error, pa.ArrowException, OSError) as error:
            words = str(error)
            if "No space left" in words:
                raise
            reach = f"It can read only the views {listing(views)}. Add others with --view."
            if "Out of Memory" in words:
                raise InputError(
                    "--query needs more memory than its share of --memory, which is a quarter. "
                    "Raise that, or select fewer rows."
                ) from None
            if "Permission Error" in words or "Table with name" in words:
                missing = re.search(r"Table with name (.*) does not exist", words)
                lack = f"has no view {missing[1]}" if missing else "cannot open files or addresses"
                raise InputError(f"--query {lack}. {reach}") from None
            cause = re.sub(r"^[\w ]+ Error: ", "", words).strip()
            raise InputError(f"--query: {cause}") from None


def _from_file(path: str) -> str:
    try:
        return Path(path).expanduser().read_text("utf-8-sig")
    except (OSError, UnicodeError) as error:
        cause = getattr(error, "strerror", "It is not UTF-8")
        raise InputError(f"--query: {path} cannot be read. {cause}.") from None


def _mentions(tree: Any) -> Mentions:
    named, keys, has_star = set(), set(), False
    for node in _nodes(tree):
        named |= _column(node)
        keys |= {name.lower() for name in node.get("using_columns", ())}
        has_star |= node.get("class") in ("STAR", "POSITIONAL_REFERENCE")
        has_star |= node.get("ref_type") == "NATURAL" or bool(node.get("column_name_alias"))
        if node.get("type") == "COMPARE_EQUAL" and _column(node["left"]) and _column(node["right"]):
            keys |= _column(node["left"]) | _column(node["right"])
    return Mentions(named | keys, keys, has_star)


def _column(node: dict[str, Any]) -> set[str]:
    return {name.lower() for name in node.get("column_names", ())[-1:]}


def _nodes(tree: Any) -> Iterator[dict[str, Any]]:
    if isinstance(tree, dict):
        yield tree
    if isinstance(tree, dict | list):
        for branch in tree.values() if isinstance(tree, dict) else tree:
            yield from _nodes(branch)
