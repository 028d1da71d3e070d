import numpy as np
import pytest
from sklearn.calibration import _SigmoidCalibration
from sklearn.isotonic import IsotonicRegression

from liftmark import InputError
from liftmark.transforms.evaluation.calibration import fit_calibration

RANDOM = np.random.default_rng(0)
POINTS = RANDOM.integers(300, 850, 2000).astype(float)
IS_POSITIVE = RANDOM.logistic(size=2000) < (POINTS - 650) / 80
WEIGHTS = RANDOM.uniform(0, 2, 2000)
NEW = np.linspace(100, 1000, 97)
METHODS = ["platt", "isotonic"]


@pytest.mark.parametrize("weights", [None, WEIGHTS / WEIGHTS.mean()])
@pytest.mark.parametrize(
    ("method", "peer"),
    [("platt", _SigmoidCalibration()), ("isotonic", IsotonicRegression(out_of_bounds="clip"))],
)
def test_it_agrees_with_scikit_learn(method, peer, weights):
    ours = fit_calibration(method, POINTS, IS_POSITIVE, weights).apply(NEW)
    theirs = peer.fit(POINTS, IS_POSITIVE.astype(float), weights).predict(NEW)
    assert ours == pytest.approx(theirs, abs=1e-5)


@pytest.mark.parametrize("method", METHODS)
def test_the_scale_of_scores_and_weights_does_not_matter(method):
    plain = fit_calibration(method, POINTS, IS_POSITIVE, WEIGHTS).apply(NEW)
    scaled = fit_calibration(method, POINTS * 1e9 + 5, IS_POSITIVE, WEIGHTS * 1e-6)
    assert scaled.apply(NEW * 1e9 + 5) == pytest.approx(plain)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("scores", [[4.0, 3, 2, 1], [7.0, 7, 7, 7]])
def test_a_reversed_or_constant_score_becomes_a_constant(method, scores):
    calibration = fit_calibration(method, np.array(scores), np.array([False, False, True, True]))
    assert calibration.apply(np.array([0.0, 2, 9])) == pytest.approx([0.5] * 3)


@pytest.mark.parametrize("method", METHODS)
def test_a_blank_stays_blank_and_one_class_is_refused(method):
    assert np.isnan(fit_calibration(method, POINTS, IS_POSITIVE).apply(np.array([np.nan]))).all()
    with pytest.raises(InputError, match="both positive and negative"):
        fit_calibration(method, POINTS, np.ones(2000, bool))


def test_classes_that_do_not_overlap_get_platts_targets():
    calibration = fit_calibration("platt", np.array([0.0, 0, 1, 1]), np.arange(4) > 1)
    assert calibration.apply(np.array([0.0, 1])) == pytest.approx([1 / 4, 3 / 4])
