"""A method with its parameters, or a blend of several, written as one line of text.

item
item(similarity=jaccard, neighbors=100)
user(neighbors=200) + 0.5 * ease(l2=250)
"""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Self

from liftmark.transforms.common.errors import InputError, suggestion
from liftmark.transforms.recommend.methods import AUTO, METHODS, POPULAR
from liftmark.transforms.recommend.parameters import Parameters

if TYPE_CHECKING:
    from liftmark.transforms.recommend.training import Cost, Scorer, Training

BLEND = "blend"
_COMPONENT = re.compile(r"\s*(?:(\d+\.?\d*|\.\d+)\s*\*\s*)?(\w+)\s*(?:\(([^()]*)\))?\s*")
_PLUS_BETWEEN_COMPONENTS = re.compile(r"\+(?![^()]*\))")

Validate = Callable[[dict[str, str]], Mapping[str, Any]]


@dataclass(frozen=True)
class Component:
    """One method of a recipe, with its parameters and its weight in a blend."""

    method: str
    given: Mapping[str, Any] = field(default_factory=dict)
    weight: float = 1.0

    @property
    def parameters(self) -> Parameters:
        return Parameters(**self.given)

    def cost(self, training: "Training") -> "Cost":
        return METHODS[self.method].cost(training, self.parameters)

    def fit(self, training: "Training") -> "Scorer":
        return METHODS[self.method].fit(training, self.parameters)

    def under(self, general: Mapping[str, Any]) -> Self:
        """Take from the job's settings those that this method has and was not given."""
        known = METHODS[self.method].search
        return replace(self, given={n: general[n] for n in known if n in general} | {**self.given})

    @property
    def key(self) -> str:
        """Equal for components that give the same model."""
        parameters = self.parameters
        told = (f"{name}={getattr(parameters, name)}" for name in METHODS[self.method].search)
        return f"{self.method}({', '.join(sorted(told))})"

    def __str__(self) -> str:
        weight = f"{self.weight:f}".rstrip("0").rstrip(".")
        return self.key if self.weight == 1 else f"{weight} * {self.key}"


@dataclass(frozen=True)
class Recipe:
    """No components is `popular`, and several are a blend."""

    components: tuple[Component, ...] = ()
    label: str = ""
    """Tells it from another of its kind in the same run."""

    @property
    def name(self) -> str:
        return self.label or self.kind

    @property
    def kind(self) -> str:
        return (
            BLEND
            if len(self.components) > 1
            else self.components[0].method
            if self.components
            else POPULAR
        )

    @property
    def pin(self) -> str:
        """The line of a job file that gives this recipe again."""
        return f'method = "{self}"'

    def __str__(self) -> str:
        return " + ".join(map(str, self.components)) or POPULAR


def parse_recipe(text: str, validate: Validate) -> Recipe:
    if text.strip() == POPULAR:
        return Recipe()
    return Recipe(
        tuple(
            _parse_component(component, validate)
            for component in _PLUS_BETWEEN_COMPONENTS.split(text)
        )
    )


def _parse_component(text: str, validate: Validate) -> Component:
    if not (match := _COMPONENT.fullmatch(text)):
        raise InputError(
            f"'{text.strip()}' is not a method. Write it as item, as item(neighbors=100) "
            "or, for a blend, as user + 0.5 * ease."
        )
    weight, name, inside = match.groups()
    if name in (AUTO, POPULAR):
        raise InputError(f"'{name}' takes no parameters and cannot be part of a blend.")
    if name not in METHODS:
        known = [AUTO, *METHODS, POPULAR]
        raise InputError(f"There is no method '{name}'. {suggestion(name, known)}")
    given = {}
    for assignment in filter(str.strip, (inside or "").split(",")):
        parameter, _, value = (side.strip(" '\"") for side in assignment.partition("="))
        if parameter not in (known_here := METHODS[name].search):
            hint = suggestion(parameter, known_here)
            raise InputError(f"'{name}' has no parameter '{parameter}'. {hint}")
        if not value:
            raise InputError(f"'{parameter}' of '{name}' needs a value, after an equals sign.")
        given[parameter] = value
    if weight and not round(float(weight), 6):
        raise InputError(f"The weight of '{name}' in a blend must be above 0.")
    return Component(name, validate(given), round(float(weight or 1), 6))
