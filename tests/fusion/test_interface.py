"""What a pipeline may ask of any rule, without knowing which one it has."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone

from pinfast import fusion

RULES = [
    fusion.TunedFusion(),
    fusion.WeightedSum([1, 3]),
    fusion.ConfidenceWeightedSum(),
    fusion.ConfidenceWeightedMean(),
    fusion.Product(platt=True),
    fusion.ConformalWeightedSum(),
    fusion.ConformalWeightedSum(precomputed=True),
    fusion.SVMFusion(),
    fusion.AveragePrecisionFusion(),
]
each_rule = pytest.mark.parametrize("rule", RULES, ids=repr)


@pytest.fixture
def task(rng):
    y = np.arange(60) % 3
    return np.eye(3)[y] + rng.normal(size=(2, 60, 3)), y, rng.random((2, 60, 3))


@each_rule
def test_cross_fit_returns_the_scores_to_calibrate_on_and_keeps_none(rule, task):
    scores, _, confidences = task
    crossed, plain = clone(rule), clone(rule).fit(*task)
    fused = plain.fuse(scores, confidences)
    assert_array_equal(crossed.cross_fit(*task, None), getattr(plain, "out_of_fold_scores_", fused))
    assert_array_equal(crossed.fuse(scores, confidences), fused)
    assert not hasattr(crossed, "out_of_fold_scores_")
    assert crossed.source_weights().shape == (2,)


@each_rule
def test_a_rule_says_beforehand_whether_it_needs_confidences(rule, task):
    scores, y, _ = task
    if rule.needs_confidences:
        with pytest.raises(ValueError, match="confidences"):
            clone(rule).cross_fit(scores, y)
    else:
        assert clone(rule).cross_fit(scores, y).shape == (60, 3)


def test_source_weights_are_the_mean_over_the_classes(task):
    assert_array_equal(
        fusion.WeightedSum([[1, 2, 3], [0, 0, 3]]).fit(*task).source_weights(), [2, 1]
    )
    assert_array_equal(fusion.Product().fit(*task).source_weights(), [1, 1])


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        (fusion.WeightedSum([1, 2, 3]), "weights has shape"),
        (fusion.TunedFusion(class_weight="balance"), "class_weight"),
        (fusion.ConformalWeightedSum("p"), "weighting"),
        (fusion.SVMFusion(C=-1), "C must be"),
        (fusion.AveragePrecisionFusion(n_jobs=0), "n_jobs"),
    ],
)
def test_a_wrong_setting_is_refused_without_data(rule, message):
    with pytest.raises(ValueError, match=message):
        rule.check_parameters(n_sources=2, n_classes=3)


@pytest.mark.parametrize("estimator", [*RULES, fusion.ScoreCalibrator()], ids=repr)
def test_the_scores_are_not_taken_for_metadata(estimator):
    assert "scores" not in str(estimator.get_metadata_routing())
