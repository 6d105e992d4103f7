import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.base import clone

from pinfast import model_file
from pinfast.descriptors import Patches
from pinfast.encoding import (
    BagOfWordsEncoder,
    Codes,
    DiagonalGMM,
    LLCEncoder,
    SparseCodingEncoder,
    VLADEncoder,
)

RAW = {"pyramid": None, "normalize": None}
SHAPES = [(1, 1, 1), (50, 3, 7), (900, 66, 65), (130, 128, 300)]  # descriptors, width, words
ENCODERS = [
    VLADEncoder(9, 5, position=1),
    BagOfWordsEncoder(9, 5),
    BagOfWordsEncoder(9, 5, assignment="soft"),
    LLCEncoder(9),
    SparseCodingEncoder(9),
]


def patches_of(rng, count, width=8):
    corners = rng.uniform(0, 96, (count, 2))
    return Patches(rng.normal(size=(count, width)), np.hstack([corners, corners + 4]), (100, 100))


def draw(rng, count, width, words):
    return (rng.normal(size=(size, width)).astype(np.float32) for size in (count, words))


def unit(rows):
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def llc_reference(X, words, count):
    codes = np.zeros((len(X), len(words)))
    for code, x, near in zip(
        codes, X, cdist(X, words).argsort(1, "stable")[:, :count], strict=True
    ):
        offsets = words[near].astype(float) - x
        scatter = offsets @ offsets.T
        u = np.linalg.solve(
            scatter + 1e-4 * scatter.trace() * np.eye(len(near)), np.ones(len(near))
        )
        code[near] = u / u.sum()
    return codes


def assert_solves_lasso(X, atoms, codes, penalty, ridge):
    slope = (X - codes.astype(float) @ atoms) @ atoms.T - 2 * ridge * codes
    assert np.abs(slope).max() <= penalty + 2e-4
    assert_allclose(slope[codes != 0], penalty * np.sign(codes[codes != 0]), atol=1e-4)


@pytest.fixture(params=ENCODERS, ids=repr)
def encoder(request, rng):
    model = clone(request.param).set_params(pyramid=(1, 2, (3, 1)), random_state=0)
    return model.fit([patches_of(rng, 300), patches_of(rng, 200)])


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("shift", [0, 9999])
def test_vlad_and_histograms_match_the_reference(isa, rng, shape, shift):
    X, words = (part + np.float32(shift) for part in draw(rng, *shape))
    weights = rng.random(len(X))
    shares = np.eye(len(words))[cdist(X, words).argmin(1)] * (weights / weights.sum())[:, None]
    residuals = shares.T @ X.astype(float) - shares.sum(0)[:, None] * words
    vlad = VLADEncoder.from_words(words, **RAW).encode(X, weights)
    assert_allclose(vlad, residuals.ravel(), atol=1e-6)
    histogram = BagOfWordsEncoder.from_words(words, **RAW).encode(X, weights)
    assert_allclose(histogram, shares.sum(0), atol=1e-6)


def test_a_tie_goes_to_the_lowest_word(isa):
    words = np.tile([[1.0, 0], [-1, 0]], (40, 1))
    assert BagOfWordsEncoder.from_words(words).assign([[0, 3]]).matrix.indices.tolist() == [0]
    codes = LLCEncoder.from_words(words, n_neighbors=3).assign([[-1, 0]]).matrix
    assert codes.indices.tolist() == [1, 3, 5]
    assert_allclose(codes.data, 1 / 3)


def test_a_far_word_does_not_blur_the_near_ones(isa, rng):
    X, words = draw(rng, 200, 5, 100)
    words[7] = 1e6
    found = BagOfWordsEncoder.from_words(words).assign(X).matrix.indices
    assert_array_equal(found, cdist(X, words).argmin(1))


@pytest.mark.parametrize("kind", [BagOfWordsEncoder, LLCEncoder, SparseCodingEncoder])
def test_overflowing_descriptors_get_valid_words(isa, rng, kind):
    X, words = draw(rng, 5, 4, 20)
    codes = kind.from_words(words).assign(X * 1e30).matrix
    codes.check_format()
    assert np.isfinite(codes.data).all()


