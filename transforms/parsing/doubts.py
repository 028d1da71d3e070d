"""Warnings about cells that were read, though perhaps not as they were meant."""

from liftmark.transforms.common.errors import counted
from liftmark.transforms.common.findings import Finding


def read_as_blank(column: str, what: str, count: int) -> Finding:
    message = f"In {counted(count, 'row')}, '{column}' is {what}, which is read as blank."
    return Finding("read_as_blank", "warning", message)


def rounded_ids(column: str, example: str) -> Finding:
    message = (
        f"{column} has ids such as {example}. A spreadsheet seems to have rounded them, so "
        "they will not match the ids of other files. Export the column as text."
    )
    return Finding("rounded_ids", "warning", message)


def split_ids(column: str, written: str, whole: str, are_joined: bool) -> Finding:
    if are_joined:
        return Finding("split_ids", "info", f"{column} has the id {written}, read as {whole}.")
    message = (
        f"{column} has the id {written}, which is kept apart from the id {whole}, as its ids "
        "seem to be codes. If they are the same, export the column as whole numbers."
    )
    return Finding("split_ids", "warning", message)


def assumed_point(column: str) -> Finding:
    message = (
        f"{column} has whole numbers beside numbers of the form 1.250, whose point was read as a "
        "decimal mark. Pass --decimal , if it separates thousands, or --decimal . to confirm."
    )
    return Finding("decimal_mark", "warning", message)
