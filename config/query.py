"""Settings for reading a query's result in place of the sources."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator

from liftmark.config.base import Location, Settings, Several

SOURCE = "source"
"""The view that holds the job's own sources."""
_VIEW = re.compile(r"\s*([^\W\d]\w*)\s*=\s*(\S.*)", re.DOTALL)


def split_view(view: str) -> tuple[str, str] | None:
    """The name and the source in NAME=SOURCE."""
    found = _VIEW.fullmatch(view)
    return found and (found[1], found[2])


def names_a_file(query: str) -> bool:
    is_sql = re.match(r"\s*(\(|--|/\*|(select|from|with)\s)", query, re.IGNORECASE)
    return query.lower().endswith(".sql") and not is_sql


def _from_mapping(views: Any) -> Any:
    if not isinstance(views, Mapping):
        return views
    listed = {name: one if isinstance(one, list) else [one] for name, one in views.items()}
    return [f"{name}={source}" for name, sources in listed.items() for source in sources]


def _named(given: list[str]) -> list[str]:
    if not all(map(split_view, given)):
        raise ValueError(
            "Write NAME=SOURCE, such as plans=plans.csv, with a name of letters, digits and _"
        )
    return given


NamedSources = Annotated[
    Several[str], BeforeValidator(_from_mapping), AfterValidator(_named), Location
]


def by_name(given: list[str]) -> dict[str, list[str]]:
    """The sources under one name are stacked, as SOURCE's are."""
    found: dict[str, list[str]] = {}
    for name, source in filter(None, map(split_view, given)):
        found.setdefault(name.lower(), []).append(source)
    return found


class QuerySettings(Settings):
    """Query"""

    view: NamedSources = Field(
        [], description="NAME=SOURCE: a further source for --query, under that name."
    )
    query: str | None = Field(
        None,
        description="One SELECT, or a .sql file with one. The job reads its result in place of "
        "SOURCE, which it sees as `source`.",
    )

    @property
    def views(self) -> dict[str, list[str]]:
        return by_name(self.view)

    @field_validator("view")
    @classmethod
    def _not_the_source(cls, views: list[str]) -> list[str]:
        if SOURCE in by_name(views):
            raise ValueError(f"'{SOURCE}' is the job's own SOURCE. Choose another name")
        return views

    @model_validator(mode="after")
    def _views_have_a_query(self) -> Self:
        if self.view and not self.query:
            raise ValueError("--view is read only by --query. Add a SELECT that uses it")
        return self
