import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from pinfast.descriptors import ORH, Patches
from pinfast.encoding import DiagonalGMM, FisherEncoder, fisher_vector
from tests.encoding import reference
from tests.encoding.reference import POINTS, example_model, random_model, relative_error


def test_worked_example(isa):
    raw = fisher_vector(POINTS, example_model(), normalize=None, weight_block=True)
    assert_allclose(
        raw, [0.064105, -0.037011, 0.226124, -0.124490, -0.215450, -0.342410], atol=1e-6
    )
    assert_allclose(
        fisher_vector(POINTS, example_model()),
        [0.498904, -0.370179, -0.486986, -0.613927],
        atol=1e-6,
    )


@pytest.mark.parametrize("scale", [1, 1e-60, 1e60])
def test_worked_example_with_weights(isa, scale):
    raw = fisher_vector(
        POINTS, example_model(), np.array([2, 1, 0]) * scale, None, weight_block=True
    )
    assert_allclose(
        raw, [0.407635, -0.235348, 0.209480, -0.498699, -0.493670, -0.139984], atol=1e-6
    )


@pytest.mark.parametrize(
    ("count", "components", "width"),
    [(1, 1, 1), (10, 100, 37), (2100, 17, 64), (300, 5, 768), (90, 8, 81)],
)
def test_matches_the_reference(isa, rng, count, components, width):
    gmm, X = random_model(rng, components, width), rng.normal(size=(count, width))
    psi = rng.random(count) * (np.arange(count) % 5 != 1)
    expected = reference.fisher(X, gmm, psi)
    assert relative_error(fisher_vector(X, gmm, psi, None), expected) < 3e-5
    assert (
        relative_error(fisher_vector(X, gmm, psi, "l1"), expected / np.abs(expected).sum()) < 3e-5
    )
    assert relative_error(fisher_vector(X, gmm, psi), reference.improved(expected)) < 2e-3


def test_it_is_the_gradient_of_the_likelihood(rng):
    gmm, X, psi = random_model(rng, 3, 2), rng.normal(size=(40, 2)), rng.random(40)
    parameters = np.array([gmm.means_, np.sqrt(gmm.variances_)])

    def likelihood(means, deviations):
        model = DiagonalGMM.from_parameters(gmm.weights_, means, deviations**2)
        return np.average(reference.log_likelihoods(X, model), weights=psi)

    steps = 1e-6 * np.eye(12).reshape(12, 2, 3, 2)
    slopes = [(likelihood(*parameters + s) - likelihood(*parameters - s)) / 2e-6 for s in steps]
    scales = parameters[1] / np.sqrt(np.outer([1, 2], gmm.weights_))[..., None]
    assert_allclose(fisher_vector(X, gmm, psi, None), slopes * scales.ravel(), atol=1e-5)


def test_component_normalisation_evens_out_the_blocks(isa, rng):
    gmm, X = random_model(rng, 4, 19), rng.normal(size=(200, 19))
    blocks = [reference.improved(block) for block in reference.fisher(X, gmm).reshape(8, 19)]
    assert_allclose(
        fisher_vector(X, gmm, normalize="component"), np.ravel(blocks) / 8**0.5, atol=1e-4
    )


def test_a_pyramid_is_the_vectors_of_its_regions(isa, rng):
    gmm, X, psi = random_model(rng, 5, 6), rng.normal(size=(3000, 6)), rng.random(3000)
    x, y = rng.random((2, 3000))
    patches = Patches(
        X, np.column_stack([x * 80 - 1, y * 60 - 1, x * 80 + 1, y * 60 + 1]), (60, 80)
    )
    quarter, band = 2 * (y >= 0.5) + (x >= 0.5), (3 * y).astype(int)
    regions = [x >= 0, *(quarter == i for i in range(4)), *(band == i for i in range(3))]
    expected = [reference.improved(reference.fisher(X[r], gmm, psi[r])) for r in regions]
    found = fisher_vector(patches, gmm, psi, pyramid=(1, 2, (3, 1)))
    assert_allclose(found, np.ravel(expected) / 8**0.5, atol=1e-4)


