"""Numbers as people and spreadsheets write them."""

from collections.abc import Callable, Iterable

import polars as pl

from liftmark.transforms.common.text import is_missing_word
from liftmark.transforms.parsing.readings import Choice, Readings

_CURRENCY = r"^(?P<sign>[-+(]?)[$€£¥￥₹]\s*|\s*[$€£¥￥₹]$"
_GAP = r"[ '’\u00a0\u202f\u2009]"
_MAY_BE_GROUPED = r"^[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}$"
_KERNEL_ROWS = 50_000
_SAMPLE_ROWS = 20_000


def plain_numbers(text: pl.Series, has_decimal_point: Callable[[], bool]) -> pl.Series | None:
    """The fast way, for cells that a cast reads. The question is asked if one looks like 1.234."""
    numbers = text.cast(pl.Float64, strict=False)
    if numbers.null_count() > text.null_count():
        unread = text.filter(numbers.is_null()).unique().str.strip_chars()
        if not is_missing_word(unread).all():
            return None
    may_be_grouped = numbers.abs().is_between(1, 1000) & (text.str.len_bytes() <= 8)
    if text.filter(may_be_grouped).str.contains(r"\.[0-9]{3}$").any() and not has_decimal_point():
        return None
    return numbers


def number_readings(text: pl.Series) -> Readings:
    """Read trimmed text with a decimal point, and with a decimal comma."""
    if len(text) > _SAMPLE_ROWS and text.head(_SAMPLE_ROWS).n_unique() < _SAMPLE_ROWS / 2:
        distinct = text.unique().drop_nulls()
        return Readings(*(text.replace_strict(distinct, one) for one in _readings(distinct)))
    return _readings(text)


def parse_numbers(text: pl.Series) -> pl.Series:
    """Each cell as a number under either convention, or null. For telling what a column holds."""
    return number_readings(text.str.strip_chars()).merged.fill_nan(None)


def evidence(text: pl.Series) -> set[Choice]:
    """The decimal marks that some cell needs."""
    if text.cast(pl.Float64, strict=False).null_count() == text.null_count():
        needs_point = text.str.contains(".", literal=True) & ~text.str.contains(_MAY_BE_GROUPED)
        return {0} if needs_point.any() else set()
    return number_readings(text).evidence


def marks_needed(batches: Iterable[pl.Series]) -> set[Choice]:
    """The decimal marks that a column needs. None, if it holds anything but numbers."""
    marks: set[Choice] = set()
    for text in batches:
        for sample in (text.head(100), text):
            readings = number_readings(sample)
            if not is_missing_word(sample.filter(readings.merged.is_null())).all():
                return set()
        marks |= readings.evidence
    return marks


def widened(numbers: pl.Series) -> pl.Series:
    """Typed numbers as Float64. A Float32 becomes its shortest decimal, so 0.7f is 0.7."""
    if numbers.dtype in (pl.Float32, pl.Float16) and len(numbers) >= _KERNEL_ROWS:
        from liftmark.transforms.parsing.narrow_floats import shortest_decimals

        return shortest_decimals(numbers)
    if numbers.dtype in (pl.Float32, pl.Float16) or numbers.dtype.is_decimal():
        return numbers.cast(pl.String).cast(pl.Float64)
    return numbers.cast(pl.Float64)


def _readings(text: pl.Series) -> Readings:
    # Most cells are like 12, 0.5 or 0,5: a cast reads them, in one way only.
    has_point, has_comma = (text.str.contains(mark, literal=True) for mark in ".,")
    cast = (text.str.replace(",", ".", literal=True) if has_comma.any() else text).cast(
        pl.Float64, strict=False
    )
    may_be_grouped = text.str.contains(_MAY_BE_GROUPED)
    rest = (cast.is_null() | may_be_grouped).fill_null(False).arg_true()
    tidied = _tidied(text.gather(rest))
    return Readings(
        cast.set(has_comma.fill_null(False), None).scatter(rest, _read(tidied, ".", group=",")),
        cast.set(has_point.fill_null(False), None).scatter(rest, _read(tidied, ",", group=".")),
    )


def _tidied(text: pl.Series) -> pl.Series:
    """Drop currency signs, and turn (5) and 5- into -5, and 5% into 5e-2, which rounds once."""
    if not text.str.contains(r"[^0-9.,]").any():
        return text
    return (
        text.str.replace_many(list("０１２３４５６７８９．，＋－−％"), list("0123456789.,+--%"))
        .str.replace(_CURRENCY, "${sign}")
        .str.replace(r"^\((.*)\)$", "-${1}")
        .str.replace(r"^([0-9].*)-$", "-${1}")
        .str.replace(r"\s*%$", "e-2")
    )


def _read(text: pl.Series, decimal: str, group: str) -> pl.Series:
    separator = rf"(?:[{group}]|{_GAP})"
    # Groups of two are Indian lakhs and crores.
    whole = rf"(?:[0-9]*|[1-9][0-9]{{0,2}}(?:{separator}[0-9]{{2,3}})*{separator}[0-9]{{3}})"
    fits = text.str.contains(rf"^[-+]?{whole}(?:[{decimal}][0-9]*)?(?:[eE][-+]?[0-9]+)?$")
    places = fits.arg_true()
    digits = text.gather(places).str.replace_all(separator, "").str.replace(",", ".", literal=True)
    numbers = pl.repeat(None, len(text), dtype=pl.Float64, eager=True)
    return numbers.scatter(places, digits.cast(pl.Float64, strict=False))
