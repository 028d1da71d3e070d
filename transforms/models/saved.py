"""The saved format: all that is needed to score new rows just as the training run did."""

import json
from datetime import datetime
from typing import Any, Self

import numpy as np
import polars as pl
from pydantic import Field, SerializeAsAny, model_validator

from liftmark.transforms.common.kernels import Array
from liftmark.transforms.evaluation.calibration import Calibration
from liftmark.transforms.models.call_list import Pricing
from liftmark.transforms.models.contract import Model, Tuning
from liftmark.transforms.models.drift import Profile
from liftmark.transforms.models.features import Feature, SavedPart
from liftmark.transforms.models.registry import MODEL_NAMES, model_class

FORMAT_VERSION = 2


def log_odds(chances: Array) -> Array:
    chances = chances.clip(1e-12, 1 - 1e-12)
    return np.asarray(np.log(chances / (1 - chances)))


class Trained(SavedPart):
    """A model with what was chosen for it on held-out scores."""

    name: str
    tuning: Tuning
    selection_auc: float
    threshold: float | None = None
    """None where no threshold does better than calling nobody."""
    calibration: Calibration | None = None
    """Applied to the log-odds."""
    score_profile: Profile
    importance: list[float]
    """Each feature's share, as in the table of that name."""
    model: SerializeAsAny[Model]

    def score(self, values: Array) -> Array:
        chances = self.model.predict(values)
        return self.calibration.apply(log_odds(chances)) if self.calibration else chances

    @model_validator(mode="before")
    @classmethod
    def _load_by_name(cls, given: Any) -> Any:
        if isinstance(given, dict) and isinstance(given.get("model"), dict):
            if given.get("name") not in MODEL_NAMES:
                raise ValueError(f"this version has no model '{given.get('name')}'")
            return given | {"model": model_class(given["name"]).model_validate(given["model"])}
        return given


class SavedModels(SavedPart):
    format_version: int = FORMAT_VERSION
    label: str
    positive: str
    negatives: tuple[str, ...]
    id: str | None
    time: str | None
    time_convention: str | None = None
    selected: str
    chosen_on: str
    threshold_rule: str
    fitted_rows: int
    fitted_until: datetime | None = None
    """The latest date among those rows."""
    pricing: Pricing | None = None
    features: list[Feature] = Field(min_length=1)
    profiles: list[Profile]
    """How each feature was distributed in training."""
    models: list[Trained]

    @property
    def names(self) -> list[str]:
        return [trained.name for trained in self.models]

    @property
    def is_of_format_1(self) -> bool:
        return self.features[0].is_of_format_1

    @property
    def chosen(self) -> Trained:
        return self.models[self.names.index(self.selected)]

    def table(self) -> pl.DataFrame:
        shared = self.model_dump(
            include={"chosen_on", "threshold_rule", "fitted_rows", "fitted_until"}
        )
        return pl.DataFrame(
            {
                "model": one.name,
                "selected": one.name == self.selected,
                "selection_auc": one.selection_auc,
                "threshold": one.threshold,
                "tuning": json.dumps(one.tuning),
                **shared,
            }
            for one in self.models
        )

    @model_validator(mode="after")
    def _parts_fit(self) -> Self:
        fits = (
            self.selected in self.names
            and len(self.profiles) == len(self.features)
            and all(len(trained.importance) == len(self.features) for trained in self.models)
            and all(trained.model.suits(self.features) for trained in self.models)
        )
        if not fits:
            raise ValueError("its models and features do not fit together")
        return self
