"""Which partitions are for training, validation and testing, and which come later in time."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from liftmark.transforms.common.errors import InputError, suggestion
from liftmark.transforms.common.partitions import OUT_OF_TIME, USUAL_NAMES
from liftmark.transforms.common.text import folded
from liftmark.transforms.parsing.ordering import NameOrder, name_order


@dataclass(frozen=True)
class Roles:
    of: Mapping[str, str | None]
    """Each partition's role."""
    order: NameOrder

    @classmethod
    def recorded(cls, roles: Mapping[str, str | None], date_order: str | None) -> Self:
        return cls(roles, name_order(list(roles), date_order))

    def named(self, role: str | None) -> list[str]:
        return [partition for partition in self.order.names if self.of[partition] == role]

    @cached_property
    def series(self) -> tuple[str, ...]:
        """The partitions that run through time. Two with no date may be any kind of split."""
        periods = self.order.periods
        return periods if len(periods) >= (2 if self.order.starts else 3) else ()

    @cached_property
    def later(self) -> list[str]:
        """The partitions that show how a model does as time passes."""
        later, has_past = [], False
        for name in self.series:
            role = self.of[name]
            if has_past and (role == "testing" or (role is None and name == self.series[-1])):
                later.append(name)
            # Codes such as 1, 2 and 3 for the three roles say nothing of time.
            has_past |= bool(self.order.starts) or role in ("testing", None)
        out_of_time = (n for n in self.named("testing") if re.search(OUT_OF_TIME, n.lower()))
        return list(dict.fromkeys([*later, *out_of_time]))

    def before(self, partition: str) -> list[str]:
        """What a later partition is set against, the fairest first."""
        periods = self.series[: self.series.index(partition)] if partition in self.series else ()
        held_out = [*self.named("testing"), *self.named("validation")]
        unseen = [name for name in periods if self.of[name] is None]
        names = (*held_out, *unseen, *self.named("training"))
        return [name for name in names if name not in self.later or name in periods]

    @cached_property
    def judged(self) -> list[str]:
        """The testing partitions, then the latest period unless one was named; or the only one."""
        if len(self.of) == 1:
            return list(self.of)
        testing = sorted(self.named("testing"), key=self.later.__contains__)
        if set(testing) & set(self.series):
            return testing
        return [*testing, *(name for name in self.series[-1:] if self.of[name] is None)]

    @cached_property
    def by_authority(self) -> list[str]:
        """All partitions, from the one that flatters a model most to the one that judges it."""
        roles = ("training", None, "validation")
        others = [name for role in roles for name in self.named(role) if name not in self.judged]
        return [*others, *self.judged]

    @property
    def for_tuning(self) -> list[str]:
        """The partitions that something may be fitted on, best first."""
        return [*self.named("validation"), *self.named("training")]

    def counterpart(self, partition: str, earlier: "Roles") -> str | None:
        """The partition of an earlier run that this one follows on from, even if it is renamed."""
        namesakes = [name for name in earlier.of if folded(name) == folded(partition)]
        if not namesakes and partition in self.judged:
            namesakes = earlier.judged
        return namesakes[-1] if namesakes else None


def partition_roles(
    names: Sequence[str],
    training: str | None = None,
    validation: str | None = None,
    testing: str | None = None,
    date_order: str | None = None,
) -> Roles:
    """Recognise roles by name, except for those that the user named."""
    given = {"training": training, "validation": validation, "testing": testing}
    roles: dict[str, str | None] = {}
    for name in names:
        matches = [role for role, usual in USUAL_NAMES.items() if re.search(usual, name.lower())]
        if re.search(OUT_OF_TIME, name.lower()):
            matches = ["testing"]
        roles[name] = matches[0] if len(matches) == 1 and not given[matches[0]] else None
    by_folded = {folded(name): name for name in names}
    named: dict[str, str] = {}
    for role, wanted in given.items():
        if wanted is None:
            continue
        if (found := by_folded.get(folded(wanted))) is None:
            raise InputError(
                f"--{role}-partition: there is no partition '{wanted}'. {suggestion(wanted, names)}"
            )
        if named.setdefault(found, role) != role:
            raise InputError(f"The partition '{found}' cannot be for {named[found]} and {role}.")
    return Roles.recorded(roles | named, date_order)
