import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from pinfast.descriptors import Patches
from pinfast.encoding import MaxEncoder


def test_regions_and_weights():
    boxes = [[0, 0, 1, 1], [1, 0, 2, 1], [5, 0, 6, 1]]
    patches = Patches([[1, 8], [4, -4], [5, -5]], boxes)
    encoder = MaxEncoder(pyramid=[(1, 3)], normalize=None).fit([patches])
    assert_array_equal(encoder.encode(patches), [4, 8, 0, 0, 5, -5])
    assert_array_equal(encoder.pool(encoder.assign(patches), [1, 2, 2]), [4, 4, 0, 0, 5, -5])
    assert_array_equal(encoder.encode(np.empty((0, 2))), np.zeros(6))


@given(count=st.integers(1, 20), seed=st.integers(0, 1000))
def test_weights_of_0_and_1_select_patches(count, seed):
    rng = np.random.default_rng(seed)
    X, chosen = rng.normal(size=(count, 5)), rng.random((count, 3)) < 0.4
    chosen[0] = True
    expected = [X[rows].max(axis=0) for rows in chosen.T]
    found = MaxEncoder(normalize=None).fit([X]).encode(X, chosen.astype(float))
    assert_allclose(found, expected, rtol=1e-6)
