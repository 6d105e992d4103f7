import numpy as np
import pytest
from scipy.spatial.distance import cdist

from bench.speed.peers import faiss_l1, normalised
from pinfast.pairwise import cos_l1


def vectors(rows, width, seed=0):
    """L1-normalised already, so that a peer can be spared that step."""
    return normalised(np.random.default_rng(seed).standard_normal((rows, width), np.float32))


@pytest.mark.parametrize(("itself", "target"), [(False, 9), (True, 11)])
def test_fisher_vectors(race, itself, target):
    X = vectors(1000, 16_384)
    Y = X if itself else vectors(1000, 16_384, seed=1)
    work = "cosL1, 1,000 x 1,000 x 16,384" + ", a set against itself" * itself
    peers = {"Faiss": lambda: faiss_l1(X, Y)}
    race(work, lambda: cos_l1(X, Y), peers, {"Faiss": target}, rounds=3, flops=2 * X.size * len(Y))


def test_two_threads(race):
    X, Y = vectors(1000, 16_384), vectors(1000, 16_384, seed=1)
    peers = {"one thread": lambda: cos_l1(X, Y, n_jobs=1)}
    work = "cosL1, 1,000 x 1,000 x 16,384, two threads"
    race(work, lambda: cos_l1(X, Y, n_jobs=2), peers, {"one thread": 1.7}, threads=2)


@pytest.mark.parametrize(
    ("n", "m", "width"),
    [
        (1, 2500, 16_384),
        (2500, 1, 16_384),
        (10, 2500, 4096),
        (1, 100_000, 37),
        (2000, 2000, 37),
        (300, 500, 768),
    ],
)
def test_other_shapes(race, n, m, width):
    X, Y = vectors(n, width), vectors(m, width, seed=1)
    peers = {
        "NumPy + Faiss": lambda: faiss_l1(normalised(X), normalised(Y)),
        "NumPy + SciPy": lambda: cdist(normalised(X), normalised(Y), "cityblock"),
    }
    targets = dict.fromkeys(peers, 1)
    peers["Faiss, rows normalised beforehand"] = lambda: faiss_l1(X, Y)
    work = f"cosL1, {n:,} x {m:,} x {width:,}"
    race(work, lambda: cos_l1(X, Y), peers, targets, rounds=3)
