import numpy as np
import pytest

from bench.experiments.intervals import accuracy, compared, mean_precision, weighted_precision
from pinfast.metrics import average_precision


def test_counts_stand_for_repeated_images():
    rng = np.random.default_rng(0)
    y, scores = rng.choice([1, 0, np.nan], 30, p=[0.1, 0.8, 0.1]), rng.integers(0, 9, 30) / 2
    counts = rng.multinomial(30, np.full(30, 1 / 30), 200).T
    expected = [average_precision(y.repeat(own), scores.repeat(own)) for own in counts.T]
    assert np.isnan(expected).any()
    np.testing.assert_allclose(weighted_precision(y, scores, counts), expected)


def test_an_accuracy_has_about_the_binomial_interval():
    figure = accuracy(np.arange(400) % 2).interval()
    assert figure == pytest.approx({"value": 50, "low": 45.1, "high": 54.9}, abs=0.5)


def test_gains_are_paired():
    rng = np.random.default_rng(0)
    y = (rng.random((200, 3)) < 0.3).astype(float)
    scores = y + rng.normal(size=y.shape)
    figure = compared(mean_precision(y, 2 * scores), mean_precision(y, scores), 55.68, 54.84)
    assert figure["high"] - figure["low"] > 5
    assert figure["gain"] == {"value": 0, "low": 0, "high": 0, "published": 0.84}
