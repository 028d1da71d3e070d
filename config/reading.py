"""Settings for reading sources."""

import codecs
import re
from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from liftmark.config.base import Location, Names, Settings, Several

Sources = Annotated[Several[str], Location]

DELIMITER_NAMES = {
    "tab": "\t",
    "\\t": "\t",
    "space": " ",
    "comma": ",",
    "semicolon": ";",
    "pipe": "|",
}
_QUERY = re.compile(r"[?&]query=.*", re.DOTALL)
_PASSWORD = re.compile(
    r"://[^/]*:(?!\d+/[\w-]*\?\w+=).*@|[?&; ][\w-]*(password|pwd|secret|token|signature)[\w-]*=",
    re.IGNORECASE,
)


class ReadingSettings(Settings):
    """Reading"""

    sources: Sources = Field(min_length=1, description="Files, folders, globs or addresses.")
    columns: Names = Field([], description="Column names for files that have no header.")
    delimiter: str | None = Field(
        None, description="The field separator, such as ; or tab. Default: found in each file."
    )
    encoding: str | None = Field(
        None,
        description="The encoding of text files that have no byte order mark, such as cp1252 or "
        "gbk. Default: UTF-8.",
    )
    decimal: Literal[".", ","] | None = Field(
        None, description="The decimal mark, for numbers such as 1,234 that could be either."
    )
    date_order: Literal["dmy", "mdy"] | None = Field(
        None, description="Whether the day or the month comes first in dates such as 01/02/2024."
    )
    sheet: str | None = Field(
        None, description="The sheet to read from a workbook. Default: the only one with a table."
    )
    max_bad_rows: int = Field(
        0, ge=0, description="How many unreadable rows may go to `rejects` before the job stops."
    )
    password_secret: str | None = Field(
        None,
        description="The Prefect Secret block that holds the PostgreSQL password or the S3 secret "
        "key. Default: PGPASSWORD or AWS_SECRET_ACCESS_KEY in the environment.",
    )

    @field_validator("delimiter")
    @classmethod
    def _one_delimiter(cls, delimiter: str) -> str:
        delimiter = DELIMITER_NAMES.get(delimiter.lower(), delimiter)
        if len(delimiter.encode()) > 4 or set(delimiter) & set('"\r\n\0'):
            raise ValueError("Give up to 4 characters, or one of tab, space, comma and semicolon")
        return delimiter

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, encoding: str) -> str:
        try:
            "a".encode(encoding)
        except (LookupError, ValueError):
            raise ValueError(
                f"'{encoding}' is no known encoding. Usual ones are utf-8, utf-16, cp1252 and gbk"
            ) from None
        return codecs.lookup(encoding).name

    @model_validator(mode="after")
    def _no_password_in_addresses(self) -> Self:
        """Settings are published with each run, and Prefect stores them."""
        for setting in self.locations():
            value = getattr(self, setting)
            for address in value if isinstance(value, list) else [value or ""]:
                if _PASSWORD.search(_QUERY.sub("", address)) or "&password=" in address:
                    raise ValueError(
                        f"An address in {setting} holds a password, which would be saved with the "
                        "run. Take it out, and set PGPASSWORD or AWS_SECRET_ACCESS_KEY, or name a "
                        "Prefect Secret block with --password-secret"
                    )
        return self
