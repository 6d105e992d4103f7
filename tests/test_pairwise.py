import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

from pinfast.pairwise import cos_l1


def reference(X, Y):
    X, Y = np.asarray(X, float), np.asarray(Y, float)
    x_norms, y_norms = abs(X).sum(1, keepdims=True), abs(Y).sum(1, keepdims=True)
    unit_x, unit_y = X / np.where(x_norms, x_norms, 1), Y / np.where(y_norms, y_norms, 1)
    return np.where((x_norms == 0) | (y_norms.T == 0), -2, -cdist(unit_x, unit_y, "cityblock"))


@pytest.mark.parametrize(
    ("n", "m", "width"),
    [(1, 1, 1), (1, 900, 37), (900, 2, 70), (7, 65, 1029), (521, 590, 19), (13, 17, 40_000)],
)
def test_matches_float64(isa, rng, n, m, width):
    X, Y = (rng.standard_normal((rows, width), np.float32) for rows in (n, m))
    assert_allclose(cos_l1(X, Y), reference(X, Y), rtol=0, atol=5e-7)


@pytest.mark.parametrize("n", [1, 5, 67, 803])
def test_a_set_against_itself_is_the_general_case(isa, rng, n):
    X = rng.standard_normal((n, 45), np.float32)
    similarity = cos_l1(X)
    assert_array_equal(similarity, cos_l1(X, X.copy()))
    assert_array_equal(similarity, similarity.T)
    assert not similarity.diagonal().any()


def test_bits_depend_on_the_two_rows_alone(isa, rng):
    X, Y = rng.standard_normal((2, 420, 300), np.float32)
    whole = cos_l1(X, Y, n_jobs=1)
    for n_jobs in (2, 5):
        assert_array_equal(cos_l1(X, Y, n_jobs), whole)
        assert_array_equal(cos_l1(X[7:8], Y, n_jobs), whole[7:8])
        assert_array_equal(cos_l1(X, Y[7:10], n_jobs), whole[:, 7:10])


def test_rounding_of_many_equal_values_does_not_add_up(isa, rng):
    X = rng.random((6, 100_003)) < np.linspace(0.2, 1, 6)[:, None]
    assert_allclose(cos_l1(X), reference(X, X), rtol=0, atol=1e-6)


def test_extremes(isa):
    X = np.array([[1, 0], [-1, 0], [0, 0], [3e38, 3e38], [1e-44, 1e-44]], np.float32)
    assert_allclose(cos_l1(X), reference(X, X), rtol=0, atol=2e-7)
    assert_array_equal(cos_l1(X)[2], -2)


@given(arrays(np.float32, (5, 7), elements=st.floats(-1024, 1024, width=32)))
def test_any_values_give_a_kernel(X):
    similarity = cos_l1(X)
    assert_allclose(similarity, reference(X, X), rtol=0, atol=5e-7)
    assert similarity.min() >= -2
    assert similarity.max() <= 0
    assert np.linalg.eigvalsh(1 + similarity / 2).min() > -1e-5


def test_layout_and_type_do_not_matter(rng):
    X = rng.integers(0, 256, (9, 40), np.uint8)
    expected = cos_l1(X.astype(np.float32))
    for variant in (X, np.asfortranarray(X, float), np.repeat(X, 2, 1)[:, ::2], X.tolist()):
        assert_array_equal(cos_l1(variant), expected)


def test_empty_sets():
    assert cos_l1(np.ones((0, 3)), np.ones((2, 3))).shape == (0, 2)
    assert cos_l1(np.ones((2, 3)), np.ones((0, 3))).shape == (2, 0)
    assert_array_equal(cos_l1(np.ones((2, 0))), np.full((2, 2), -2))


@pytest.mark.parametrize(
    ("X", "Y", "message"),
    [
        ([[np.nan]], None, "X contains NaN"),
        ([[1e300]], [[1.0]], "X contains NaN"),
        ([[1.0]], [[np.inf]], "Y contains NaN"),
        (np.ones((99, 1)), [[np.inf]], "Y contains NaN"),
        ([[1.0]], [[1.0, 2.0]], "Y has 2 columns"),
        ([1.0], None, "X must be a matrix"),
    ],
)
def test_bad_input_is_named(X, Y, message):
    with pytest.raises(ValueError, match=message):
        cos_l1(X, Y)


@pytest.mark.parametrize(("n", "m"), [(1, 70), (5, 70), (70, 1), (70, 3), (70, 70)])
def test_float16_rows_give_the_bits_of_their_float32_copy(isa, n, m):
    rng = np.random.default_rng(0)
    X, Y = rng.normal(size=(n, 1003)), rng.normal(size=(m, 1003)).astype(np.float16)
    np.testing.assert_array_equal(cos_l1(X, Y), cos_l1(X, Y.astype(np.float32)))
    Y[-1, -1] = np.inf
    with pytest.raises(ValueError, match="Y contains NaN"):
        cos_l1(X, Y)
