import numpy as np
import pytest


@pytest.fixture
def blobs(rng):
    """``blobs(n, d, classes)``: overlapping classes of rows with a norm near 1, off the origin."""

    def make(n=90, d=120, classes=3, apart=0.4):
        y = rng.permutation(np.arange(n) % classes)
        centres = rng.normal(size=(classes, d)) * apart + 0.5
        return (centres[y] + rng.normal(size=(n, d))) / np.sqrt(d), y

    return make


@pytest.fixture
def with_ignored(rng):
    """Turns labels into an indicator with a tenth of its cells ignored."""

    def make(y):
        indicator = np.eye(y.max() + 1)[y]
        return np.where(rng.random(indicator.shape) < 0.1, np.nan, indicator)

    return make
