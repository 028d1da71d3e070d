"""Numbers and users' text, as people should see them."""

import re

NO_VALUE = "n/a"
SEVERITY_LABELS = {"error": "Failed", "warning": "Warning", "info": "Note"}
LONGEST_NAME = 160
LONGEST_SENTENCE = 1500

_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ufffe\uffff]")
_SPELLINGS = {"auc": "AUC", "ks": "KS", "psi": "PSI", "ndcg": "nDCG", "map": "MAP", "f1": "F1"}


def visible(text: str) -> str:
    """Spell out the characters that would move a cursor or reorder a line."""
    return _CONTROLS.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def shown(text: str, longest: int = LONGEST_NAME) -> str:
    """Visible text of a bounded length. It is cut in the middle, since names differ at the ends."""
    text = visible(text)
    half = (longest - 3) // 2
    return text if len(text) <= longest else f"{text[:half]}...{text[-half:]}"


def decimal(value: float | None, places: int = 3) -> str:
    return NO_VALUE if value is None else f"{value:z,.{places}f}"


def percent(value: float | None, places: int = 0) -> str:
    """A share, which never rounds to none or all unless it is."""
    if value is None:
        return NO_VALUE
    while places < 4 and 0 < value < 1 and round(value * 100, places) in (0, 100):
        places += 1
    return f"{value:z.{places}%}"


def amount(value: float | None) -> str:
    """A count or a sum of money. Weights can make either a fraction."""
    if value is None:
        return NO_VALUE
    is_whole = abs(value) >= 100 or value == int(value)
    return f"{value:z,.0f}" if is_whole and abs(value) < 1e15 else f"{value:.3g}"


def significant(value: float | None) -> str:
    """A figure of unknown scale, such as a coefficient."""
    if value is None:
        return NO_VALUE
    return f"{value:,.0f}" if 1e4 <= abs(value) < 1e12 else f"{value:z.4g}"


def threshold_text(threshold: float | None) -> str:
    """In full, since a rounded threshold flags other rows when it is passed to --threshold."""
    return "none" if threshold is None else repr(float(threshold) + 0.0).removesuffix(".0")


def p_value(value: float | None) -> str:
    return "< 0.001" if value is not None and value < 0.001 else decimal(value)


def p_clause(value: float) -> str:
    return "(p < 0.001)" if value < 0.001 else f"(p = {p_value(value)})"


def titled(column: str) -> str:
    """The heading for one of our columns: auc_low is 'AUC low'."""
    first, *rest = column.split("_")
    return " ".join([_SPELLINGS.get(first, first.title()), *(_SPELLINGS.get(w, w) for w in rest)])


def excerpt(count: int, total: int, things: str, table: str) -> str:
    """The note under something that leaves rows out, or nothing."""
    if count >= total:
        return ""
    return f"This shows {count:,} of {total:,} {things}; {table}.parquet has them all."
