import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import kstest

from pinfast.confidence import p_values


def counted(calibration, test):
    at_least = np.asarray(calibration) >= np.asarray(test)[..., None]
    return (1 + at_least.sum(-1)) / (len(calibration) + 1)


@pytest.mark.parametrize("n", [0, 1, 2, 3, 7, 8, 9, 255, 1000])
def test_equals_a_count_with_ties(isa, rng, n):
    calibration, test = rng.integers(0, 20, n), rng.integers(-1, 22, (37, 3, 2))
    assert_array_equal(p_values(calibration, test), counted(calibration, test))


@given(*[st.lists(st.floats(allow_nan=False, allow_infinity=False), max_size=40)] * 2)
def test_equals_a_count_for_any_values(calibration, test):
    assert_array_equal(p_values(calibration, test), counted(calibration, test))


@pytest.mark.parametrize("n_jobs", [1, 2, 5])
def test_threads_share_the_queries(rng, n_jobs):
    calibration, test = rng.random(33), rng.random(100_003)
    assert_array_equal(p_values(calibration, test, n_jobs=n_jobs), counted(calibration, test))


def test_the_test_point_counts():
    assert p_values([0, 0, 0.5, 1], 0.5) == 0.6


def test_smoothing_makes_tied_values_uniform(rng):
    draws = rng.integers(0, 3, (1500, 6))
    p = [p_values(d[1:], d[0], smoothing=True, random_state=i) for i, d in enumerate(draws)]
    assert kstest(p, "uniform").pvalue > 0.01
    assert min(p) > 0


def test_agrees_with_crepes(rng):
    crepes = pytest.importorskip("crepes")
    calibration, test = rng.random(200).round(1), rng.random((30, 4)).round(1)
    theirs = crepes.ConformalClassifier().fit(calibration).predict_p(test, smoothing=False)
    assert_allclose(p_values(calibration, test), theirs)


@pytest.mark.parametrize(
    ("calibration", "test", "message"),
    [
        ([np.nan], [0], "calibration_strangeness contains NaN"),
        ([0], [np.inf], "test_strangeness contains NaN"),
        ([[0]], [0], "must be 1-D"),
    ],
)
def test_bad_input_is_named(calibration, test, message):
    with pytest.raises(ValueError, match=message):
        p_values(calibration, test)
