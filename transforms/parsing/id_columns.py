"""Finding the column that identifies customers, from names and distinct values, never labels."""

import re
from collections.abc import Iterable, Mapping

import numpy as np
import polars as pl

from liftmark.transforms.parsing.numbers import parse_numbers
from liftmark.transforms.parsing.times import parse_times

_CUSTOMER_ID = re.compile(
    r"(customer|cust|client|user|member|subscriber|account|acct|kunden?|cliente)"
    r"(id|key|ref|code|no|nr|num|number|nummer|uuid)|(id|num)(client|cliente|customer)"
    r"|(客户|客戶|用户|用戶|会员|會員)(id|号|號|编号|編號)"
)
_MAYBE_A_TYPE = re.compile(r"^acc|code$")
"""A customer can have several accounts, and a code can stand for a kind of customer."""
_PERSON = re.compile(
    r"(customer|client|subscriber|member|user|account|kunde|cliente)( name)?|[cu]id"
)
_NUMBERED = re.compile(r" (number|no|nr)$")
_PERIOD = re.compile(r"month|period|date|week|quarter|year|snapshot|wave|月|日期")
_IDENTIFIER = re.compile(r"(^| )(id|uuid|guid|key|ref)$|(编号|編號|[^a-z ]id)$")
_CONTACT = re.compile(r"((tele)?phone|mobile|msisdn|e ?mail)( ?(no|nr|num|number|address))?|.*号码")
_CODE = re.compile(r"(^| )(code|zip|zipcode|postcode)$")
_ROW_NUMBER = re.compile(r"^(row|record|line|index|unnamed)")
FEWEST_ROWS = 20
FEWEST_UNNAMED = 50
"""With fewer values, an honest feature could recur once a period by chance."""
MOST_PERIODS = 400
SHORTEST_CONTACT = 100_000


def _words(name: str) -> str:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return " ".join(re.findall(r"[^\W_]+", spaced.casefold()))


def _names_a_customer(name: str) -> bool:
    return bool(_CUSTOMER_ID.fullmatch(_words(name).replace(" ", "")))


def names_a_code(name: str) -> bool:
    """Whether the name says that whole numbers in the column are labels, as region_id or zip do."""
    words = _words(name)
    is_code = _IDENTIFIER.search(words) or _CONTACT.fullmatch(words) or _CODE.search(words)
    return bool(is_code) or _names_a_customer(name)


def are_named_codes(name: str, cells: pl.Series) -> bool:
    """A spend named Mobile, or a count named email, is a number whatever its name."""
    if not names_a_code(name):
        return False
    numbers = parse_numbers(cells.drop_nulls().unique()).drop_nulls().to_numpy()
    if not len(numbers) or (numbers % 1).any():
        return False
    return not _CONTACT.fullmatch(_words(name)) or bool(numbers.max() >= SHORTEST_CONTACT)


def named_id(columns: Iterable[str]) -> str | None:
    """By name alone: the one column named like a customer's id, else the one named id."""
    names = list(columns)
    found = [name for name in names if _names_a_customer(name)]
    found = [name for name in found if not _MAYBE_A_TYPE.search(_words(name))] or found
    return found[0] if len(found) == 1 else next((n for n in names if _words(n) == "id"), None)


def find_id(columns: Mapping[str, pl.Series]) -> str | None:
    """The likeliest id. A wrong one would merge customers, so a doubtful column is passed over."""
    periods = {
        name: cells for name, cells in columns.items() if 1 < cells.n_unique() <= MOST_PERIODS
    }
    found = [(_doubt(name, cells, periods), name) for name, cells in columns.items()]
    return min((one for one in found if one[0] is not None), default=(None, None))[1]


def possible_ids(columns: Mapping[str, pl.Series]) -> list[str]:
    """Columns whose many values each have a few rows, and that are named or filled like ids."""
    found = []
    for name, cells in columns.items():
        counts, words = cells.drop_nulls().unique_counts().to_numpy(), _words(name)
        if len(counts) >= FEWEST_UNNAMED and 1.5 <= counts.mean() <= len(counts) / 10:
            is_named = _PERSON.fullmatch(words) or _NUMBERED.search(words)
            if (is_named or counts.max() <= 1.5 * counts.mean()) and _could_be_ids(cells):
                found.append(name)
    return found


