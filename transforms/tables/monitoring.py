"""The tables that follow a model, and a campaign, through time."""

from liftmark.transforms.tables.declaration import DATE, FLAG, NUMBER, TEXT, WHOLE, Column, Table
from liftmark.transforms.tables.evaluation import COMPARISONS, MEASURES, MODEL, RATES

_GROUP = {"group": Column(TEXT, "The value of --treatment.")}


def _figures(**descriptions: str) -> dict[str, Column]:
    return {name: Column(NUMBER, text, nullable=True) for name, text in descriptions.items()}


EVALUATION_BY_PERIOD = Table(
    "evaluation_by_period",
    grain="model and period",
    key=("model", "period"),
    in_history=True,
    optional=False,
    columns={
        **MODEL,
        "period": Column(DATE, "The period's first day."),
        "row_count": Column(WHOLE, "The scored rows: once it is finished, those with an outcome."),
        **_figures(positives="The positives among them, weighted. Null while it is pending."),
        **{name: MEASURES[name] for name in ("auc", "gini", "auc_low", "auc_high", "ks")},
        **RATES,
        **_figures(
            expected_auc="The AUC that the scores would have if they were true probabilities.",
            psi="The population stability index of the scores, against the baseline.",
        ),
        "status": Column(TEXT, "green, amber or red against the baseline, or pending."),
        **_figures(baseline_auc="The AUC of the baseline."),
        "note": Column(TEXT, "Why it is not green.", nullable=True),
    },
)

LATEST_COMPARISONS = Table(
    "latest_comparisons",
    grain="pair of models, in the latest finished period",
    key=("model_a", "model_b"),
    in_history=True,
    columns={
        "period": EVALUATION_BY_PERIOD.columns["period"],
        **{name: column for name, column in COMPARISONS.columns.items() if name != "partition"},
    },
)

OUTCOME_MATCHES = Table(
    "outcome_matches",
    grain="side of the join with --outcomes, and what became of its rows",
    key=("side", "fate"),
    in_history=True,
    columns={
        "side": Column(TEXT, "scores or outcomes."),
        "fate": Column(TEXT, "matched, pending, unmatched or repeated."),
        "row_count": Column(WHOLE, "The rows."),
    },
)

CAMPAIGN_EFFECT = Table(
    "campaign_effect",
    grain="group of a campaign, the untreated one first",
    key=("group",),
    in_history=True,
    optional=False,
    columns={
        **_GROUP,
        "row_count": Column(WHOLE, "Its rows that have an outcome."),
        "positives": Column(NUMBER, "The positives among them, weighted."),
        "rate": Column(NUMBER, "Their share."),
        **_figures(
            effect="The rate less that of the untreated group. Below 0, churners were saved.",
            effect_low="The lower end of Newcombe's 95% interval.",
            effect_high="The upper end of that interval.",
            p_value="Two-sided, of the pooled test of two proportions.",
            customers="Its rows, weighted. The effect times this is what the campaign changed.",
            value_saved="What the customers who were saved are worth, if a value is known.",
            value_saved_low="The lower end of its 95% interval.",
            value_saved_high="The upper end of that interval.",
        ),
        "looks_random": Column(
            FLAG, "Whether its scores are like those of the untreated group.", nullable=True
        ),
    },
)

UPLIFT = Table(
    "uplift",
    grain="model, treated group and whole percent: the Qini curve",
    key=("model", "group", "percent"),
    columns={
        **MODEL,
        **_GROUP,
        "percent": Column(WHOLE, "The top share by score, of this and the untreated group."),
        "row_count": Column(NUMBER, "The rows above the cut, weighted. A tie there is shared."),
        "extra_positives": Column(
            NUMBER, "Their treated positives, less those that the untreated rate would give."
        ),
    },
)

UPLIFT_EVALUATION = Table(
    "uplift_evaluation",
    grain="model and treated group",
    key=("model", "group"),
    in_history=True,
    columns={
        **MODEL,
        **_GROUP,
        "qini": Column(NUMBER, "The area between that curve and the line to its end, per row."),
    },
)

TABLES = (
    EVALUATION_BY_PERIOD,
    LATEST_COMPARISONS,
    OUTCOME_MATCHES,
    CAMPAIGN_EFFECT,
    UPLIFT,
    UPLIFT_EVALUATION,
)
