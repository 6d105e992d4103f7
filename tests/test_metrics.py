import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score, balanced_accuracy_score

from pinfast import metrics

RANKED = [1, 0, np.nan, -1, 1, 1]
FALLING = [6, 5, 4, 3, 2, 1]


@pytest.mark.parametrize(
    ("kind", "expected"), [("voc07", 0.745455), ("all-point", 0.733333), ("non-interpolated", 0.7)]
)
def test_worked_example(kind, expected):
    assert metrics.average_precision(RANKED, FALLING, kind) == pytest.approx(expected, abs=1e-6)


@given(st.lists(st.booleans(), min_size=1, max_size=60).filter(any))
def test_eleven_points_follow_their_definition(hits):
    found = np.cumsum(hits)
    precision = found / np.arange(1, len(hits) + 1)
    expected = np.mean([precision[10 * found >= j * found[-1]].max() for j in range(11)])
    assert metrics.average_precision(hits, -np.arange(len(hits))) == pytest.approx(expected)


def test_a_recall_of_exactly_three_tenths_counts():
    y = [1] * 3 + [0] * 10 + [1] * 7
    assert metrics.average_precision(y, -np.arange(20)) == pytest.approx((4 + 7 * 0.5) / 11)


def test_ties_keep_their_input_order():
    assert metrics.average_precision([1, 0], [0, 0]) == 1
    assert metrics.average_precision([0, 1], [0, 0]) == 0.5


def test_columns_match_scikit_learn(rng):
    y, scores = rng.random((200, 4)) < 0.2, rng.normal(size=(200, 4))
    np.testing.assert_allclose(
        metrics.average_precision(y, scores, "non-interpolated"),
        average_precision_score(y, scores, average=None),
    )


def test_labels_name_the_columns():
    scores = [[0, 1, 0], [1, 0, 0]]
    precisions = metrics.average_precision(["a", "b"], scores, classes=["b", "a", "c"])
    np.testing.assert_array_equal(precisions, [1, 1, np.nan])


def test_the_mean_leaves_out_classes_without_positives():
    with pytest.warns(UserWarning, match="1 of 2 classes have no positives"):
        assert metrics.mean_average_precision([[0, 0], [1, 0]], [[2, 0], [1, 0]]) == 0.5


def test_precision_recall_curve():
    curve = metrics.precision_recall_curve(RANKED, FALLING)
    np.testing.assert_allclose(curve.precision, [1, 1 / 2, 1 / 3, 2 / 4, 3 / 5])
    np.testing.assert_allclose(curve.recall, [1 / 3, 1 / 3, 1 / 3, 2 / 3, 1])


def test_mean_class_accuracy(rng):
    y, predicted = rng.choice(["a", "b", "c"], (2, 100), p=[0.7, 0.2, 0.1])
    expected = balanced_accuracy_score(y, predicted)
    assert metrics.mean_class_accuracy(y, predicted) == pytest.approx(expected)
    assert metrics.mean_class_accuracy(["a", "a", "b"], ["a", "other", "b"]) == 0.75


def test_calibration_of_the_best_class():
    probabilities = [[1.0, 0.0], [0.9, 0.1], [0.4, 0.6], [0.4, 0.6]]
    y = ["a", "a", "b", "a"]
    curve = metrics.reliability_curve(y, probabilities, n_bins=4)
    np.testing.assert_allclose(curve, [[0.6, 0.95], [0.5, 1], [2, 2]])
    assert metrics.expected_calibration_error(y, probabilities, n_bins=4) == pytest.approx(0.075)


def test_calibration_of_an_indicator_skips_ignored_entries():
    error = metrics.expected_calibration_error([[1, 0], [np.nan, 0]], [[0.7, 0.0], [0.5, 0.0]])
    assert error == pytest.approx(0.1)


def test_rejection_drops_the_least_confident_first_and_ties_by_index():
    curve = metrics.rejection_curve([True, False, True, False], [0.9, 0.2, 0.2, 0.5])
    np.testing.assert_allclose(curve, [[0, 0.25, 0.5, 0.75], [0.5, 2 / 3, 0.5, 1]])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: metrics.average_precision([1, 0], [np.nan, 1]), "scores contains NaN"),
        (lambda: metrics.average_precision([1, 2], [0, 1]), "y must hold 1"),
        (lambda: metrics.average_precision([1, 0], [0, 1, 2]), "shape"),
        (lambda: metrics.average_precision([1, 0], [0, 1], "voc"), "kind must be"),
        (lambda: metrics.average_precision(["a", "b"], np.eye(2, 3)), "list them all in classes"),
        (lambda: metrics.precision_recall_curve([0, 0], [0, 1]), "no positives"),
        (lambda: metrics.mean_class_accuracy([0, 1], [0]), "predicted has 1 labels"),
        (lambda: metrics.reliability_curve([0, 1], 2 * np.eye(2)), r"lie in \[0, 1\]"),
        (lambda: metrics.reliability_curve([0, 1], np.eye(2), n_bins=0), "n_bins"),
        (lambda: metrics.rejection_curve([2, 1], [0, 1]), "true or false"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
