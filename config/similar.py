"""Settings of `similar`, and those that `recommend` shares with it."""

from dataclasses import fields, replace
from typing import TYPE_CHECKING, Any, Literal, Self

from pydantic import Field, model_validator

from liftmark.config.base import Names, Settings
from liftmark.config.job import JobSettings
from liftmark.config.reading import Sources
from liftmark.transforms.recommend.measures import MEASURES, WEIGHTINGS
from liftmark.transforms.recommend.parameters import (
    MAX_WORK,
    TABLE_SUPPORT,
    Parameters,
    Side,
    Weights,
)

if TYPE_CHECKING:
    MeasureName = str
    WeightingName = str
else:
    MeasureName = Literal[*MEASURES]
    WeightingName = Literal[*WEIGHTINGS]


class SimilaritySettings(Settings):
    """Similarity"""

    # None tells a default from a choice, which `auto` must leave alone.
    similarity: MeasureName | None = Field(
        None, description=f"The measure of similarity. Default: {Parameters.similarity}."
    )
    neighbors: int | None = Field(
        None, ge=1, description=f"How many neighbours to keep. Default: {Parameters.neighbors}."
    )
    min_support: int | None = Field(
        None,
        ge=1,
        lt=1 << 31,
        description="The fewest users (or items) that neighbours must share. "
        f"Default: {TABLE_SUPPORT} in tables, {Parameters.min_support} for scoring.",
    )
    shrink: float | None = Field(
        None,
        ge=0,
        description="Multiply similarities by support / (support + SHRINK). Default: 0.",
    )
    asymmetry: float | None = Field(
        None,
        ge=0,
        le=1,
        description="For asymmetric_cosine: higher favours popular neighbours. "
        f"Default: {Parameters.asymmetry}, the plain cosine.",
    )
    weighting: WeightingName | None = Field(
        None, description="Count users (or items) that are everywhere for less. Default: none."
    )

    def given_parameters(self) -> dict[str, Any]:
        values = {field.name: getattr(self, field.name, None) for field in fields(Parameters)}
        return {name: value for name, value in values.items() if value is not None}

    @property
    def table_parameters(self) -> Parameters:
        return replace(Parameters(min_support=TABLE_SUPPORT), **self.given_parameters())


class InteractionSettings(Settings):
    """Interactions"""

    user: str = Field(description="The column of users, or of baskets for 'bought together'.")
    item: str = Field(description="The column of items.")
    value: str | None = Field(
        None, description="A column of quantities. Summed per pair, so returns cancel purchases."
    )
    rating: str | None = Field(None, description="A column of ratings. The latest one stands.")
    time: str | None = Field(None, description="The column that says when each row happened.")
    half_life: float | None = Field(
        None, gt=0, description="The days after which a row weighs half. Needs --time."
    )
    similarity_weights: Weights | None = Field(
        None,
        description="What a pair weighs in similarities: 1, its total or rating, or that decayed "
        "by --half-life. Default: decayed for similar with --half-life, else values with "
        "--rating, else binary.",
    )

    @model_validator(mode="after")
    def _columns_fit_together(self) -> Self:
        if self.value and self.rating:
            raise ValueError("Give --value or --rating, not both")
        if self.user.strip().casefold() == self.item.strip().casefold():
            raise ValueError("--user and --item name the same column")
        if self.half_life and not self.time:
            raise ValueError("--half-life needs --time")
        if self.similarity_weights == "decayed" and not self.half_life:
            raise ValueError("--similarity-weights decayed needs --half-life")
        return self


class WorkSettings(Settings):
    """Limits on work"""

    max_items_per_user: int | None = Field(
        None, ge=1, description="Learn nothing from users with more items, such as bots."
    )
    max_users_per_item: int | None = Field(
        None, ge=1, description="Learn nothing from items with more users, such as a carrier bag."
    )
    max_work: float = Field(
        MAX_WORK, gt=0, description="Refuse a similarity or a fit that takes more steps than this."
    )

    @property
    def caps(self) -> tuple[int | None, int | None]:
        return self.max_items_per_user, self.max_users_per_item


class CatalogSettings(Settings):
    """Item names"""

    catalog: Sources = Field([], description="A table of items and their names.")
    catalog_item: str | None = Field(
        None, description="Its column of items. Default: as --item, else its first column."
    )
    item_name: str | None = Field(
        None,
        description="The column of names, in --catalog or else in SOURCE. "
        "Default: the first other column of --catalog.",
    )
    catalog_columns: Names = Field([], description="Column names, if --catalog has no header.")


class NeighborSettings(WorkSettings, SimilaritySettings, InteractionSettings):
    """What `liftmark.item_similarity` takes: all that decides a similarity table."""

    @property
    def weights_for_similarity(self) -> Weights:
        return self.similarity_weights or self._default_weights()

    @property
    def uses_values(self) -> bool:
        return self.weights_for_similarity != "binary"

    @property
    def splits_in_time(self) -> bool:
        return False

    def _default_weights(self) -> Weights:
        return "decayed" if self.half_life else "values" if self.rating else "binary"

    def check_measure(self, parameters: Parameters) -> None:
        name = parameters.similarity
        measure = MEASURES[name]
        if measure.centre and not (self.rating or self.value):
            raise ValueError(f"{name} compares ratings, so it needs --rating or --value")
        if measure.centre and self.similarity_weights == "binary":
            raise ValueError(f"{name} compares ratings, so --similarity-weights cannot be binary")
        asks_for_weights = self.similarity_weights not in (None, "binary")
        if not measure.weighted and (asks_for_weights or parameters.weighting != "none"):
            weighted = ", ".join(name for name in MEASURES if MEASURES[name].weighted)
            raise ValueError(
                f"{name} counts pairs, so it takes no --weighting or --similarity-weights. "
                f"These do: {weighted}"
            )

    @model_validator(mode="after")
    def _measure_fits(self) -> Self:
        self.check_measure(self.table_parameters)
        decays = self._default_weights() == "decayed"
        if decays and not MEASURES[self.table_parameters.similarity].weighted:
            raise ValueError(f"{self.similarity} counts pairs, so it takes no --half-life")
        return self


class SimilarSettings(JobSettings, CatalogSettings, NeighborSettings):
    """Find the most similar items of each item, or users of each user."""

    job = "similar"
    example = "sales/ --user invoice --item product"

    of: Side = Field("items", description="Whether to compare items or users.")
