"""SPSS Modeler exports, and predictions as scores."""

import pytest

from liftmark import InputError
from tests.evaluation.support import messages, only_row, review

ACTUAL = {"y": ["Yes", "No", "Yes", "No"]}
PREDICTED = ["Yes", "No", "No", "Yes"]
PROBABILITY = [0.9, 0.2, 0.4, 0.6]
OF_NO = [0.1, 0.8, 0.6, 0.4]
CONFIDENCE = [0.9, 0.8, 0.6, 0.6]


@pytest.mark.parametrize(
    "columns",
    [
        {"$R-y": PREDICTED, "$RC-y": CONFIDENCE, "$RI-y": [1, 2, 3, 4]},
        {"$C2-Y": PREDICTED, "$CC2-Y": CONFIDENCE},
        {"$L-y": PREDICTED, "$LP-y": CONFIDENCE},
        {"$L-y": PREDICTED, "$LC-y": CONFIDENCE},
        {"$L-y": PREDICTED, "$LP-y": [0.5] * 4, "$LP-Yes": PROBABILITY, "$LP-No": OF_NO},
        {"$R-y": PREDICTED, "$RC-y": [0.5] * 4, "$RRP-y": PROBABILITY},
        {"$C-y": PREDICTED, "$CRP-y": OF_NO},
        {"$N-y": PREDICTED, "$NC-y": CONFIDENCE},
        {"$S-y": PREDICTED, "$SP-y": CONFIDENCE},
        {"$B1-y": PREDICTED, "$BP1-y": CONFIDENCE},
        {"$XF-y": PREDICTED, "$XFC-y": [0.8, 0.6, 0.2, 0.2]},
    ],
)
def test_each_layout_gives_the_probability_of_the_positive_class(columns):
    result = review(ACTUAL | columns | {"$R-other": PREDICTED}, score=None)
    assert result.evaluation["model"].to_list() == list(columns)[:1]
    assert result.rankings["score"].to_list() == PROBABILITY


def test_one_minus_confidence_keeps_a_true_tie():
    result = review({"y": ["Yes", "No"], "$R-y": ["No", "Yes"], "$RC-y": [0.7, 0.3]}, score=None)
    assert result.rankings["score"].to_list() == [0.3, 0.3]
    assert only_row(result)["auc"] == 0.5


def test_missing_predictions_are_left_out():
    columns = {"$R-y": ["Yes", "No", "$null$", "No"], "$RC-y": ["0.9", "0.8", "0.7", "$null$"]}
    assert review(ACTUAL | columns, score=None).rankings["score"].to_list() == [0.9, 0.2]


@pytest.mark.parametrize("better", [{}, {"$RRP-y": PROBABILITY}])
def test_confidence_alone_is_refused_as_a_score(better):
    with pytest.raises(InputError, match="not a score"):
        review(ACTUAL | {"$R-y": PREDICTED, "$RC-y": CONFIDENCE} | better, score="$RC-y")


def test_a_confidence_in_percent_is_refused():
    with pytest.raises(InputError, match="outside 0 to 1"):
        review(ACTUAL | {"$R-y": PREDICTED, "$RC-y": [90, 80, 60, 60]}, score=None)


def test_columns_that_were_not_used_are_pointed_out():
    export = ACTUAL | {"$R-y": PREDICTED, "$RC-y": CONFIDENCE, "$RI-y": [1] * 4, "$S-y": PREDICTED}
    (passed_over,) = messages(review(export, score=None), "unused_columns")
    assert passed_over.startswith("Passed over '$S-y',")
    (alone,) = messages(review(export, score="$R-y"), "unused_columns")
    assert "'$RC-y'" in alone


@pytest.mark.parametrize(("yes", "no"), [("Gone", "Here"), (1, 2), (0, 1)])
def test_hard_predictions(yes, no):
    result = review({"y": [yes, yes, no, no], "s": [yes, no, no, no]}, positive=yes)
    assert result.rankings["score"].to_list() == [1, 0, 0, 0]
    assert only_row(result)["auc"] == 0.75


def test_a_missing_word_among_predictions_is_no_score():
    assert review(ACTUAL | {"s": ["Yes", "NA", "No", "No"]}).rankings["score"].to_list() == [
        1,
        0,
        0,
    ]


def test_scores_that_begin_like_predictions():
    result = review({"y": [1, 0] * 1500, "s": ["1", "0"] * 1499 + ["1.7", "0"]})
    assert result.rankings["score"].max() == 1.7


def test_without_scores_the_columns_are_listed():
    with pytest.raises(InputError, match=r"--score.*'tree'"):
        review(ACTUAL | {"tree": PROBABILITY}, score=None)


@pytest.mark.parametrize(
    "names", [("Label", "Score"), ("label", "score"), ("prediction_label", "prediction_score")]
)
@pytest.mark.parametrize("is_named", [False, True])
def test_pycarets_confidence_is_read_with_its_prediction(names, is_named):
    columns = dict(zip(names, (PREDICTED, CONFIDENCE), strict=True))
    result = review(ACTUAL | columns, score=names[1] if is_named else None)
    assert result.rankings["score"].to_list() == PROBABILITY


@pytest.mark.parametrize("prediction", ["Label", "predicted"])
def test_a_probability_beside_its_prediction_is_a_score(prediction):
    result = review(ACTUAL | {prediction: PREDICTED, "Score": PROBABILITY}, score=None)
    assert result.rankings["score"].to_list() == PROBABILITY


def test_what_looks_like_a_confidence_is_asked_about():
    rows = ACTUAL | {"predicted_y": PREDICTED, "s": CONFIDENCE}
    with pytest.raises(InputError, match=r"whichever class 'predicted_y'.*--score-type"):
        review(rows)
    assert review(rows, score_type="confidence").rankings["score"].to_list() == PROBABILITY
    assert review(rows, score_type="score").rankings["score"].to_list() == CONFIDENCE


@pytest.mark.parametrize("prediction", [{}, {"$S-y": PREDICTED}])
def test_an_svms_confidence_is_refused_as_a_score(prediction):
    with pytest.raises(InputError, match="not a score"):
        review(ACTUAL | prediction | {"$SP-y": CONFIDENCE}, score="$SP-y")


@pytest.mark.parametrize("names", [("$R-y", "$RC-y"), ("prediction_label", "prediction_score")])
@pytest.mark.parametrize("negative", [["Moved", "Stayed"], ["Stayed"]])
def test_with_three_classes_a_confidence_gives_no_probability(names, negative):
    predicted = ["Left", "Stayed", "Stayed", "Left"]
    rows = {"y": ["Left", "Moved", "Stayed", "Stayed"], names[0]: predicted}
    rows |= {names[1]: [0.9, 0.4, 0.6, 0.5], "p": PROBABILITY}
    settings = {"positive": "Left", "negative": negative}
    with pytest.raises(InputError, match="Export the probability of that class"):
        review(rows, score=None, **settings)
    assert only_row(review(rows, score="p", **settings))["auc"] == 1


@pytest.mark.parametrize(("low", "high"), [(0, 1), (1, 2), ("no", "yes"), (False, True)])
def test_a_flag_that_can_be_read_two_ways(low, high):
    rows = {"y": [low] * 10 + [high] * 10, "s": [low] + [high] * 9 + [low] * 9 + [high]}
    with pytest.raises(InputError, match=r"two ways.*0\.100.*0\.900.*--score-type"):
        review(rows, positive=low)
    for kind, expected in (("prediction", 0.1), ("score", 0.9)):
        result = review(rows, positive=low, score_type=kind)
        assert only_row(result)["auc"] == pytest.approx(expected)
