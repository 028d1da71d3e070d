"""Settings for reviewing scores, shared by the jobs that do so."""

from typing import Any, Self

from pydantic import Field, field_validator, model_validator

from liftmark.config.base import Days, Settings, Several, Share, Value

NO_LABEL = "--label is required. It is the column that says what happened, such as churn"


class LabelSettings(Settings):
    """Columns"""

    label: str = Field(
        "",
        description="The column that says what happened, such as churn. Required, unless a "
        "snapshots folder holds the labels.",
    )
    positive: Value | None = Field(
        None, description="The label's positive value. Default: yes, true, 1 or the like."
    )
    negative: Several[Value] = Field(
        [], description="The negative values of a label with more than two. Others are left out."
    )
    id: str | None = Field(None, description="The column that identifies a customer.")
    partition: str | None = Field(
        None, description="The column that divides the rows. Default: one named partition."
    )


class BreakdownSettings(Settings):
    """Weights, segments and partitions"""

    weight: str | None = Field(None, description="A column of sampling weights.")
    frequency_weights: bool = Field(
        False, description="Each weight is a number of identical rows, as in aggregated data."
    )
    segment: Several[str] = Field([], description="A column to evaluate by, such as region.")
    training_partition: Value | None = Field(
        None, description="The training partition, if its name does not say so."
    )
    validation_partition: Value | None = Field(
        None, description="The validation partition, if its name does not say so."
    )
    testing_partition: Value | None = Field(
        None, description="The testing partition, if its name does not say so."
    )

    @model_validator(mode="after")
    def _frequencies_need_weights(self) -> Self:
        if self.frequency_weights and not self.weight:
            raise ValueError("--frequency-weights needs --weight, the column that holds them")
        return self


class ThresholdSettings(Settings):
    """Thresholds"""

    threshold: Several[float] = Field([], description="A threshold to add to `confusion`.")
    all_thresholds: bool = Field(
        False, description="Put every distinct score in `confusion`, even above 10,000."
    )
    customer_value: float | None = Field(
        None, gt=0, description="What a saved customer is worth, to find the best profit."
    )
    contact_cost: float | None = Field(None, ge=0, description="What one contact costs.")
    success_rate: Share | None = Field(
        None, gt=0, le=1, description="The share of contacted churners who are saved, such as 30%."
    )
    budget: Share | None = Field(
        None, gt=0, description="How many can be contacted: a number, or a share such as 10%."
    )

    @field_validator("budget", mode="before")
    @classmethod
    def _share_is_not_a_count(cls, value: Any) -> Any:
        is_share = isinstance(value, str) and value.strip().endswith("%")
        if is_share and float(value.strip().removesuffix("%")) >= 100:
            raise ValueError("A share must be under 100%")
        return value

    @model_validator(mode="after")
    def _profit_needs_value_and_cost(self) -> Self:
        given = [self.customer_value is not None, self.contact_cost is not None]
        if getattr(self, "value", None):
            if given[0]:
                raise ValueError("Give --value for each customer, or one --customer-value for all")
            return self
        if not all(given) and (any(given) or self.success_rate):
            raise ValueError("Profit needs both --customer-value and --contact-cost")
        return self


class GateSettings(Settings):
    """Quality gates"""

    min_auc: float | None = Field(
        None, ge=0, le=1, description="Fail if the testing AUC is below this."
    )
    max_auc_drop: Share | None = Field(
        None,
        ge=0,
        le=1,
        description="Fail if it fell by more since the last or first good run.",
    )
    max_auc_gap: Share | None = Field(
        None, ge=0, le=1, description="Fail if it is further below the training AUC."
    )
    max_psi: float | None = Field(
        None,
        ge=0,
        description="Fail if the scores shifted more, from training or a run that passed.",
    )


class ReviewSettings(BreakdownSettings, ThresholdSettings, GateSettings):
    """Outcomes"""

    horizon: Days | None = Field(
        None, description="How long after its --time a row's label is known, such as 90d."
    )
