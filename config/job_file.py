"""Job files: a job's settings in TOML, with an optional schedule."""

import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from types import MappingProxyType
from typing import Any
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError
from pydantic import Field, field_validator

from liftmark.config.base import Settings
from liftmark.config.job import JobSettings
from liftmark.config.jobs import JOBS, settings_model
from liftmark.config.query import names_a_file, split_view
from liftmark.transforms.common.errors import InputError, listing

_SELECTION = re.compile(r"(?=[?&](?:table|query)=)")


class Schedule(Settings):
    """When `liftmark serve` runs a job."""

    cron: str = Field(description="It takes five fields: '0 6 * * 1' is Mondays at 06:00.")
    timezone: str = Field("UTC", description="A name such as Europe/Berlin.")

    @classmethod
    def shown_name(cls, setting: str) -> str:
        return f"[schedule] {setting}"

    @field_validator("cron")
    @classmethod
    def _is_cron(cls, cron: str) -> str:
        # Programs disagree on whether a sixth field is the first or the last.
        if (count := len(cron.split())) > 5:
            raise ValueError(
                f"'{cron}' has {count} fields. Give five: minute, hour, day, month and weekday, "
                "as in '0 6 * * *' for 06:00 each day"
            )
        try:
            CronSim(cron, datetime.now(UTC))
        except CronSimError as error:
            raise ValueError(f"'{cron}' is not a cron schedule ({error})") from None
        return cron

    @field_validator("timezone")
    @classmethod
    def _is_time_zone(cls, name: str) -> str:
        try:
            ZoneInfo(name)
        except (KeyError, ValueError, OSError):
            raise ValueError(f"'{name}' is not a time zone, such as Europe/Berlin") from None
        return name


@dataclass(frozen=True)
class JobFile:
    settings: JobSettings
    schedule: Schedule | None


def read_job_file(path: Path, overrides: Mapping[str, Any] = MappingProxyType({})) -> JobFile:
    """Read a job file. Its paths come back absolute, so that the job runs from any folder."""
    try:
        written = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        return _job_file(written, path.absolute(), overrides)
    except OSError as error:
        raise InputError(f"Cannot read the job file {path}: {error.strerror}.") from None
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(
            f"{path} is not TOML in UTF-8: {error}. "
            "Text needs quotes, and a path with backslashes needs 'single quotes'."
        ) from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _job_file(written: dict[str, Any], path: Path, overrides: Mapping[str, Any]) -> JobFile:
    given = {name.replace("-", "_"): value for name, value in written.items()}
    if "job" not in given:
        raise InputError(f'It needs a line such as job = "evaluate". Jobs: {listing(JOBS)}.')
    model = settings_model(str(given.pop("job")))
    if "new_baseline" in given:
        raise InputError(
            "new_baseline would reset the gates in every run. Take it out, and pass "
            "--new-baseline to the one run that should become the baseline."
        )
    schedule = given.pop("schedule", None)
    if schedule is not None and not isinstance(schedule, dict):
        raise InputError('Write the schedule as a [schedule] section, with cron = "0 6 * * 1".')
    given = {"name": path.stem, **given}
    given.setdefault("out", str(Path("reports", str(overrides.get("name", given["name"])))))
    for setting in given.keys() & {*model.locations(), "query"}:
        given[setting] = _anchored(setting, given[setting], path.parent)
    return JobFile(
        model.parse({**given, **overrides}), None if schedule is None else Schedule.parse(schedule)
    )


def _anchored(setting: str, value: Any, folder: Path) -> Any:
    """Only the part that is a path: SQL, and the name of a table or view, stay as written."""
    if isinstance(value, list):
        return [_anchored(setting, one, folder) for one in value]
    if isinstance(value, dict):
        return {name: _anchored("sources", one, folder) for name, one in value.items()}
    if not isinstance(value, str) or (setting == "query" and not names_a_file(value)):
        return value
    if setting in ("view", "log"):
        view = split_view(value)
        return f"{view[0]}={_anchored('sources', view[1], folder)}" if view else value
    path, *selection = _SELECTION.split(value, maxsplit=1)
    if not path or "://" in path:
        return value
    return "".join([str(folder / Path(path).expanduser()), *selection])
