from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from pinfast.vectors import Vectors, apply_weights, scaled_float16, to_float16, to_float32
from pinfast.vectors import _matrix as module


def stored(rows, **options):
    vectors = Vectors(*rows.shape, **options)
    vectors[:] = rows
    return vectors


def test_conversions_match_numpy(isa, rng):
    every = np.arange(2**16 - 3, dtype=np.uint16).view(np.float16)
    with np.errstate(invalid="ignore"):  # on Arm, NumPy warns when it widens a signalling NaN
        assert_array_equal(to_float32(every), every.astype(np.float32))
    finite = np.sort(every[np.isfinite(every)].astype(np.float32))
    ties = (finite[1:] + finite[:-1]) / 2
    others = rng.normal(size=999) * np.geomspace(1e-9, 1e6, 999)
    values = np.r_[finite, ties, others, np.inf, -np.inf, np.nan, 65520].astype(np.float32)
    with np.errstate(over="ignore"):
        assert_array_equal(to_float16(values), values.astype(np.float16))


@pytest.mark.parametrize(("n", "d", "m"), [(1, 1, 1), (7, 33, 5), (70, 6500, 13), (257, 400, 51)])
def test_coarse_products_match_float64(isa, rng, n, d, m):
    values = rng.normal(size=(n, d)) * np.geomspace(1e-3, 1e3, n)[:, None]
    values[:, 3::7] = 0
    vectors = stored(values)
    rows, norms = vectors[:].astype(np.float64), np.linalg.norm(values, axis=1)
    weights, factors = rng.normal(size=(m, d)), rng.normal(size=(m, n)) / norms
    products = vectors.dot(weights, 1, coarse=True)
    assert_allclose(products / norms[:, None], rows @ weights.T / norms[:, None], 0, 2e-3)
    sums = vectors.combine(factors, 1, np.ones((m, d), np.float32), coarse=True)
    assert_allclose(sums, 1 + factors @ rows, 0, 2e-3)
    assert_array_equal(vectors.dot(weights, 3, coarse=True), products)
    assert_array_equal(vectors.combine(factors, 3, np.ones_like(sums), coarse=True), sums)


@pytest.mark.parametrize(("n", "d", "m"), [(1, 1, 1), (7, 33, 5), (301, 2100, 13), (50, 70, 131)])
def test_products_match_float64(isa, rng, n, d, m):
    vectors = stored(rng.normal(size=(n, d)) * np.geomspace(1e-7, 1e7, n)[:, None])
    rows = vectors[:].astype(np.float64)
    norms = np.linalg.norm(rows, axis=1)
    weights, factors = rng.normal(size=(m, d)), rng.normal(size=(m, n)) / norms
    gram = vectors.gram(1)
    assert np.abs((gram - rows @ rows.T) / np.outer(norms, norms)).max() < 1e-4
    assert_array_equal(gram, gram.T)
    assert_allclose(
        vectors.dot(weights) / norms[:, None], rows @ weights.T / norms[:, None], 0, 1e-5
    )
    assert_allclose(vectors.combine(factors), factors @ rows, atol=1e-5)
    assert_array_equal(vectors.gram(3), gram)
    assert_array_equal(vectors.dot(weights, 3), vectors.dot(weights, 1))
    assert_array_equal(vectors.combine(factors, 3), vectors.combine(factors, 1))


def test_the_gram_matrix_survives_the_worst_rows(isa):
    rows = np.zeros((4, 1024))
    rows[0], rows[1], rows[2, 5] = 1, -1, -32
    assert_allclose(stored(rows).gram(), rows @ rows.T, rtol=1e-3)


def test_float16_weights_apply_to_rows(isa, rng):
    weights, rows = to_float16(rng.normal(size=(9, 1500))), rng.normal(size=(2, 1500))
    assert_allclose(apply_weights(rows, weights), rows @ weights.T.astype(float), atol=1e-4)


