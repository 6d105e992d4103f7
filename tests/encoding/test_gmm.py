import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.estimator_checks import parametrize_with_checks

from pinfast.descriptors import as_patches
from pinfast.encoding import DiagonalGMM
from tests.encoding import reference
from tests.encoding.reference import POINTS, example_model, random_model


def blobs(rng, count=3000, width=5):
    return rng.normal(size=(count, width)) + 8 * rng.integers(3, size=(count, 1))


def test_worked_posteriors(isa):
    assert_allclose(
        example_model().predict_proba(POINTS)[:, 0], [0.523616, 0.314220, 0.008322], atol=1e-6
    )


def test_worked_em_step(isa):
    gmm = DiagonalGMM(max_iter=1, init=example_model()).fit(POINTS)
    assert_allclose(gmm.weights_, [0.282053, 0.717947], atol=1e-6)
    assert_allclose(gmm.means_.ravel(), [0.400855, 1.699667], atol=1e-6)
    assert_allclose(gmm.variances_.ravel(), [0.299182, 1.573336], atol=1e-6)


@pytest.mark.parametrize(
    ("count", "components", "width"), [(1, 1, 1), (65, 7, 37), (1100, 100, 16), (150, 13, 768)]
)
def test_posteriors_match_the_reference(isa, rng, count, components, width):
    gmm, X = random_model(rng, components, width), rng.normal(size=(count, width))
    assert_allclose(gmm.predict_proba(X), reference.posteriors(X, gmm), atol=1e-4)
    assert_allclose(gmm.score_samples(X), reference.log_likelihoods(X, gmm), rtol=1e-6)
    assert_array_equal(gmm.predict(X), reference.logits(X, gmm).argmax(axis=1))
    weights = rng.integers(3, size=count) + (np.arange(count) == 0)
    expected = np.average(reference.log_likelihoods(X, gmm), weights=weights)
    assert gmm.score(X, sample_weight=weights) == pytest.approx(expected, rel=1e-6)


@given(
    seed=st.integers(0, 999),
    width=st.integers(1, 40),
    decades=st.integers(0, 4),
    offset=st.sampled_from([0, 1e3]),
)
def test_screening_loses_nothing_however_uneven_the_mixture(isa, seed, width, decades, offset):
    rng = np.random.default_rng(seed)
    means = (offset + rng.normal(size=(20, width)) * 10 ** rng.uniform(0, decades, (20, 1))).astype(
        "f4"
    )
    deviations = 10 ** rng.uniform(-decades / 2, decades / 2, (20, width))
    gmm = DiagonalGMM.from_parameters(rng.dirichlet(np.ones(20)), means, deviations**2)
    near = rng.integers(20, size=90)
    X = (means[near] + rng.normal(size=(90, width)) * deviations[near] * 2).astype(np.float32)
    assert_allclose(gmm.predict_proba(X), reference.posteriors(X, gmm), atol=1e-4)


