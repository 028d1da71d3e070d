"""Giving each row of a training job its customer and its partition."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from functools import cached_property
from itertools import pairwise

import numpy as np
import polars as pl
from polars import col

from liftmark.config.train import TrainSettings
from liftmark.flows.runtime.run import Run, step
from liftmark.flows.steps.churn.customers import Customers, detect_id, first_rows, id_candidates
from liftmark.flows.steps.churn.review import roles_of
from liftmark.transforms.common.errors import InputError, counted, listing
from liftmark.transforms.common.findings import Finding
from liftmark.transforms.common.hashing import mixed, text_hashes
from liftmark.transforms.common.kernels import Array
from liftmark.transforms.common.partitions import TESTING, TRAINING, VALIDATION
from liftmark.transforms.common.text import folded
from liftmark.transforms.common.time import spelled_time
from liftmark.transforms.evaluation.roles import Roles
from liftmark.transforms.evaluation.rows import MOST_PARTITIONS
from liftmark.transforms.models import splitting
from liftmark.transforms.models.content_hashes import content_hashes
from liftmark.transforms.models.features import Reading
from liftmark.transforms.parsing.fields import Field
from liftmark.transforms.parsing.id_columns import possible_ids

MADE_PARTITIONS = pl.Enum([TRAINING, TESTING, VALIDATION])


@dataclass(frozen=True)
class CustomerSplit:
    settings: TrainSettings
    customers: Customers
    content: Mapping[str, Field] = field(default_factory=dict)
    """What stands in for the id of a row that has none."""
    numbers_equal_rows: bool = False
    test_from: datetime | None = None
    validate_from: datetime | None = None
    last_times: Mapping[str, datetime] = field(default_factory=dict)
    """By role, the latest time whose window ends before the next role's dates start."""

    @property
    def is_by_time(self) -> bool:
        return self.is_made and not self.is_by_share

    @property
    def is_by_share(self) -> bool:
        return self.is_made and self.settings.split_rule != "time"

    @property
    def is_made(self) -> bool:
        return "partition" not in self.customers.fields

    @cached_property
    def roles(self) -> Roles:
        if self.is_made:
            return roles_of(self.settings, MADE_PARTITIONS.categories.to_list())
        column = self.customers.fields["partition"].column
        names = self.customers.datasets[0].categories(column, MOST_PARTITIONS, "--partition")
        roles = roles_of(self.settings, names)
        if not roles.named("training"):
            raise InputError(
                f"'{column}' has {listing(names)}, and none is known to be for training. Name it "
                "with --training-partition, or pass --split share to make a new split."
            )
        return roles

    def batches(
        self, extra: Mapping[str, Field], with_customer: bool = False
    ) -> Iterator[pl.DataFrame]:
        """Rows with `partition` and, if asked, `customer`: a hash of the id or the content.

        The partition is null where a row's window reaches into the dates that are held out.
        """
        with_customer |= self.is_by_share
        numbering = splitting.Numbering()
        for batch in self.customers.batches({**extra, **(self.content if with_customer else {})}):
            if self.is_made:
                batch = batch.with_columns(partition=self._without_customers(batch))
            if with_customer:
                batch = batch.with_columns(customer=self._customer_hashes(batch, numbering))
                batch = batch.drop(self.content.keys() - extra.keys())
            for role, last in self.last_times.items():
                reaches_in = col.partition.is_in(self.roles.named(role)) & (col.time > last)
                batch = batch.with_columns(pl.when(~reaches_in.fill_null(False)).then("partition"))
            yield batch.with_columns(partition=self._by_share(batch)) if self.is_by_share else batch

    def rows_for(
        self, role: str | None, extra: Mapping[str, Field], with_customer: bool = True
    ) -> Iterator[pl.DataFrame]:
        """The labelled rows of a role, or all of them."""
        has_role = col.is_positive.is_not_null()
        if role:
            has_role &= col.partition.is_in(self.roles.named(role))
        return (batch.filter(has_role) for batch in self.batches(extra, with_customer))

    def _without_customers(self, batch: pl.DataFrame) -> pl.Series:
        """The sides as far as files and times tell them."""
        times = batch["time"] if "time" in batch else batch["row_number"]
        sides = splitting.by_time(times, self.test_from, self.validate_from).cast(MADE_PARTITIONS)
        is_test_file = batch["row_number"] > self.customers.datasets[0].row_count
        return sides.set(is_test_file, TESTING)

    def _by_share(self, batch: pl.DataFrame) -> pl.Series:
        shares = self.settings.held_out_share, self.settings.validation_share
        sides = splitting.by_share(batch["customer"].to_numpy(), self.settings.seed, *shares)
        is_undecided = batch["partition"] == TRAINING
        return sides.cast(MADE_PARTITIONS).zip_with(is_undecided, batch["partition"])

    def _customer_hashes(self, batch: pl.DataFrame, numbering: splitting.Numbering) -> Array:
        if "id" not in batch:
            hashes, has_none = np.empty(batch.height, np.uint64), np.ones(batch.height, bool)
        else:
            hashes, has_none = text_hashes(batch["id"]), batch["id"].is_null().to_numpy()
        if has_none.any():
            rows = batch.filter(has_none)
            columns = {one.column: rows[name] for name, one in self.content.items()}
            contents = content_hashes(columns, rows.height)
            if self.numbers_equal_rows:
                kinds = rows.select(pl.format("{} {}", "is_positive", "partition")).to_series()
                contents = numbering(mixed(contents) ^ text_hashes(kinds))
            hashes[has_none] = contents
        return hashes