@pytest.mark.parametrize("width", [0, 5, 1024, 5003, 50_003])
def test_empty_stretches_of_rows_change_no_product(isa, width):
    rng = np.random.default_rng(0)
    weights = rng.uniform(-128, 128, (11, width)).astype(np.float16)
    rows = rng.normal(size=(9, width)).astype(np.float32)
    rows *= (rng.random((9, width // 50 + 1)) < 0.4).repeat(50, axis=1)[:, :width]
    rows[0], rows[1, :-1], rows[:, 1000:2100] = 0, 0, 0
    together = apply_weights(rows, weights, 1)
    assert_allclose(together, rows @ weights.T.astype(float), atol=0.05)
    for row, expected in zip(rows, together, strict=True):
        assert_array_equal(apply_weights(row[None], weights, 2)[0], expected)
    rows[0, -1:] = np.nan
    assert np.isnan(apply_weights(rows[:1], weights)).all() == (width > 0)


def test_disk_and_memory_agree(rng, tmp_path, monkeypatch):
    monkeypatch.setattr(module, "_BLOCK_VALUES", 5000)
    rows = rng.normal(size=(40, 2500)) * 1e-9
    memory = stored(rows)
    with Vectors(40, 2500, memory_limit=1000, cache_dir=tmp_path / "new") as disk:
        assert disk.on_disk
        assert not memory.on_disk
        assert not disk[3].any()
        with ThreadPoolExecutor(3) as pool:
            list(pool.map(disk.__setitem__, range(40), rows))
        assert_allclose(np.vstack([block for _, block in disk.blocks()]), rows, 5e-4, 1e-17)
        assert_array_equal(disk.take(np.array([5, -1]))[:], memory[np.array([5, 39])])
        assert_array_equal(disk.gram(), memory.gram())
        assert_array_equal(disk.dot(rows[:1]), memory.dot(rows[:1]))
        assert_allclose(
            disk.combine(np.ones((1, 40))), memory.combine(np.ones((1, 40))), atol=1e-14
        )
    assert len(disk) == 0
    assert not any((tmp_path / "new").iterdir())


@pytest.mark.parametrize("dtype", [np.uint8, np.float16, np.float32, np.float64])
def test_wrapping_neither_copies_nor_rounds(rng, tmp_path, monkeypatch, dtype):
    monkeypatch.setattr(module, "_BLOCK_VALUES", 100)
    array = np.memmap(tmp_path / "rows", dtype, "w+", shape=(20, 30))
    vectors = Vectors.wrap(array)
    array[:] = rng.random((20, 30)) * 200
    exact = array.astype(np.float64)
    assert_array_equal(vectors[:], array.astype(np.float32))
    assert_allclose(vectors.gram(), exact @ exact.T, rtol=1e-6)
    assert_allclose(vectors.dot(exact), exact @ exact.T, rtol=1e-6)
    assert_allclose(vectors.combine(exact.T), exact.T @ exact, rtol=1e-6)
    with pytest.raises(TypeError, match="read-only"):
        vectors[0] = exact[0]


def test_bad_use(tmp_path):
    vectors = Vectors(2, 3, memory_limit=0, cache_dir=tmp_path)
    with pytest.raises(ValueError, match="NaN"):
        vectors[0] = [0, np.nan, 0]
    with pytest.raises(ValueError, match="2 columns"):
        vectors[0] = [0, 0]
    with pytest.raises(IndexError):
        vectors[2] = [0, 0, 0]
    with pytest.raises(OSError, match="choose another cache_dir"):
        Vectors(10**9, 10**7, cache_dir=tmp_path)


@pytest.mark.parametrize("width", [1, 16, 1003])
def test_rows_of_any_size_are_scaled_by_a_power_of_two(isa, width):
    sizes = np.array([0, 1e-42, 1e-30, 1, 1e30])[:, None]
    rows = (np.random.default_rng(0).normal(size=(5, width)) * sizes).astype(np.float32)
    halves, scales = scaled_float16(rows)
    exponents = np.maximum(np.frexp(np.abs(rows).max(axis=1))[1] - 8, -126)
    assert_array_equal(scales, 2.0**exponents)
    assert_array_equal(halves, (rows / 2.0 ** exponents[:, None]).astype(np.float16))
    for bad in (np.nan, -np.inf):
        rows[-1, -1] = bad
        with pytest.raises(ValueError, match="NaN, infinity"):
            scaled_float16(rows)
