"""What has to be known about Prefect, or settled for it, before it is imported."""

import os
import sys
import tomllib
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

from liftmark.transforms.common.errors import InputError

API_URL = "PREFECT_API_URL"


def prefect_is_configured() -> bool:
    """Whether Prefect would find an API's address. An empty variable overrides the files."""
    return bool(next((url for url in _api_urls() if url is not None), None))


def _api_urls() -> Iterator[Any]:
    """The address according to each of Prefect's sources, the strongest first."""
    yield os.environ.get(API_URL)
    if Path(".env").is_file() and os.access(".env", os.R_OK):
        from dotenv import dotenv_values

        with Path(".env").open(encoding="utf-8", errors="replace") as file:
            yield dotenv_values(stream=file).get(API_URL)
    yield _toml_value(Path("prefect.toml"), "api", "url")
    yield _toml_value(Path("pyproject.toml"), "tool", "prefect", "api", "url")
    profiles = Path(os.environ.get("PREFECT_PROFILES_PATH", _prefect_home() / "profiles.toml"))
    active = os.environ.get("PREFECT_PROFILE") or _toml_value(profiles, "active")
    yield _toml_value(profiles, "profiles", str(active), API_URL)


def _toml_value(path: Path, *keys: str) -> Any:
    try:
        value: Any = tomllib.loads(path.read_text("utf-8"))
        for key in keys:
            value = value[key]
    except (OSError, ValueError, LookupError, TypeError):
        return None
    return value


def _prefect_home() -> Path:
    return Path(os.environ.get("PREFECT_HOME", "~/.prefect")).expanduser()


def liftmark_home() -> Path:
    """Where Liftmark's own Prefect server keeps its database and login, for this user alone."""
    from platformdirs import user_data_path

    chosen = os.environ.get("LIFTMARK_HOME")
    home = Path(chosen).expanduser().absolute() if chosen else user_data_path("liftmark", False)
    try:
        (home / "prefect").mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"Cannot make {home} for Prefect's database: {error.strerror}. "
            "Set LIFTMARK_HOME to a folder that you can write."
        ) from None
    return home / "prefect"


def import_prefect() -> None:
    """Import Prefect with usage reporting off, and without making a profile folder for the user."""
    os.environ["DO_NOT_TRACK"] = "1"
    if "prefect" in sys.modules or _prefect_home().exists():
        import_module("prefect")
        return
    given = os.environ.get("PREFECT_HOME")
    os.environ["PREFECT_HOME"] = str(liftmark_home())
    try:
        import_module("prefect.context")  # Reads the settings, once.
    finally:
        if given is None:
            del os.environ["PREFECT_HOME"]
        else:
            os.environ["PREFECT_HOME"] = given
