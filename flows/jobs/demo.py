"""The demo's data and job files."""

import hashlib
import re
from importlib.resources import files
from pathlib import Path
from typing import Any

from liftmark.config.jobs import JOBS
from liftmark.transforms import demo
from liftmark.transforms.common.errors import InputError, listing

WRITTEN = ".written-by-liftmark"
"""Holds the hash of each file that the demo wrote, to tell those from the user's own."""

GENERATED = {
    "customers.csv": demo.customers,
    "next_month.csv": demo.next_month,
    "orders.csv": demo.orders,
    "purchases.csv": demo.purchases,
    "products.csv": demo.products,
}

OWN_SETTINGS = {
    "evaluate": {"name": "constructed-example"},
    "score": {"models": "../train"},
}
"""Where the demo differs from the example job files, besides each job's `out`."""


STORY: list[tuple[str, dict[str, Any]]] = [
    ("evaluate", {}),
    ("snapshots", {"as_of": demo.CALLED_ON}),
    ("retrain", {}),
    ("calls", {}),
    ("snapshots", {}),
    ("results", {}),
    *((job, {}) for job in ("train", "score", "similar", "recommend")),
]
"""The job files that the demo runs: from a raw log to a list, and a month later to its outcome."""


def prepare_demo(folder: Path) -> list[Path]:
    """Write the data and the job files to `folder/data`. Gives a job file of each kind of job."""
    data = folder.absolute() / "data"
    try:
        _write_own_files(data, _contents())
    except OSError as error:
        raise InputError(f"The demo cannot write to '{data}': {error.strerror}.") from None
    return [data / f"{job}.toml" for job in JOBS]


def _contents() -> dict[str, bytes]:
    examples = files("liftmark.config").joinpath("examples").iterdir()
    contents = {example.name: example.read_bytes() for example in examples}
    for name, content in contents.items():
        if name.endswith(".toml"):
            contents[name] = _job_file(name.removesuffix(".toml"), content.decode()).encode()
    for name, generate in GENERATED.items():
        contents[name] = generate().write_csv(datetime_format="%Y-%m-%d %H:%M:%S").encode()
    return contents


def _job_file(job: str, example: str) -> str:
    """The example with its comments, and with its reports beside the data folder."""
    for setting, value in {"out": f"../{job}", **OWN_SETTINGS.get(job, {})}.items():
        line = f'{setting} = "{value}"'
        example, replaced = re.subn(rf'(?m)^{setting} *= *"[^"]*"', line, example)
        if not replaced:
            example = re.sub(r"(?m)^job *=.*\n", rf"\g<0>{line}\n", example)
    return example


def _hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _write_own_files(data: Path, contents: dict[str, bytes]) -> None:
    """Write what is missing or out of date. A demo file that the user has edited stays as it is."""
    record = data / WRITTEN
    lines = record.read_text(encoding="utf-8").splitlines() if record.exists() else []
    written = {name: digest for digest, _, name in (line.partition(" ") for line in lines)}
    wanted = {name: _hash(content) for name, content in contents.items()}
    present = {name: _hash((data / name).read_bytes()) for name in wanted if (data / name).exists()}
    differing = {name for name in wanted if present.get(name) != wanted[name]}
    if foreign := sorted((differing & present.keys()) - written.keys()):
        raise InputError(
            f"The demo would overwrite {listing(foreign)} in '{data}', which it did not write. "
            "Run it in another folder."
        )
    data.mkdir(parents=True, exist_ok=True)
    for name in differing:
        if name not in present or present[name] == written[name]:
            (data / name).write_bytes(contents[name])
    record.write_text("".join(f"{wanted[name]} {name}\n" for name in wanted), encoding="utf-8")
