import pickle
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import Ridge
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import parametrize_with_checks

from pinfast import _core, model_file
from pinfast.classifiers import (
    SVM,
    CascadedSVM,
    ExemplarStage,
    ExemplarSVM,
    TopNExemplarSVM,
    TopNRetrainedSVM,
)
from pinfast.classifiers._two_stage import _exemplars
from pinfast.classifiers._two_stage._candidates import best_classes, promoted
from pinfast.folds import assign_folds, splits
from pinfast.vectors import Vectors

MODELS = [
    TopNExemplarSVM(random_state=0),
    TopNExemplarSVM(rule="literal", C=1),
    TopNRetrainedSVM(C=1),
    CascadedSVM(C=1, random_state=0),
    ExemplarSVM(),
]
each_model = pytest.mark.parametrize("model", MODELS, ids=repr)


@pytest.fixture(scope="module")
def styles():
    """Six classes, each a mix of five styles that overlap as sums but not singly: train, test."""
    rng = np.random.default_rng(1)
    y, centres = np.arange(540) % 6, rng.normal(size=(6, 5, 30))
    X = centres[y, rng.integers(5, size=540)] * rng.choice([1, -0.4], (540, 1), p=[0.7, 0.3])
    X = (X + 0.6 * rng.normal(size=X.shape)) / 6 + 0.2
    return X[:240], y[:240], X[240:], y[240:]


@pytest.fixture(scope="module")
def first_stage(styles):
    X, y, queries, _ = styles
    folds = assign_folds(y, random_state=0)
    svm = SVM(1).fit(X, y, folds=folds)
    return svm.out_of_fold_scores_, folds, svm.class_scores(queries)


def exemplar_by_libsvm(X, exemplar, negatives, queries):
    svc = SVC(C=10, kernel="linear", class_weight={1: 50}, tol=1e-5)
    return svc.fit(X[[exemplar, *negatives]], [1] + [0] * len(negatives)).decision_function(queries)


@parametrize_with_checks(MODELS)
def test_scikit_learn_contract(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("costs", "bias", "own"), [((0.5, 0.01), -0.991667, -0.491667), ((500, 10), -0.967213, 1)]
)
def test_orthonormal_example(isa, costs, bias, own):
    classes = np.arange(61) > 0
    [(dual, biases)] = _core.exemplars.train(np.eye(61), classes, [np.arange(61)], *costs, 1)
    assert_allclose([biases[0], dual[0, 0] + biases[0]], [bias, own], atol=1e-3)


def test_threads_do_not_change_the_exemplars(isa, styles):
    X, y, _, _ = styles
    sets = [np.argsort(y, kind="stable")[part] for part in (slice(3, 99), slice(130, 171))]
    one, three = (_core.exemplars.train(X @ X.T, y, sets, 500, 10, threads) for threads in (1, 3))
    np.testing.assert_equal(one, three)


@pytest.mark.parametrize("negatives", ["candidates", "other_classes"])
def test_literal_rule_matches_a_loop_over_libsvm(blobs, negatives):
    X, y = blobs(44, 60, 5, apart=0.2)
    X, y, queries = X[:30], y[:30], X[30:]
    model = TopNExemplarSVM(rule="literal", negatives=negatives, C=10).fit(X, y)
    first, result = model.first_stage_.class_scores(queries), model.refine(queries)
    assert set(result.stage) == {1, 2} or negatives == "other_classes"
    for query, scores, *found in zip(queries, first, *result, strict=True):
        among = np.isin(y, np.argsort(-scores)[:3])
        against = among | (negatives == "other_classes")
        second = {
            e: exemplar_by_libsvm(X, e, np.flatnonzero(against & (y != y[e])), [query])[0]
            for e in np.flatnonzero(among)
        }
        best = max(second, key=second.get)
        overruled = scores.max() < min(0, second[best])
        expected = (y[best], 2, best) if overruled else (scores.argmax(), 1, -1)
        assert (found[0].argmax(), *found[1:]) == expected


def test_least_squares_exemplars_match_ridge_regression(blobs):
    X, y = blobs(40, 25)
    kernel, _ = _exemplars.centred_gram(X @ X.T)
    shared, held = _exemplars.AgainstAllRows(kernel, y, cost=2), np.arange(5, 15)
    candidates = np.tile([2, 0], (10, 1))
    for rows, found in [
        (np.arange(40), shared.models().score(kernel[held], candidates, 1)),
        (np.setdiff1d(np.arange(40), held), shared.score_held_out(held, np.arange(10), candidates)),
    ]:
        scores = (
            Ridge(0.25).fit(X[rows], 2 * np.eye(len(rows)) - 1).predict(X[held])[:, y[rows] == 2]
        )
        assert_allclose(found.highest[:, 0], scores.max(axis=1), atol=1e-4)
        assert_allclose(found.norm[:, 0], np.linalg.norm((scores + 1).clip(0), axis=1), atol=1e-4)
        assert_array_equal(found.best_row[:, 0], rows[y[rows] == 2][scores.argmax(axis=1)])


