"""A settings model as people see it: sections of options, for `--help` and the docs."""

from collections.abc import Iterator
from dataclasses import dataclass
from inspect import get_annotations
from typing import Any, Literal, get_args, get_origin

from pydantic.fields import FieldInfo

from liftmark.config.base import COMMA_SEPARATED, Location, Settings
from liftmark.transforms.common.errors import listing


@dataclass(frozen=True)
class Option:
    name: str
    field: FieldInfo

    @property
    def default(self) -> Any:
        return None if self.field.is_required() else self.field.default

    @property
    def is_flag(self) -> bool:
        return bool in self._types

    @property
    def is_list(self) -> bool:
        return any(get_origin(one) is list for one in self._types)

    @property
    def is_comma_separated(self) -> bool:
        return COMMA_SEPARATED in self.field.metadata

    @property
    def choices(self) -> list[str]:
        literals = (one for one in self._types if get_origin(one) is Literal)
        return [str(choice) for literal in literals for choice in get_args(literal)]

    @property
    def placeholder(self) -> str:
        if self.is_comma_separated:
            return "A,B,..."
        if Location in self.field.metadata:
            return "PATH"
        if self.choices:
            return "NAME"
        if int in self._types or float in self._types:
            return "N" if int in self._types else "X"
        return "COL" if "column" in (self.field.description or "").split(".")[0] else "TEXT"

    @property
    def help(self) -> str:
        parts = [self.field.description or ""]
        if self.choices:
            parts.append(f"One of {listing(self.choices)}.")
        if self.is_list and not self.is_comma_separated:
            parts.append("May be repeated.")
        if self.field.is_required():
            parts.append("Required.")
        elif self.default not in (None, [], "") and self.default is not False:
            values = self.default if self.is_list else [self.default]
            spelled = (f"{one:g}" if isinstance(one, float) else str(one) for one in values)
            shown = "on" if self.is_flag else ", ".join(spelled)
            parts.append(f"Default: {shown}.")
        return " ".join(parts)

    @property
    def _types(self) -> list[Any]:
        return list(_nested(self.field.annotation))


def _nested(annotation: Any) -> Iterator[Any]:
    yield annotation
    if get_origin(annotation) is not Literal:
        for argument in get_args(annotation):
            yield from _nested(argument)


def sections(model: type[Settings]) -> dict[str, list[Option]]:
    """Options by the class that declares them, with those that a run needs first."""
    found: dict[str, list[Option]] = {}
    pending = {name: field for name, field in model.model_fields.items() if name != "sources"}
    for group in model.__mro__:
        title = "Options" if group is model else (group.__doc__ or "").split("\n")[0]
        for name in get_annotations(group):
            if name in pending:
                found.setdefault(title, []).append(Option(name, pending.pop(name)))
    return dict(sorted(found.items(), key=lambda s: not any("Required" in o.help for o in s[1])))
