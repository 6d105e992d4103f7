import numpy as np
import pytest

from pinfast._utils.arrays import finite_extremes, real_array

both_types = pytest.mark.parametrize("dtype", [np.float32, np.float64])


@both_types
@pytest.mark.parametrize("size", [1, 7, 64, 131])
def test_extremes_see_every_place(rng, dtype, size):
    values = rng.normal(size=size).astype(dtype)
    for shift in range(size):
        assert finite_extremes(np.roll(values, shift), "X") == (values.min(), values.max())
        for bad in (np.nan, np.inf, -np.inf):
            with pytest.raises(ValueError, match="X contains NaN"):
                real_array(np.where(np.arange(size) == shift, bad, values), "X", dtype)


@both_types
def test_extremes_of_nothing_and_of_the_largest_numbers(dtype):
    most = np.finfo(dtype).max
    assert finite_extremes(np.empty((0, 3), dtype), "X") == (np.inf, -np.inf)
    assert finite_extremes(np.tile([most, -most], 100), "X") == (-most, most)
