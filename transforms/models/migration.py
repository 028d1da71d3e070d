"""Bringing models of format 1 to today's format, with their scores unchanged."""

from math import floor

import numpy as np

from liftmark.transforms.models.drift import Profile
from liftmark.transforms.models.features import Feature, Latest
from liftmark.transforms.models.model_logistic import TAIL, Logistic
from liftmark.transforms.models.placeholders import are_placeholders, find_limits
from liftmark.transforms.models.saved import FORMAT_VERSION, SavedModels


def from_format_1(saved: SavedModels) -> SavedModels:
    """That format has no ranges of the features, so its deciles and any caps stand in for them."""
    logistic = next((one.model for one in saved.models if isinstance(one.model, Logistic)), None)
    features = []
    for place, (feature, profile) in enumerate(zip(saved.features, saved.profiles, strict=True)):
        caps = (logistic.terms[place].lowest, logistic.terms[place].highest) if logistic else ()
        feature = feature.model_copy(update={"is_of_format_1": True})
        features.append(_with_ranges(feature, profile, caps) if profile.edges else feature)
    return saved.model_copy(update={"format_version": FORMAT_VERSION, "features": features})


def _with_ranges(feature: Feature, profile: Profile, caps: tuple[float, ...]) -> Feature:
    known = np.array([*(profile.edges or ()), *caps])
    if feature.kind == "days_since":
        return feature.model_copy(update={"limits": find_limits(np.zeros(1), True)})
    limits, latest = find_limits(known, feature.is_date), None
    if feature.is_date and limits:
        is_real = ~are_placeholders(known, limits, True)
        if caps and is_real[-1]:
            latest = Latest(day=floor(caps[1]), later_share=TAIL)
        elif (top := np.flatnonzero(is_real[: len(known) - len(caps)])).size:
            later = sum(profile.shares[top[-1] + 2 :]) / sum(profile.shares[1:])
            latest = Latest(day=floor(known[top[-1]]), later_share=later)
    return feature.model_copy(update={"limits": limits, "latest": latest})
