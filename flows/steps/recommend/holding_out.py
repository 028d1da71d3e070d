"""What `recommend` tests on: a split of its source, or the pairs of --test."""

from dataclasses import replace

from liftmark.config.recommend import RecommendSettings
from liftmark.flows.runtime.run import Run, step
from liftmark.transforms.common.errors import InputError, counted, listing
from liftmark.transforms.common.findings import Finding
from liftmark.transforms.common.time import from_microseconds, spelled_time, to_microseconds
from liftmark.transforms.recommend.collecting import Merging
from liftmark.transforms.recommend.interactions import Interactions, positions
from liftmark.transforms.recommend.splits import Split, Splitter
from liftmark.transforms.recommend.training import Training


def train_and_test(
    run: Run[RecommendSettings], whole: Training, test: Interactions | None
) -> tuple[Training, Interactions | None, Splitter]:
    """What to train on, what to test on, and how to split the former again."""
    settings = run.settings
    merging = Merging(bool(settings.rating), settings.half_life, keeps_rows=True)
    splitter = Splitter(settings.split_rule, settings.test_share, settings.seed, merging)
    if test:
        _describe_test(run, whole.data, test)
    if test or splitter.rule == "none":
        return whole, test, splitter
    split = _hold_out(run, whole.data, splitter)
    training = Training(split.train, whole.policy, whole.shards)
    return training, split.test, replace(splitter, rule=split.rule)


@step("Hold out pairs")
def _hold_out(run: Run[RecommendSettings], data: Interactions, splitter: Splitter) -> Split:
    start = run.settings.test_from
    split = splitter.split(data, to_microseconds(start) if start else None)
    if start and not (split.train.pairs.size and split.test.pairs.size):
        side = "from" if split.train.pairs.size else "before"
        raise InputError(f"--test-from: no pair is first seen {side} {spelled_time(start)}.")
    run.decisions["split"] = split.rule
    if split.cut is not None:
        cut = from_microseconds(split.cut)
        # A counter does not date the run, and is held as seconds.
        run.decisions["test_from"] = cut.isoformat() if run.latest_time else cut.timestamp()
    if split.too_few:
        message = (
            f"{why_not_by_time(split.too_few)} So the test measures how well hidden items are "
            "found, which is easier than foreseeing the next ones. --test-from DATE splits by "
            "time all the same."
        )
        run.findings.append(Finding("split_within_users", "warning", message))
    return split


def why_not_by_time(too_few: tuple[int, int]) -> str:
    return (
        f"A split by time leaves only {too_few[0]:,} of {counted(too_few[1], 'held-out user')} "
        "with a history. A share of each user's pairs, from any time, was held out instead."
    )


def _describe_test(run: Run[RecommendSettings], data: Interactions, test: Interactions) -> None:
    """Count the pairs of --test that no list can find."""

    def note(check: str, count: int, what: str) -> None:
        if count:
            message = f"Of the {counted(test.pairs.size, 'pair')} of --test, {count:,} {what}"
            is_most = 2 * count > test.pairs.size
            run.findings.append(Finding(check, "warning" if is_most else "info", message))

    note("test_overlap", int(test.is_in(data).sum()), "are also in training, and do not count.")
    counts = test.pairs.column_counts()
    is_unknown = (positions(test.items, data.items) < 0) & (counts > 0)
    unknown = test.items.filter(is_unknown)
    what = (
        f"are of {counted(len(unknown), 'item')} that training never saw, such as "
        f"{listing(unknown.head(3))}. No list can hold those, so they count as misses."
    )
    note("test_unknown_items", int(counts[is_unknown].sum()), what)
