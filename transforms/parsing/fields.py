"""What a job asks of a column."""

from dataclasses import dataclass
from typing import Literal

Kind = Literal["id", "key", "text", "category", "number", "weight", "time", "duration", "stored"]


@dataclass(frozen=True)
class Field:
    """A column to read, and as what. A blank cell is null in every kind.

    id: String, exact. text: String. category: Enum of the sorted canonical spellings.
    number: finite Float64. weight: a number that is not negative. time: Datetime, us, UTC.
    duration: Float64 seconds. stored: as the file has it.
    key: an id, but Int64 where every file holds integers, which are far quicker to number.
    """

    column: str
    kind: Kind
    blank_words: tuple[str, ...] = ()
    """Lower-case words that also mean blank in this column."""
    convention: str | None = None
    """The decimal mark or date order to go by, if no option and no other cell of it gives one."""
    first_year: int | None = None
    """The first of the hundred years that two digits stand for. Default: 1969."""
    infinite_is_blank: bool = False
    """Whether an infinite number is blank and counted, and not a fault of its row."""
