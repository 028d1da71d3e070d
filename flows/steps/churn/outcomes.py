"""Joining scores to the outcomes that arrived later."""

from collections import Counter
from collections.abc import Iterator, Mapping

import numpy as np
import polars as pl
from polars import col

from liftmark.config.evaluate import EvaluateSettings
from liftmark.flows.io.warehouse.dataset import Dataset
from liftmark.flows.runtime.run import Run
from liftmark.flows.steps.churn.labelled import MOST_LABELS
from liftmark.flows.steps.churn.periods import ARRIVED
from liftmark.transforms.common.errors import InputError, counted, listing
from liftmark.transforms.common.findings import Finding
from liftmark.transforms.common.kernels import Array
from liftmark.transforms.parsing.fields import Field
from liftmark.transforms.parsing.id_columns import named_id
from liftmark.transforms.tables.monitoring import OUTCOME_MATCHES

NONE, REPEATED = -1, -2
"""In place of a label's code."""
FATES = ("matched", "pending", "unmatched", "repeated")


class OutcomeJoin:
    def __init__(
        self,
        run: Run[EvaluateSettings],
        scores: Dataset,
        keys: Mapping[str, Field],
        outcomes: Dataset,
    ) -> None:
        """`keys` are the id of the scores, and any time."""
        self._run, self._scores, self._outcomes = run, scores, outcomes
        self._database, self._fates = run.warehouse.database, Counter[tuple[str, str]]()
        label = Field(outcomes.find(run.settings.label, "--label"), "category")
        self._labels = pl.Series(
            names := outcomes.categories(label.column, MOST_LABELS, ""), dtype=pl.Enum(names)
        )
        theirs = _keys_in(outcomes, keys)
        types = scores.stored_types(keys["id"].column) | outcomes.stored_types(theirs["id"].column)
        self._are_whole = all(one.is_signed_integer() and one != pl.Int128 for one in types)
        self._codes = np.full(scores.row_count + 1, NONE, np.int8)
        self._codes[self._add("scores", scores, keys)] = REPEATED
        self._add("outcomes", outcomes, {**theirs, "label": label})
        self._join(is_timed="time" in theirs)
        if "time" in keys and "time" not in theirs and self._serves_several:
            message = (
                f"The outcomes have no '{keys['time'].column}', so a customer's one outcome is set "
                "against each of their scores. Add that column if it belongs to one date."
            )
            run.findings.append(Finding("outcomes_undated", "warning", message))

    def with_labels(self, batch: pl.DataFrame) -> pl.DataFrame:
        """Without the repeated rows. Where no time can make a row wait, only those with a label."""
        codes = self._codes[batch["row_number"].to_numpy()]
        label = self._labels.extend_constant(None, 1).gather(
            np.where(codes < 0, len(self._labels), codes)
        )
        is_kept = codes > (REPEATED if "time" in batch else NONE)
        self._fates["scores", "matched"] += int(np.count_nonzero(codes > NONE))
        self._fates["scores", "pending"] += int(np.count_nonzero(codes == NONE))
        self._fates["scores", "repeated"] += int(np.count_nonzero(codes == REPEATED))
        if is_kept.all():
            return batch.with_columns(label=label)
        self._scores.leave_out(batch["row_number"].filter(~is_kept))
        return batch.with_columns(label=label).filter(is_kept)

    def account(self, never_coming: int) -> None:
        """At the end. `never_coming` of the scores with no outcome are in finished periods."""
        fates = self._fates
        fates["scores", "unmatched"] = min(never_coming, fates["scores", "pending"])
        fates["scores", "pending"] -= fates["scores", "unmatched"]
        rows = [
            (side, fate, fates[side, fate]) for side in ("scores", "outcomes") for fate in FATES
        ]
        self._run.write(OUTCOME_MATCHES, pl.DataFrame(rows, OUTCOME_MATCHES.schema, orient="row"))
        sides = []
        for side in ("scores", "outcomes"):
            counts = (f"{fates[side, fate]:,} {fate}" for fate in FATES if fates[side, fate])
            sides.append(f"{side.title()}: {', '.join(counts) or 'none'}.")
        matched = fates["scores", "matched"]
        waits = matched < ARRIVED * (matched + fates["scores", "pending"])
        is_biased = waits and not self._run.settings.time
        is_odd = is_biased or fates["scores", "repeated"] or fates["outcomes", "repeated"]
        why = " Leavers' outcomes tend to arrive first, which can bias every figure." * is_biased
        if fates["scores", "repeated"]:
            why += " Of a repeated id only the first row is used: name any dates with --time."
        message = " ".join(sides) + why
        self._run.findings.append(Finding("outcomes", "warning" if is_odd else "info", message))

    def _add(self, side: str, dataset: Dataset, fields: Mapping[str, Field]) -> Array:
        """Make a view with one row for each id and time, and give the numbers of the other rows."""
        key = Field(fields["id"].column, "key" if self._are_whole else "id")
        hashes, is_there = [np.empty(0, np.uint64)], np.zeros(dataset.row_count + 1, bool)

        def keyed() -> Iterator[pl.DataFrame]:
            for batch in dataset.batches({**fields, "id": key}):
                coded = {n: col(n).to_physical() if n in batch else 0 for n in ("time", "label")}
                rows = batch.select("row_number", "id", **coded)
                waiting = rows["label"].null_count()
                rows = rows.drop_nulls()
                if side == "outcomes":
                    self._fates[side, "pending"] += waiting
                    self._fates[side, "unmatched"] += batch.height - waiting
                hashes.append(rows.select("id", "time").hash_rows().to_numpy())
                is_there[rows["row_number"].to_numpy()] = True
                yield rows

        self._database.add(side, keyed())
        ordered = np.concatenate(hashes)
        hashes.clear()
        ordered.sort()
        if not (ordered[1:] == ordered[:-1]).any():
            return np.empty(0, np.int64)
        self._database.rename(side, "keyed")
        self._database.add(side, self._firsts(is_there))
        if side == "outcomes":
            self._fates[side, "repeated"] = int(is_there.sum())
            self._fates[side, "unmatched"] -= int(is_there.sum())
        return np.flatnonzero(is_there)

    def _firsts(self, is_repeated: Array) -> Iterator[pl.DataFrame]:
        torn = 0
        for rows in self._database.batches("first_of_each"):
            agreed = rows.filter(~col.is_torn)
            is_repeated[agreed["row_number"].to_numpy()] = False
            torn += rows.height - agreed.height
            yield agreed
        if torn:
            message = f"For {counted(torn, 'id')} the outcomes disagree, so none of them is used."
            self._run.findings.append(Finding("outcomes_disagree", "warning", message))

    def _join(self, is_timed: bool) -> None:
        is_used, pairs = np.zeros(self._outcomes.row_count + 1, bool), 0
        for rows in self._database.batches("outcome_pairs", timed=int(is_timed)):
            self._codes[rows["score"].to_numpy()] = rows["label"].to_numpy()
            is_used[rows["outcome"].to_numpy()] = True
            pairs += rows.height
        self._outcomes.leave_out(np.flatnonzero(~is_used[1:]) + 1)
        self._fates["outcomes", "matched"] = used = int(is_used.sum())
        self._fates["outcomes", "unmatched"] -= used
        self._serves_several = pairs > used
        if self._fates["outcomes", "unmatched"] and not (pairs and self._are_whole):
            self._explain(pairs)

    def _explain(self, pairs: int) -> None:
        ids = self._database.read("unmatched_ids").row(0, named=True)
        hint = ""
        if ids["look_alikes"]:
            ours, theirs = ids["example"]
            hint = (
                f"The form of {counted(ids['look_alikes'], 'id')} differs between the scores and "
                f"the outcomes, as '{ours}' and '{theirs}' do, so they do not match."
            )
            self._run.findings.append(Finding("id_forms", "warning", hint))
        if not ids["shared"]:
            hint = hint or (
                f"They have ids such as {listing(ids['of_outcomes'])}, and the scores have "
                f"{listing(ids['of_scores'] or [])}."
            )
            raise InputError(f"No id in --outcomes matches a score. {hint}")
        if not pairs and not ids["outcomes_are_earlier"]:
            raise InputError(
                f"No row of --outcomes has the id and the '{self._run.settings.time}' of a score. "
                "That column must hold the date of the score, not that of the outcome."
            )


def _keys_in(outcomes: Dataset, keys: Mapping[str, Field]) -> dict[str, Field]:
    name = keys["id"].column
    name = name if outcomes.has(name) else named_id(outcomes.columns) or name
    found = {"id": Field(outcomes.find(name, "--id"), "id")}
    for name in (keys["time"].column, "as_of") if "time" in keys else ():
        if outcomes.has(name):
            return found | {"time": Field(outcomes.find(name, "--time"), "time")}
    return found
