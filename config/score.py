"""Settings of the score job."""

from typing import Annotated

from pydantic import Field

from liftmark.config.base import Location, Settings, Several, Value
from liftmark.config.job import JobSettings
from liftmark.config.review import ReviewSettings
from liftmark.config.train import CallListSettings, ModelName


class SavedColumnSettings(Settings):
    """Columns"""

    id: str | None = Field(
        None, description="The column that identifies a customer. Default: as in training."
    )
    time: str | None = Field(
        None,
        description="The column of each row's date, by which a customer's latest row is listed. "
        "Default: as in training.",
    )
    label: str | None = Field(
        None, description="The column that says what happened. Default: as in training, if there."
    )
    positive: Value | None = Field(
        None, description="The label's positive value. Default: as in training."
    )
    negative: Several[Value] = Field(
        [], description="The negative values of a label with more than two."
    )
    partition: str | None = Field(
        None, description="The column that divides the rows. Default: one named partition."
    )


class ScoreSettings(SavedColumnSettings, CallListSettings, ReviewSettings, JobSettings):
    """Rank customers with saved models, say why, and review the models if there are labels."""

    job = "score"
    example = "next_month.csv --models reports/train-customers"

    models: Annotated[str, Location] = Field(
        description="The output folder of `train`, or one of its runs."
    )
    model: ModelName | None = Field(
        None, description="The model that makes the call list. Default: the selected one."
    )
    allow_unknown: bool = Field(
        False,
        description="Go on even if much of an important feature is blank, in new categories, or "
        "later than the dates of training.",
    )
    seed: int = Field(0, ge=0, lt=1 << 31, description="Another seed draws another --control.")
    where: Several[str] = Field(
        [], description="Score only rows that meet this, as in 'tenure>=3' or 'region=East|West'."
    )