@step("Split the rows")
def make_split(
    run: Run[TrainSettings], customers: Customers, others: Sequence[str]
) -> CustomerSplit:
    """`others` are the columns that have no role yet."""
    split = CustomerSplit(run.settings, customers)
    if split.is_by_time:
        split = _with_time_cuts(run, split)
    if run.settings.horizon and not split.is_by_share:
        split = _with_windows_apart(run, split, timedelta(run.settings.horizon))
    if "id" not in customers.fields:
        split = _with_detected_id(run, split, others)
    if "id" not in split.customers.fields or _has_blank_ids(split.customers):
        split = _with_content(split, others)
    if run.settings.test and "id" not in split.customers.fields and not split.numbers_equal_rows:
        run.findings.extend(_copied_rows(split))
    return split


def _known_to_train(split: CustomerSplit, fields: Mapping[str, Field]) -> Iterator[pl.DataFrame]:
    """Rows that are not known to be held out. A split by share cannot know before it has an id."""
    if not split.is_by_share:
        return split.rows_for("training", fields, with_customer=False)
    return replace(split.customers, datasets=split.customers.datasets[:1]).batches(fields)


def _with_detected_id(
    run: Run[TrainSettings], split: CustomerSplit, others: Sequence[str]
) -> CustomerSplit:
    dataset, fields = split.customers.datasets[0], split.customers.fields
    settings = run.settings
    typed = (*settings.category, *settings.number)
    learned = {folded(name) for name in (*settings.feature, *settings.keep, *typed)}
    # Excluding the id from the features is natural, and must not hide it.
    names = [name for name in (*others, *settings.exclude) if folded(name) not in learned]
    columns = id_candidates(dataset, names)
    if "time" in fields:
        columns["time"] = fields["time"]
    first = first_rows(_known_to_train(split, columns), columns)
    without = "each different row counts as a customer, even if a customer has several"
    found = detect_id(run, first, without)
    if found and not all(one.has(found) for one in split.customers.datasets):
        raise InputError(
            f"--test lacks '{found}', which is taken as the customer's id to find customers that "
            "are on both sides. Add it there, or drop it from the sources."
        )
    if not found and (possible := possible_ids(first)):
        message = (
            f"The values of {listing(possible)} each recur a few times, as a customer's id would. "
            "If it is one, pass --id: customers on both sides of the split flatter the models."
        )
        run.findings.append(Finding("possible_id", "warning", message))
    if not found:
        return split
    customers = replace(split.customers, fields={**fields, "id": Field(found, "id")})
    return replace(split, customers=customers)


