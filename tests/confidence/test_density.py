import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.utils.estimator_checks import parametrize_with_checks

import pinfast
from pinfast.confidence import DensityConfidence, _density
from pinfast.pairwise import cos_l1

TRAINING = [[1, 0], [0.75, 0.25], [0.5, 0.5], [0, 1]]
WORKED = {
    "knn": [0.875, 0.5],
    "sphere": [0.75, 0.5],
    "sphere_s": [0.35, 0.1],
    "rank": [1, 0.666667],
    "parzen": [0.625, 0.3125],
    "exp_parzen": [0.366597, 0.084693],
}
METHODS = [*WORKED, "one_class_svm"]


def reference(method, d, pairs, k=10, beta=5):
    """The confidence of one query at distances d."""
    d, kth, median = d.astype(float), np.sort(d)[:k][-1], np.median(pairs)
    return {
        "knn": lambda: max(0, 1 - kth / pairs.max()),
        "sphere": lambda: np.mean(d <= median),
        "sphere_s": lambda: np.mean([d <= median / 2**i for i in range(5)]),
        "rank": lambda: np.mean(pairs >= kth),
        "parzen": lambda: np.mean(1 - d / 2),
        "exp_parzen": lambda: np.mean(np.exp(-beta * d)),
    }[method]()


@pytest.mark.parametrize("method", WORKED)
def test_worked_example(isa, method):
    model = DensityConfidence(method, k=2, beta=2).fit(TRAINING)
    assert_allclose(model.score_samples([[0.875, 0.125], [-0.5, 0.5]]), WORKED[method], atol=1e-6)


@pytest.mark.parametrize("n", [3, 77])
@pytest.mark.parametrize("method", WORKED)
def test_matches_the_definitions_with_groups_left_out(isa, rng, method, n):
    X, new, groups = rng.random((n, 3)), rng.standard_normal((9, 3)), np.arange(n) % 50
    d = -cos_l1(X)
    pairs = d[np.triu(groups[:, None] != groups)]
    model = DensityConfidence(method).fit(X, groups=groups)
    expected = [reference(method, row, pairs) for row in -cos_l1(new, X)]
    assert_allclose(model.score_samples(new), expected, rtol=2e-6, atol=1e-7)
    expected = [reference(method, d[i, groups != groups[i]], pairs) for i in range(n)]
    assert_allclose(model.training_confidence_, expected, rtol=2e-6, atol=1e-7)


@pytest.mark.parametrize("method", ["knn", "parzen", "exp_parzen"])
def test_many_blocks_streamed_or_precomputed_on_any_threads(rng, monkeypatch, method):
    monkeypatch.setattr(_density, "_MOST_PAIRED_ROWS", 100)
    X = rng.standard_normal((3101, 5))
    d = -cos_l1(X)
    stored = DensityConfidence(method, metric="precomputed", n_jobs=1).fit(d)
    streamed = DensityConfidence(method, n_jobs=3).fit(X)
    assert_array_equal(streamed.training_confidence_, stored.training_confidence_)
    assert_array_equal(streamed.score_samples(X[:70]), stored.score_samples(d[:70]))
    for i in (0, 1024, 3072, 3100):
        expected = reference(method, np.delete(d[i], i), d.max(keepdims=True))
        assert_allclose(streamed.training_confidence_[i], expected, rtol=2e-6)


def test_a_large_set_samples_its_pairs(rng, monkeypatch):
    X = rng.standard_normal((600, 8))
    exact = DensityConfidence("sphere").fit(X).radius_
    monkeypatch.setattr(_density, "_MOST_PAIRED_ROWS", 200)
    sampled = DensityConfidence("sphere").fit(X).radius_
    assert sampled == DensityConfidence("sphere", metric="precomputed").fit(-cos_l1(X)).radius_
    assert_allclose(sampled, exact, rtol=0.02)


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")
def test_memory_does_not_grow_with_queries_times_references():
    script = """
import re, numpy as np
from pinfast.confidence import DensityConfidence
peak = lambda: int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
X, before = np.random.default_rng(0).random((12_000, 4), np.float32), peak()
DensityConfidence("knn", n_jobs=2).fit(X).score_samples(X)
print(peak() - before)
"""
    assert int(subprocess.check_output([sys.executable, "-c", script])) < 50_000  # kB, of 576,000


def test_exp_parzen_does_not_underflow(isa):
    model = DensityConfidence(beta=300).fit(TRAINING)
    assert_allclose(model.score_samples([[-0.5, 0.5]]), np.exp(-300.0) / 2, rtol=1e-6)


def test_identical_training_vectors():
    model = DensityConfidence("knn").fit(np.ones((4, 3)))
    assert_array_equal(model.score_samples([[2, 2, 2], [1, 2, 2]]), [1, 0])


def test_one_class_svm_with_nu_1_is_parzen(rng):
    X, new = rng.standard_normal((2, 60, 9))
    svm, parzen = (
        DensityConfidence("one_class_svm", nu=1).fit(X),
        DensityConfidence("parzen").fit(X),
    )
    assert_allclose(svm.score_samples(new), parzen.score_samples(new), atol=1e-6)
    assert_allclose(svm.training_confidence_, parzen.training_confidence_, atol=1e-6)


@pytest.mark.parametrize("nu", [0.1, 0.5])
def test_one_class_svm_leaves_at_most_nu_outside(rng, nu):
    X = rng.standard_normal((300, 4)) + 1
    model = DensityConfidence("one_class_svm", nu=nu, normalize=True).fit(X)
    margin = model.score_samples(X) - model.offset_
    assert np.mean(margin < -1e-5) <= nu <= np.mean(margin < 1e-5)
    assert len(model.references_) < len(X)


@pytest.mark.parametrize("method", METHODS)
def test_strangers_get_small_p_values_after_saving(rng, tmp_path, method):
    X, new = rng.standard_normal((2, 200, 12)) + 2
    model = DensityConfidence(method, normalize=True).fit(X)
    assert_allclose(model.training_confidence_.mean(), 1)
    pinfast.save(model, tmp_path / "density.pinfast")
    loaded = pinfast.load(tmp_path / "density.pinfast")
    assert_array_equal(loaded.score_samples(new), model.score_samples(new))
    assert np.mean(loaded.p_values(new) <= 0.1) < 0.2
    assert loaded.p_values(-new).max() <= 0.1


@pytest.mark.parametrize(
    ("options", "X", "message"),
    [
        ({"method": "kde"}, TRAINING, "method must be one of"),
        ({"metric": "l2"}, TRAINING, "metric must be"),
        ({"k": 0}, TRAINING, "k must be a whole number"),
        ({"beta": np.nan}, TRAINING, "beta must lie"),
        ({"nu": 2}, TRAINING, "nu must lie"),
        ({"metric": "precomputed"}, TRAINING, "square"),
        ({"metric": "precomputed"}, [[0, -1], [-1, 0]], "give distances"),
        ({"metric": "precomputed", "method": "parzen"}, [[0, 3], [3, 0]], "at most 2"),
        ({"method": "one_class_svm"}, np.ones((20_001, 1)), "up to 20000 rows"),
    ],
)
def test_bad_input_is_named(options, X, message):
    with pytest.raises(ValueError, match=message):
        DensityConfidence(**options).fit(X)


@parametrize_with_checks(
    [
        DensityConfidence(),
        DensityConfidence("one_class_svm"),
        DensityConfidence("rank", metric="precomputed"),
    ]
)
def test_estimator_contract(estimator, check):
    check(estimator)
