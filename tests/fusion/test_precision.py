from fractions import Fraction
from itertools import pairwise, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score

from pinfast import _core
from pinfast.fusion import AveragePrecisionFusion

ITEMS = st.lists(st.tuples(st.integers(-4, 4), st.integers(-4, 4)), min_size=1, max_size=7)


def exact_precision(positives, negatives, t):
    hits, misses = ([(1 - t) * u + t * v for u, v in items] for items in (positives, negatives))
    ranked = enumerate(sorted(hits, reverse=True), 1)
    return sum(Fraction(r, r + sum(miss >= hit for miss in misses)) for r, hit in ranked)


def test_worked_example(isa):
    assert _core.fusion.best_mixture([[3, 0], [0, 3]], [[2, -1], [-1, 2]], 1) == pytest.approx(0.5)
    scores = np.array([[3, 0, 2, -1], [0, 3, -1, 2]])[:, :, None]
    weights = AveragePrecisionFusion().fit(scores, [[1], [1], [0], [0]]).weights_
    np.testing.assert_allclose(weights / weights.sum(), 0.5)


@given(ITEMS, ITEMS)
def test_search_matches_brute_force_in_exact_arithmetic(isa, positives, negatives):
    leads = [(p[0] - n[0], p[1] - n[1]) for p, n in product(positives, negatives)]
    swaps = sorted({Fraction(0), Fraction(1)} | {Fraction(a, a - b) for a, b in leads if a * b < 0})
    middles = {
        t: exact_precision(positives, negatives, t) for t in (sum(p) / 2 for p in pairwise(swaps))
    }
    best = [t for t, value in middles.items() if value == max(middles.values())]
    found = _core.fusion.best_mixture(positives, negatives, 1)
    assert min(abs(found - t) for t in best) < 1e-12
    assert abs(found - 0.5) == pytest.approx(float(min(abs(t - Fraction(1, 2)) for t in best)))


def test_any_thread_count_gives_the_same_bits(isa, rng):
    positives, negatives = rng.normal(1, size=(77, 2)), rng.normal(size=(501, 2))
    assert len({_core.fusion.best_mixture(positives, negatives, n) for n in (1, 2, 5)}) == 1


def test_never_below_a_grid(sample):
    scores, y = sample(n=400, n_classes=2, multilabel=True)
    fused = AveragePrecisionFusion().fit(scores, y).fuse(scores)
    grid = np.hstack([(1 - t) * scores[0] + t * scores[1] for t in np.linspace(0, 1, 101)])
    best = average_precision_score(np.tile(y, 101), grid, average=None).reshape(101, 2).max(axis=0)
    assert (average_precision_score(y, fused, average=None) >= best - 1e-12).all()


def test_more_sources_beat_each_alone_and_the_equal_mixture(sample):
    scores, y = sample(strengths=(2, 1, 0, 1.5), multilabel=True)
    fused = AveragePrecisionFusion().fit(scores, y).fuse(scores)
    equal = sum(source / source.std() for source in scores)
    rivals = [average_precision_score(y, rival, average=None) for rival in (*scores, equal)]
    assert (average_precision_score(y, fused, average=None) > np.max(rivals, axis=0)).all()


def test_a_constant_source_gains_nothing_from_sorted_labels(rng):
    y = np.repeat([[1], [0]], 50, axis=0)
    scores = np.stack([np.zeros((100, 1)), y + rng.normal(size=(100, 1))])
    assert AveragePrecisionFusion().fit(scores, y).weights_[1, 0] > 0


def test_too_many_pairs_are_refused():
    y = np.arange(40_000)[:, None] % 2
    with pytest.raises(ValueError, match="400,000,000 pairs"):
        AveragePrecisionFusion().fit([y, y], y)
