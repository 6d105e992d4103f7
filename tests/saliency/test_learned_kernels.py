import colorsys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array

from pinfast import _core
from pinfast.encoding import DiagonalGMM, fisher_vector
from pinfast.pairwise import cos_l1
from pinfast.saliency._grid import Grid
from pinfast.saliency._patch_logistic import fit_logistic, probabilities
from pinfast.saliency._patch_vectors import PatchVectors
from pinfast.saliency._som_tree import best_units, grow_tree, score_field


def patch_vectors(rng, count, components, width, cutoff=0.1):
    """Sparse patches, and the same as a dense array of T x K x (2 D + 1)."""
    weights, means = rng.dirichlet(np.full(components, 5)), rng.normal(0, 0.3, (components, width))
    variances = rng.uniform(0.8, 1.2, (components, width))
    gmm = DiagonalGMM.from_parameters(weights, means, variances)
    points = rng.normal(size=(count, width)).astype(np.float32)
    posteriors = gmm.predict_proba(points).astype(np.float32)
    matrix = csr_array(posteriors)
    arrays = matrix.indptr, matrix.indices, matrix.data
    u = (points[:, None] - means) / np.sqrt(variances)
    blocks = np.concatenate([u, (u**2 - 1) / np.sqrt(2), np.ones_like(u[..., :1])], axis=2)
    dense = blocks * (posteriors * (posteriors >= cutoff) / np.sqrt(weights))[..., None]
    return (
        PatchVectors(gmm.gaussians().compiled(), points, arrays, np.arange(count), cutoff),
        dense,
        gmm,
    )


@pytest.mark.parametrize(("components", "width", "models"), [(1, 1, 1), (5, 7, 3), (9, 33, 6)])
def test_products_sums_and_windows_match_dense_vectors(
    isa, rng, components, width, models, monkeypatch
):
    monkeypatch.setattr("pinfast.saliency._patch_vectors._PATCHES_AT_ONCE", 16)
    patches, dense, _ = patch_vectors(rng, 60, components, width)
    rows = rng.permutation(60)[:41]
    patches, dense = patches.take(rows), dense[rows]
    weights = rng.normal(size=(components, models, 2 * width + 1))
    products, norms = patches.products(weights)
    np.testing.assert_allclose(products, np.einsum("tkb,kmb->tm", dense, weights), atol=2e-4)
    np.testing.assert_allclose(norms[:, 0], np.linalg.norm(dense, axis=(1, 2)), rtol=1e-5)

    factors = rng.normal(size=(41, models))
    np.testing.assert_allclose(
        patches.sums(factors), np.einsum("tkb,tm->kmb", dense, factors), atol=5e-4
    )

    starts = np.array([0, 1, 12, 41])
    windows = np.add.reduceat(dense, starts[:-1]).reshape(3, -1)
    expected = cos_l1(windows, weights.swapaxes(0, 1).reshape(models, -1))
    np.testing.assert_allclose(patches.window_similarities(starts, weights), expected, atol=1e-5)


def test_patch_vectors_average_to_the_fisher_vector(rng):
    patches, _, gmm = patch_vectors(rng, 50, 4, 6, cutoff=0)
    means, deviations = np.split(patches.sums(np.full((50, 1), 1 / 50))[:, 0, :-1], 2, axis=1)
    expected = fisher_vector(patches.points, gmm, normalize=None)
    np.testing.assert_allclose(np.append(means, deviations), expected, atol=1e-5)


def test_malformed_patches_are_refused(rng):
    patches = patch_vectors(rng, 5, 2, 3)[0]
    with pytest.raises(ValueError, match="do not fit"):
        patches.products(np.ones((2, 1, 6)))
    patches.rows[0] = 5
    with pytest.raises(ValueError, match="out of range"):
        patches.sums(np.ones((5, 1)))


def test_the_logistic_fit_separates_ignores_nan_and_is_sparse_under_a_penalty(rng):
    patches = patch_vectors(rng, 2000, 3, 5)[0]
    truth = patches.points[:, 0] > 0.3
    targets = np.where(rng.random(2000) < 0.3, np.nan, truth)[:, None].astype(np.float32)
    loose, tight = (fit_logistic(patches, targets, (3, 1, 11), alpha, 0) for alpha in (0, 0.01))
    assert np.mean((probabilities(patches, *loose)[:, 0] > 0.5) == truth) > 0.9
    assert (loose[0] == 0).mean() == 0
    assert 0.4 < (tight[0] == 0).mean() < 1


@pytest.mark.parametrize("cells", [(1, 1), (7, 19), (32, 32)])
def test_spreading_matches_its_formula(isa, rng, cells):
    corners = np.repeat(rng.uniform(0, 60, (10, 2)), 3, axis=0)
    corners[:, 0] += rng.uniform(0, 20, 30)
    boxes, values = np.hstack([corners, corners + 30]), rng.normal(size=(30, 3))
    y, x = (np.indices(cells) + 0.5) * np.divide((90, 120), cells)[:, None, None]
    squares = (x[..., None] - corners[:, 0] - 15) ** 2 + (y[..., None] - corners[:, 1] - 15) ** 2
    gaussians = np.exp(-squares / (2 * 18**2))
    expected = np.moveaxis(gaussians @ values / gaussians.sum(axis=2, keepdims=True), 2, 0)
    found = _core.learned_saliency.spread(values, boxes, (90, 120), 0.6, cells)
    np.testing.assert_allclose(found, expected, atol=1e-4)