def _copied_rows(split: CustomerSplit) -> Iterator[Finding]:
    """With no id, only equal content shows that a testing row was trained on."""
    batches = split.batches({}, with_customer=True)
    rows = pl.concat(b.drop_nulls("is_positive").select("partition", "customer") for b in batches)
    sides = (rows.filter(partition=name)["customer"] for name in (TRAINING, TESTING))
    if copies := splitting.copies_beyond_chance(*sides):
        message = (
            f"--test has {counted(copies, 'row')} that training has too, in every column. "
            "Customers that a model has seen flatter it."
        )
        yield Finding("id_overlap", "warning", message)


def _has_blank_ids(customers: Customers) -> bool:
    ids = {"id": customers.fields["id"]}
    return any(b["id"].has_nulls() for dataset in customers.datasets for b in dataset.batches(ids))


def _with_content(split: CustomerSplit, others: Sequence[str]) -> CustomerSplit:
    dataset = split.customers.datasets[0]
    kinds = {name: dataset.native_kind(name) for name in others}
    content = {
        f"content_{place}": Reading(
            name=name, kind=kind if kind in ("number", "time") else "category"
        ).field
        for place, (name, kind) in enumerate(kinds.items())
    }
    split = replace(split, content=content)
    first = next((batch for batch in _known_to_train(split, content) if batch.height), None)
    if first is None or split.settings.frequency_weights:
        return split
    are_alike = splitting.are_alike_by_chance([first[name] for name in content])
    return replace(split, numbers_equal_rows=are_alike)


def _with_time_cuts(run: Run[TrainSettings], split: CustomerSplit) -> CustomerSplit:
    settings = run.settings
    customers = replace(split.customers, needed=(*split.customers.needed, "time"))
    column, timeline = customers.fields["time"].column, customers.timeline
    assert timeline
    counts = replace(customers, datasets=customers.datasets[:1]).outcomes()
    total, test_from, validate_from = int(counts["rows"].sum()), settings.test_from, None
    gap = timedelta(settings.horizon or 0)
    if test_from and (counts["time"] >= test_from).n_unique() < 2:
        ends = " to ".join(map(timeline.spelled, [*counts["time"][:1], *counts["time"][-1:]]))
        why = ", as later outcomes have not arrived" if customers.unfinished_from else ""
        raise InputError(
            f"--test-from {spelled_time(test_from)} leaves no labelled row on one side: "
            f"'{column}' runs from {ends}{why}."
        )
    if not test_from and settings.held_out_share:
        test_from = splitting.start_of_latest(counts, total * settings.held_out_share, column, gap)
    if settings.validation_share:
        earlier = (
            counts.filter(col.time < test_from, col.time + gap <= test_from)
            if test_from
            else counts
        )
        wanted = total * settings.validation_share
        validate_from = splitting.start_of_latest(earlier, wanted, column, gap)
    run.decisions |= {"test_from": test_from, "validate_from": validate_from}
    return replace(split, customers=customers, test_from=test_from, validate_from=validate_from)


def _with_windows_apart(
    run: Run[TrainSettings], split: CustomerSplit, horizon: timedelta
) -> CustomerSplit:
    """A label that is settled during the testing dates was not known when they began."""
    role_of = col.partition.cast(pl.String).replace_strict(split.roles.of, return_dtype=pl.String)
    batches = split.rows_for(None, {}, with_customer=False)
    rows = pl.concat(batch.group_by("time", role=role_of).len() for batch in batches).drop_nulls()
    firsts = dict(rows.group_by("role").agg(col.time.min()).rows())
    roles = [role for role in ("training", "validation", "testing") if role in firsts]
    last_times, dropped = {}, 0
    for role, later in pairwise(roles):
        last_times[role] = firsts[later] - horizon
        dropped += int(rows.filter(col.time > last_times[role], role=role)["len"].sum())
        if firsts[role] > last_times[role]:
            raise InputError(
                f"No {role} row's {horizon.days} days end by {spelled_time(firsts[later])}, when "
                f"{later} starts. It takes earlier dates, or a later --test-from. --split share "
                "tests on other customers of the same dates."
            )
    if dropped:
        message = (
            f"The test leaves out {counted(dropped, 'row')} whose {horizon.days} days reach into "
            "the dates that are held out."
        )
        run.findings.append(Finding("windows_apart", "info", message))
    return replace(split, last_times=last_times)