def test_soft_histogram_sums_posteriors(rng):
    X, weights = rng.normal(size=(400, 3)), rng.random(400)
    encoder = BagOfWordsEncoder(4, None, assignment="soft", normalize=None).fit([X])
    assert isinstance(encoder.gmm_, DiagonalGMM)
    expected = weights @ encoder.gmm_.predict_proba(X) / weights.sum()
    assert_allclose(encoder.encode(X, weights), expected, atol=1e-5)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("count", [2, 5, 20])
def test_llc_matches_the_reference(isa, rng, shape, count):
    X, words = draw(rng, *shape)
    codes = LLCEncoder.from_words(words, n_neighbors=count).assign(X).matrix
    assert_allclose(codes.toarray(), llc_reference(X, words, count), atol=2e-3)


def test_worked_examples(isa):
    llc = LLCEncoder.from_words([[0, 0], [1, 0], [0, 1]], **RAW)
    assert_allclose(llc.encode([[0.25, 0.25]]), [0.499931, 0.250034, 0.250034], atol=1e-6)
    sparse = SparseCodingEncoder.from_words(np.eye(3), ridge=0, **RAW)
    assert_allclose(sparse.assign([[0.8, -0.1, -0.5]]).matrix.toarray(), [[0.65, 0, -0.35]], 1e-6)
    assert_allclose(sparse.encode([[0.8, -0.1, -0.5]]), [0.65, 0, 0.35], 1e-6)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("penalty", "ridge"), [(0.15, 1e-4), (0.02, 0), (0.05, 0.1)])
def test_sparse_codes_are_optimal(isa, rng, shape, penalty, ridge):
    X, atoms = map(unit, draw(rng, min(shape[0], 60), *shape[1:]))
    codes = SparseCodingEncoder.from_words(atoms, penalty=penalty, ridge=ridge).assign(X).matrix
    assert_solves_lasso(X, atoms, codes.toarray(), penalty, ridge)


@given(st.integers(0, 999), st.integers(1, 6), st.integers(1, 40), st.sampled_from([0, 1e-4]))
def test_repeated_zero_and_alike_atoms_are_harmless(seed, width, count, ridge):
    X, atoms = (unit(np.abs(part)) for part in draw(np.random.default_rng(seed), 20, width, count))
    atoms = np.vstack([np.zeros((1, width)), atoms, atoms, -atoms[:1]])
    codes = SparseCodingEncoder.from_words(atoms, penalty=0.01, ridge=ridge).assign(X).matrix
    assert_solves_lasso(X, atoms, codes.toarray(), 0.01, ridge)


@pytest.mark.parametrize("kind", [LLCEncoder, SparseCodingEncoder])
def test_max_pooling_follows_the_papers(isa, rng, kind):
    patches = patches_of(rng, 30)
    weights = rng.random(30) * (rng.random(30) < 0.8)
    encoder = kind.from_words(unit(rng.normal(size=(12, 8))))
    codes = encoder.assign(patches).matrix.toarray() * (weights / weights.max())[:, None]
    codes = codes if kind is LLCEncoder else np.abs(codes)
    expected = []
    for side in (1, 2, 4):
        cells = ((patches.centres + 0.5) * side).astype(int) @ [1, side]
        for cell in range(side**2):
            inside = codes[(cells == cell) & (weights > 0)]
            expected.extend(inside.max(0) if len(inside) else np.zeros(12))
    assert_allclose(encoder.encode(patches, 7 * weights), unit(np.array([expected]))[0], atol=1e-6)


def test_dictionary_learning_finds_planted_atoms(rng):
    planted = unit(rng.normal(size=(12, 30)))
    X = (rng.uniform(0.5, 1, (3000, 12)) * (rng.random((3000, 12)) < 0.12)) @ planted
    atoms = SparseCodingEncoder(16, random_state=0).fit([X]).words_
    assert np.abs(planted @ atoms.T).max(axis=1).min() > 0.98
    assert np.linalg.norm(atoms, axis=1).max() <= 1 + 1e-6


