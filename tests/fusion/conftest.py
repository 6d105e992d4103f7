import numpy as np
import pytest


@pytest.fixture
def sample(rng):
    """Draws scores like an SVM's, about -1 for negatives, from sources of the given strengths."""

    def draw(n=600, n_classes=6, strengths=(2.0, 0.8), multilabel=False):
        y = rng.permutation(n) % n_classes
        indicator = rng.random((n, n_classes)) < 0.15 if multilabel else np.eye(n_classes)[y]
        strengths = np.reshape(strengths, (len(strengths), 1, -1))
        noise = rng.normal(size=(len(strengths), n, n_classes))
        return 0.3 * (noise + strengths * indicator) - 1, indicator * 1.0 if multilabel else y

    return draw
