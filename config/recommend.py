"""Settings of `recommend`."""

from typing import Any, Literal, Self

from pydantic import Field, model_validator

from liftmark.config.base import Moment, Names, Settings, Several, Share
from liftmark.config.job import JobSettings
from liftmark.config.reading import Sources
from liftmark.config.similar import CatalogSettings, NeighborSettings, SimilaritySettings
from liftmark.transforms.common.errors import InputError
from liftmark.transforms.recommend.methods import AUTO, METHODS, POPULAR
from liftmark.transforms.recommend.parameters import (
    RATING_NEIGHBORS,
    NeighborLists,
    Parameters,
    SplitRule,
    Weights,
)
from liftmark.transforms.recommend.recipes import Component, Recipe, parse_recipe


class MethodSettings(Settings):
    """Methods"""

    method: Several[str] = Field(
        [AUTO],
        min_length=1,
        description=f"{AUTO}, {', '.join(METHODS)} or {POPULAR}. One may carry its own settings, "
        "as in 'item(neighbors=100)', and 'user + 0.5 * ease' is a blend.",
    )
    tune: bool = Field(False, description="Tune the named methods, as auto tunes all of them.")
    neighbor_lists: NeighborLists | None = Field(
        None,
        description="Whose neighbours count: those of the item or user being scored (own), or "
        f"of those that vouch for it (others). Default: {Parameters.neighbor_lists}.",
    )
    alpha: float | None = Field(
        None,
        ge=0,
        le=5,
        description=f"How much rp3beta marks busy users down. Default: {Parameters.alpha}.",
    )
    beta: float | None = Field(
        None,
        ge=0,
        le=5,
        description=f"How much rp3beta marks popular items down. Default: {Parameters.beta}.",
    )
    l2: float | None = Field(
        None, ge=0.001, description=f"The ridge penalty of ease. Default: {Parameters.l2}."
    )
    scoring_weights: Weights | None = Field(
        None,
        description="What a user's item weighs in scores: 1, its total or rating, or that decayed. "
        "Default: decayed with --half-life, else binary.",
    )


class ListSettings(Settings):
    """Lists"""

    top: int = Field(10, ge=1, le=10_000, description="How many items to recommend to each user.")
    fallback: bool = Field(True, description="Fill short lists with popular items, so labelled.")
    repeats: bool = Field(False, description="Also recommend items that the user already has.")
    allow: Sources = Field([], description="A table of the only items that may be recommended.")
    deny: Sources = Field([], description="A table of items never to recommend.")
    allow_items: Names = Field([], description="Items to allow, by id.")
    deny_items: Names = Field([], description="Items to deny, by id.")


class HoldoutSettings(Settings):
    """Testing"""

    test: Sources = Field([], description="Interactions to test on, in place of a split.")
    split: SplitRule | None = Field(
        None,
        description="Hold out the latest pairs (time), a share of each user's (share), each "
        "user's last (last), or nothing (none). Default: time with --time, else share.",
    )
    test_share: Share = Field(0.2, gt=0, lt=1, description="The share of pairs to hold out.")
    test_from: Moment | None = Field(
        None, description="Hold out the pairs first seen at or after this time, in UTC."
    )
    seed: int = Field(0, ge=0, lt=1 << 32, description="Another seed holds out other pairs.")


class RatingSettings(Settings):
    """Ratings"""

    liked_from: float | None = Field(
        None, description="The least rating that is a like. Default: 3/4 up the observed scale."
    )
    predict: Sources = Field([], description="Pairs of a user and an item to predict ratings for.")
    rating_method: Literal["item", "user"] | None = Field(
        None,
        description="Predict ratings from similar items or users. "
        "Default: user with --method user, else item.",
    )
    rating_neighbors: int | None = Field(
        None,
        ge=1,
        description="The neighbours behind a predicted rating. "
        f"Default: --neighbors, else {RATING_NEIGHBORS}.",
    )


class _OwnSettings(MethodSettings, SimilaritySettings):
    """What may stand in the brackets after a method."""