@pytest.mark.parametrize("kind", [BagOfWordsEncoder, SparseCodingEncoder])
def test_partial_fit_moves_towards_new_data_and_remembers_the_old(rng, kind):
    old, new = (centre + rng.normal(0, 0.01, (200, 2)) for centre in ([1, 0], [0.8, 0.6]))
    encoder = kind(1, None, **RAW).fit([old]).partial_fit([new])
    assert 0.05 < encoder.words_[0, 1] < 0.5


def test_steps_maps_and_threads_agree(isa, encoder, rng):
    patches, weights = patches_of(rng, 1300), rng.random((1300, 3))
    vectors = encoder.encode(patches, weights)
    assert vectors.shape == (3, encoder.length_)
    assert_allclose(np.linalg.norm(vectors, axis=1), 1, 1e-5)
    assert_array_equal(encoder.pool(encoder.assign(patches), weights), vectors)
    assert_array_equal(encoder.encode(patches, weights, threads=3), vectors)
    assert_array_equal(encoder.encode(patches, weights[:, 1]), vectors[1])


def test_weights_of_zero_and_one_select_patches(encoder, rng):
    patches, kept = patches_of(rng, 200), rng.random(200) < 0.5
    subset = Patches(patches.descriptors[kept], patches.boxes[kept], patches.shape)
    assert_allclose(encoder.encode(patches, kept), encoder.encode(subset), atol=1e-5)


def test_an_empty_set_gives_zeros(encoder):
    assert_array_equal(encoder.transform([np.empty((0, 8))]), np.zeros((1, encoder.length_)))


def test_survives_pickling_saving_and_refining(encoder, rng, tmp_path):
    patches = patches_of(rng, 100)
    vector = encoder.encode(patches)
    model_file.save(encoder, tmp_path / "encoder.pinfast")
    for copy in (
        pickle.loads(pickle.dumps(encoder)),
        model_file.load(tmp_path / "encoder.pinfast"),
    ):
        assert_array_equal(copy.encode(patches), vector)
        assert not np.array_equal(copy.partial_fit([patches]).words_, encoder.words_)


@pytest.mark.parametrize("model", ENCODERS, ids=repr)
def test_fitting_does_not_depend_on_the_threads(model, rng):
    sets = [patches_of(rng, 1500)]
    one, three = (clone(model).set_params(random_state=1, n_jobs=n, max_iter=2) for n in (1, 3))
    assert_array_equal(one.fit(sets).words_, three.fit(sets).words_)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (BagOfWordsEncoder(4, assignment="fuzzy"), "assignment"),
        (BagOfWordsEncoder(4, normalize="component"), "normalize"),
        (VLADEncoder(4, max_iter=0), "max_iter"),
        (VLADEncoder(400), "n_components"),
        (LLCEncoder(4, n_neighbors=0), "n_neighbors"),
        (LLCEncoder(4, ridge=-1), "ridge"),
        (SparseCodingEncoder(4, penalty=np.nan), "penalty"),
        (SparseCodingEncoder(4, penalty=100), "every code would be zero"),
        (SparseCodingEncoder(10**6), "at most 16,384"),
    ],
)
def test_bad_parameters_are_named(model, message, rng):
    with pytest.raises(ValueError, match=message):
        model.fit([rng.normal(size=(50, 3))])


@pytest.mark.parametrize("kind", [VLADEncoder, LLCEncoder])
def test_codes_of_another_vocabulary_are_refused(rng, kind):
    X, words = draw(rng, 50, 3, 30)
    codes = kind.from_words(words).assign(X)
    assert isinstance(codes, Codes)
    with pytest.raises(ValueError, match="do not belong"):
        kind.from_words(words[:6], **RAW).pool(codes)


def test_a_penalty_far_too_small_for_the_descriptors_is_pointed_out(rng):
    with pytest.warns(UserWarning, match="try penalty=77"):
        SparseCodingEncoder(4, max_iter=1).fit([512 * unit(rng.normal(size=(50, 3)))])
