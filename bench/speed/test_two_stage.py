"""The codebook encoders and the exemplar stage beside SPAMS, Faiss, VLFeat and scikit-learn."""

import functools

import numpy as np
import pytest

from bench.speed.workloads import descriptor_sample, photographs
from pinfast.descriptors import ORH
from pinfast.encoding import LLCEncoder, SparseCodingEncoder, VLADEncoder

PAPER_SIFT = ORH(16, 6, 1)


@functools.cache
def fitted(kind, data, n_components):
    sets = (PAPER_SIFT.stream(path) for path in photographs(data, 60))
    return kind(n_components, max_descriptors=40_000, max_iter=3, random_state=0).fit(sets)


def unseen_descriptors(data, count):
    rows = np.vstack([PAPER_SIFT.extract(path).descriptors for path in photographs(data, 65)[60:]])
    return rows[np.random.default_rng(0).choice(len(rows), count, replace=False)]


@pytest.mark.parametrize(("count", "n_atoms"), [(2000, 1024), (333, 200)])
def test_sparse_coding(race, data, count, n_atoms):
    encoder, X = fitted(SparseCodingEncoder, data, n_atoms), unseen_descriptors(data, count)
    columns, atoms = np.asfortranarray(X.T), np.asfortranarray(encoder.words_.T)

    def peer():
        import spams

        return spams.lasso(columns, D=atoms, lambda1=0.15, lambda2=2e-4, mode=2, numThreads=1).T

    def objectives(codes):
        codes = codes.toarray().astype(float)
        errors = ((X - codes @ encoder.words_) ** 2).sum(axis=1)
        return errors / 2 + 0.15 * np.abs(codes).sum(axis=1) + 1e-4 * (codes**2).sum(axis=1)

    race(
        f"Sparse coding, {count:,} x 128, {n_atoms:,} atoms",
        lambda: encoder.assign(X),
        {"SPAMS": peer},
        targets={"SPAMS": 3},
        rounds=3,
    )
    pytest.importorskip("spams")
    assert (objectives(encoder.assign(X).matrix) <= 1.0001 * objectives(peer())).all()


@pytest.mark.parametrize(("count", "n_words"), [(2000, 1024), (20_000, 1024), (333, 200)])
def test_llc(race, data, count, n_words):
    encoder, X = fitted(LLCEncoder, data, n_words), unseen_descriptors(data, count)

    def peer():
        import faiss

        nearest = faiss.knn(X, encoder.words_, 5)[1]
        offsets = encoder.words_[nearest]
        offsets -= X[:, None]
        scatter = offsets @ offsets.transpose(0, 2, 1)
        diagonal = np.einsum("tii->ti", scatter)
        diagonal += 1e-4 * diagonal.sum(axis=1, keepdims=True)
        codes = np.linalg.solve(scatter, np.ones((count, 5, 1), np.float32))[..., 0]
        return nearest, codes / codes.sum(axis=1, keepdims=True)

    race(
        f"LLC, {count:,} x 128, {n_words:,} words",
        lambda: encoder.assign(X),
        {"Faiss and NumPy": peer},
        targets={"Faiss and NumPy": 3},
    )
    pytest.importorskip("faiss")
    nearest, codes = peer()
    ours = np.take_along_axis(encoder.assign(X).matrix.toarray(), nearest, axis=1)
    assert (np.abs(ours - codes).max(axis=1) < 1e-2).mean() > 0.999


@pytest.mark.parametrize(("count", "width", "n_words"), [(20_000, 64, 256), (1500, 50, 100)])
def test_vlad(race, data, count, width, n_words):
    X, training = np.vsplit(descriptor_sample(data, 60_000)[:, :width].copy(), [count])
    encoder = VLADEncoder(n_words, None, normalize="improved", max_iter=5, random_state=0)
    words = encoder.fit([training]).words_

    def peer():
        from cyvlfeat.kmeans import kmeans_quantize
        from cyvlfeat.vlad import vlad

        assignments = np.zeros((count, n_words), np.float32)
        assignments[np.arange(count), kmeans_quantize(X, words)] = 1
        return vlad(X, words, assignments, square_root=True)

    race(
        f"VLAD, {count:,} x {width}, K = {n_words}",
        lambda: encoder.encode(X),
        {"VLFeat": peer},
        targets={"VLFeat": 10},
    )
    pytest.importorskip("cyvlfeat")
    assert encoder.encode(X) @ peer().ravel() > 0.9999