def _validated(given: dict[str, str]) -> dict[str, Any]:
    return _OwnSettings.parse(given).given_parameters()


class RecommendSettings(
    JobSettings,
    CatalogSettings,
    RatingSettings,
    HoldoutSettings,
    ListSettings,
    MethodSettings,
    NeighborSettings,
):
    """Recommend items to each user, and estimate how good the lists are."""

    job = "recommend"
    example = "sales/ --user customer --item product --time date"

    @property
    def is_auto(self) -> bool:
        return AUTO in self.method

    @property
    def named_recipes(self) -> list[Recipe]:
        """The methods that were named, each with the settings that were given for it."""
        general = self.given_parameters()
        texts = [text.strip() for text in self.method if text != AUTO]
        parsed = [parse_recipe(text, _validated) for text in texts]
        kinds = [one.kind for one in parsed]
        return [
            Recipe(
                tuple(component.under(general) for component in one.components),
                label=text if kinds.count(one.kind) > 1 else "",
            )
            for text, one in zip(texts, parsed, strict=True)
        ]

    @property
    def recipes(self) -> list[Recipe]:
        """Those, and the others that `auto` stands for."""
        named, general = self.named_recipes, self.given_parameters()
        taken = {recipe.kind for recipe in named}
        others = [name for name in METHODS if self.is_auto and name not in taken]
        return [*named, *(Recipe((Component(name).under(general),)) for name in others)]

    @property
    def unused_parameters(self) -> list[str]:
        """Those given that neither a method nor the similarity tables have."""
        components = (component for recipe in self.recipes for component in recipe.components)
        used = set(SimilaritySettings.model_fields).union(
            *(METHODS[p.method].search for p in components)
        )
        return [name for name in self.given_parameters() if name not in used]

    @property
    def predicts_through(self) -> Literal["item", "user"]:
        kinds = {recipe.kind for recipe in self.recipes}
        return self.rating_method or ("user" if kinds == {"user"} else "item")

    @property
    def validates(self) -> bool:
        return self.is_auto or self.tune or len(self.recipes) > 1

    @property
    def splits_in_time(self) -> bool:
        return self.split_rule in ("time", "last") and (self.validates or not self.test)

    @property
    def split_rule(self) -> SplitRule:
        return self.split or ("time" if self.time else "share")

    @property
    def weights_for_scoring(self) -> Weights:
        return self.scoring_weights or ("decayed" if self.half_life else "binary")

    @property
    def uses_values(self) -> bool:
        return super().uses_values or self.weights_for_scoring != "binary"

    def _default_weights(self) -> Weights:
        return "values" if self.rating else "binary"

    @model_validator(mode="after")
    def _methods_fit(self) -> Self:
        try:
            recipes = self.recipes
        except InputError as error:
            raise ValueError(f"--method: {error}") from None
        names = [recipe.name for recipe in recipes]
        if twice := [name for name in names if names.count(name) > 1]:
            raise ValueError(f"--method names {twice[0]} twice")
        for component in (component for recipe in recipes for component in recipe.components):
            self.check_measure(component.parameters)
        return self

    @model_validator(mode="after")
    def _options_fit(self) -> Self:
        needs = {
            f"--split {self.split} needs --time": self.split in ("time", "last") and not self.time,
            "--test-from needs --time": self.test_from and not self.time,
            f"--test-from cannot go with --split {self.split}": self.test_from
            and self.split not in (None, "time"),
            "Give --test or --test-from, not both": self.test and self.test_from,
            "--predict needs --rating": self.predict and not self.rating,
            "--liked-from needs --rating": self.liked_from is not None and not self.rating,
            "--scoring-weights decayed needs --half-life": self.scoring_weights == "decayed"
            and not self.half_life,
            "--split none holds out nothing to choose by, so name one --method": self.split
            == "none"
            and (len(self.recipes) > 1 or self.tune),
        }
        for message, is_broken in needs.items():
            if is_broken:
                raise ValueError(message)
        return self
