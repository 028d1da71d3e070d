"""The tables that describe trained models and what they predict."""

from dataclasses import replace

from liftmark.transforms.common.time import TIME
from liftmark.transforms.tables.declaration import FLAG, NUMBER, TEXT, WHOLE, Column, Table

_MODEL = Column(TEXT, "The model's name.")
_FEATURE = Column(TEXT, "The column that the models learn from.")

MODELS = Table(
    "models",
    grain="trained model",
    key=("model",),
    in_history=True,
    optional=False,
    columns={
        "model": _MODEL,
        "selected": Column(FLAG, "Whether it makes the call list and is judged by the gates."),
        "selection_auc": Column(NUMBER, "Its AUC on the scores that the choice was made on."),
        "chosen_on": Column(TEXT, "Which scores those were: validation, out-of-fold or forward."),
        "threshold": Column(NUMBER, "The saved threshold; null if none pays.", nullable=True),
        "threshold_rule": Column(TEXT, "The rule that chose the threshold."),
        "fitted_rows": Column(WHOLE, "How many training rows it was fitted on."),
        "fitted_until": Column(TIME, "The latest date among them.", nullable=True),
        "tuning": Column(TEXT, "What was tuned within the training rows, as JSON."),
    },
)

FEATURES = Table(
    "features",
    grain="column that could have been a feature",
    key=("feature",),
    in_history=True,
    columns={
        "feature": Column(TEXT, "The column."),
        "kind": Column(TEXT, "What it holds: number, category, duration, time or days_since."),
        "used": Column(FLAG, "Whether the models learn from it."),
        "note": Column(TEXT, "Why it was left out.", nullable=True),
        "auc_alone": Column(NUMBER, "Its out-of-fold AUC with no other column.", nullable=True),
    },
)

IMPORTANCE = Table(
    "importance",
    grain="model and feature",
    key=("model", "feature"),
    in_history=True,
    columns={
        "model": _MODEL,
        "feature": _FEATURE,
        "importance": Column(
            NUMBER, "Its share of how far the features move training rows' scores, up or down."
        ),
        "rank": Column(WHOLE, "1 for the model's most important feature."),
    },
)

TREE_NODES = Table(
    "tree_nodes",
    grain="node of the decision tree",
    key=("node",),
    columns={
        "node": Column(WHOLE, "The node's number, level by level from 0 at the root."),
        "parent": Column(WHOLE, "The node above it; null at the root.", nullable=True),
        "depth": Column(WHOLE, "How many splits lead to it."),
        "rule": Column(TEXT, "Which of the parent's rows come here."),
        "path": Column(TEXT, "The rules from the root to here, each bound once."),
        "row_count": Column(WHOLE, "The training rows that come here."),
        "positives": Column(NUMBER, "The weight of the positive ones."),
        "negatives": Column(NUMBER, "The weight of the negative ones."),
        "impurity": Column(NUMBER, "Their Gini impurity, 1 − Σp²."),
        "score": Column(NUMBER, "Their positive share, shrunk towards the nodes above."),
        "is_leaf": Column(FLAG, "Whether it is split no further."),
    },
)

SPLITS = Table(
    "splits",
    grain="feature, with its best split at the root",
    key=("feature",),
    columns={
        "feature": _FEATURE,
        "rule": Column(TEXT, "The rows on one side of the split."),
        "split_impurity": Column(NUMBER, "The two sides' Gini impurity, weighted by their size."),
        "impurity_decrease": Column(NUMBER, "The root's impurity less the split impurity."),
    },
)

COEFFICIENTS = Table(
    "coefficients",
    grain="term of the logistic model",
    key=("term",),
    columns={
        "feature": Column(TEXT, "The term's column; null for the intercept.", nullable=True),
        "term": Column(TEXT, "A number, one category, a blank, or the intercept."),
        "coefficient": Column(
            NUMBER, "What it adds to the log-odds: per unit of a number, per day of a time."
        ),
        "odds_ratio": Column(NUMBER, "What it multiplies the odds by.", nullable=True),
        "lowest": Column(NUMBER, "A smaller number counts as this.", nullable=True),
        "highest": Column(NUMBER, "A larger number counts as this.", nullable=True),
    },
)

