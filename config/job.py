"""Settings that every job has."""

import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Annotated, ClassVar, Self

from pydantic import Field, field_validator, model_validator

from liftmark.config.base import Location, Moment, Names, Settings, Share
from liftmark.config.query import QuerySettings
from liftmark.config.reading import ReadingSettings
from liftmark.config.resources import ResourceSettings
from liftmark.transforms.common.errors import InputError

FILE_ENDING = re.compile(
    r"\.(xls[xmb]?|ods|[ct]sv|txt|parquet|arrow|feather|jsonl?|html?|pdf|sav|db|sqlite3?|duckdb"
    r"|gz|zip)$",
    re.IGNORECASE,
)


class OutputSettings(Settings):
    """Output"""

    out: Annotated[str | None, Location] = Field(
        None, description="The folder for the reports. Default: reports/NAME."
    )
    name: str | None = Field(
        None,
        max_length=100,
        description="The job's name. Default: the job file's name, else the job and its source.",
    )
    tables: Names = Field([], description="Write only these tables, beside the main one.")
    skip_tables: Names = Field([], description="Do not write these tables.")
    keep_runs: int | None = Field(
        None, ge=1, description="Keep only this many of the newest runs in runs/. Default: all."
    )
    trial: bool = Field(
        False, description="A trial run: leave latest/, history/ and the gates' baseline alone."
    )

    @field_validator("out")
    @classmethod
    def _not_a_file_name(cls, out: str) -> str:
        if "://" in out:
            raise ValueError("It takes a folder on this machine or on a share, and no address")
        if FILE_ENDING.search(out) and not Path(out).expanduser().is_dir():
            raise ValueError(
                f"It takes a folder, and '{Path(out).name}' is the name of a file. "
                "A run writes report.html there, and each table as a parquet file"
            )
        return out

    @field_validator("name")
    @classmethod
    def _one_folder_name(cls, name: str) -> str:
        if re.search(r"[/\\\x00-\x1f]", name) or not name.strip(". "):
            raise ValueError("It names a folder, so it cannot hold a slash or be only dots")
        return name


class TimeSettings(Settings):
    """Time"""

    as_of: Moment | None = Field(
        None,
        description="Run as if it were this moment, in UTC: what --time dates later is ignored. "
        "Default: the latest --time, else the run's start, and nothing is ignored.",
    )


class BaselineSettings(Settings):
    """Earlier runs"""

    max_row_drop: Share | None = Field(
        None,
        ge=0,
        le=1,
        description="Fail if this share fewer rows were used than in the last run that passed, or "
        "in the first. Default: 50% for similar and recommend; the other jobs warn there.",
    )
    new_baseline: bool = Field(
        False, description="Make this run what the gates compare with. Not for a job file."
    )


class JobSettings(
    BaselineSettings, TimeSettings, QuerySettings, ReadingSettings, OutputSettings, ResourceSettings
):
    """A job's settings. A subclass's docstring describes its command."""

    job: ClassVar[str]
    example: ClassVar[str]
    """Arguments of its command, for `--help`."""

    def lacking(self) -> Iterator[str]:
        """What is missing, unless another job's output folder as the source fills it in."""
        yield from ()

    def check_complete(self) -> None:
        for message in self.lacking():
            raise InputError(f"{message}.")

    @model_validator(mode="after")
    def _files_fill_in_nothing(self) -> Self:
        if len(self.sources) > 1 or FILE_ENDING.search(self.sources[0]):
            for message in self.lacking():
                raise ValueError(message)
        return self

    @property
    def job_name(self) -> str:
        if self.name:
            return self.name
        parts = PurePosixPath(self.sources[0].replace("\\", "/").split("?")[0]).parts
        stems = (re.sub(r"[^\w-]+", "-", part.split(".")[0]).strip("-") for part in parts[::-1])
        return "-".join([self.job, *[stem[:60] for stem in stems if stem][:1]])

    @property
    def fails_on_row_drop(self) -> bool:
        """Without --max-row-drop. These jobs' tables go straight into a shop."""
        return self.job in ("similar", "recommend")

    @property
    def stands_alone(self) -> bool:
        """Nothing tells which earlier runs belong to a frame, unless the caller has a say."""
        compares = any(re.fullmatch(r"max_(psi|\w+_drop)", name) for name in self.model_fields_set)
        return self.sources[0].startswith("<frame ") and not (self.name or self.out or compares)

    @property
    def out_folder(self) -> Path:
        return Path(self.out or Path("reports", self.job_name)).expanduser().absolute()
