"""Settings of the evaluate job."""

from typing import Literal

from pydantic import Field

from liftmark.config.base import Several
from liftmark.config.job import JobSettings
from liftmark.config.review import LabelSettings, ReviewSettings


class EvaluateSettings(LabelSettings, ReviewSettings, JobSettings):
    """Show how well scores rank customers: AUC and Gini per partition, and a full review."""

    job = "evaluate"
    example = "scored.csv --label churn --score tree --score logistic"

    score: Several[str] = Field(
        [],
        description="A model's column of scores or predicted labels. "
        "Default: the models of an SPSS Modeler export, else a column named score.",
    )
    score_type: Literal["score", "prediction", "confidence"] | None = Field(
        None,
        description="What the --score columns hold, where they could be read in two ways: "
        "scores, predicted labels, or the confidence in the predicted class.",
    )
    calibrate: Literal["platt", "isotonic"] | None = Field(
        None,
        description="Also review each score as a probability, fitted on validation or training.",
    )
    gate_model: Several[str] = Field([], description="A model that gates judge. Default: all.")
