"""The tables that account for every row that was read."""

from liftmark.transforms.tables.declaration import FLAG, TEXT, WHOLE, Column, Table

SOURCES = Table(
    "sources",
    grain="file, database table or frame that was read",
    key=("role", "source"),
    in_history=True,
    optional=False,
    columns={
        "role": Column(TEXT, "The setting that named it, such as sources, test or view plans."),
        "source": Column(TEXT, "Its path or address, without any password."),
        "fingerprint": Column(TEXT, "A hash of its content.", nullable=True),
        "read_as": Column(TEXT, "Its format, with the encoding, delimiter and header found."),
        "reused": Column(FLAG, "Whether the warehouse already held it."),
        "rows_read": Column(WHOLE, "Rows of data in it: used + left out + rejected."),
        "rows_used": Column(WHOLE, "Rows that the job used."),
        "rows_left_out": Column(WHOLE, "Rows left out for a blank value; `checks` says which."),
        "rows_rejected": Column(WHOLE, "Rows that could not be read; `rejects` lists them."),
    },
)

REJECTS = Table(
    "rejects",
    grain="row that could not be read",
    key=("source", "line"),
    optional=False,
    columns={
        "source": Column(TEXT, "The file."),
        "line": Column(WHOLE, "The line in a text file or sheet, else the row's number."),
        "column": Column(TEXT, "The column, unless the whole line is at fault.", nullable=True),
        "value": Column(TEXT, "The value as written.", nullable=True),
        "reason": Column(TEXT, "Why it could not be read."),
    },
)

TABLES = (SOURCES, REJECTS)
