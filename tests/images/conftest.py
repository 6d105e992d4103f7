import numpy as np
import pytest


@pytest.fixture
def rgb(rng):
    return rng.integers(0, 256, (12, 20, 3), dtype=np.uint8)
