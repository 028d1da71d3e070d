"""Which of a label's values is the positive one."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass

import polars as pl

from liftmark.transforms.common.errors import InputError, listing
from liftmark.transforms.common.text import MISSING_WORDS, folded

CONVENTIONAL_PAIRS = (
    ("1", "0"),
    ("1", "-1"),
    ("t", "f"),
    ("yes", "no"),
    ("y", "n"),
    ("p", "n"),
    ("pos", "neg"),
    ("positive", "negative"),
    ("是", "否"),
    ("ja", "nein"),
    ("ja", "nee"),
    ("oui", "non"),
    ("sí", "no"),
    ("si", "no"),
    ("sim", "não"),
    ("wahr", "falsch"),
    ("vrai", "faux"),
)
_TRUTH_VALUES = {"true": "1", "false": "0"}


@dataclass(frozen=True)
class Labels:
    positive: str
    negatives: tuple[str, ...]

    def is_positive(self, labels: pl.Series) -> pl.Series:
        """Classify an Enum column of labels. A blank, or a value of neither class, gives null."""
        assert isinstance(labels.dtype, pl.Enum)
        classes = [self.class_of(value) for value in labels.dtype.categories]
        if classes.count(True) == 1 and None not in classes:
            return labels.to_physical() == classes.index(True)
        return pl.Series(classes, dtype=pl.Boolean).gather(labels.to_physical())

    @property
    def values(self) -> tuple[str, ...]:
        return (self.positive, *self.negatives)

    @property
    def are_codes(self) -> bool:
        """Whether predicted labels would be numbers, and yet not the scores 1 and 0."""
        meanings = [_meaning(value) for value in self.values]
        return meanings != ["1", "0"] and all(one.lstrip("-").isdigit() for one in meanings)

    @property
    def positive_is_lower(self) -> bool:
        """Whether the positive value is the 0 or the no, so that as a score it would rank last."""
        positive, *negatives = map(_meaning, self.values)
        if all(one.lstrip("-").isdigit() for one in (positive, *negatives)):
            return all(int(positive) < int(one) for one in negatives)
        return any((one, positive) in CONVENTIONAL_PAIRS for one in negatives)

    def class_of(self, value: str) -> bool | None:
        if _meaning(value) == _meaning(self.positive):
            return True
        return False if _meaning(value) in map(_meaning, self.negatives) else None


def _meaning(value: str) -> str:
    """One spelling for values that differ in case, spaces or a trailing .0, and for true and 1."""
    word = folded(value).removesuffix(".")
    with suppress(ValueError, OverflowError):
        if (number := float(word.replace(",", "."))) == int(number):
            return str(int(number))
    return _TRUTH_VALUES.get(word, word)


def distinct_labels(values: Sequence[str]) -> list[str]:
    return sorted({_meaning(value): value for value in values}.values())


def are_conventional(values: Collection[str]) -> bool:
    return any(set(map(_meaning, values)) <= set(pair) for pair in CONVENTIONAL_PAIRS)


def blank_labels(found: Collection[str], classes: Collection[str]) -> list[str]:
    """The values such as NA that stand for no label. `classes` are known to be labels.

    Beside a single word of no conventional pair, as None is beside Churn, such a value is a class.
    """
    known = set(map(_meaning, classes))
    blanks = [one for one in found if folded(one) in MISSING_WORDS and _meaning(one) not in known]
    others = known | {_meaning(one) for one in found if one not in blanks}
    are_numbers = all(one.lstrip("-").isdigit() for one in others)
    return blanks if len(others) > 1 or are_numbers or are_conventional(others) else []


def settle_labels(
    found: Sequence[str], positive: str | None, negative: Sequence[str], column: str
) -> Labels:
    """Settle the classes from a label's distinct values, or say which option would."""
    if not found:
        raise InputError(f"The label column '{column}' is blank in every row.")
    spelled = {_meaning(value): value for value in reversed(found)}
    has = f"The label column '{column}' has {listing(found)}"
    negatives = {_meaning(value) for value in negative}
    others = spelled.keys() - negatives
    if negatives and not negatives & spelled.keys() and len(spelled) > 1:
        raise InputError(f"{has}, and --negative {listing(negative)} matches none of them.")
    if positive is not None:
        chosen = _meaning(positive)
        if chosen in negatives:
            raise InputError(f"'{positive}' cannot be both --positive and --negative.")
        if chosen not in spelled:
            raise InputError(f"{has}, and --positive '{positive}' matches none of them.")
    elif negatives and len(others) == 1:
        (chosen,) = others
    else:
        chosen = _conventional_positive(set(spelled), has)
        if chosen in negatives:
            raise InputError(f"{has}. Say which is positive with --positive.")
    rest = [value for meaning, value in reversed(spelled.items()) if meaning != chosen]
    if not negatives and len(rest) > 1:
        raise InputError(f"{has}, which is more than two. Name the negative ones with --negative.")
    if negatives:
        rest = [spelled.get(_meaning(value), value) for value in negative]
    # With no negative row, a model may still predict the conventional opposite.
    opposites = [no for yes, no in CONVENTIONAL_PAIRS if yes == chosen]
    return Labels(spelled.get(chosen, chosen), tuple(rest or opposites))


def _conventional_positive(meanings: set[str], has: str) -> str:
    for positive, negative in CONVENTIONAL_PAIRS:
        if meanings <= {positive, negative}:
            return positive
    if len(meanings) > 2:
        raise InputError(
            f"{has}, which is more than two. "
            "Name the positive one with --positive, and the negative ones with --negative."
        )
    raise InputError(f"{has}. Say which is positive with --positive.")
