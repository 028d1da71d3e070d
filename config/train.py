"""Settings of the train job."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Literal, Self

from pydantic import Field, field_validator, model_validator

from liftmark.config.base import Moment, Settings, Several, Share
from liftmark.config.job import JobSettings
from liftmark.config.reading import Sources
from liftmark.config.review import NO_LABEL, LabelSettings, ReviewSettings
from liftmark.transforms.models.registry import MODEL_NAMES

if TYPE_CHECKING:
    ModelName = str
else:
    ModelName = Literal[MODEL_NAMES]

TEST_SHARE = 0.3


class FeatureSettings(Settings):
    """Features"""

    feature: Several[str] = Field([], description="A column to learn from. Default: all others.")
    exclude: Several[str] = Field([], description="A column not to learn from.")
    keep: Several[str] = Field(
        [], description="A column to learn from even if it looks like an id or a leak."
    )
    category: Several[str] = Field(
        [], description="A column whose values are categories, whatever they look like."
    )
    number: Several[str] = Field(
        [], description="A column whose values are numbers, whatever it is named."
    )


class SplitSettings(Settings):
    """Testing"""

    test: Sources = Field([], description="Customers to test on, in place of a split.")
    time: str | None = Field(
        None, description="The column of each row's date, such as the month of a snapshot."
    )
    split: Literal["share", "time", "none"] | None = Field(
        None,
        description="Hold out a share of the customers (share), the latest rows (time), or "
        "nothing (none). Default: time with --time, else share.",
    )
    test_share: Share = Field(TEST_SHARE, gt=0, lt=1, description="The share to test on.")
    validation_share: Share = Field(
        0, ge=0, lt=1, description="The share to choose by, in place of out-of-fold scores."
    )
    test_from: Moment | None = Field(
        None, description="Test on the rows at or after this time, in UTC."
    )
    refit: bool = Field(
        True, description="After a test by time, fit the saved models on every finished date."
    )
    seed: int = Field(0, ge=0, lt=1 << 31, description="Another seed holds out other customers.")

    @property
    def split_rule(self) -> Literal["share", "time", "none"]:
        return self.split or ("time" if self.time else "share")

    @property
    def held_out_share(self) -> float:
        """The share of the sources that is tested on."""
        return 0 if self.test or self.split == "none" else self.test_share

    @property
    def asks_for_split(self) -> bool:
        shares = self.validation_share or self.test_share != TEST_SHARE
        return bool(self.test or self.split or self.test_from or shares)


class ModelSettings(Settings):
    """Models"""

    model: Several[ModelName] = Field([], description="A model to fit. Default: all.")
    max_depth: int = Field(8, ge=1, le=12, description="The most splits from the tree's root down.")
    min_leaf_rows: int | None = Field(
        None,
        ge=1,
        description="The fewest rows in a leaf of the tree. Default: 1% of the rows, up to 10; "
        "1 with --no-prune.",
    )
    prune: bool = Field(True, description="Prune the tree, and shrink its scores.")
    calibrate: Literal["platt", "isotonic"] | None = Field(
        None, description="Calibrate each model's scores, on validation or out-of-fold scores."
    )
    threshold_rule: str | None = Field(
        None,
        description="The rule of `operating_points` whose threshold is saved. Default: the first "
        "--threshold, else profit, a --budget share or both where given, else youden.",
    )

    @field_validator("model")
    @classmethod
    def _each_once(cls, models: list[str]) -> list[str]:
        return list(dict.fromkeys(models))


class CallListSettings(Settings):
    """Call list"""

    carry: Several[str] = Field(
        [], description="A column to carry along into `predictions`, such as a phone number."
    )
    threshold: Several[float] = Field(
        [], description="The score from which to call. Further ones are only added to `confusion`."
    )

    value: str | None = Field(
        None,
        description="The column of what each customer is worth. The list is then ranked by "
        "expected profit, and ends where a call stops paying.",
    )
    control: Share | None = Field(
        None,
        gt=0,
        lt=1,
        description="Hold back this random share of those who would be called, to prove later "
        "that the calls worked.",
    )

    @field_validator("threshold")
    @classmethod
    def _are_chances(cls, thresholds: list[float]) -> list[float]:
        for given in thresholds:
            if not 0 <= given <= 1:
                hint = f" For {given:g}%, write {given / 100:g}" if 1 < given <= 100 else ""
                raise ValueError(f"Scores are chances from 0 to 1.{hint}")
        return thresholds


class TrainSettings(
    LabelSettings,
    FeatureSettings,
    SplitSettings,
    ModelSettings,
    CallListSettings,
    ReviewSettings,
    JobSettings,
):
    """Split a customer table, fit and review models, save them, and rank current customers."""

    job = "train"
    example = "customers.csv --label churn --id customer_id"

    def lacking(self) -> Iterator[str]:
        if not self.label:
            yield NO_LABEL
        timed = {"--split time": self.split == "time", "--test-from": self.test_from}
        for option, is_given in (timed | {"--horizon": self.horizon}).items():
            if is_given and not self.time:
                yield f"{option} needs --time"

    @model_validator(mode="after")
    def _options_fit(self) -> Self:
        faults = {
            "A column cannot be both a --category and a --number": set(self.category)
            & set(self.number),
            f"--test-from cannot go with --split {self.split}": self.test_from
            and self.split not in (None, "time"),
            "Give --test or --test-from, not both": self.test and self.test_from,
            "--partition already divides the rows, so it cannot go with the options that split "
            "them": self.partition and self.asks_for_split,
            "--test-share and --validation-share leave nothing to train on": self.held_out_share
            + self.validation_share
            >= 1,
        }
        for message, is_fault in faults.items():
            if is_fault:
                raise ValueError(message)
        return self
