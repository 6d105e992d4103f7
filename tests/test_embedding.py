"""Sketches, references and the search for copies."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from pinfast import embedding
from pinfast.embedding import _copies, _fingerprints
from pinfast.images import load_picture


def unit(rows):
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


@given(st.lists(st.integers(1, 20_000), min_size=1, max_size=3))
def test_a_sketch_keeps_the_mean_cosine_of_the_channels(lengths):
    rng = np.random.default_rng(0)
    channels = [rng.normal(0.5, 1, (6, length)).astype(np.float32) for length in lengths]
    expected = np.mean([unit(own) @ unit(own).T for own in channels], axis=0)
    sketches = embedding.sketch(channels)
    assert_allclose(sketches @ sketches.T, expected, atol=1e-5 if sum(lengths) <= 8192 else 0.06)


def test_references_that_are_left_out_count_as_absent(rng):
    sketches = unit(rng.normal(0.3, 1, (30, 500))).astype(np.float32)
    whole = embedding.References.of(sketches)
    left_out = whole.compare(sketches[:1], 1, left_out=np.arange(30)[None] < 4)[0]
    absent = embedding.References.of(sketches[4:]).compare(sketches[:1], 1)[0]
    assert_allclose(left_out, absent, rtol=0.04)
    assert left_out[0, 0] == pytest.approx(
        np.sort(sketches[4:] @ sketches[0])[-3:].mean(), abs=3e-3
    )


def prints_of(vectors):
    nothing = [embedding.appearance_of(None)] * len(vectors)
    sketches = embedding.short_sketch(vectors.astype(np.float32))
    return embedding.fingerprints(sketches - sketches.mean(axis=0), nothing)


def groups_of(vectors):
    count, length = vectors.shape
    sizes = np.full(count, count)
    return embedding.find_copies(prints_of(vectors), sizes, np.arange(count), length, 1).near


def test_fingerprints_measure_the_centred_cosine(rng):
    vectors = rng.normal(size=(20, 3000)) + rng.normal(size=(20, 1)) * rng.normal(size=3000) + 9
    centred, prints = unit(vectors - vectors.mean(axis=0)), prints_of(vectors)
    assert_allclose(
        _fingerprints.distances(prints, prints, (0,))[0], 1 - centred @ centred.T, atol=0.2
    )


@pytest.mark.parametrize("part_size", [4096, 1100])
def test_copies_are_found_also_when_the_search_is_cut_into_parts(rng, monkeypatch, part_size):
    monkeypatch.setattr(_copies, "_PART_SIZE", part_size)
    originals = rng.normal(size=(600, 5000))
    groups = groups_of(np.vstack([originals, originals + rng.normal(0, 0.4, originals.shape)]))
    assert np.mean(groups[:600] == groups[600:]) > 0.98
    assert len(set(groups[:600])) == 600


@pytest.mark.parametrize("directions", [2, 5, 20])
def test_chance_neighbours_among_few_directions_are_no_copies(rng, directions):
    vectors = rng.normal(size=(300, directions)) @ rng.normal(size=(directions, 5000))
    assert len(set(groups_of(vectors))) >= 297


def test_groupings_join_through_each_other():
    joined = embedding.joined(np.array([7, 7, 3, 4, 5]), np.array([0, 1, 1, 2, 3]))
    assert_array_equal(joined, [0, 0, 0, 1, 2])


@pytest.mark.parametrize("shape", [(1, 1), (3, 2000, 3), (300, 200), (640, 480, 3)])
def test_flat_frames_have_no_contrast_and_noise_no_smoothness(rng, shape):
    flat = embedding.appearance_of(load_picture(np.full(shape, 0.4))).statistics
    assert_allclose(flat[[0, 2, 3, 4, 5]], [0, 0.4, 0, 0, 0.4], atol=1e-5)
    noise = embedding.appearance_of(load_picture(rng.random(shape))).statistics
    assert shape == (1, 1) or abs(noise[1]) < 0.1


def test_an_embedding_joins_ridge_weights_and_standardised_scores(rng):
    sketches = unit(rng.normal(0.3, 1, (40, 500))).astype(np.float32)
    held_out, scores = rng.normal(5, 9, (30, 3)), rng.normal(5, 9, (10, 3))
    known, new = sketches[:30], sketches[30:]
    references = embedding.References.of(known).for_scores(held_out)
    kernel = known.astype(float) @ known.T
    ridge = 0.1 * (1 - np.median(np.sort(kernel)[:, -4:-1].mean(axis=1)))
    weights = np.linalg.solve(kernel + ridge * np.eye(30), known @ new.T).T
    standardised = (scores - held_out.mean(axis=0)) / np.sqrt(held_out.var(axis=0).sum())
    expected = unit(np.hstack([unit(weights - weights.mean(axis=1)[:, None]), 0.8 * standardised]))
    found = references.embed(references.compare(new, 1)[1], scores)
    assert_allclose(found @ found.T, expected @ expected.T, atol=0.02)
