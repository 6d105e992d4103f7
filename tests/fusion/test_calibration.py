import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.special import expit, softmax

import pinfast
from pinfast.fusion import ScoreCalibrator
from pinfast.metrics import expected_calibration_error


@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (1e-4, 0), (1e3, 1e7)])
def test_recovers_the_true_probabilities_at_any_scale(rng, scale, shift):
    logits = 2 * rng.normal(size=(6000, 5))
    y = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    scores = scale * logits + shift
    probabilities = ScoreCalibrator().fit(scores, y).predict_proba(scores)
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    np.testing.assert_allclose(probabilities, softmax(logits, axis=1), atol=0.04)
    assert expected_calibration_error(y, probabilities) < 0.02


def test_the_temperature_follows_the_height_of_a_row(rng):
    logits = 2 * rng.normal(size=(20000, 5))
    y = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    scores = logits * np.ptp(logits, axis=1, keepdims=True)
    model = ScoreCalibrator().fit(scores, y)
    assert (np.diff(model.inverse_temperatures_) < 0).all()
    probabilities = model.predict_proba(scores)
    np.testing.assert_array_equal(probabilities.argmax(axis=1), scores.argmax(axis=1))
    assert expected_calibration_error(y, probabilities) < 0.02


@pytest.mark.parametrize("multilabel", [False, True])
def test_saves_and_loads(sample, multilabel, tmp_path):
    (scores, _), y = sample(multilabel=multilabel)
    model = ScoreCalibrator().fit(scores, y)
    pinfast.save(model, tmp_path / "calibrator.pinfast")
    loaded = pinfast.load(tmp_path / "calibrator.pinfast")
    np.testing.assert_array_equal(loaded.predict_proba(scores), model.predict_proba(scores))


def test_recovers_each_sigmoid_despite_ignored_labels(rng):
    scores, slopes, offsets = rng.normal(size=(20000, 3)), [1, 2, 4], [0, -3, -5]
    y = (rng.random(scores.shape) < expit(scores * slopes + offsets)).astype(float)
    y[scores < -1] = np.nan
    model = ScoreCalibrator().fit(scores, y)
    np.testing.assert_allclose(model.slopes_, slopes, rtol=0.07)
    np.testing.assert_allclose(model.offsets_, offsets, atol=0.25)
    np.testing.assert_allclose(model.predict_proba(scores), expit(model.decision_function(scores)))


def test_a_few_separated_scores_give_laplaces_rule():
    y = np.arange(6) % 3
    scores = np.eye(3)[y]
    top = ScoreCalibrator().fit(scores, y).predict_proba(scores).max(axis=1)
    np.testing.assert_allclose(top, 7 / 8, atol=0.01)
    top = ScoreCalibrator().fit(scores, scores).predict_proba(scores).max(axis=1)
    np.testing.assert_allclose(top, 3 / 4, atol=0.01)


def test_slopes_stay_positive_for_reversed_constant_empty_and_ignored_classes(rng):
    scores = rng.normal(size=(50, 4)) * [1, 0, 1, 1]
    y = np.column_stack([scores[:, 0] < 0, np.arange(50) % 2, np.zeros(50), np.full(50, np.nan)])
    model = ScoreCalibrator().fit(scores, y)
    assert (model.slopes_ > 0).all()
    np.testing.assert_allclose(model.predict_proba(scores)[:, :3] - [0.5, 0.5, 0], 0, atol=0.15)


@given(arrays(float, (8, 3), elements=st.floats(-1e6, 1e6)))
def test_the_best_class_never_changes(scores):
    y = np.arange(8) % 3
    queries = np.vstack([scores, [[0, 1e-300, 0], [1e8, 2e8, 3e8], [-3e8, -2e8, -1e8]]])
    single = ScoreCalibrator().fit(scores, y).predict_proba(queries)
    np.testing.assert_array_equal(single.argmax(axis=1), queries.argmax(axis=1))
    model = ScoreCalibrator().fit(scores, np.eye(3)[y])
    several = model.predict_proba(queries)
    assert ((several >= 0) & (several <= 1)).all()
    np.testing.assert_array_equal(several.argmax(1), model.decision_function(queries).argmax(1))


def test_wrong_width_is_named():
    with pytest.raises(ValueError, match="scores has 2 columns, but 3"):
        ScoreCalibrator().fit(np.eye(3), [0, 1, 2]).predict_proba(np.eye(2))
