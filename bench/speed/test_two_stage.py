"""The codebook encoders and the exemplar stage beside SPAMS, Faiss, VLFeat and scikit-learn."""

import functools

import numpy as np
import pytest
from sklearn.svm import SVC

from bench.speed.peers import faiss_llc, spams_codes, vlfeat_vlad
from bench.speed.workloads import descriptor_sample, photographs
from pinfast.classifiers import SVM, ExemplarStage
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
    peer = functools.partial(spams_codes, X, encoder.words_)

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
    peer = functools.partial(faiss_llc, X, encoder.words_)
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
    peer = functools.partial(vlfeat_vlad, X, encoder.fit([training]).words_)
    race(
        f"VLAD, {count:,} x {width}, K = {n_words}",
        lambda: encoder.encode(X),
        {"VLFeat": peer},
        targets={"VLFeat": 10},
    )
    pytest.importorskip("cyvlfeat")
    assert encoder.encode(X) @ peer().ravel() > 0.9999


@pytest.mark.parametrize(("per_class", "n_candidates"), [(30, 3), (11, 5)])
def test_second_stage(race, data, per_class, n_candidates):
    folders = sorted((data / "caltech101").iterdir())[10:22]
    paths = [path for folder in folders for path in sorted(folder.iterdir())[: per_class + 1]]
    encoder = fitted(SparseCodingEncoder, data, 1024)
    X = encoder.transform(PAPER_SIFT.stream(path) for path in paths)
    queries = X[:: per_class + 1]
    X, y = np.delete(X, np.s_[:: per_class + 1], axis=0), np.repeat(np.arange(12), per_class)
    gram, scores = X @ X.T, SVM(10).fit(X, y).class_scores(queries)
    doubtful = np.flatnonzero(scores.max(axis=1) < 0)[:5]
    scores, rows = scores[doubtful], queries[doubtful] @ X.T
    stage = ExemplarStage(n_candidates, rule="literal").fit(gram, y)

    def ours():
        answers = []
        for query in range(len(scores)):
            stage.exemplars_._cache.clear()
            answers.append(stage.refine(scores[[query]], rows[[query]]).scores.argmax())
        return answers

    def second_look(first, row):
        among = np.isin(y, np.argsort(-first)[:n_candidates])
        best, answer = first.max(), first.argmax()
        for exemplar in np.flatnonzero(among):
            members = np.append(exemplar, np.flatnonzero(among & (y != y[exemplar])))
            svc, own = SVC(C=10, kernel="precomputed"), members == exemplar
            svc.fit(gram[np.ix_(members, members)], own, sample_weight=np.where(own, 50.0, 1.0))
            if (score := svc.decision_function(row[None, members])[0]) > best:
                best, answer = score, y[exemplar]
        return answer

    def peer():
        return list(map(second_look, scores, rows))

    race(
        f"Stage two, {len(scores)} images one by one, N = {n_candidates}, {per_class} per class",
        ours,
        {"scikit-learn": peer},
        targets={"scikit-learn": 30},
        rounds=3,
    )
    assert ours() == peer()
