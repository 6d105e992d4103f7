import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import log_expit, softmax
from sklearn.base import BaseEstimator

from pinfast import _core
from pinfast._utils.arrays import feature_matrix, finite_extremes, real_array

both_types = pytest.mark.parametrize("dtype", [np.float32, np.float64])


@both_types
@pytest.mark.parametrize("size", [1, 7, 64, 131])
def test_extremes_see_every_place(isa, rng, dtype, size):
    values = rng.normal(size=size).astype(dtype)
    for shift in range(size):
        assert finite_extremes(np.roll(values, shift), "X") == (values.min(), values.max())
        for bad in (np.nan, np.inf, -np.inf):
            with pytest.raises(ValueError, match="X contains NaN"):
                real_array(np.where(np.arange(size) == shift, bad, values), "X", dtype)


@both_types
def test_extremes_of_nothing_and_of_the_largest_numbers(isa, dtype):
    most = np.finfo(dtype).max
    assert finite_extremes(np.empty((0, 3), dtype), "X") == (np.inf, -np.inf)
    assert finite_extremes(np.tile([most, -most], 100), "X") == (-most, most)


def test_a_plain_array_is_checked_as_scikit_learn_would():
    model, X = BaseEstimator(), np.ones((3, 2))
    feature_matrix(model, pd.DataFrame(X, columns=["a", "b"]), reset=True)
    with pytest.warns(UserWarning, match="feature names"):
        feature_matrix(model, X, reset=False)
    feature_matrix(model, X, reset=True)
    assert vars(model) == {"n_features_in_": 2}
    with pytest.raises(ValueError, match="expecting 2 features"):
        feature_matrix(model, X.T, reset=False)
    with pytest.raises(ValueError, match="minimum of 4"):
        feature_matrix(model, X, reset=True, fewest_rows=4)


@both_types
@pytest.mark.parametrize("shape", [(0, 3), (1500, 2), (33, 37), (3, 2500)])
def test_probabilities(isa, rng, dtype, shape):
    heights = rng.choice([-2000, -45, 0, 2000], (shape[0], 1))
    scores = (10 * rng.normal(size=shape) + heights).astype(dtype)
    exact, close = scores.astype(float), {"rtol": 1e-11, "atol": 1e-300}
    assert_allclose(_core.arrays.probabilities(scores), softmax(exact, axis=1), **close)
    assert_allclose(_core.arrays.log_sigmoids(scores), log_expit(exact), **close)
    assert_array_equal(
        _core.arrays.probabilities(scores[1:]), _core.arrays.probabilities(scores)[1:]
    )
    shares = _core.arrays.probabilities(scores, sigmoids=True)
    assert_allclose(shares, softmax(log_expit(exact), axis=1), **close)


@both_types
@pytest.mark.parametrize("weights", [(3, 1, 1), (3, 1, 7), (3, 701, 1), (3, 701, 7)])
def test_weighted_sum(isa, rng, dtype, weights):
    scores, weights = rng.normal(size=(3, 701, 7)).astype(dtype), rng.normal(size=weights)
    expected = (scores * weights).sum(axis=0)
    assert_allclose(_core.arrays.weighted_sum(scores, weights), expected, atol=1e-14)
    assert_array_equal(_core.arrays.weighted_sum(scores[:, :0], weights[:, :1]), expected[:0])
    with pytest.raises(ValueError, match="do not fit"):
        _core.arrays.weighted_sum(scores, weights[:2])