REASONS = ("reason_1", "reason_2", "reason_3")

PREDICTIONS = Table(
    "predictions",
    grain="current customer: the call list, best first",
    key=("row_number",),
    optional=False,
    columns={
        "id": Column(TEXT, "The customer's id, as the source wrote it.", nullable=True),
        "row_number": Column(WHOLE, "The row's place in the sources, from 1."),
        "model": _MODEL,
        "score": Column(NUMBER, "The estimated chance of the positive label."),
        "rank": Column(WHOLE, "1 for the highest score, or expected profit. Ties share the best."),
        "above_threshold": Column(
            FLAG, "Whether to call: above the threshold or paying, within --budget, not held back."
        ),
        "label": Column(
            TEXT, "What happened, if the list looks back on labelled rows.", nullable=True
        ),
        **{
            name: Column(TEXT, f"The value that moves the score {most}.", nullable=True)
            for name, most in zip(REASONS, ("most", "second most", "third most"), strict=True)
        },
        "value": Column(NUMBER, "With --value: what the customer is worth.", nullable=True),
        "expected_profit": Column(
            NUMBER, "With --value: score × success rate × value − contact cost.", nullable=True
        ),
        "group": Column(
            TEXT, "With --control: contact, control, or null for those not to call.", nullable=True
        ),
    },
)

FEATURE_DRIFT = Table(
    "feature_drift",
    grain="feature of the saved models",
    key=("feature",),
    in_history=True,
    columns={
        "feature": _FEATURE,
        "psi": Column(NUMBER, "The population stability index, against the training rows."),
        "training_blank_share": Column(NUMBER, "The share of training rows with no value."),
        "blank_share": Column(NUMBER, "The share of scored rows with no value."),
        "unseen_rows": Column(WHOLE, "Scored rows in a category that the models do not know."),
    },
)


CALL_LIST_SUMMARY = Table(
    "call_list_summary",
    grain="call list",
    key=(),
    in_history=True,
    optional=False,
    columns={
        "customers": Column(WHOLE, "The customers who were scored."),
        "contacts": Column(WHOLE, "Those to call."),
        "held_back": Column(WHOLE, "Those in the control group."),
        "mean_score": Column(NUMBER, "The mean score of all."),
        "psi": Column(NUMBER, "How far the scores have shifted from those of training."),
        "expected_profit": Column(
            NUMBER, "What the calls should earn, with --value.", nullable=True
        ),
        "smallest_effect": Column(
            NUMBER,
            "The change in the rate that this control group would show 4 times in 5.",
            nullable=True,
        ),
    },
)

EARNINGS = Table(
    "earnings",
    grain="partition and order of calling, with --value and labels",
    key=("partition", "ranked_by"),
    columns={
        "partition": Column(TEXT, "The partition."),
        "ranked_by": Column(TEXT, "expected_profit or risk."),
        "contacts": Column(
            NUMBER, "The calls that pay and fit the budget. Both orders make as many."
        ),
        "profit": Column(NUMBER, "What they would have earned, given who really left."),
    },
)


def predictions_with(*, value: bool, control: bool) -> Table:
    """The call list without the columns of options that were not given."""
    unused = ("value", "expected_profit") * (not value) + ("group",) * (not control)
    return replace(
        PREDICTIONS, columns={n: c for n, c in PREDICTIONS.columns.items() if n not in unused}
    )


CARRIED = Column(TEXT, "Carried along from the sources.", nullable=True)
TABLES = (
    MODELS,
    FEATURES,
    IMPORTANCE,
    TREE_NODES,
    SPLITS,
    COEFFICIENTS,
    PREDICTIONS,
    CALL_LIST_SUMMARY,
    EARNINGS,
    FEATURE_DRIFT,
)
