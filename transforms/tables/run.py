"""The tables that every job writes about the run itself."""

from liftmark.transforms.common.time import TIME
from liftmark.transforms.tables.declaration import FLAG, NUMBER, TEXT, WHOLE, Column, Table

FORMAT_VERSION = 2

RUN = Table(
    "run",
    grain="run",
    key=(),
    in_history=True,
    optional=False,
    columns={
        "job": Column(TEXT, "The kind of job, such as evaluate."),
        "name": Column(TEXT, "The job's name."),
        "started_at": Column(TIME, "When the run started."),
        "as_of": Column(TIME, "Its date: --as-of, else the data's latest time, else its start."),
        "seconds": Column(NUMBER, "How long it took, up to publishing."),
        "passed": Column(FLAG, "Whether it passed all of its gates."),
        "trial": Column(FLAG, "Whether it was a trial, which changes no other folder."),
        "back_filled": Column(FLAG, "Whether its --as-of lay before the date of the last run."),
        "new_baseline": Column(FLAG, "Whether it was run with --new-baseline."),
        "baseline_key": Column(
            TEXT,
            "What its figures rest on, such as the models. A change renews the baseline.",
            nullable=True,
        ),
        "query": Column(TEXT, "The SELECT of --query.", nullable=True),
        "format_version": Column(WHOLE, "The version of the output folder's format."),
        "settings": Column(TEXT, "The job's settings, as JSON."),
        "decisions": Column(TEXT, "What was inferred, such as the positive label, as JSON."),
        "versions": Column(TEXT, "The versions of Liftmark and its libraries, as JSON."),
        "timings": Column(TEXT, "The seconds that each step took, as JSON."),
    },
)

CHECKS = Table(
    "checks",
    grain="finding",
    key=("check", "message"),
    in_history=True,
    optional=False,
    columns={
        "check": Column(TEXT, "The kind of finding."),
        "severity": Column(TEXT, "info, warning, or error for a failed gate."),
        "message": Column(TEXT, "The finding, in plain words."),
    },
)

DICTIONARY = Table(
    "dictionary",
    grain="column of each table of the run",
    key=("table", "column"),
    optional=False,
    columns={
        "table": Column(TEXT, "The table's name."),
        "grain": Column(TEXT, "What one row of the table stands for."),
        "column": Column(TEXT, "The column's name."),
        "type": Column(TEXT, "The column's type."),
        "is_key": Column(FLAG, "Whether the column is part of what tells rows apart."),
        "nullable": Column(FLAG, "Whether the column can be null."),
        "description": Column(TEXT, "What the column means."),
    },
)

TABLES = (RUN, CHECKS, DICTIONARY)
