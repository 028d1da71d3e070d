"""Rows that reports and database consoles add to a table: totals, rules and row counts."""

import re
from collections.abc import Sequence
from math import isclose

import polars as pl

from liftmark.transforms.common.text import folded
from liftmark.transforms.parsing.layout import Cells, is_figure_or_missing
from liftmark.transforms.parsing.numbers import number_readings

TAIL_ROWS = 6
"""How far from the end a totals row is looked for."""
SUBTOTAL = r"(sub|sous|grand)[- ]?totals?( ?\(.*\))?[: ]*"
"""Words that are nobody's name, so they mark a totals row wherever it stands."""
_TOTAL = re.compile(
    rf"{SUBTOTAL}|(totals?( general| général)?|sum|summe|gesamt(summe|ergebnis)?|totaal|totale"
    r"|[合总總小][计計])( ?\(.*\))?[: ]*"
)
_STATISTIC = re.compile(r"(average|avg|mean|median|count|min(imum)?|max(imum)?)[: ]*")
_SUBTOTAL = re.compile(SUBTOTAL)
_RULE = re.compile(r"[-+ ]*--[-+ ]*")
_ROW_COUNT = re.compile(r"\([0-9]+ (rows?|row\(s\))( affected)?\)")


def is_totals_row(cells: Cells) -> bool:
    """Whether a row starts with a word such as Total, and then has figures."""
    return _is_summary(cells, _TOTAL)


def is_subtotal(cells: Cells) -> bool:
    first = cells[0] or next(filter(None, cells), "")
    return "total" in first.lower() and _is_summary(cells, _SUBTOTAL)


def end_of_data(tail: Sequence[Cells], others: Sequence[Cells]) -> int:
    """How many of a table's last rows stand above its totals row, and any notes under that."""
    end = len(tail)
    for place, cells in reversed(list(enumerate(tail))):
        if is_totals_row(cells):
            word = _words(cells)[0]
            if any(word in map(folded, row) and row != cells for row in [*others, *tail]):
                break
            end = place
        elif len(_words(cells)) > 1 and not _is_summary(cells, _STATISTIC):
            break
    return end


def is_rule(cells: Cells) -> bool:
    """Whether a row is the dashes that a database console draws under the header."""
    return bool(_RULE.fullmatch("".join(cell for cell in cells if cell.strip() != "-")))


def is_row_count(cells: Cells) -> bool:
    return bool(_ROW_COUNT.fullmatch(" ".join(cells).strip()))


def could_be_data(cells: Cells, above: Sequence[Cells]) -> bool:
    """Sum is a surname and Total a firm. `above` may be only the first of the rows."""
    if not above or not _words(cells)[0].isalpha():
        return False
    for cell, column in zip(cells, zip(*above, strict=True), strict=True):
        if not cell.strip() and all(map(str.strip, column)):
            return False
        for numbers in number_readings(pl.Series([cell, *column]).str.strip_chars()):
            figure, values = numbers[0], numbers[1:].drop_nulls().to_list()
            if figure is not None and _sums_up(figure, values, len(above)):
                return False
    return True


def _sums_up(figure: float, values: Sequence[float], count: int) -> bool:
    """Whether a figure is a sum, a count or a mean, rather than one more of these values."""
    if figure in values:
        return False
    if not values or (figure % 1 and not any(value % 1 for value in values)):
        return True
    total = sum(values)
    is_beyond = abs(figure) > max(0.98 * abs(total), *map(abs, values))
    summaries = (total, count, total / len(values))
    return is_beyond or any(isclose(figure, one, rel_tol=0.01) for one in summaries)


def _words(cells: Cells) -> list[str]:
    return [folded(cell) for cell in cells if cell.strip()]


def _is_summary(cells: Cells, words: re.Pattern[str]) -> bool:
    word, *rest = _words(cells) or [""]
    return len(cells) > 1 and bool(words.fullmatch(word)) and all(map(is_figure_or_missing, rest))