def test_spreading_worked_examples():
    boxes = [[0, 0, 10, 10], [6, 0, 16, 10]]  # one deviation apart
    found = _core.learned_saliency.spread([[0.9, 0.4], [0.1, 0.4]], boxes, (10, 20), 0.6, (1, 2))
    assert found[0, 0, 0] == pytest.approx(0.597967, abs=1e-6)
    np.testing.assert_allclose(found[1], 0.4, rtol=1e-6)


@pytest.mark.parametrize("length", [5, 64, 203])
def test_neighbours_are_the_nearest_candidates_by_cos_l1(isa, rng, length):
    halves = rng.normal(size=(2, 40, length)).astype(np.float16)
    whole = halves.astype(float).sum(axis=0)
    padded = np.pad(whole > 0, ((0, 0), (0, -length % 64)))
    signs, norms = np.packbits(padded, axis=1).view(np.uint64), np.abs(whole).sum(axis=1)
    candidates = np.arange(3, 40)

    def sums(shortlist, count):
        bank = *halves.view(np.uint16), signs, norms
        query = whole[0] / norms[0], signs[0]
        return _core.learned_saliency.neighbour_sums(*bank, candidates, *query, shortlist, count)

    by_distance = np.argsort(-cos_l1(whole[:1], whole[3:])[0])
    by_signs = np.argsort((padded[3:] != padded[0]).sum(axis=1), kind="stable")
    for found, order in [(sums(99, 4), by_distance), (sums(4, 4), by_signs)]:
        np.testing.assert_allclose(found, halves[:, 3 + order[:4]].sum(1, float), atol=1e-5)


@pytest.mark.parametrize("width", [3, 37])
def test_a_best_unit_is_sought_under_the_parent_and_its_neighbours(isa, rng, width):
    points, units = rng.normal(size=(200, width)), rng.normal(size=(256, width))
    parents = rng.integers(16, size=200)
    rows, columns = np.indices((16, 16)).reshape(2, -1) // 4
    near = np.abs(rows - parents[:, None] // 4) + np.abs(columns - parents[:, None] % 4) <= 1
    distances = np.where(near, ((points[:, None] - units) ** 2).sum(axis=2), np.inf)
    found = _core.learned_saliency.descend(points, units, parents)
    np.testing.assert_array_equal(found, distances.argmin(axis=1))


def test_each_level_of_the_tree_fits_better_and_keeps_neighbours_close(rng):
    points = rng.random((6000, 2), np.float32)
    tree = grow_tree(points, rng)
    assert [len(units) for units in tree] == [16, 256, 4096]
    errors = [np.abs(tree[n - 1][best_units(tree[:n], points)] - points).mean() for n in (1, 2, 3)]
    assert errors[0] > 2 * errors[1] > 4 * errors[2]
    assert np.abs(np.diff(tree[-1].reshape(64, 64, 2), axis=0)).mean() < 0.03


def test_the_score_field_worked_example():
    hits, positive = np.array([0, 0, 1, 2, 2, 2, 1]), np.array([1, 1, 0, 0, 0, 0, np.nan])
    field = score_field(hits, np.c_[positive, 1 - positive], (1, 3), np.array([1, 2, 1]) / 4)
    np.testing.assert_allclose(field[:, 0], [0.6875, -0.0625, -0.625])
    np.testing.assert_allclose(field[:, 1], -field[:, 0])


@pytest.mark.parametrize(("shape", "step"), [((1, 1, 1), 1), ((23, 37, 3), 1), ((50, 41, 3), 3)])
def test_tile_statistics_match_a_loop(isa, rng, shape, step):
    pixels = rng.random(shape, np.float32)
    colours, edges, corners = _core.learned_saliency.tile_statistics(pixels, step, 4, 6)
    read = np.broadcast_to(pixels, (*shape[:2], 3))[::step, ::step].astype(float)
    grey = np.pad(read.mean(axis=2), 1, "edge")
    counts, lengths, moments = np.zeros((2, 3, 256)), np.zeros((4, 6, 8)), np.zeros((4, 6, 2, 2))
    for y, x in np.ndindex(read.shape[:2]):
        row, column = y * 4 // read.shape[0], x * 6 // read.shape[1]
        bins = np.multiply(colorsys.rgb_to_hsv(*read[y, x]), (16, 4, 4)).astype(int)
        counts[row // 2, column // 2, np.minimum(bins, (15, 3, 3)) @ (16, 4, 1)] += 1
        dx, dy = grey[y + 1, x + 2] - grey[y + 1, x], grey[y + 2, x + 1] - grey[y, x + 1]
        lengths[row, column, 4 * (dx < 0) + 2 * (dy < 0) + (abs(dy) > abs(dx))] += np.hypot(dx, dy)
        moments[row, column] += np.outer((dx, dy), (dx, dy))
    np.testing.assert_array_equal(colours, counts)
    np.testing.assert_allclose(edges, lengths, atol=1e-4)
    np.testing.assert_allclose(corners, np.linalg.eigvalsh(moments)[..., 0], atol=1e-4)


@given(st.integers(1, 5000), st.integers(1, 5000), st.sampled_from([75, 165, 3000]))
def test_a_grid_tiles_any_image(height, width, size):
    grid = Grid.of((height, width), size)
    assert min(grid.rows, grid.columns) >= 2
    assert 0.7 * size < grid.size < 1.4 * size
    np.testing.assert_array_equal(grid.cells_of(grid.boxes()), np.arange(grid.size))
    np.testing.assert_allclose(grid.boxes(2)[-1, 2:], (width, height), rtol=1e-6)
