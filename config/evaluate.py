"""Settings of the evaluate job."""

from collections.abc import Iterator
from typing import Literal

from pydantic import Field

from liftmark.config.base import Moment, Settings, Several, Value, option_name
from liftmark.config.job import JobSettings
from liftmark.config.reading import Sources
from liftmark.config.review import NO_LABEL, LabelSettings, ReviewSettings

NEEDS = {
    **dict.fromkeys(("every", "baseline_until", "horizon"), "time"),
    **dict.fromkeys(("untreated", "value"), "treatment"),
}


class MonitoringSettings(Settings):
    """Through time"""

    outcomes: Sources = Field(
        [],
        description="Where the labels are, if not with the scores: files with the same --id, or a "
        "snapshots folder.",
    )
    time: str | None = Field(
        None, description="The column of each score's date, to review period by period."
    )
    every: Literal["day", "week", "month", "quarter", "year"] = Field(
        "month", description="The length of a period."
    )
    baseline_until: Moment | None = Field(
        None,
        description="Set each period against those before this date. Default: the training "
        "partition, else the first period.",
    )


class CampaignSettings(Settings):
    """Campaign"""

    treatment: str | None = Field(
        None, description="The column of each row's group, to measure what a campaign did."
    )
    untreated: Value | None = Field(
        None, description="The group that was left alone. Default: control, 0, no or false."
    )
    value: str | None = Field(
        None, description="The column of what each customer is worth, to count the money saved."
    )


class EvaluateSettings(
    LabelSettings, MonitoringSettings, CampaignSettings, ReviewSettings, JobSettings
):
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
    reverse: Several[str] = Field(
        [], description="A column of scores in which lower means more likely positive."
    )
    calibrate: Literal["platt", "isotonic"] | None = Field(
        None,
        description="Also review each score as a probability, fitted on validation or training.",
    )
    gate_model: Several[str] = Field([], description="A model that gates judge. Default: all.")

    def lacking(self) -> Iterator[str]:
        if not (self.label or self.outcomes):
            yield NO_LABEL
        for name, needed in NEEDS.items():
            is_given = getattr(self, name) != type(self).model_fields[name].default
            if is_given and not getattr(self, needed):
                yield f"{option_name(name)} needs {option_name(needed)}"
