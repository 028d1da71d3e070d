"""Write the reference pages from the declarations: `python docs/generate.py`."""

from collections.abc import Iterable, Iterator
from importlib import import_module
from pathlib import Path

from liftmark.config.base import option_name
from liftmark.config.job import JobSettings
from liftmark.config.jobs import JOBS, settings_model
from liftmark.config.options import Option, sections
from liftmark.transforms.tables import run, sources
from liftmark.transforms.tables.declaration import TYPE_NAMES, Table

NOTICE = "<!-- Written by docs/generate.py. Change the declarations, then run it. -->"


def _grid(header: Iterable[str], rows: Iterable[Iterable[str]]) -> str:
    cells = [[cell.replace("|", "\\|").replace("$", "\\$") for cell in row] for row in rows]
    names = list(header)
    return "\n".join(f"| {' | '.join(row)} |" for row in (names, ["---"] * len(names), *cells))


def tables_page() -> Iterator[str]:
    yield "# Tables"
    yield (
        "Each table is a parquet file in `latest/` and in its run's folder, and also has `run_id`. "
        "Numbers are finite or null, and timestamps are UTC, in microseconds. Key columns are in "
        "bold, and `?` marks a type that can be null."
    )
    writers: dict[Table, list[str]] = {}
    for job in JOBS:
        for table in import_module(f"liftmark.flows.jobs.{job}").TABLES:
            writers.setdefault(table, []).append(job)
    writers |= {table: ["all"] for table in (*run.TABLES, *sources.TABLES)}
    yield _grid(
        ("Table", "One row per", "Jobs", "In `history/`"),
        (
            (f"[{t.name}](#{t.name})", t.grain, ", ".join(jobs), "yes" if t.in_history else "")
            for t, jobs in writers.items()
        ),
    )
    for table in writers:
        yield f"## {table.name}"
        yield _grid(
            ("Column", "Type", "Meaning"),
            (
                (
                    f"**`{name}`**" if name in table.key else f"`{name}`",
                    TYPE_NAMES[column.dtype] + "?" * column.nullable,
                    column.description,
                )
                for name, column in table.columns.items()
            ),
        )


def _options(options: Iterable[Option]) -> str:
    return _grid(
        ("Option", "Meaning"),
        (
            (f"`{option_name(one.name)}{'' if one.is_flag else ' ' + one.placeholder}`", one.help)
            for one in options
        ),
    )


def options_page() -> Iterator[str]:
    yield "# Options"
    yield (
        "An option has one name everywhere: `--min-auc 0.7` on the command line is `min_auc = 0.7` "
        "in a job file, in Python and in the Prefect form. One that may be repeated is a list."
    )
    for job in JOBS:
        model = settings_model(job)
        yield f"## {job}"
        yield (model.__doc__ or "").split("\n")[0]
        own = (option for options in sections(model).values() for option in options)
        yield _options(option for option in own if option.name not in JobSettings.model_fields)
    yield "## Every job"
    yield _options(option for options in sections(JobSettings).values() for option in options)


def pages() -> dict[Path, str]:
    return {
        Path(__file__).with_name(name): "\n\n".join([NOTICE, *page]) + "\n"
        for name, page in {"tables.md": tables_page(), "options.md": options_page()}.items()
    }


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
