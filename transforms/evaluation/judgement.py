"""What a review's figures mean. The verdict, the checks and the gates all put this into words."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple

from liftmark.transforms.evaluation.metrics import Z_95
from liftmark.transforms.evaluation.roles import Roles

LARGE_FALL = 0.05
LEAST_DECAY = 0.02

Row = dict[str, Any]


def against_chance(row: Row) -> Literal["below", "within", "above"]:
    """Where a row's AUC lies, going by its interval if it has one."""
    low, high = (row["auc"] if row[end] is None else row[end] for end in ("auc_low", "auc_high"))
    return "below" if high < 0.5 else "above" if low > 0.5 else "within"


class Fall(NamedTuple):
    """One model's AUC on two partitions."""

    before: Row
    after: Row

    @property
    def size(self) -> float:
        return float(self.before["auc"] - self.after["auc"])

    @property
    def is_clear(self) -> bool:
        widths = [(row["auc_high"] or 1) - (row["auc_low"] or 0) for row in self]
        return bool(self.size > Z_95 * sum((width / (2 * Z_95)) ** 2 for width in widths) ** 0.5)


class Match(NamedTuple):
    """Two models that scored different rows, with their AUCs on those that both did."""

    model: str
    rival: str
    row_count: int
    auc: float | None
    rival_auc: float | None

    def turned(self) -> "Match":
        return Match(self.rival, self.model, self.row_count, self.rival_auc, self.auc)


@dataclass(frozen=True)
class Judgement:
    rows: Sequence[Row]
    """Those of `evaluation`."""
    roles: Roles
    matches: Sequence[Match] = ()
    """On `partition`."""
    selected: Collection[str] = ()

    @cached_property
    def cells(self) -> dict[tuple[str, str], Row]:
        return {(row["model"], row["partition"]): row for row in self.rows}

    @cached_property
    def partition(self) -> str:
        """The partition that has the last word, among those with an AUC."""
        rows = [row for row in self.rows if row["model"] in self.selected] or self.rows
        measured = {row["partition"] for row in rows if row["auc"] is not None}
        return max(reversed(self.roles.by_authority), key=measured.__contains__)

    @cached_property
    def models(self) -> list[str]:
        """Any selected model, then the others by how few beat them on the rows that they share."""
        aucs = self._aucs
        return sorted(
            dict.fromkeys(row["model"] for row in self.rows),
            key=lambda m: (
                m not in self.selected,
                m not in self._ranked,
                m not in aucs,
                self._losses[m],
                -aucs.get(m, 0),
            ),
        )

    @cached_property
    def ranked(self) -> list[str]:
        """The `models` without those that are clearly below chance, and so may just be reversed."""
        return [model for model in self.models if model in self._ranked]

    @property
    def model(self) -> str:
        return self.models[0]

    @property
    def row(self) -> Row:
        return self.cells[self.model, self.partition]

    @property
    def is_best(self) -> bool:
        """Whether the first model can be compared with each other one, and none beats it."""
        own = (self.match(self.model, rival) for rival in self._aucs if rival in self._ranked)
        return not self._losses[self.model] and all(m is None or m.auc is not None for m in own)

    def match(self, model: str, rival: str) -> Match | None:
        """None if the two scored the same rows."""
        return self._matches.get((model, rival))

    def from_training(self, row: Row) -> Fall | None:
        """The fall from the model's largest training partition."""
        trained = self._measured(row["model"], self.roles.named("training")[::-1])
        before = max(trained, key=lambda one: one["row_count"], default=None)
        return Fall(before, row) if before and before is not row else None

    def overfitting(self) -> Iterator[Fall]:
        """Large falls from training to testing rows of the same time."""
        for row in self.rows:
            is_in_time = row["role"] == "testing" and row["partition"] not in self.roles.later
            fall = is_in_time and row["auc"] is not None and self.from_training(row)
            if fall and fall.size > LARGE_FALL:
                yield fall

    def decay(self, row: Row) -> Fall | None:
        """The fall to a partition from a later time, if it is worth telling."""
        if row["auc"] is None or row["partition"] not in self.roles.later:
            return None
        earlier = self._measured(row["model"], self.roles.before(row["partition"]))
        if not earlier:
            return None
        fall = Fall(earlier[0], row)
        if fall.is_clear:
            return fall if fall.size > LEAST_DECAY else None
        return fall if fall.size > LARGE_FALL and row["role"] == "testing" else None

    def _measured(self, model: str, partitions: Sequence[str]) -> list[Row]:
        rows = (self.cells[model, partition] for partition in partitions)
        return [row for row in rows if row["auc"] is not None]

    @cached_property
    def _aucs(self) -> dict[str, float]:
        here = (row for row in self.rows if row["partition"] == self.partition)
        return {row["model"]: row["auc"] for row in here if row["auc"] is not None}

    @cached_property
    def _ranked(self) -> set[str]:
        aucs = self._aucs
        return {
            *self.selected,
            *(m for m in aucs if against_chance(self.cells[m, self.partition]) != "below"),
        }

    @cached_property
    def _matches(self) -> dict[tuple[str, str], Match]:
        return {(m.model, m.rival): m for one in self.matches for m in (one, one.turned())}

    @cached_property
    def _losses(self) -> Counter[str]:
        def loses(model: str, rival: str) -> bool:
            if match := self.match(model, rival):
                return (match.auc or 0) < (match.rival_auc or 0)
            return self._aucs[model] < self._aucs[rival]

        rivals = self._ranked & self._aucs.keys()
        return Counter(a for a in self._aucs for b in rivals if loses(a, b))
