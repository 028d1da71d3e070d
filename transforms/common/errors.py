"""The faults that are not bugs. Each reaches the user as one message, with no traceback."""

from collections.abc import Iterable
from difflib import get_close_matches

MOST_LISTED = 12


class InputError(Exception):
    """The input or the settings are wrong. The message names the cause and the way out."""


class UnavailableError(InputError):
    """A database or store did not answer. Worth another try, unlike other input errors."""


def listing(values: Iterable[object]) -> str:
    """Quote values for a message, cut to a length that people read."""
    quoted = [f"'{value}'" for value in values]
    hidden = len(quoted) - MOST_LISTED
    return ", ".join(quoted[:MOST_LISTED]) + (f" and {hidden:,} more" if hidden > 0 else "")


def suggestion(wanted: str, known: Iterable[str]) -> str:
    """End a message about an unknown name with the near one, or else with all that exist."""
    by_folded = {name.casefold(): name for name in known}
    if near := get_close_matches(wanted.casefold(), by_folded, n=1):
        return f"Did you mean '{by_folded[near[0]]}'?"
    return f"Choose from {listing(by_folded.values())}."


def counted(count: int, noun: str) -> str:
    """'1 row' or '1,200 rows'."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
