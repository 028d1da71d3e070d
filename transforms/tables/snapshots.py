"""The tables that event logs are turned into."""

from liftmark.transforms.common.time import TIME
from liftmark.transforms.tables.declaration import DATE, NUMBER, TEXT, WHOLE, Column, Table

_ID = Column(TEXT, "The customer's id, as the source wrote it.")
_DATE = Column(DATE, "The date of the snapshot.")

SNAPSHOTS = Table(
    "snapshots",
    grain="customer and date, with the features that `dictionary` describes",
    key=("id", "as_of"),
    optional=False,
    columns={
        "id": _ID,
        "as_of": Column(TIME, "The date. Features see only what happened before it."),
        "churn": Column(
            WHOLE, "1 if they left within the horizon, else 0. Null: not known yet.", nullable=True
        ),
    },
)

CHURN_BY_DATE = Table(
    "churn_by_date",
    grain="date of a snapshot",
    key=("date",),
    optional=False,
    columns={
        "date": _DATE,
        "customers": Column(WHOLE, "The customers who were active, or subscribed."),
        "churners": Column(WHOLE, "Those of them who left within the horizon.", nullable=True),
        "churn_rate": Column(NUMBER, "Their share.", nullable=True),
        "came_back": Column(
            WHOLE,
            "The churners who returned later. Null until a second horizon has passed.",
            nullable=True,
        ),
    },
)

COHORTS = Table(
    "cohorts",
    grain="cohort and date of a snapshot",
    key=("cohort", "date"),
    columns={
        "cohort": Column(DATE, "The month in which its customers were first seen."),
        "date": _DATE,
        "cohort_size": Column(WHOLE, "How many customers that was."),
        "customers": Column(WHOLE, "Those of them who were active, or subscribed, at the date."),
        "retention": Column(NUMBER, "Their share."),
    },
)

SPELLS = Table(
    "spells",
    grain="unbroken time as a customer, from which a call list of any date can be labelled",
    key=("id", "starts_at"),
    optional=False,
    columns={
        "id": _ID,
        "starts_at": Column(TIME, "The first active day, or the start of the first term."),
        "ends_at": Column(
            TIME,
            "The midnight after the last active day before a whole horizon with none, or the end "
            "of the last term. Null: that is open.",
            nullable=True,
        ),
    },
)

TABLES = (SNAPSHOTS, CHURN_BY_DATE, COHORTS, SPELLS)