def test_tuned_stage_gains_and_changes_only_doubtful_answers(styles):
    X, y, queries, truth = styles
    model = TopNExemplarSVM(random_state=0).fit(X, y)
    first, result = SVM(random_state=0).fit(X, y).class_scores(queries), model.refine(queries)
    answers, sure = model.predict(queries), first.max(axis=1) >= 0
    assert (answers == truth).mean() > (first.argmax(axis=1) == truth).mean() + 0.03
    assert_array_equal(result.scores[sure], first[sure])
    assert_array_equal(result.stage, 2 - sure)
    assert_array_equal(y[result.exemplar[~sure]], answers[~sure])
    assert (best_classes(first, 3) == answers[:, None]).any(axis=1).all()
    assert_array_equal(model.decision_function(queries).argmax(axis=1), answers)


def test_without_a_gain_the_stage_is_idle_and_keeps_nothing(blobs):
    X, y = blobs(300, 20, 5)
    model = TopNExemplarSVM(random_state=0).fit(X, y)
    assert not model.second_stage_.active_
    assert not hasattr(model, "rows_")
    assert_array_equal(model.class_scores(X), model.first_stage_.class_scores(X))


def test_the_scale_of_the_scores_and_the_origin_of_the_rows_do_not_matter(styles, first_stage):
    (X, y, queries, _), (held_out, folds, scores) = styles, first_stage
    plain = ExemplarStage(negatives="all").fit(X @ X.T, y, held_out, folds)
    far, moved = 8 * X + 1000, 8 * queries + 1000
    stage = ExemplarStage(negatives="all").fit(far @ far.T, y, 64.0 * held_out + 200, folds)
    doubtful = stage.doubtful(64.0 * scores + 200)
    assert 0 < doubtful.sum() < len(doubtful)
    result = stage.refine(64.0 * scores + 200, moved[doubtful] @ far.T)
    assert_array_equal(result.exemplar, plain.refine(scores, queries @ X.T).exemplar)


@pytest.mark.parametrize("negatives", ["candidates", "other_classes", "all"])
def test_out_of_fold_scores_are_those_of_a_stage_without_the_fold(styles, first_stage, negatives):
    (X, y, _, _), (scores, folds, _) = styles, first_stage
    scores = np.where(folds[:, None] == 0, scores - 0.7, np.nan)
    stage = ExemplarStage(rule="literal", negatives=negatives, cost=1)
    train, held = next(splits(folds))
    expected = stage.fit(X[train] @ X[train].T, y[train]).refine(scores[held], X[held] @ X[train].T)
    found = stage.fit(X @ X.T, y, scores, folds).out_of_fold_scores_
    assert (expected.scores != scores[held]).any()
    assert (found[held] == expected.scores).all(axis=1).mean() > 0.95
    assert np.isnan(found[train]).all()


def test_the_cache_saves_work_stays_bounded_and_serves_threads(styles, first_stage, monkeypatch):
    (X, y, queries, _), scores = styles, first_stage[2] - 1
    stage, rows = ExemplarStage(rule="literal", cost=1).fit(X @ X.T, y), queries @ X.T
    expected = stage.refine(scores, rows).exemplar
    with monkeypatch.context() as patch:
        patch.setattr(_core.exemplars, "train", None)
        assert_array_equal(stage.refine(scores, rows).exemplar, expected)
    monkeypatch.setattr(_exemplars, "_CACHE_VALUES", 4 * 120**2)
    stage = pickle.loads(pickle.dumps(stage))
    with ThreadPoolExecutor(3) as pool:
        for result in pool.map(stage.refine, [scores] * 3, [rows] * 3):
            assert_array_equal(result.exemplar, expected)
    assert len(stage.exemplars_._cache) <= 12


@given(st.lists(st.integers(-1, 1), min_size=2, max_size=6), st.integers(0, 5))
def test_the_winner_becomes_best_even_among_ties(values, place):
    scores, place = np.array([values], np.float32), place % len(values)
    candidates = best_classes(scores, 6)
    result = promoted(scores, candidates, np.array([place]))
    assert result.argmax() == candidates[0, place]
    assert_allclose(np.sort(result), np.sort(scores), atol=1e-6)


@pytest.mark.parametrize("rule", ["tuned", "literal"])
@pytest.mark.parametrize("negatives", [None, "other_classes", "all"])
@pytest.mark.parametrize("sizes", [(9, 9), (1, 12), (1, 1, 8, 8), (1, 1)])
def test_few_classes_lone_images_and_text_labels(rng, rule, negatives, sizes):
    y = np.repeat(list("dcba"[: len(sizes)]), sizes)
    X, queries = rng.normal(size=(len(y), 9)), rng.normal(size=(30, 9))
    model = TopNExemplarSVM(50, rule=rule, negatives=negatives, threshold=np.inf, random_state=0)
    result, answers = model.fit(X, y).refine(queries), model.predict(queries)
    assert_array_equal(model.classes_[result.scores.argmax(axis=1)], answers)
    assert_array_equal(y[result.exemplar[result.stage == 2]], answers[result.stage == 2])
    if len(sizes) == 2:
        assert_array_equal(model.decision_function(queries) > 0, answers == model.classes_[1])