@pytest.mark.parametrize("width", [2, 63, 768, 4001])
@pytest.mark.parametrize("kind", ["equal columns", "one far column", "aligned"])
def test_screening_loses_nothing_where_rounding_errors_could_add_up(isa, rng, kind, width):
    """Bytes round equal values alike and small ones to zero, and aligned ones give large sums."""
    columns = width if kind == "one far column" else 1
    means = np.tile(rng.normal(size=(13, columns)), width // columns)
    variances = np.tile(rng.uniform(0.5, 2, (13, columns)), width // columns)
    X = np.tile(rng.normal(size=(150, columns)), width // columns).astype(np.float32)
    if kind == "one far column":
        X[:, 0] += 40
        means[:, 0], variances[:, 0] = 0, 1
    if kind == "aligned":
        X, variances = X / 100, variances / 10_000
    gmm = DiagonalGMM.from_parameters(np.full(13, 1 / 13), means, variances)
    logits = reference.logits(X, gmm)
    assert_allclose(logits[np.arange(len(X)), gmm.predict(X)], logits.max(axis=1), rtol=1e-5)


@pytest.mark.parametrize("cutoff", [1e-2, 1e-6])
def test_screening_keeps_the_posteriors_just_above_the_cutoff(isa, rng, cutoff):
    gmm, X = random_model(rng, 50, 24), 3 * rng.normal(size=(4000, 24)).astype(np.float32)
    codes = gmm.gaussians().posteriors(as_patches(X, "X"), cutoff, threads=1).matrix(50)
    wanted = reference.posteriors(X, gmm) > 1.001 * cutoff
    assert 0.05 < wanted.mean() < 0.95
    assert (codes.toarray()[wanted] > 0).all()


@pytest.mark.parametrize("difference", [0, 1e-6, 1e-2])
def test_components_that_hardly_differ_from_their_average_are_told_apart(isa, rng, difference):
    """The screen rounds only those differences, which may all be zero."""
    means, variances = 1 + difference * rng.normal(size=(2, 9, 20))
    gmm = DiagonalGMM.from_parameters(rng.dirichlet(np.ones(9)), means, variances)
    X = rng.normal(size=(70, 20)).astype(np.float32)
    assert_allclose(gmm.predict_proba(X), reference.posteriors(X, gmm), atol=1e-5)


def test_a_wild_outlier_still_has_posteriors(isa):
    assert_allclose(example_model().predict_proba([[1e15], [-1e12]]), [[0, 1], [0, 1]])


def test_a_tie_goes_to_the_first_component(isa):
    gmm = DiagonalGMM.from_parameters([0.5, 0.5], [[-1], [1]], [[1], [1]])
    assert gmm.predict([[0.0]]).tolist() == [0]


def test_a_weighted_em_step_matches_the_reference(isa, rng):
    start, X, psi = random_model(rng, 9, 21), rng.normal(size=(2500, 21)), rng.random(2500)
    gmm = DiagonalGMM(max_iter=1, init=start).fit(X, sample_weight=psi)
    shares = reference.posteriors(X, start) * psi[:, None]
    counts = shares.sum(axis=0)[:, None]
    assert_allclose(gmm.weights_, counts.ravel() / psi.sum(), rtol=1e-4)
    assert_allclose(gmm.means_, shares.T @ X / counts, atol=1e-4)
    assert_allclose(gmm.variances_, shares.T @ X**2 / counts - gmm.means_**2, rtol=1e-4)


def test_the_likelihood_never_falls(rng):
    gmm = DiagonalGMM(8, 40, tol=0, random_state=0).fit(blobs(rng))
    assert np.diff(gmm.log_likelihoods_).min() > -1e-6


def test_far_clusters_keep_their_variance(isa, rng):
    X = (
        rng.normal(size=(200_000, 2)) * 0.1**0.5 + 9999 * (np.arange(200_000) % 2)[:, None]
    ).astype("f4")
    gmm = DiagonalGMM(2, random_state=0).fit(X)
    assert gmm.converged_
    assert_allclose(gmm.variances_, 0.1, rtol=0.01)


@pytest.mark.parametrize("scale", [1e-8, 1e8])
def test_the_unit_of_the_data_does_not_matter(rng, scale):
    X = blobs(rng)
    plain, scaled = (DiagonalGMM(3, 5, tol=0, random_state=0).fit(X * s) for s in (1, scale))
    assert_allclose(scaled.variances_ / scale**2, plain.variances_, rtol=1e-3)


def test_a_narrow_column_keeps_its_variance_beside_a_wide_one(rng):
    X = rng.normal(size=(5000, 2)) * [1000, 0.1]
    assert_allclose(DiagonalGMM(1).fit(X).variances_[0], X.var(axis=0), rtol=1e-3)
    assert DiagonalGMM(1, variance_floor=1e-4).fit(X).variances_[0, 1] == pytest.approx(
        100, rel=0.1
    )


def test_duplicates_and_a_constant_column_stay_finite(rng):
    X = np.repeat(np.column_stack([rng.normal(size=(6, 2)), np.ones(6)]), 50, axis=0)
    gmm = DiagonalGMM(6, random_state=0).fit(X)
    assert_allclose(gmm.weights_, 1 / 6)
    assert (gmm.variances_ > 0).all()
    assert np.isfinite(gmm.score(X))
    with pytest.raises(ValueError, match="only 6 distinct points"):
        DiagonalGMM(7).fit(X)


def test_rare_distinct_points_are_found():
    X = np.zeros((100_000, 1))
    X[[5, 77_777], 0] = 1, 2
    assert np.isfinite(DiagonalGMM(3, 1, random_state=0).fit(X).means_).all()


def test_an_empty_component_is_reseeded(rng):
    X = rng.normal(size=(600, 1)) + 10 * (np.arange(600) % 2)[:, None]
    start = DiagonalGMM.from_parameters([0.5, 0.5], [[5], [1e4]], [[25], [1]])
    assert_allclose(np.sort(DiagonalGMM(init=start).fit(X).means_.ravel()), [0, 10], atol=0.2)


def test_any_thread_count_gives_the_same_bits(isa, rng):
    X = blobs(rng, 9000, 20)
    one, three = (DiagonalGMM(12, 4, tol=0, random_state=0, n_jobs=n).fit(X) for n in (1, 3))
    for first, second in zip(one.gaussians(), three.gaussians(), strict=True):
        assert_array_equal(first, second)


def test_memory_maps_and_chunks_fit_alike(rng, tmp_path):
    X = blobs(rng)
    np.save(tmp_path / "X.npy", X)
    whole = DiagonalGMM(3, random_state=0).fit(X)
    for form in (np.load(tmp_path / "X.npy", mmap_mode="r"), np.array_split(X, 4)):
        assert_allclose(clone(whole).fit(form).means_, whole.means_, atol=1e-4)


def test_partial_fit_approaches_the_whole_fit(rng):
    X = blobs(rng, 20_000)
    gmm = DiagonalGMM(3, random_state=0).partial_fit(X[:60])
    before = gmm.score(X)
    for batch in np.array_split(X[60:], 20):
        gmm.partial_fit(batch)
    best = DiagonalGMM(3, random_state=0).fit(X).score(X)
    assert before < best - 0.05 < best - 0.005 < gmm.score(X)


def test_a_fitted_start_survives_cloning():
    assert clone(DiagonalGMM(max_iter=1, init=example_model())).fit(POINTS).n_iter_ == 1


def test_stopping_far_from_convergence_warns(rng):
    with pytest.warns(ConvergenceWarning):
        DiagonalGMM(max_iter=2, init=example_model()).fit(blobs(rng, width=1))


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        (([0.5, 0.6], [[0], [1]], [[1], [1]]), "sum to 1"),
        (([0.5, 0.5], [[0], [1]], [[1], [0]]), "variances must be positive"),
        (([0.5, 0.5], [[0], [1]], [[1, 1], [1, 1]]), "shapes"),
        (([0.5, 0.5], [[0], [np.nan]], [[1], [1]]), "means"),
    ],
)
def test_bad_parameters_are_named(parameters, message):
    with pytest.raises(ValueError, match=message):
        DiagonalGMM.from_parameters(*parameters)


@parametrize_with_checks([DiagonalGMM(2, max_iter=20, tol=0)])
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_scikit_learn_contract(estimator, check):
    check(estimator)


def test_partial_fit_goes_on_from_given_parameters(rng):
    gmm = DiagonalGMM.from_parameters([0.5, 0.5], [[0], [100]], [[1], [1]])
    assert_allclose(gmm.partial_fit(rng.normal(size=(500, 1))).means_, [[0], [100]], atol=0.2)


@pytest.mark.parametrize("max_iter", [1, 2, 100])
def test_a_reseeded_component_is_not_taken_for_convergence(rng, max_iter):
    far = DiagonalGMM.from_parameters([0.5, 0.5], [[0], [1e3]], [[1], [1]])
    gmm = DiagonalGMM(max_iter=max_iter, tol=1e-3, init=far).fit(rng.normal(size=(200, 1)))
    assert gmm.converged_ == (max_iter == 100)
