"""What all settings models share."""

import re
from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import Annotated, Any, Self, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    WithJsonSchema,
    model_validator,
)
from pydantic_core import ErrorDetails

from liftmark.transforms.common.errors import InputError, suggestion

Item = TypeVar("Item")


class Location:
    """Marks a setting that holds paths or addresses: `Annotated[str, Location]`.

    In a job file such paths are relative to the file. From Python, a source may be a frame.
    """


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str | int | float) else value


def _split_at_commas(value: Any) -> Any:
    return [part.strip() for part in value.split(",")] if isinstance(value, str) else value


def _from_percentage(value: Any) -> Any:
    is_percentage = isinstance(value, str) and value.strip().endswith("%")
    return f"{value.strip().removesuffix('%').strip()}e-2" if is_percentage else value


def _in_utc(moment: datetime) -> datetime:
    from liftmark.transforms.common.time import in_utc  # Needs polars, which --help does not.

    return in_utc(moment)


def _in_days(value: Any) -> Any:
    if isinstance(value, timedelta):
        return value / timedelta(days=1)
    if not isinstance(value, str):
        return value
    if not (found := re.fullmatch(r"\s*(\d+)\s*(|d|days?|w|weeks?)\s*", value.lower())):
        raise ValueError("Give whole days or weeks, such as 90d or 4w, as months differ in length")
    return int(found[1]) * (7 if found[2].startswith("w") else 1)


def _as_text(value: Any) -> Any:
    return str(value).lower() if isinstance(value, bool) else value


Several = Annotated[list[Item], BeforeValidator(_listed)]
"""An option that may be repeated. One value stands for a list of one."""

COMMA_SEPARATED = BeforeValidator(_split_at_commas)
Names = Annotated[list[str], COMMA_SEPARATED]
"""An option written as a,b,c."""

Value = Annotated[str, BeforeValidator(_as_text)]
"""A value in the data, which Python and TOML let people write as 1 or true."""


Share = Annotated[float, BeforeValidator(_from_percentage), WithJsonSchema({"type": "string"})]
"""Written as 0.3 or 30%. In a form it is text, as a box for numbers drops the % sign."""

Days = Annotated[
    int, Field(ge=1, le=3660), BeforeValidator(_in_days), WithJsonSchema({"type": "string"})
]
"""Written as 90d or 4w."""

Moment = Annotated[datetime, AfterValidator(_in_utc)]


def option_name(setting: str) -> str:
    return "--" + setting.replace("_", "-")


class Settings(BaseModel):
    """A group of settings. A subclass's docstring heads its section of `--help`."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        defer_build=True,
        hide_input_in_errors=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _drop_unset(cls, given: Any) -> Any:
        """Python says "not set" with None, and a web form with an empty box."""
        if not isinstance(given, Mapping):
            return given
        return {name: value for name, value in given.items() if value is not None and value != ""}

    @classmethod
    def parse(cls, given: Mapping[str, Any]) -> Self:
        """Validate settings, with every fault named in one plain message."""
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            # A misspelt name is also why the right one is missing.
            unknown = [fault for fault in error.errors() if fault["type"] == "extra_forbidden"]
            raise InputError("\n".join(map(cls._explain, unknown or error.errors()))) from None

    @classmethod
    def locations(cls) -> list[str]:
        return [name for name, field in cls.model_fields.items() if Location in field.metadata]

    @classmethod
    def shown_name(cls, setting: str) -> str:
        return "SOURCE" if setting == "sources" else option_name(setting)

    @classmethod
    def _explain(cls, fault: ErrorDetails) -> str:
        reason = fault["msg"].removeprefix("Value error, ").replace("Input should", "It must")
        reason = reason if reason.endswith((".", "?")) else f"{reason}."
        if not fault["loc"]:
            return reason
        setting = str(fault["loc"][0])
        if fault["type"] == "extra_forbidden":
            return f"There is no setting '{setting}'. {suggestion(setting, cls.model_fields)}"
        shown = cls.shown_name(setting)
        if fault["type"] == "missing":
            return f"{shown} is required. {cls.model_fields[setting].description}"
        if fault.get("ctx") in ({"le": 1}, {"lt": 1}):
            return f"{shown}: {reason} Write 70% as 0.7."
        return f"{shown}: {reason}"
