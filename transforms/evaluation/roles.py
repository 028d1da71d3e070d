"""Which partitions are for training, validation and testing."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from liftmark.transforms.common.errors import InputError, suggestion
from liftmark.transforms.common.partitions import USUAL_NAMES


@dataclass(frozen=True)
class Roles:
    of: Mapping[str, str | None]
    """Each partition's role."""

    def named(self, role: str) -> list[str]:
        return [partition for partition, its_role in self.of.items() if its_role == role]

    @property
    def judged(self) -> list[str]:
        """The testing partitions, or the only one."""
        return list(self.of) if len(self.of) == 1 else self.named("testing")

    @property
    def for_tuning(self) -> list[str]:
        """The partitions that something may be fitted on, best first."""
        return [*self.named("validation"), *self.named("training")]

    def counterpart(self, partition: str, earlier: "Roles") -> str | None:
        """The partition of an earlier run that this one follows on from, even if it is renamed."""
        namesakes = [name for name in earlier.of if name.casefold() == partition.casefold()]
        if not namesakes and partition in self.judged:
            namesakes = earlier.judged
        return namesakes[-1] if namesakes else None


def partition_roles(
    names: Sequence[str],
    training: str | None = None,
    validation: str | None = None,
    testing: str | None = None,
) -> Roles:
    """Recognise roles by name, except for those that the user named."""
    given = {"training": training, "validation": validation, "testing": testing}
    roles: dict[str, str | None] = {}
    for name in names:
        matches = [role for role, usual in USUAL_NAMES.items() if re.search(usual, name.lower())]
        roles[name] = matches[0] if len(matches) == 1 and not given[matches[0]] else None
    by_folded = {name.casefold(): name for name in names}
    named: dict[str, str] = {}
    for role, wanted in given.items():
        if wanted is None:
            continue
        if (found := by_folded.get(wanted.strip().casefold())) is None:
            raise InputError(
                f"--{role}-partition: there is no partition '{wanted}'. {suggestion(wanted, names)}"
            )
        if named.setdefault(found, role) != role:
            raise InputError(f"The partition '{found}' cannot be for {named[found]} and {role}.")
    return Roles(roles | named)
