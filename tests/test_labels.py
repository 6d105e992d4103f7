import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from pinfast import Sample
from pinfast.labels import label_weights, read_held_out_labels, read_labels, read_training_labels


@pytest.mark.parametrize(
    ("y", "classes"),
    [
        (["b", "a", "b"], ["a", "b"]),
        (pd.Series(["b", "a", "b"], dtype="category"), ["a", "b"]),
        (np.array([1, -1, 1]), [-1, 1]),
        ([3.0, 1.0, 3.0], [1, 3]),
        ([True, False, True], [False, True]),
        ([(1, 0), (0, 1), (1, 0)], [(0, 1), (1, 0)]),
        (["1", 1, "1"], [1, "1"]),
        (np.array([[7], [2], [7]]), [2, 7]),
    ],
)
def test_one_label_per_row(y, classes):
    labels = read_labels(y)
    assert labels.classes.tolist() == classes
    assert not labels.multilabel
    assert_array_equal(labels.indices, [1, 0, 1])
    assert_array_equal(labels.indicator, [[0, 1], [1, 0], [0, 1]])
    assert_array_equal(read_labels(labels, labels.classes[::-1]).indices, [0, 1, 0])


@pytest.mark.parametrize("form", [list, np.array, sparse.csr_array, pd.DataFrame])
def test_indicators(form):
    labels = read_labels(form([[1, -1], [np.nan, 1], [0, 0]]))
    assert labels.multilabel
    assert labels.indicator.dtype == np.float32
    assert_array_equal(labels.classes, [0, 1])
    assert_array_equal(labels.indicator, [[1, 0], [np.nan, 1], [0, 0]])
    assert_array_equal(labels.take(np.array([1])).indicator, [[np.nan, 1]])


def test_named_columns_follow_the_classes():
    frame = pd.DataFrame({"dog": pd.array([True, None]), "cat": [0, 1]})
    assert read_labels(frame).classes.tolist() == ["dog", "cat"]
    assert_array_equal(read_labels(frame, ["cat", "dog"]).indicator, [[0, 1], [1, np.nan]])


@pytest.mark.parametrize(
    ("y", "classes", "message"),
    [
        (["a", "z"], ["a", "b"], "y names 'z', which is not among the classes: 'a', 'b'"),
        ([0.5, 1.0], None, "continuous"),
        (["a", None], None, "None, NaN"),
        ([1.0, np.nan], None, "None, NaN"),
        ([[0, 2], [1, 0]], None, "only 1"),
        ([[0, 1], [1, 0]], ["a", "b", "c"], "2 columns"),
        ([[1], [0, 1]], None, "differ in length"),
        ([{"a": 1}, {"b": 1}], None, "hashable"),
        ([["a"], ["a", "z"]], ["a", "b"], "y names 'z'"),
        ([], None, "empty"),
        (None, None, "1d array"),
    ],
)
def test_bad_labels(y, classes, message):
    with pytest.raises(ValueError, match=message):
        read_labels(y, classes)


def test_weights_of_single_labels_go_to_rows():
    labels = read_labels(list("aaab"))
    assert_allclose(label_weights(labels, "balanced").T, [[2 / 3, 2 / 3, 2 / 3, 2]] * 2, rtol=1e-6)
    assert_allclose(label_weights(labels, {"b": 5}, [1, 2, 0, 1]).T, [[1, 2, 0, 5]] * 2)
    with pytest.raises(ValueError, match="class_weight names 'c'"):
        label_weights(labels, {"c": 1})
    with pytest.raises(ValueError, match="class_weight must be"):
        label_weights(labels, "even")


def test_weights_of_an_indicator_go_to_positives():
    labels = read_labels([[1, 1], [0, np.nan], [0, 1], [0, 0]])
    assert_allclose(label_weights(labels, "balanced").T, [[3, 1, 1, 1], [0.5, 0, 0.5, 1]])


@pytest.mark.parametrize("form", [list, pd.Series, lambda rows: list(map(set, rows)), iter])
def test_lists_of_names(form):
    labels = read_labels(form([["dog", "cat"], [], ["dog"]]))
    assert (labels.classes.tolist(), labels.multilabel) == (["cat", "dog"], True)
    assert_array_equal(labels.indicator, [[1, 1], [0, 0], [0, 1]])


def test_lists_of_names_of_one_length():
    assert read_labels([["a", "b"], ["c", "a"]]).indicator.tolist() == [[1, 1, 0], [1, 0, 1]]
    assert not read_labels([["a"], ["b"]]).multilabel


@pytest.mark.parametrize("values", [[1, 0, 1], [True, False, True], ["b", "a", "b"]])
def test_a_frame_of_one_column_holds_one_label_per_row(values):
    labels = read_training_labels(pd.DataFrame({"label": values}), 3)
    assert (labels.classes.tolist(), labels.indices.tolist()) == (sorted(set(values)), [1, 0, 1])


def carrying(*classes):
    return [Sample("a.jpg", classes=classes)] * 2


def test_samples_name_the_columns():
    y = np.eye(2)
    assert read_training_labels(y, 2, carrying("x", "y")).classes.tolist() == ["x", "y"]
    assert read_training_labels(y, 2, carrying("x", "y", "z")).classes.tolist() == [0, 1]
    with pytest.raises(ValueError, match="different classes"):
        read_training_labels(y, 2, [carrying("x", "y")[0], carrying("y", "z")[0]])


def test_held_out_labels_follow_the_models_classes():
    def read(y, samples=(), classes=("a", "b", "c")):
        return read_held_out_labels(y, samples, np.array(classes), multilabel=True).indicator

    assert_array_equal(read(np.eye(2), carrying("c", "a")), [[0, np.nan, 1], [1, np.nan, 0]])
    assert_array_equal(read([["c", "a"], []]), [[1, 0, 1], [0, 0, 0]])
    assert_array_equal(read(["c", "a"]), [[0, 0, 1], [1, 0, 0]])
    assert_array_equal(read(np.eye(2), carrying("c", "a"), classes=(0, 1)), np.eye(2))
    with pytest.warns(UserWarning, match="lacks the classes 'z'"):
        assert_array_equal(read(np.eye(2), carrying("z", "b"))[:, 1], [0, 1])
    with pytest.raises(ValueError, match="as in training: 'a', 'b', 'c'"):
        read(np.eye(2), carrying("y", "z"))
