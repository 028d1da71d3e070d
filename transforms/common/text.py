"""Cells as text: what is blank, how typed values are spelled, and what counts as the same."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

import polars as pl

BLANKS = ("", "$null$")
"""Blank in a column of any kind."""
MISSING_WORDS = (
    *BLANKS,
    *("na", "n/a", "#n/a", "<na>", "n.a.", "nan", "nat", "null", "none", "\\n", "-", "–", ".", "?"),
    *("#null!", "#div/0!", "#value!", "#ref!", "#name?", "#num!"),
)
"""Blank among numbers and times, in any letter case."""
WHOLE_DECIMAL = r"^(-?[0-9]+)[.,]00?$"
"""A whole number that went through a float column: 17850.0."""
WHOLE_NUMBER = rf"^-?[0-9]+$|{WHOLE_DECIMAL}"
ANY_WHOLE_NUMBER = rf"{WHOLE_NUMBER}|^[0-9.]+[Ee]\+[0-9]+$"
ROUNDED_ID = r"^([0-9][.,][0-9]+[Ee]\+[0-9]{2})$"
_MIDNIGHT = r"^([0-9]{4}-[0-9]{2}-[0-9]{2})[ T]00:00(?::00(?:\.0+)?)?(?:Z| UTC|\+00:?0*)?$"
_WHOLE_DECIMAL = re.compile(WHOLE_DECIMAL)
_LONGEST_MISSING_WORD = max(map(len, MISSING_WORDS))


def folded(text: str) -> str:
    """Names, labels and categories are the same if they are equal after this.

    Letter case, spacing, Unicode's forms of a letter and the .0 of a whole number do not count.
    """
    lower = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", text).casefold())
    return _WHOLE_DECIMAL.sub(r"\1", " ".join(lower.split()))


def folded_cells(cells: pl.Series) -> pl.Series:
    """`folded` of each cell. Plain ASCII only needs lower case, and the rest go through it."""
    is_odd = cells.str.contains(r"[^ -~]|^ | $|  |[.,]00?$").fill_null(False)
    lower = cells.str.to_lowercase()
    if not is_odd.any():
        return lower
    odd = cells.filter(is_odd).unique()
    return cells.replace(odd, [folded(one) for one in odd]).zip_with(is_odd, lower)


def spelled(values: pl.Series) -> pl.Series:
    """Values as a CSV export writes them, without outer spaces, and with blanks as null."""
    if values.dtype.is_float():
        return values.fill_nan(None).cast(pl.String)
    if values.dtype.is_numeric() or values.dtype == pl.Boolean:
        return values.cast(pl.String)
    if values.dtype.is_temporal():
        return values.dt.to_string().str.replace(r"\.0+$", "")
    text = values.cast(pl.String).str.strip_chars()
    if str(text.min()) > max(BLANKS):
        return text
    return text.set(text.is_in(BLANKS).fill_null(False), None)


def is_missing_word(text: pl.Series) -> pl.Series:
    return text.str.to_lowercase().is_in(MISSING_WORDS).fill_null(True)


def without_missing_words(text: pl.Series) -> pl.Series:
    return text.set(is_missing_word(text), None)


def without_database_nulls(ids: pl.Series) -> pl.Series:
    """Of the missing words, only these two are nobody's id, as NA is Namibia's."""
    is_null = ids.eq_missing("NULL") | ids.eq_missing("\\N")
    return ids.set(is_null, None) if is_null.any() else ids


def without_midnight(text: pl.Series) -> pl.Series:
    """Some formats can only keep a day as its first moment."""
    return text.str.replace(_MIDNIGHT, "${1}")


def float_spellings(ids: pl.Series) -> pl.Series:
    """The distinct whole numbers that are spelled as floats: 17850.0, or 1e+05 as R has it."""
    odd = ids.filter(ids.cast(pl.Int64, strict=False).is_null())
    return odd.filter(odd.str.contains(rf"{WHOLE_DECIMAL}|^[0-9.]+[Ee]\+[0-9]+$")).unique().sort()


def has_missing_word(text: pl.Series) -> bool:
    short = text.filter(text.str.len_bytes() <= _LONGEST_MISSING_WORD)
    return is_missing_word(short.filter((short < "0") | (short >= ":")).unique()).any()


def holds_only(batches: Iterable[pl.Series], pattern: str) -> bool:
    """Whether some cell of a column fits the pattern, and all others say that they are missing."""
    found = False
    for text in batches:
        fits = text.str.contains(pattern)
        if not is_missing_word(text.filter(~fits).unique()).all():
            return False
        found = found or fits.any()
    return found


def without_zero_decimals(values: Iterable[str]) -> dict[str, str]:
    """Respell 1.0 as 1, unless the column also holds numbers such as 1.5."""
    respelled = {value: re.sub(WHOLE_DECIMAL, r"\1", value) for value in values}
    if any(re.fullmatch(r"-?[0-9]*[.,][0-9]+", value) for value in respelled.values()):
        return {value: value for value in respelled}
    return respelled


def canonical_spellings(counts: Mapping[str, int]) -> dict[str, str]:
    """For each spelling, the most frequent one of the same value. Ties go by sort order."""
    alike: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for spelling in sorted(counts):
        alike[folded(spelling)][spelling] = counts[spelling]
    return {spelling: alike[folded(spelling)].most_common(1)[0][0] for spelling in counts}
