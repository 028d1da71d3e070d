"""Reading one column of one source as a kind of value.

Most cells can be read alone. Where one cannot, as with 1,234, the whole column is asked, once, so
that no answer depends on the order of rows or on where a batch ends.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Protocol

import polars as pl

from liftmark.transforms.common import text
from liftmark.transforms.common.errors import InputError
from liftmark.transforms.common.findings import Finding
from liftmark.transforms.parsing import doubts, numbers, times
from liftmark.transforms.parsing.centuries import in_century
from liftmark.transforms.parsing.conventions import DATE_ORDER, DECIMAL_MARK, Convention
from liftmark.transforms.parsing.durations import parse_durations
from liftmark.transforms.parsing.fields import Field, Kind
from liftmark.transforms.parsing.readings import Choice
from liftmark.transforms.parsing.source import Source

GLANCE_ROWS = 5000
_SHARE = r"%\)?$|^-?0*([.,][0-9]+)?$"
"""A percentage, or a number below 1, which means the same beside one."""


class ParsingOptions(Protocol):
    """The settings that parsing reads."""

    @property
    def decimal(self) -> str | None: ...
    @property
    def date_order(self) -> str | None: ...


class Fault(NamedTuple):
    rows: pl.Series
    """True for each cell of a batch that cannot be read."""
    reason: str


class Read(NamedTuple):
    values: pl.Series
    faults: Sequence[Fault] = ()


@dataclass(eq=False)
class ColumnParser:
    source: Source
    position: int
    settings: ParsingOptions
    namesakes: Callable[[], Sequence["ColumnParser"]]
    """The column of this name in each file of the dataset."""

    def __post_init__(self) -> None:
        self.name = self.source.columns[self.position]
        self.dtype = self.source.dtypes[self.position]
        self.labels = self.source.value_labels.get(self.position, {})
        self.decisions: dict[str, str] = {}
        self.doubts: set[Finding] = set()
        self._called = f"'{self.name}' in {self.source.name}"
        self._evidence: dict[Convention, set[Choice]] = {}
        self._fits: dict[str, bool] = {}
        self._counted: set[object] = set()
        if (
            self.dtype.is_nested()
            or self.dtype.is_extension()
            or self.dtype in (pl.Object, pl.Binary)
        ):
            raise InputError(
                f"Column '{self.name}' of {self.source.name} holds {self.dtype} values. "
                "Liftmark reads text, numbers, true or false, and times. Convert it to one of them."
            )

    def read(self, field: Field, cells: pl.Series) -> Read:
        if field.blank_words and cells.dtype == pl.String:
            is_blank = cells.str.strip_chars().str.to_lowercase().is_in(field.blank_words)
            cells = cells.set(is_blank.fill_null(False), None)
        if field.kind in ("id", "key"):
            return self.read_id(cells)
        if field.kind == "text":
            return self.read_text(cells)
        if field.kind == "time":
            return self.read_time(cells, field.convention, field.first_year)
        if field.kind == "duration":
            return _read_duration(cells, field.convention)
        values, faults = self.read_number(cells, field.convention)
        if not values.is_finite().all():
            if not field.infinite_is_blank:
                faults = [*faults, Fault(values.is_infinite(), "is infinite")]
            elif values.is_infinite().any():
                self._count_blanks("infinite", _is_infinite)
            values = values.set(~values.is_finite().fill_null(True), None)
        if field.kind == "weight":
            faults = [*faults, Fault(values < 0, "is a negative weight")]
        return Read(values, faults)

    @property
    def native_kind(self) -> Kind | None:
        dtype = self.dtype
        if dtype == pl.Null or (dtype == pl.String and self.source.is_text):
            return None
        if self.is_labelled or dtype in (pl.Boolean, pl.Categorical, pl.Enum):
            return "category"
        if dtype.is_numeric():
            return "number"
        return "time" if dtype in (pl.Date, pl.Datetime) else "text"

    def read_text(self, cells: pl.Series) -> Read:
        if self.labels:
            return Read(self.read_id(cells).values.replace(self.labels))
        return Read(text.spelled(cells))

    def read_id(self, cells: pl.Series) -> Read:
        if cells.dtype.is_float() or cells.dtype.is_decimal():
            if self._is_whole:
                return Read(cells.cast(pl.Int128, strict=False).cast(pl.String))
            return Read(text.spelled(cells))
        ids = text.spelled(cells)
        if cells.dtype.is_integer():
            return Read(ids)
        faults = []
        if len(rounded := ids.head(GLANCE_ROWS).str.extract(text.ROUNDED_ID).drop_nulls()):
            self.doubts.add(doubts.rounded_ids(self._called, rounded[0]))
            reason = "is an id that a spreadsheet has rounded, so that several may have become one"
            faults.append(Fault(ids.is_in(self._repeated_rounded_ids.implode()), reason))
        # Among numbers, NA is no id, but what R writes for none.
        may_be_numbers = self._fits.get(text.WHOLE_NUMBER, True)
        if may_be_numbers and text.has_missing_word(ids) and self._holds_only(text.WHOLE_NUMBER):
            ids = text.without_missing_words(ids)
        ids = text.without_database_nulls(ids)
        first = str(ids.first(ignore_nulls=True))
        if re.match(text.WHOLE_DECIMAL, first) and self._holds_only(text.WHOLE_DECIMAL):
            return Read(ids.str.strip_chars_end("0").str.head(-1))
        if first[0].isdigit() and len(odd := text.float_spellings(ids)) and self._split_id:
            # 1.0 beside 1 could be two versions, while 17850.0 went through a float column.
            are_joined = len(self._split_id[1]) > 1 and self._holds_only(text.ANY_WHOLE_NUMBER)
            self.doubts.add(doubts.split_ids(self._called, *self._split_id, are_joined))
            ids = ids.replace(odd, _as_whole(odd)) if are_joined else ids
        return Read(ids, faults)

    def read_number(self, cells: pl.Series, expected: str | None = None) -> Read:
        faults = []
        if cells.dtype.is_numeric() or cells.dtype == pl.Boolean:
            values = numbers.widened(cells)
        elif (plain := self._plain_numbers(cells, expected)) is not None:
            values = plain
        else:
            cells = text.spelled(cells)
            values = self._settled(cells, DECIMAL_MARK, expected)
            faults.append(Fault(_unread(cells, values), "is not a number"))
            if cells.str.ends_with("%").any() and not self._holds_only(_SHARE):
                raise InputError(
                    f"{self._called} has numbers with and without a percent sign, so 80 could be "
                    "80 or 80%. Write them all in one way."
                )
        return Read(values, faults)

    def read_time(
        self, cells: pl.Series, expected: str | None = None, first_year: int | None = None
    ) -> Read:
        if cells.dtype in (pl.Date, pl.Datetime):
            return Read(times.typed_times(cells))
        if cells.dtype.is_numeric():
            cells = cells.cast(pl.Float64).fill_nan(None)
            values = times.counted_times(cells, *self._range)
            return Read(values, [Fault(cells.is_not_null() & values.is_null(), "is not a time")])
        cells = text.spelled(cells)
        if (plain := times.plain_times(cells)) is not None:
            return Read(plain)
        if (is_zero := _is_zero_date(cells)).any():
            self._count_blanks(f"'{cells.filter(is_zero)[0]}'", _is_zero_date)
            cells = cells.set(is_zero, None)
        counts = cells.cast(pl.Float64, strict=False).fill_nan(None)
        values = times.counted_times(counts, *self._range if counts.count() else (0, 0))
        if counts.count() < cells.count():
            values = values.fill_null(self._settled(cells, DATE_ORDER, expected))
            if first_year:
                values = in_century(values, cells, first_year)
        return Read(values, [Fault(_unread(cells, values), "is not a date or time")])

    @property
    def is_labelled(self) -> bool:
        """Whether every code has a label. A measure may have one too, say for 99, "unknown"."""
        if not self.labels:
            return False
        codes = (self.read_id(cells).values for cells in self.cells())
        return all(batch.is_in(list(self.labels)).all() for batch in codes)

    def cells(self) -> Iterator[pl.Series]:
        return self.source.values(self.position)

    def conventions(self) -> set[str]:
        """The decimal marks or date orders that the column was read by, or that its values need."""
        if self.dtype != pl.String:
            return set()
        glance = text.spelled(next(self.cells())).drop_nulls().head(GLANCE_ROWS)
        convention = max(DECIMAL_MARK, DATE_ORDER, key=lambda one: one.read(glance).merged.count())
        chosen = getattr(self.settings, convention.setting) or self.decisions.get(
            convention.setting
        )
        if chosen:
            return {chosen}
        return {convention.choices[choice] for choice in self._own_evidence(convention)}

    def _plain_numbers(self, cells: pl.Series, expected: str | None) -> pl.Series | None:
        if cells.dtype != pl.String or self.settings.decimal == ",":
            return None
        return numbers.plain_numbers(cells, lambda: self._has_decimal_point(expected))

    def _has_decimal_point(self, expected: str | None) -> bool:
        if self.settings.decimal == ".":
            return True
        if has_point := self._asked(DECIMAL_MARK, expected) == {0}:
            self.decisions[DECIMAL_MARK.setting] = "."
        return has_point

    @cached_property
    def _is_whole(self) -> bool:
        values = (cells.cast(pl.Float64).drop_nans() for cells in self.cells())
        return all((cells % 1 == 0).all() for cells in values)

    @cached_property
    def _split_id(self) -> tuple[str, str] | None:
        """An id such as 1e+05, and the same number as another row spells it."""
        odd = pl.concat(text.float_spellings(text.spelled(cells)) for cells in self.cells())
        whole = _as_whole(odd)
        for column in self.namesakes():
            for cells in column.cells():
                if len(
                    both := (whole.is_in(text.spelled(cells).implode()) & (whole != odd)).arg_true()
                ):
                    longest = both[whole.gather(both).str.len_bytes().arg_max() or 0]
                    return odd[longest], whole[longest]
        return None

    @cached_property
    def _repeated_rounded_ids(self) -> pl.Series:
        found = (text.spelled(cells).str.extract(text.ROUNDED_ID) for cells in self.cells())
        rounded = pl.concat(ids.drop_nulls() for ids in found)
        # R's 1.5e+07 is exact. A spreadsheet keeps five decimals, and writes a capital E.
        return rounded.filter(rounded.is_duplicated() & rounded.str.contains("[0-9]{3}E")).unique()

    def _holds_only(self, pattern: str) -> bool:
        """Whether every cell fits the pattern or says that it is missing, and some cell fits."""
        if pattern not in self._fits:
            self._fits[pattern] = text.holds_only(map(text.spelled, self.cells()), pattern)
        return self._fits[pattern]

    @cached_property
    def _own_range(self) -> tuple[float, ...]:
        return times.number_range(self.cells())

    @cached_property
    def _range_in_all_files(self) -> tuple[float, ...]:
        ends = [end for column in self.namesakes() for end in column._own_range]
        return min(ends, default=0), max(ends, default=0)

    @property
    def _range(self) -> tuple[float, ...]:
        """One file's part of a counter could pass for years."""
        whole = self.namesakes()[0]._range_in_all_files
        return whole if times.is_counter(*whole) else self._own_range or (0, 0)

    def _count_blanks(self, what: str, is_such: Callable[[pl.Series], pl.Series]) -> None:
        """Once for all files, however often they are read."""
        first = self.namesakes()[0]
        if is_such not in first._counted:
            first._counted.add(is_such)
            count = sum(int(is_such(c).sum()) for one in self.namesakes() for c in one.cells())
            first.doubts.add(doubts.read_as_blank(self.name, what, count))

    def _settled(self, cells: pl.Series, convention: Convention, expected: str | None) -> pl.Series:
        readings = convention.read(cells)
        if given := getattr(self.settings, convention.setting):
            return readings[convention.choices.index(given)]
        if not (ambiguous := readings.ambiguous).any():
            return readings.merged
        evidence = self._asked(convention, expected)
        if len(evidence) != 1:
            raise self._ambiguity(convention, mixed=bool(evidence))
        (choice,) = evidence
        self.decisions[convention.setting] = convention.choices[choice]
        return readings[choice].zip_with(ambiguous, readings.merged)

    def _asked(self, convention: Convention, expected: str | None) -> set[Choice]:
        """Ask this column, the job, the file's other columns, and this column in other files."""
        if evidence := self._own_evidence(convention):
            return evidence
        if expected in convention.choices:
            return {0 if expected == convention.choices[0] else 1}
        if convention is DECIMAL_MARK and self.source.delimiter and len(self._marks_in_file) == 1:
            return self._marks_in_file
        if evidence := set().union(*(c._own_evidence(convention) for c in self.namesakes())):
            return evidence
        # Programs that group thousands with points put semicolons between fields.
        is_plain = convention is DECIMAL_MARK and self.source.delimiter != ";"
        if not (is_plain and self._holds_only(r"^[^,]*$")):
            return set()
        if not self._holds_only(r"\."):
            # No program writes both 1.250 and 800 if the point is its decimal mark.
            if any(
                text.spelled(cells).str.contains(r"\.[0-9]{2}0$").any() for cells in self.cells()
            ):
                return set()
            self.doubts.add(doubts.assumed_point(self._called))
        return {0}

    def _own_evidence(self, convention: Convention) -> set[Choice]:
        if convention not in self._evidence:
            found = (convention.evidence(text.spelled(cells)) for cells in self.cells())
            self._evidence[convention] = set().union(*found if self.dtype == pl.String else [])
        return self._evidence[convention]

    @cached_property
    def _marks_in_file(self) -> set[Choice]:
        """The decimal marks that the file's columns of numbers need."""
        marks: set[Choice] = set()
        for position, dtype in enumerate(self.source.dtypes):
            if dtype == pl.String:
                marks |= numbers.marks_needed(map(text.spelled, self.source.values(position)))
        return marks

    def _ambiguity(self, convention: Convention, mixed: bool) -> InputError:
        start = 0
        for cells in map(text.spelled, self.cells()):
            if len(rows := convention.read(cells).ambiguous.arg_true()):
                break
            start += len(cells)
        place = self.source.place(self.source.lines([start + rows[0]])[0], self.name)
        why = "Other values go both ways" if mixed else "No other value settles it"
        return InputError(
            f"{place}: '{cells[rows[0]]}' is ambiguous: it could have {convention.doubt}. "
            f"{why}, so pass {convention.options}."
        )


