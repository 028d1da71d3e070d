"""The tables of a model review."""

from liftmark.transforms.evaluation.metrics import METRICS
from liftmark.transforms.tables.declaration import FLAG, NUMBER, TEXT, WHOLE, Column, Table

MODEL = {"model": Column(TEXT, "The model: its score column, or its name in `train`.")}
PARTITION = {"partition": Column(TEXT, "The partition, such as 1_Training.")}
NOTE = {"note": Column(TEXT, "Why a value in this row is null.", nullable=True)}
MEASURES = {
    "row_count": Column(WHOLE, "The rows that the model scored."),
    "positives": Column(NUMBER, "The positives among them, weighted."),
    "negatives": Column(NUMBER, "The negatives among them, weighted."),
    **{name: Column(m.dtype, m.description, nullable=True) for name, m in METRICS.items()},
    **NOTE,
}
OUTCOMES = {
    "threshold": Column(
        NUMBER, "Scores from this one up are predicted positive. Null: none is.", nullable=True
    ),
    "tp": Column(NUMBER, "Positives predicted positive, weighted."),
    "fp": Column(NUMBER, "Negatives predicted positive, weighted."),
    "tn": Column(NUMBER, "Negatives predicted negative, weighted."),
    "fn": Column(NUMBER, "Positives predicted negative, weighted."),
    "tpr": Column(NUMBER, "True positive rate, or recall: tp / (tp + fn).", nullable=True),
    "fpr": Column(NUMBER, "False positive rate: fp / (fp + tn).", nullable=True),
    "tnr": Column(NUMBER, "True negative rate, or specificity: tn / (fp + tn).", nullable=True),
    "precision": Column(NUMBER, "tp / (tp + fp).", nullable=True),
    "accuracy": Column(NUMBER, "The share that is predicted correctly.", nullable=True),
    "f1": Column(NUMBER, "The harmonic mean of precision and recall.", nullable=True),
    "mcc": Column(NUMBER, "Matthews' correlation; null with an empty margin.", nullable=True),
    "profit": Column(
        NUMBER, "The value saved less the cost of contacts, if both were given.", nullable=True
    ),
}
RATES = {
    "mean_score": Column(NUMBER, "The mean score, weighted.", nullable=True),
    "observed_rate": Column(NUMBER, "The share that is positive, weighted.", nullable=True),
}
BIN = {"bin": Column(WHOLE, "The tenth of the scores, 1 the highest. Ties stay together.")}

EVALUATION = Table(
    "evaluation",
    grain="model and partition",
    key=("model", "partition"),
    in_history=True,
    optional=False,
    columns={
        **MODEL,
        **PARTITION,
        **MEASURES,
        "role": Column(TEXT, "training, validation or testing, if known.", nullable=True),
    },
)

EVALUATION_BY_SEGMENT = Table(
    "evaluation_by_segment",
    grain="model, partition and segment",
    key=("model", "partition", "segment_by", "segment"),
    in_history=True,
    columns={
        **MODEL,
        **PARTITION,
        "segment_by": Column(TEXT, "The column that makes the segments."),
        "segment": Column(TEXT, "Its value. Rows without one are in (blank)."),
        **MEASURES,
        **RATES,
        "threshold": Column(
            NUMBER, "The chosen threshold. Null: nobody is flagged.", nullable=True
        ),
        "flagged_share": Column(NUMBER, "The share that it flags.", nullable=True),
        "tpr": OUTCOMES["tpr"],
        "fpr": OUTCOMES["fpr"],
    },
)

CONFUSION = Table(
    "confusion",
    grain="model, partition and threshold",
    key=("model", "partition", "threshold"),
    columns={**MODEL, **PARTITION, **OUTCOMES},
)

RANKINGS = Table(
    "rankings",
    grain="model and scored row, in the order of the source",
    key=("model", "row_number"),
    columns={
        "id": Column(TEXT, "The row's id, if there is an id column.", nullable=True),
        "row_number": Column(WHOLE, "The row's number in the sources, from 1."),
        **MODEL,
        **PARTITION,
        "label": Column(TEXT, "The label, as the source spells it."),
        "is_positive": Column(FLAG, "Whether that is the positive label."),
        "weight": Column(NUMBER, "The row's weight, if there are weights.", nullable=True),
        "score": Column(NUMBER, "The model's score."),
        "rank": Column(WHOLE, "1 for the partition's highest score. Ties share the best rank."),
        "midrank": Column(NUMBER, "n for the highest of n scores. Ties share their mean."),
        "percentile": Column(WHOLE, "1 to 100 by rank, 1 the highest scores."),
        "decile": Column(WHOLE, "1 to 10 by rank, 1 the highest scores."),
    },
)