def _doubt(name: str, cells: pl.Series, periods: Mapping[str, pl.Series]) -> int | None:
    """The place of the first sign of an id that the column shows, the surest sign first."""
    words, distinct = _words(name), cells.drop_nulls().n_unique()
    if cells.null_count() > len(cells) / 2 or _ROW_NUMBER.match(words):
        return None
    is_unique, are_many = distinct == cells.count(), distinct >= FEWEST_ROWS
    fits = are_many and _could_be_ids(cells)
    is_customer, is_person = _names_a_customer(name), fits and bool(_PERSON.fullmatch(words))
    is_named = bool(_IDENTIFIER.search(words) or (fits and _NUMBERED.search(words)))
    is_contact = fits and bool(_CONTACT.fullmatch(words))
    is_code = are_many and _holds_codes(cells)
    is_hinted = is_customer or is_person or is_named or is_contact or is_code
    repeats = are_many and cells.count() >= 1.5 * distinct
    # With nothing else to go by, the periods must be times: any full grid recurs in the same way.
    is_plain = repeats and fits and distinct >= FEWEST_UNNAMED
    recurs = repeats and _recurs_once_a_period(
        cells,
        periods.values()
        if is_hinted or _holds_long_numbers(cells)
        else (one for title, one in periods.items() if is_plain and _is_time(title, one)),
    )
    has_few_rows_each = is_unique or distinct**2 >= 10 * cells.count()
    signs = (
        is_customer and not _MAYBE_A_TYPE.search(words) and (is_unique or are_many),
        is_customer and (recurs or has_few_rows_each),
        recurs and is_person,
        recurs and is_hinted,
        recurs and _is_serial(cells),
        recurs,
        words == "id" and distinct >= 0.9 * cells.count(),
        is_unique and are_many and (is_person or is_named) and not is_contact,
        is_unique and is_code and not is_contact,
        is_unique and is_contact,
    )
    return signs.index(True) if any(signs) else None


def _could_be_ids(cells: pl.Series) -> bool:
    """Whole numbers or text, and not amounts or dates."""
    if cells.dtype != pl.String:
        return False
    some = cells.drop_nulls().head(1000)
    if some.str.contains(r"^\+?[0-9]+$").all():
        return True
    return (parse_numbers(some).is_null() & parse_times(some).is_null()).sum() >= 0.9 * len(some)


def _is_time(name: str, cells: pl.Series) -> bool:
    if cells.dtype != pl.String or _PERIOD.search(_words(name)):
        return True
    return not parse_times(cells.drop_nulls().unique()).has_nulls()


def _is_serial(cells: pl.Series) -> bool:
    numbers = cells.cast(pl.Int64, strict=False).drop_nulls().unique().to_numpy()
    return bool(len(numbers) and np.ptp(numbers) < 3 * len(numbers))


def _holds_long_numbers(cells: pl.Series) -> bool:
    return cells.dtype == pl.String and cells.head(1000).str.contains(r"^[0-9]{5,}$").all()


def _holds_codes(cells: pl.Series) -> bool:
    """Values such as C0042 or 7590-VHVEG, and not numbers, dates or prose."""
    if cells.dtype != pl.String:
        return False
    some = cells.drop_nulls().head(1000)
    is_code = (
        some.str.contains(r"^[A-Za-z0-9_-]+$")
        & some.str.contains(r"[0-9]")
        & some.str.contains(r"[A-Za-z]|^0[0-9]")
        & ~some.str.contains(
            r"^[0-9]{1,2}-?[A-Za-z]{3}-?[0-9]{2,4}$|^[0-9]{2}-[0-9]{2}-[0-9]{2,4}$"
        )
    )
    return is_code.sum() >= 0.9 * len(some)


def _recurs_once_a_period(cells: pl.Series, periods: Iterable[pl.Series]) -> bool:
    """Whether rows are stacked snapshots: one per value and period, some value in most periods."""
    most_rows = cells.drop_nulls().unique_counts().sort()[-1]
    return any(
        not pl.DataFrame({"id": cells, "period": period}).drop_nulls("id").is_duplicated().any()
        for period in periods
        if most_rows <= period.n_unique() <= 2 * most_rows
    )
