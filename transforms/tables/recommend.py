"""The tables of `similar` and `recommend`."""

from liftmark.transforms.common.partitions import NEW_USERS, TESTING, VALIDATION
from liftmark.transforms.tables.declaration import FLAG, NUMBER, TEXT, WHOLE, Column, Table

ITEM_NAME = {"item_name": Column(TEXT, "The item's name in the catalogue.", nullable=True)}
NEIGHBOR_NAME = {"neighbor_name": Column(TEXT, "The neighbour's name in it.", nullable=True)}
BECAUSE_NAMES = {"because_names": Column(TEXT, "The names of those items.", nullable=True)}
"""With `--catalog`, tables carry these after their own columns."""


def _similarity_table(side: str, other_side: str) -> Table:
    return Table(
        f"{side}_similarity",
        grain=f"{side} and neighbour",
        key=(f"{side}_id", "neighbor_id"),
        columns={
            f"{side}_id": Column(TEXT, f"The {side}."),
            "neighbor_id": Column(TEXT, f"Another {side}, like it."),
            "rank": Column(WHOLE, "1 for the most similar. Ties go to the id that sorts first."),
            "similarity": Column(NUMBER, "How alike the two are, by the job's measure."),
            "support": Column(WHOLE, f"How many {other_side}s the two share."),
        },
    )


ITEM_SIMILARITY = _similarity_table("item", "user")
USER_SIMILARITY = _similarity_table("user", "item")

ITEMS = Table(
    "items",
    grain="item",
    key=("item_id",),
    columns={
        "item_id": Column(TEXT, "The item."),
        "user_count": Column(WHOLE, "How many users have it."),
        "rank": Column(WHOLE, "1 for the item that most users have."),
    },
)

INTERACTION_SUMMARY = Table(
    "interaction_summary",
    grain="run",
    key=(),
    in_history=True,
    optional=False,
    columns={
        "user_count": Column(WHOLE, "Users with at least one item."),
        "item_count": Column(WHOLE, "Items with at least one user."),
        "pair_count": Column(WHOLE, "Distinct pairs of a user and an item."),
        "density": Column(NUMBER, "The share of all possible pairs that occur."),
        "allowed_item_count": Column(
            WHOLE, "For recommend, the items that the allow and deny lists leave.", nullable=True
        ),
    },
)

RECOMMENDATIONS = Table(
    "recommendations",
    grain="user and rank",
    key=("user_id", "rank"),
    optional=False,
    columns={
        "user_id": Column(TEXT, "The user."),
        "item_id": Column(TEXT, "The recommended item."),
        "rank": Column(WHOLE, "1 for the user's best recommendation."),
        "score": Column(NUMBER, "The method's score. For popular, the share of users."),
        "method": Column(TEXT, "The method that chose the item; popular for a fallback row."),
        "because": Column(
            TEXT,
            "The user's items, or the similar users, that added most to the score: up to three.",
            nullable=True,
        ),
        "because_kind": Column(TEXT, "What `because` lists: items or users.", nullable=True),
    },
)

RECOMMENDER_EVALUATION = Table(
    "recommender_evaluation",
    grain="method, partition and list length",
    key=("method", "partition", "k"),
    in_history=True,
    optional=False,
    columns={
        "method": Column(TEXT, "The method, at its best settings. popular is the baseline."),
        "partition": Column(
            TEXT,
            f"{VALIDATION} chose the settings, {TESTING} had no part in that, "
            f"and {NEW_USERS} holds the testing users with no history.",
        ),
        "k": Column(WHOLE, "The length of the lists that were evaluated."),
        "user_count": Column(WHOLE, "The users that the means are taken over."),
        "precision": Column(NUMBER, "Hits divided by k."),
        "recall": Column(NUMBER, "Hits divided by the number of relevant items."),
        "ndcg": Column(NUMBER, "Hits discounted by rank, as a share of the best possible."),
        "map": Column(NUMBER, "Mean average precision."),
        "hit_rate": Column(NUMBER, "The share of users with at least one hit."),
        "coverage": Column(NUMBER, "The share of the items that appear in some list."),
        "selected": Column(FLAG, "Whether this method made the published lists."),
        "settings": Column(TEXT, "The line that pins this method's settings in a job file."),
    },
)

TUNING = Table(
    "tuning",
    grain="setting that was tried",
    key=("method", "settings"),
    columns={
        "method": Column(TEXT, "The method."),
        "settings": Column(TEXT, "Its settings, as a line of a job file."),
        "ndcg": Column(NUMBER, "nDCG at the full list length, on the validation pairs."),
    },
)

RATING_PREDICTIONS = Table(
    "rating_predictions",
    grain="held-out or requested pair",
    key=("partition", "user_id", "item_id"),
    columns={
        "partition": Column(TEXT, f"{TESTING} for a held-out pair, else requested."),
        "user_id": Column(TEXT, "The user."),
        "item_id": Column(TEXT, "The item."),
        "rating": Column(NUMBER, "The user's own rating, if known.", nullable=True),
        "prediction": Column(NUMBER, "The predicted rating, damped and kept within the scale."),
        "raw_prediction": Column(
            NUMBER, "What the neighbours alone give, neither damped nor clipped."
        ),
        "method": Column(TEXT, "item or user, or mean where no neighbour holds a rating."),
        "neighbor_count": Column(WHOLE, "How many neighbours the prediction rests on."),
    },
)

RATING_EVALUATION = Table(
    "rating_evaluation",
    grain="method and partition",
    key=("method", "partition"),
    in_history=True,
    columns={
        "method": Column(TEXT, "item or user, or mean for the baseline."),
        "partition": Column(TEXT, f"{TESTING}, or requested for pairs that came with ratings."),
        "pair_count": Column(WHOLE, "The ratings that were predicted."),
        "rmse": Column(NUMBER, "The root of the mean squared error."),
        "mae": Column(NUMBER, "The mean absolute error."),
    },
)

TABLES = (
    ITEM_SIMILARITY,
    USER_SIMILARITY,
    ITEMS,
    INTERACTION_SUMMARY,
    RECOMMENDATIONS,
    RECOMMENDER_EVALUATION,
    TUNING,
    RATING_PREDICTIONS,
    RATING_EVALUATION,
)