def _as_whole(ids: pl.Series) -> pl.Series:
    """Without going through a float, where the digits are all there."""
    exact = ids.str.extract(text.WHOLE_DECIMAL)
    counted = numbers.parse_numbers(ids).cast(pl.Int64, strict=False).cast(pl.String)
    return exact.fill_null(counted).fill_null(ids)


def _read_duration(cells: pl.Series, convention: str | None) -> Read:
    if cells.dtype == pl.Duration:
        return Read(cells.dt.total_seconds(fractional=True))
    cells = text.spelled(cells)
    values = parse_durations(cells, convention)
    return Read(values, [Fault(_unread(cells, values), "is not a length of time")])


def _is_infinite(cells: pl.Series) -> pl.Series:
    values = cells if cells.dtype.is_float() else numbers.parse_numbers(text.spelled(cells))
    return values.is_infinite()


def _is_zero_date(cells: pl.Series) -> pl.Series:
    return text.spelled(cells).str.contains(times.ZERO_DATE).fill_null(False)


def _unread(cells: pl.Series, values: pl.Series) -> pl.Series:
    """The cells that gave no value, and do not say that they are missing."""
    failed = values.is_null() & cells.is_not_null()
    rows = failed.arg_true()
    return failed.scatter(rows, ~text.is_missing_word(cells.gather(rows))) if len(rows) else failed
