import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from pinfast.confidence import (
    confidence_and_credibility,
    coverage_report,
    prediction_sets,
    reject_examples,
)


def test_confidence_and_credibility():
    confidence, credibility = confidence_and_credibility([[0.2, 0.7, 0.1], [0.3, 0.3, 0.05]])
    assert_allclose(confidence, [0.8, 0.7])
    assert_allclose(credibility, [0.7, 0.3])
    assert_allclose(confidence_and_credibility([[0.4]]), [[1], [0.4]])


def test_rejection_takes_the_least_credible_and_the_first_among_equals():
    p = [[0.9, 0.1], [0.2, 0.1], [0.1, 0.2], [0.1, 0.1], [0.2, 0.2]]
    assert_array_equal(reject_examples(p, 0.5), [False, True, False, True, False])
    assert reject_examples(np.ones((100, 2)), 0.29).sum() == 29  # 0.29 * 100 < 29 in floats


@pytest.mark.parametrize("alpha", [0, 1, 90, np.nan, "0.1", [0.1]])
def test_alpha_is_an_error_rate(alpha):
    with pytest.raises(ValueError, match="alpha"):
        prediction_sets([[0.5]], alpha)


def test_scores_are_not_taken_for_p_values():
    with pytest.raises(ValueError, match="p_values"):
        confidence_and_credibility([[-1.5, 2.0]])


def test_report_of_one_label_an_example():
    sets = [[1, 1, 0], [0, 0, 0], [0, 1, 0]]
    report = coverage_report(["a", "a", "b"], sets, classes=["a", "b", "c"])
    assert_allclose([report.coverage, report.mean_size, report.empty_share], [2 / 3, 1, 1 / 3])
    assert_allclose(report.class_coverage, [0.5, 1, np.nan])
    assert_allclose(report.class_mean_size, [1, 1, np.nan])
    assert str(report).splitlines()[1].split() == ["a", "2", "0.500", "1.00"]
    with pytest.raises(ValueError, match="classes="):
        coverage_report(["a", "a", "b"], sets)


def test_report_of_an_indicator_skips_what_is_ignored():
    report = coverage_report([[1, 1], [np.nan, 1], [0, -1]], [[1, 0], [0, 1], [1, 1]])
    assert report.coverage == 0.75
    assert_array_equal(report.class_counts, [1, 2])
