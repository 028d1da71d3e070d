"""Time in a customer table: the rows' own dates, and the day that date features are counted to."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta
from typing import Any

from liftmark.config.score import ScoreSettings
from liftmark.flows.io.warehouse.dataset import Dataset
from liftmark.flows.runtime.run import Run, step
from liftmark.flows.steps.churn.customers import Customers, first_rows
from liftmark.flows.steps.timeline import follow_time, number_range
from liftmark.transforms.common.errors import InputError, counted, listing
from liftmark.transforms.common.findings import Finding
from liftmark.transforms.common.time import Timeline, day_number, spelled_day
from liftmark.transforms.models.features import Feature
from liftmark.transforms.models.moved_dates import later_share, training_day
from liftmark.transforms.models.saved import SavedModels
from liftmark.transforms.models.unfinished import DOUBTFUL, UNFINISHED, find_shortfall
from liftmark.transforms.parsing.centuries import first_year, in_century
from liftmark.transforms.parsing.fields import Field
from liftmark.transforms.parsing.times import is_years_or_julian_days, parse_times

TRAIN_AGAIN = "The earlier Liftmark that saved these models misread that. Train again."


def with_time(run: Run[Any], customers: Customers) -> Customers:
    """End the rows at --as-of, and set aside the labels of periods that are not finished."""
    if "time" not in customers.fields:
        return customers
    time = customers.fields["time"]
    timeline, *_ = [follow_time(run, one, time, events=False) for one in customers.datasets]
    customers = replace(customers, timeline=timeline)
    if not customers.labels:
        return customers
    if horizon := run.settings.horizon:
        timeline.need_dates(time.column, "--horizon")
        if run.settings.as_of:
            return replace(customers, last_finished=run.settings.as_of - timedelta(horizon))
    outcomes = customers.outcomes()
    if fall := find_shortfall(outcomes, UNFINISHED):
        message = (
            f"From '{time.column}' {timeline.spelled(fall.start)}, {fall.words}. Their outcomes "
            "have not arrived, so they are neither trained nor tested on, and those that are not "
            "positive count as current customers."
        )
        run.findings.append(Finding("unfinished_period", "warning", message))
        customers = replace(customers, unfinished_from=fall.start)
    elif fall := find_shortfall(outcomes, DOUBTFUL):
        message = (
            f"From '{time.column}' {timeline.spelled(fall.start)}, {fall.words}. If their outcomes "
            "are still arriving, leave them out with an earlier --as-of."
        )
        run.findings.append(Finding("unfinished_period", "warning", message))
    return customers


@step("Date the features")
def dated_models(run: Run[ScoreSettings], customers: Customers, saved: SavedModels) -> SavedModels:
    """The models, with their date features set to the day that these rows describe."""
    if saved.is_of_format_1:
        _refuse_misread(customers, saved)
    counted_back = [one.name for one in saved.features if one.kind == "days_since"]
    as_of = None if customers.is_dated else run.settings.as_of
    if counted_back and not customers.is_dated and not as_of:
        end = (
            f"'{saved.time}', whose dates the sources lack" if saved.time else "the rows' own date"
        )
        raise InputError(
            f"The models count the days from {listing(counted_back)} to {end}. Give the day that "
            "the rows describe with --as-of, or name a column with each row's date with --time."
        )
    moved = _days_moved(run, customers.datasets[0], saved)
    today = {"as_of": as_of, "days_moved": moved}
    features = [one.model_copy(update=today) if one.is_date else one for one in saved.features]
    return saved.model_copy(update={"features": features})


def _days_moved(run: Run[ScoreSettings], dataset: Dataset, saved: SavedModels) -> int:
    """How far to move back the dates of models that were trained with no day to count to."""
    columns = [
        (one, one.latest, _timeline(dataset, one), importance)
        for one, importance in zip(saved.features, saved.chosen.importance, strict=True)
        if one.latest
    ]
    if as_of := run.settings.as_of:
        today = day_number(as_of)
        if then := training_day(((latest, dates) for _, latest, dates, _ in columns), today):
            message = (
                f"The dates of training end on {spelled_day(then)}, so dates are scored by how "
                f"they stand to --as-of as those stood to that day, {counted(today - then, 'day')} "
                "before it."
            )
            run.findings.append(Finding("dates_moved", "info", message))
            return today - then
    for feature, latest, dates, importance in columns:
        if share := later_share(latest, dates, importance, saved.fitted_rows):
            way_out = (
                "The models do not show which day their training rows describe, so train again "
                "with that day as --as-of."
                if as_of
                else "Give the day that these rows describe with --as-of."
            )
            message = (
                f"'{feature.name}' has moved on since training: {share:.0%} of its dates are after "
                f"{spelled_day(latest.day)}, and would be scored as if no time had passed. "
                f"{way_out}"
            )
            if not run.settings.allow_unknown:
                raise InputError(f"{message} --allow-unknown scores them all the same.")
            run.findings.append(Finding("dates_moved", "warning", message))
    return 0


def _timeline(dataset: Dataset, feature: Feature) -> Timeline:
    batches = dataset.batches({"date": feature.field})
    return Timeline.of(feature.without_placeholders(batch["date"]) for batch in batches)


def _refuse_misread(customers: Customers, saved: SavedModels) -> None:
    """Stop at the dates that the writer of format 1 read in another way."""
    dataset = customers.datasets[0]
    if "time" in customers.fields and any(one.kind == "days_since" for one in saved.features):
        time = customers.fields["time"]
        ends = number_range(dataset, time)
        if not customers.is_dated or (ends and is_years_or_julian_days(*ends)):
            raise InputError(
                f"'{time.column}' holds numbers that are no seconds since 1970. {TRAIN_AGAIN}"
            )
    texts = {f"text_{n}": Field(one.name, "text") for n, one in enumerate(_dates(saved.features))}
    for name, cells in first_rows(dataset.batches(texts), texts).items():
        distinct = cells.drop_nulls().unique()
        if first := first_year(name, distinct):
            times = parse_times(distinct)
            if len(other := distinct.filter(in_century(times, distinct, first) != times)):
                raise InputError(
                    f"'{name}' has two-digit years, and '{other.min()!s}' is of another century "
                    f"than 1969 to 2068 would give. {TRAIN_AGAIN}"
                )


def _dates(features: Sequence[Feature]) -> list[Feature]:
    return [one for one in features if one.is_date]