def test_a_region_without_weight_gives_zeros(rng):
    patches = Patches(rng.normal(size=(2, 1)), [[0, 0, 2, 2], [2, 0, 4, 2]])
    left, right = fisher_vector(patches, example_model(), [1, 0], pyramid=[(1, 2)]).reshape(2, -1)
    assert np.linalg.norm(left) == pytest.approx(1)
    assert not right.any()


@given(seed=st.integers(0, 999), count=st.integers(1, 80))
def test_a_whole_weight_is_a_repeated_descriptor(seed, count):
    rng = np.random.default_rng(seed)
    gmm, X, repeats = (
        random_model(rng, 6, 5),
        rng.normal(size=(count, 5)),
        rng.integers(1, 4, count),
    )
    repeated = rng.permutation(np.repeat(X, repeats, axis=0))
    assert_allclose(
        fisher_vector(X, gmm, repeats, None), fisher_vector(repeated, gmm, None, None), atol=1e-5
    )


def test_each_column_of_weights_gives_a_vector(isa, rng):
    gmm, X, psi = random_model(rng, 6, 20), rng.normal(size=(1500, 20)), rng.random((1500, 7))
    psi[:, 1] = 0
    expected = [fisher_vector(X, gmm, column, None) for column in psi.T]
    assert_allclose(fisher_vector(X, gmm, psi, None), expected, atol=1e-6)
    assert_allclose(expected[1], fisher_vector(X, gmm, None, None), atol=1e-6)


def test_any_thread_count_gives_the_same_bits(isa, rng):
    gmm, X, psi = random_model(rng, 31, 40), rng.normal(size=(7000, 40)), rng.random((7000, 2))
    for threads in (2, 5):
        assert_array_equal(
            fisher_vector(X, gmm, psi, n_jobs=threads), fisher_vector(X, gmm, psi, n_jobs=1)
        )


def test_every_layout_and_type_agrees(rng, tmp_path):
    gmm = DiagonalGMM.from_parameters([0.5, 0.5], [[60] * 3, [190] * 3], [[3000] * 3] * 2)
    X = rng.integers(0, 256, (50, 3), np.uint8)
    np.save(tmp_path / "X.npy", X.astype(np.float32))
    mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
    for form in (
        X,
        X.astype(float),
        np.asfortranarray(X),
        np.repeat(X, 2, axis=1)[:, ::2],
        mapped,
        X.tolist(),
    ):
        assert_array_equal(fisher_vector(form, gmm), fisher_vector(X.astype(np.float32), gmm))


@pytest.mark.parametrize("empty", [np.empty((0, 1)), []])
def test_an_empty_set_gives_zeros(empty):
    assert_array_equal(fisher_vector(empty, example_model(), pyramid=(2,)), np.zeros(16))


def test_a_component_without_weight_gives_zeros():
    gmm = DiagonalGMM.from_parameters([0, 1], [[0], [2]], [[1], [4]])
    assert (fisher_vector(POINTS, gmm) == 0).tolist() == [True, False, True, False]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"X": [[np.nan]]}, "X contains NaN"),
        ({"X": np.ones((3, 2))}, "X has 2 columns"),
        ({"weights": [1, -1, 1]}, "weights must not be negative"),
        ({"weights": [1, np.inf, 1]}, "weights contains"),
        ({"weights": [1, 1]}, "weights has shape"),
        ({"normalize": "power"}, "normalize"),
        ({"pyramid": (2,)}, "no positions"),
        ({"pyramid": (0,)}, "pyramid"),
        ({"cutoff": 0}, "cutoff"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        fisher_vector(**{"X": POINTS, "gmm": example_model(), **arguments})


def test_agrees_with_vlfeat_on_photographs(data):
    vlfeat = pytest.importorskip("cyvlfeat.fisher").fisher
    sets = ORH(step=8).transform(sorted((data / "voc2007" / "JPEGImages").iterdir())[:6])
    encoder = FisherEncoder(64, max_iter=5, random_state=0).fit(sets[1:])
    X = encoder.assign(sets[0]).patches.descriptors
    weights, means, variances = (part.astype(np.float32) for part in encoder.gmm_.gaussians())
    expected = vlfeat(X, means, variances, weights, improved=True)
    assert relative_error(fisher_vector(X, encoder.gmm_), expected) < 1e-4