GAINS = Table(
    "gains",
    grain="model, partition and whole percent",
    key=("model", "partition", "percent"),
    in_history=True,
    columns={
        **MODEL,
        **PARTITION,
        "percent": Column(WHOLE, "The top share of rows by score, weighted: 1 to 100."),
        "threshold": Column(NUMBER, "The score at the cut. A tie there is shared in proportion."),
        "row_count": Column(NUMBER, "The rows above the cut, which can divide a row."),
        "positives": Column(NUMBER, "The positives among them, weighted."),
        "gain": Column(NUMBER, "Their share of all positives.", nullable=True),
        "lift": Column(NUMBER, "How many times as many as a random pick finds.", nullable=True),
    },
)

CALIBRATION = Table(
    "calibration",
    grain="model, partition and tenth of the scores",
    key=("model", "partition", "bin"),
    in_history=True,
    columns={
        **MODEL,
        **PARTITION,
        **BIN,
        "min_score": Column(NUMBER, "The bin's lowest score."),
        "max_score": Column(NUMBER, "The bin's highest score."),
        "row_count": Column(WHOLE, "The rows in the bin."),
        "positives": Column(NUMBER, "The positives among them, weighted."),
        "mean_score": Column(NUMBER, "Their mean score, weighted.", nullable=True),
        "positive_rate": Column(NUMBER, "The share that is positive, weighted.", nullable=True),
        "p_value": Column(
            NUMBER, "The exact binomial test of that share, for probabilities.", nullable=True
        ),
    },
)

CALIBRATION_SUMMARY = Table(
    "calibration_summary",
    grain="partition and model whose scores are probabilities",
    key=("model", "partition"),
    in_history=True,
    columns={
        **MODEL,
        **PARTITION,
        **RATES,
        **{
            name: Column(NUMBER, description, nullable=True)
            for name, description in {
                "observed_over_expected": "The observed rate over the mean score. 1 is right.",
                "ratio_low": "The lower end of its 95% interval, from Wilson's.",
                "ratio_high": "The upper end of that interval.",
                "slope": "Of a logistic regression on the score's log-odds. 1 is right.",
                "intercept": "Of the same regression. 0 is right.",
                "intercept_in_the_large": "The intercept with the slope held at 1.",
            }.items()
        },
    },
)

COMPARISONS = Table(
    "comparisons",
    grain="partition and pair of models",
    key=("partition", "model_a", "model_b"),
    in_history=True,
    columns={
        **PARTITION,
        "model_a": Column(TEXT, "The first model."),
        "model_b": Column(TEXT, "The second model."),
        "row_count": Column(WHOLE, "The rows that both scored."),
        "auc_difference": Column(NUMBER, "a's AUC minus b's, on those rows.", nullable=True),
        "difference_low": Column(NUMBER, "The lower end of its 95% interval.", nullable=True),
        "difference_high": Column(NUMBER, "The upper end of that interval.", nullable=True),
        "z": Column(NUMBER, "The statistic of DeLong's paired test.", nullable=True),
        "p_value": Column(NUMBER, "Two-sided; not adjusted for several pairs.", nullable=True),
        **NOTE,
    },
)

OPERATING_POINTS = Table(
    "operating_points",
    grain="model, rule and partition",
    key=("model", "rule", "partition"),
    in_history=True,
    columns={
        **MODEL,
        "rule": Column(TEXT, "What chose it: youden, f1, profit, budget or profit_in_budget."),
        **PARTITION,
        "chosen_on": Column(TEXT, "The rows on which it was chosen."),
        "in_sample": Column(FLAG, "Whether those are these rows, which flatters the result."),
        **OUTCOMES,
    },
)

STABILITY = Table(
    "stability",
    grain="model, partition and reference",
    key=("model", "partition", "reference"),
    in_history=True,
    columns={
        **MODEL,
        **PARTITION,
        "reference": Column(TEXT, "What it is set against: partition, previous_run or first_run."),
        "reference_partition": Column(TEXT, "The partition that it is compared with."),
        "reference_run_id": Column(TEXT, "The run of that partition, if earlier.", nullable=True),
        "psi": Column(NUMBER, "The population stability index of the scores.", nullable=True),
        "shift": Column(TEXT, "small under 0.1, moderate up to 0.25, else large.", nullable=True),
        **NOTE,
    },
)

SCORE_DISTRIBUTION = Table(
    "score_distribution",
    grain="model, partition and tenth of the scores, for later runs to compare with",
    key=("model", "partition", "bin"),
    in_history=True,
    optional=False,
    columns={
        **MODEL,
        **PARTITION,
        **BIN,
        "lower_edge": Column(NUMBER, "Halfway from its lowest score to the next bin's highest."),
        "share": Column(NUMBER, "The share of the partition in the bin, weighted."),
    },
)

TABLES = (
    EVALUATION,
    EVALUATION_BY_SEGMENT,
    CONFUSION,
    RANKINGS,
    GAINS,
    CALIBRATION,
    CALIBRATION_SUMMARY,
    COMPARISONS,
    OPERATING_POINTS,
    STABILITY,
    SCORE_DISTRIBUTION,
)
