"""Warnings about cells that were read, though perhaps not as they were meant."""

from liftmark.transforms.common.errors import counted
from liftmark.transforms.common.findings import Finding


def read_as_blank(column: str, what: str, count: int) -> Finding:
    message = f"In {counted(count, 'row')}, '{column}' is {what}, which is read as blank."
    return Finding("read_as_blank", "warning", message)


def rounded_ids(column: str, example: str) -> Finding:
    message = (
        f"{column} has ids such as {example}. A spreadsheet seems to have rounded them, so "
        "different ids may have become one. Export the column as text."
    )
    return Finding("rounded_ids", "warning", message)


def split_ids(column: str, written: str, whole: str) -> Finding:
    message = (
        f"{column} has the id {written}, which is kept apart from the id {whole}. "
        "If they are the same, export the column as whole numbers."
    )
    return Finding("split_ids", "warning", message)


def assumed_point(column: str) -> Finding:
    message = (
        f"{column} has whole numbers beside numbers of the form 1.250, whose point was read as a "
        "decimal mark. Pass --decimal , if it separates thousands, or --decimal . to confirm."
    )
    return Finding("decimal_mark", "warning", message)


def mixed_percentages(column: str) -> Finding:
    message = (
        f"{column} has numbers with and without a percent sign: 80% is read as 0.8, and 80 as 80. "
        "If all are percentages, write them in one way."
    )
    return Finding("mixed_percentages", "warning", message)
