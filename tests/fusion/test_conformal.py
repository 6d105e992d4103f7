import numpy as np
import pytest

from pinfast.fusion import ConformalWeightedSum


@pytest.mark.parametrize(
    ("weighting", "p_values", "expected"),
    [
        ("p_value", [0.7, 0.2, 0.1], [0.7, 0.2, 0.1]),
        ("credibility", [0.7, 0.2, 0.1], [0.7, 0.7, 0.7]),
        ("confidence", [0.7, 0.2, 0.1], [0.8, 0.3, 0.3]),
        ("confidence", [0.6, 0.6], [0.4, 0.4]),
        ("confidence", [0.7], [1]),
    ],
)
def test_worked_examples(weighting, p_values, expected):
    ones = np.ones((1, 1, len(p_values)))
    rule = ConformalWeightedSum(weighting, precomputed=True).fit(ones, ones[0])
    np.testing.assert_allclose(rule.fuse(ones, [[p_values]]), [expected])


def test_scores_are_ranked_among_the_positives_of_their_source():
    source = np.array([2, 1, 0.5, -0.25, -1.5, -1, -0.5, 0.25, -2])[:, None]
    rule = ConformalWeightedSum("p_value").fit([source, source + 9], np.arange(9)[:, None] < 4)
    assert rule.fuse([[[0.75]], [[2]]]).item() == pytest.approx(0.6 * 0.75 + 0.2 * 2)


@pytest.mark.parametrize("p_values", [None, [[0.5, 0.5]], [2 * np.eye(2)]])
def test_precomputed_needs_a_p_value_for_each_class(p_values):
    rule = ConformalWeightedSum(precomputed=True).fit([np.eye(2)], [0, 1])
    with pytest.raises(ValueError, match="must be p-values"):
        rule.fuse([np.eye(2)], p_values)


def test_an_unknown_weighting_is_named():
    with pytest.raises(ValueError, match="weighting must be one of"):
        ConformalWeightedSum("max").fit([np.eye(2)], [0, 1])
