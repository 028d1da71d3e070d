"""Where the table is among rows of cells: below any titles, and with or without a header."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from statistics import median_low
from types import MappingProxyType
from typing import NamedTuple

from liftmark.transforms.common.errors import InputError, counted
from liftmark.transforms.common.text import MISSING_WORDS, folded

MOST_COLUMNS = 10_000
SAMPLE_ROWS = 200
MOST_TITLE_ROWS = 50
FEWEST_ROWS_UNDER_UNITS = 10
_FIGURE = re.compile(r"[-+$€£(]?[.,]?[0-9][0-9.,:/ TZeE+-]*[%)]?")
_UNIT = re.compile(
    r"[^\w\s]*[%€$£¥°#‰][a-z]?|[(\[].*[)\]]|.*\bin (%|eur|usd)|[01]/[01]|y(es)?/no?|yyyy.*"
    r"|text|str(ing)?|(var)?char.*|flag|bool(ean)?|int(eger)?[0-9]*|float[0-9]*|double|num(ber|eric)"
    r"|date|units?|pcs|count|percent|eur|usd|gbp|chf|[km]?[gm]|min|(year|month|week|day|hour)s"
)

Cells = Sequence[str]


class Layout(NamedTuple):
    skipped: int
    """How many rows stand above the first row of data, the header among them."""
    header: list[str] | None
    columns: list[str]
    """A name for each column, empty where it has none."""
    has_units: bool = False
    """Whether the row under the header describes the columns too."""
    notes: Mapping[str, str] = MappingProxyType({})
    """Warnings of a row that could be either header or data, by the name of their check."""


def shown(cells: Cells) -> str:
    return repr(",".join(cells)[:100])


def is_empty(cells: Cells) -> bool:
    return not "".join(cells).strip(" ")


def filled_width(cells: Cells) -> int:
    """The number of cells up to the last one that holds something."""
    return next((n for n in range(len(cells), 0, -1) if cells[n - 1].strip()), 0)


def usual_width(rows: Iterable[Cells]) -> int:
    """The number of cells that most rows have. In a tie the later wins, as titles come first."""
    widths = Counter(reversed([len(row) for row in rows if not is_empty(row)]))
    return max(widths, key=widths.__getitem__, default=0)


def looks_like_data(cells: Cells) -> bool:
    return any(map(is_figure, cells))


def is_figure(cell: str) -> bool:
    return bool(_FIGURE.fullmatch(cell.strip()))


def is_figure_or_missing(cell: str) -> bool:
    return is_figure(cell) or folded(cell) in MISSING_WORDS


def check_width(name: str, width: int) -> None:
    if width > MOST_COLUMNS:
        raise InputError(f"{name} has more than {MOST_COLUMNS:,} columns, which is the limit.")


def find_layout(rows: Sequence[Cells], name: str, given: Sequence[str]) -> Layout:
    """Lay out a table from its first rows. `given` names the columns if it has no header."""
    if all(map(is_empty, rows)):
        raise InputError(f"{name} is empty.")
    top = first_row(rows)
    first = [cell.strip() for cell in rows[top]]
    usual = usual_width(rows[top:])
    check_width(name, len(first))
    width = max(filled_width(first), min(len(first), usual))
    header = _padded(first, width)
    if len(set(map(folded, given)) & set(map(folded, first))) >= min(2, len(given)):
        return _under_header(Layout(top + 1, header, header), rows[top + 1 :])
    if len(given) > usual:
        raise InputError(
            f"--columns gives {len(given)} names, but {name} has {counted(usual, 'column')}. "
            "If it is split in the wrong places, pass --delimiter."
        )
    if _heads_figures(first, rows[top + 1 :]):
        note = (
            f"the row {shown(first)} was taken as a header, as it has words above figures. If it "
            f"is data, put a line with the names {shown(given)} above it."
        )
        columns = _padded(given, max(width, len(given)))
        return Layout(top + 1, header, columns, notes={"row_as_header": note})
    # With no header to go by, a row of the table's width is data, however little it holds.
    top = next((n for n in range(top) if len(rows[n]) > 1 and not is_empty(rows[n])), top)
    return Layout(top, None, _padded(given, usual))


def first_row(rows: Sequence[Cells]) -> int:
    """The first row of the table. Titles stand above it, and fill few of its columns."""
    places = [place for place, row in enumerate(rows) if not is_empty(row)]
    usual = usual_width(rows)
    body = [rows[place] for place in places if len(rows[place]) == usual]
    fullest, reach = max(map(_filled, body)), max(map(filled_width, body))
    leading = [n for n in places[:MOST_TITLE_ROWS] if not _is_comment(rows, n, usual)] or places
    leading = _below_titles(rows, leading)
    reaching = [n for n in leading if filled_width(rows[n]) >= reach]
    typical = median_low(map(_filled, body))
    full = [n for n in leading if _filled(rows[n]) > fullest / 2 or _filled(rows[n]) >= typical > 1]
    if reaching and not looks_like_data(words := rows[top := reaching[0]]):
        # Under a row as full as the data, this may be a row with a remark past the last name.
        above = sum(_filled(rows[n]) >= typical for n in leading if n < top)
        is_first = not above or (above < 3 and _heads_figures(words, rows[top + 1 :]))
        # Among rows of words alone, a header that lacks its last name is still the header.
        is_header = any(looks_like_data(row) for row in body if row is not words)
        if _filled(words) > 1 and is_header and is_first:
            return top
    return min([*full, *reaching], default=leading[0])


def _is_comment(rows: Sequence[Cells], place: int, width: int) -> bool:
    """A row such as "# of calls,churn" right above the data is its header."""
    if not rows[place][0].startswith("# "):
        return False
    below = rows[place + 1] if place + 1 < len(rows) else []
    return not (
        len(rows[place]) == len(below) == width
        and looks_like_data(below)
        and not looks_like_data(rows[place])
        and not below[0].startswith("#")
    )


def _below_titles(rows: Sequence[Cells], places: list[int]) -> list[int]:
    """Pass over rows such as "Owner,Bob", if an empty row parts them from a header."""
    for count, (above, place) in enumerate(pairwise(places), 1):
        if _filled(rows[above]) > 2 or is_figure(rows[above][0]):
            break
        if (
            is_empty(rows[place - 1])
            and place + 1 in places
            and list(map(folded, rows[place])) not in [list(map(folded, r)) for r in rows[:place]]
            and _filled(rows[place]) > 1
            and _heads_figures(rows[place], rows[place + 1 :])
        ):
            return places[count:]
    return places


def _under_header(layout: Layout, rows: Sequence[Cells]) -> Layout:
    """Words above columns of figures are units if one is a unit. Else they may well be data."""
    if len(rows) <= FEWEST_ROWS_UNDER_UNITS or _heads_figures(rows[0], rows[1:]) < 2:
        return layout
    if any(_UNIT.fullmatch(folded(cell)) for cell in rows[0]):
        return layout._replace(has_units=True)
    note = (
        f"the row {shown(rows[0])} was read as data, though it has words above figures. If it is "
        "a second header, remove it."
    )
    return layout._replace(notes={"words_as_data": note})


def _filled(cells: Cells) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def _padded(names: Cells, width: int) -> list[str]:
    return [*names, *[""] * width][:width]


def _heads_figures(first: Cells, below: Sequence[Cells]) -> int:
    """How many columns of figures a row of words stands above, as a header does."""
    rows = [row for row in below if len(row) >= len(first) and not is_empty(row)]
    if not rows or looks_like_data(first) or (len(first) == 1 and "id" not in folded(first[0])):
        return 0
    return sum(
        not re.search(r"[0-9]", word)
        and folded(word) not in MISSING_WORDS
        and all(is_figure(row[place]) for row in rows)
        for place, word in enumerate(first)
    )