@pytest.mark.parametrize(
    "model",
    [
        TopNExemplarSVM(1, C=1),
        TopNExemplarSVM(1, rule="literal", C=1),
        TopNRetrainedSVM(1, C=1),
        TopNRetrainedSVM(6, C=1),
        CascadedSVM(0, C=1),
    ],
    ids=repr,
)
def test_settings_that_give_the_first_stage_back(styles, first_stage, model):
    X, y, queries, _ = styles
    assert_allclose(model.fit(X, y).class_scores(queries), first_stage[2], atol=1e-2)


def test_retraining_matches_an_svm_on_the_best_classes(styles, first_stage):
    X, y, queries, _ = styles
    answers = TopNRetrainedSVM(C=1).fit(X, y).predict(queries[:20])
    for query, best, answer in zip(queries, best_classes(first_stage[2], 3), answers, strict=False):
        rows = np.isin(y, best)
        assert SVM(1).fit(X[rows], y[rows]).predict([query]) == answer


def test_the_cascade_matches_an_svm_on_joined_features(styles, first_stage):
    (X, y, queries, _), (held_out, folds, scores) = styles, first_stage
    expected = (
        SVM(1).fit(np.hstack([X, held_out / 2]), y).class_scores(np.hstack([queries, scores / 2]))
    )
    assert_allclose(
        CascadedSVM(0.5, C=1).fit(X, y, folds).class_scores(queries), expected, atol=2e-2
    )


@pytest.mark.parametrize("kind", [TopNRetrainedSVM, partial(CascadedSVM, 1)])
def test_the_gate_keeps_confident_answers(styles, first_stage, kind):
    X, y, queries, _ = styles
    scores, sure = kind(C=1, gated=True).fit(X, y).class_scores(queries), first_stage[2].max(1) >= 0
    assert_allclose(scores[sure], first_stage[2][sure], atol=1e-5)
    assert (scores.argmax(axis=1) != first_stage[2].argmax(axis=1)).any()


def test_plain_exemplars_are_the_second_stage_over_all_classes(styles):
    X, y, queries, _ = styles
    stage = ExemplarStage(6, rule="literal").fit(X @ X.T, y)
    second = stage.refine(np.full((len(queries), 6), -99.0), queries @ X.T)
    assert_array_equal(ExemplarSVM().fit(X, y).predict(queries), y[second.exemplar])


@each_model
def test_vectors_kernels_and_saved_models_agree(styles, model, tmp_path):
    X, y, queries, _ = styles
    stored = Vectors(*X.shape)
    stored[:] = X
    X, model = stored[:].astype(float), pickle.loads(pickle.dumps(model))
    expected = model.fit(X, y).predict(queries)
    model_file.save(model.fit(stored, y), tmp_path / "model.pinfast")
    assert model.rows_.dtype == np.float16
    loaded = model_file.load(tmp_path / "model.pinfast")
    assert_array_equal(loaded.class_scores(queries), model.class_scores(queries))
    assert (loaded.predict(queries) == expected).mean() > 0.9
    model.set_params(kernel="precomputed").fit(X @ X.T, y)
    assert (model.predict(queries @ X.T) == expected).mean() > 0.98


@each_model
def test_indicators_are_refused(model):
    with pytest.raises(ValueError, match="one label per row"):
        model.fit(np.eye(4), [[1, 0], [0, 1], [1, 1], [0, 0]])


@pytest.mark.parametrize(
    "parameters",
    [
        {"n_candidates": 0},
        {"rule": "loose"},
        {"negatives": "none"},
        {"pooling": "norm", "rule": "literal"},
        {"cost": -1},
        {"positive_weight": 0},
        {"threshold": np.nan},
        {"kernel": "rbf"},
    ],
    ids=str,
)
def test_bad_parameters_are_named(parameters):
    with pytest.raises(ValueError, match=next(iter(parameters))):
        TopNExemplarSVM(**parameters).fit(np.eye(4), [0, 1, 0, 1])


def test_bad_shapes_and_sizes_are_refused():
    y, scores = [0, 1, 2, 2], -np.ones((4, 3))
    with pytest.raises(MemoryError, match="memory_limit"):
        TopNExemplarSVM(memory_limit=100).fit(np.eye(4), y)
    with pytest.raises(ValueError, match="needs out_of_fold_scores"):
        ExemplarStage().fit(np.eye(4), y)
    with pytest.raises(ValueError, match="out_of_fold_scores has shape"):
        ExemplarStage().fit(np.eye(4), y, scores.T, [0, 1, 0, 1])
    with pytest.raises(ValueError, match="kernel_rows has 2 rows"):
        ExemplarStage(rule="literal").fit(np.eye(4), y).refine(scores, np.eye(4)[:2])
