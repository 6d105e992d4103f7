import numpy as np
import pytest

from bench.speed.peers import crepes_p_values, faiss_l1, numpy_p_values
from bench.speed.test_pairwise import vectors
from pinfast.confidence import DensityConfidence, InductiveConformal, p_values


@pytest.mark.parametrize(("n", "targets"), [(5000, {"crepes": 100}), (100_000, {"NumPy": 5})])
def test_p_values(race, n, targets):
    rng = np.random.default_rng(0)
    calibration, test = rng.random(n), rng.random((n, 20))
    peers = {"NumPy": lambda: numpy_p_values(calibration, test)}
    if "crepes" in targets:
        peers["crepes"] = lambda: crepes_p_values(calibration, test)
    work = f"p-values, {n:,} calibration scores, {n:,} x 20 queries"
    race(work, lambda: p_values(calibration, test), peers, targets, rounds=3)


def test_class_conditional_sets(race):
    rng = np.random.default_rng(0)
    scores, y = rng.random((10_000, 500)), rng.integers(0, 500, 10_000)

    def by_numpy():
        columns = [numpy_p_values(-scores[y == c, c], -scores[:, c]) for c in range(500)]
        return np.stack(columns, axis=1) > 0.2

    def ours():
        return InductiveConformal(reference="class").fit(scores, y).predict_set(scores, 0.2)

    race("Class-conditional sets, 10,000 x 500", ours, {"NumPy": by_numpy}, {"NumPy": 1}, rounds=3)


REDUCTIONS = {
    "knn": lambda d: np.maximum(0, 1 - np.partition(d, 9, axis=1)[:, 9] / 2),
    "exp_parzen": lambda d: np.exp(-5 * d).mean(axis=1),
}


@pytest.mark.parametrize("method", REDUCTIONS)
def test_density(race, method):
    X, new = vectors(2500, 16_384), vectors(2500, 16_384, seed=1)
    model = DensityConfidence(method).fit(X)
    peer = "Faiss + NumPy"
    peers = {peer: lambda: REDUCTIONS[method](faiss_l1(new, X))}
    work = f"Density ({method}), 2,500 x 2,500 x 16,384"
    flops = 2 * X.size * len(new)
    race(work, lambda: model.score_samples(new), peers, {peer: 6}, rounds=1, flops=flops)
