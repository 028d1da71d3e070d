"""DuckDB queries: one statement a file, with values bound as $name."""

from functools import cache
from importlib.resources import files


@cache
def query(name: str) -> str:
    return files(__name__).joinpath(f"{name}.sql").read_text("utf-8")


def quoted(identifier: str) -> str:
    return '"' + identifier.replace('"', '""') + '"'
