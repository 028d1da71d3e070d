"""The train job: a customer table, to reviewed and saved models and a call list."""

from collections.abc import Sequence

from liftmark.config.train import TrainSettings
from liftmark.flows.io.warehouse.dataset import Dataset
from liftmark.flows.runtime.result import Result
from liftmark.flows.runtime.run import Run
from liftmark.flows.steps.churn import review
from liftmark.flows.steps.churn.applying import Scoring
from liftmark.flows.steps.churn.customers import Customers
from liftmark.flows.steps.churn.dates import with_time
from liftmark.flows.steps.churn.labelled import label_fields, read_labels, review_fields
from liftmark.flows.steps.churn.learning import learn
from liftmark.flows.steps.churn.partitions import make_split
from liftmark.flows.steps.churn.selection import (
    threshold_rule,
)
from liftmark.transforms.common.errors import InputError
from liftmark.transforms.common.findings import Finding
from liftmark.transforms.common.text import folded
from liftmark.transforms.parsing.fields import Field
from liftmark.transforms.tables import models as model_tables

TABLES = (*model_tables.TABLES, *review.TABLES)


def steps(run: Run[TrainSettings]) -> None:
    settings = run.settings
    threshold_rule(settings)  # Refuse an unknown one before any work is done.
    datasets = [run.load(settings.sources)]
    if settings.test:
        datasets.append(run.load(settings.test, "test"))
    customers = with_time(run, _customers(run, datasets))
    split = make_split(run, customers, _other_columns(settings, customers))
    tested, selection, saved = learn(run, split, _feature_columns(settings, split.customers))
    run.decisions |= {name: getattr(saved, name) for name in ("id", "positive")}
    run.decisions["negative"] = saved.negatives
    scoring = Scoring(run, saved, split.customers, reviewed=tested)
    scored = scoring.apply(split.batches(scoring.fields))
    assert scored is not None
    run.baseline_key = run.run_id
    review.review(run, scored, [saved.selected], selection.thresholds)
    if "testing" not in Result(run.folder).evaluation["role"]:
        message = (
            "No rows were tested on, and a model flatters the rows that it was fitted on. "
            "The fair estimate is selection_auc in the models table."
        )
        run.findings.append(Finding("no_testing_rows", "warning", message))


def _customers(run: Run[TrainSettings], datasets: Sequence[Dataset]) -> Customers:
    settings, sources = run.settings, datasets[0]
    fields = label_fields(sources, settings) | review_fields(sources, settings)
    if settings.asks_for_split:
        fields.pop("partition", None)
    if settings.id:
        fields["id"] = Field(sources.find(settings.id, "--id"), "id")
    if settings.time:
        fields["time"] = Field(sources.find(settings.time, "--time"), "time")
    if settings.value:
        sources.find(settings.value, "--value")
    for option in ("keep", "category", "number", "carry"):
        for name in getattr(settings, option):
            sources.find(name, f"--{option}")
    return Customers(run, datasets, fields, read_labels(sources, settings, *datasets[1:]))


def _other_columns(settings: TrainSettings, customers: Customers) -> list[str]:
    """The columns that have no role and are not excluded. A segment can be a feature too."""
    sources = customers.datasets[0]
    taken = {one.column for name, one in customers.fields.items() if not name.startswith("segment")}
    if settings.horizon and sources.has("run_id"):  # The stamp of a snapshots table.
        taken.add(sources.find("run_id", ""))
    if sources.has("partition") and not settings.partition:
        taken.add(sources.find("partition", "--partition"))
    for name in settings.exclude:
        spellings = [column for column in sources.columns if folded(column) == folded(name)]
        taken.update(spellings or [sources.find(name, "--exclude")])
    return [column for column in sources.columns if column not in taken]


def _feature_columns(settings: TrainSettings, customers: Customers) -> list[str]:
    columns = _other_columns(settings, customers)
    if settings.feature:
        wanted = {customers.datasets[0].find(name, "--feature") for name in settings.feature}
        if refused := wanted - set(columns):
            raise InputError(f"--feature: '{min(refused)}' is excluded, or has another role.")
        columns = [column for column in columns if column in wanted]
    if not columns:
        raise InputError("No column is left to learn from, beside the label and the id.")
    return columns
