import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.datasets import load_wine
from sklearn.utils.estimator_checks import parametrize_with_checks

import pinfast
from pinfast.classifiers import SVM, KernelRidge, SparseKFDA, SparseLogisticRegression
from pinfast.folds import splits
from pinfast.pairwise import cos_l1
from pinfast.vectors import Vectors, to_float16

KINDS = [SVM, KernelRidge, SparseLogisticRegression, SparseKFDA]
each_kind = pytest.mark.parametrize("kind", KINDS)
each_kernel = pytest.mark.parametrize("kernel", ["linear", "cos_l1"])


def expected_failures(model):
    failures = {"check_sample_weight_equivalence_on_dense_data": "repeated rows change the folds"}
    failures["check_sample_weight_equivalence_on_sparse_data"] = "scikit-learn 1.6 runs it on all"
    if isinstance(model, SparseKFDA):
        failures["check_class_weight_classifiers"] = "zero lies midway between the class means"
    return failures


@parametrize_with_checks([kind() for kind in KINDS], expected_failed_checks=expected_failures)
def test_scikit_learn_contract(estimator, check):
    check(estimator)


@each_kind
@each_kernel
def test_learns_saves_and_loads(kind, kernel, blobs, tmp_path):
    X, y = blobs(200, 30, apart=1)
    names = np.array(["cat", "dog", "eel"])[y]
    model = kind(kernel=kernel, random_state=0).fit(X[:120], names[:120])
    assert model.score(X[120:], names[120:]) > 0.9
    assert np.mean(model.out_of_fold_scores_.argmax(axis=1) == y[:120]) > 0.9
    assert hasattr(model, "coef_") != hasattr(model, "support_vectors_")
    pinfast.save(model, tmp_path / "model")
    assert_array_equal(pinfast.load(tmp_path / "model").class_scores(X), model.class_scores(X))
    model.intercept_ = model.intercept_[:2]
    with pytest.raises(ValueError, match="intercept_"):
        model._check_state()


@each_kind
@each_kernel
def test_held_out_and_ignored_rows_have_no_say(kind, kernel, blobs, with_ignored):
    X, y = blobs(60, 30)
    Y, folds = with_ignored(y), np.arange(60) % 3
    model = kind(1.0, kernel=kernel).fit(X, Y, folds=folds)
    for train, held in splits(folds):
        alone = clone(model).fit(X[train], Y[train])
        assert_allclose(model.out_of_fold_scores_[held], alone.class_scores(X[held]), atol=0.05)
    known = ~np.isnan(Y[:, 1])
    alone = clone(model).fit(X[known], Y[known, 1])
    assert_allclose(model.class_scores(X)[:, 1], alone.decision_function(X), atol=0.01)


@each_kind
def test_a_weight_is_a_repeated_row(kind, blobs, rng):
    X, y = blobs(40, 30)
    counts = rng.integers(0, 3, 40)
    model = kind(1.0).fit(X, y, counts)
    repeated = kind(1.0).fit(X.repeat(counts, axis=0), y.repeat(counts))
    assert_allclose(model.class_scores(X), repeated.class_scores(X), atol=0.01)


@each_kind
@each_kernel
def test_every_form_of_input_agrees(kind, kernel, blobs, tmp_path):
    X, y = blobs(60, 30)
    model = kind(1.0, kernel=kernel).fit(X, y)
    expected = model.class_scores(X)
    gram = X @ X.T if kernel == "linear" else cos_l1(X)
    gram.flags.writeable = False
    assert_allclose(clone(model).fit(X, y, gram=gram).class_scores(X), expected, atol=0.01)
    with Vectors(*X.shape, memory_limit=0, cache_dir=tmp_path) as vectors:
        vectors[:] = X
        assert_allclose(clone(model).fit(vectors, y).class_scores(vectors), expected, atol=0.01)
    if kernel == "linear":
        model.coef_ = to_float16(model.coef_)
        assert_allclose(model.class_scores(X), expected, atol=0.01)
    else:
        K = 1 + gram / 2
        assert_allclose(
            kind(1.0, kernel="precomputed").fit(K, y).class_scores(K), expected, 0, 1e-4
        )
    with pytest.raises(ValueError, match="gram must be"):
        model.fit(X, y, gram=gram + 1)


@each_kind
def test_a_class_of_one_row_ranks_low_when_held_out(kind, blobs):
    X, y = blobs(40, 30, apart=1)
    y[0] = 3
    scores = kind(random_state=0).fit(X, y).out_of_fold_scores_
    assert np.isfinite(scores).all()
    assert scores[0, 3] < -0.9


@each_kind
def test_the_choice_does_not_depend_on_the_units(kind, blobs):
    X, y = blobs()
    small, large = (kind(random_state=0).fit(X * unit, y) for unit in (2.0**-10, 2.0**10))
    assert_allclose(small.out_of_fold_scores_, large.out_of_fold_scores_, atol=0.02)


@each_kind
def test_a_kernel_that_cannot_fit_is_refused_beforehand(kind, blobs):
    with pytest.raises(MemoryError, match=r"needs [\d.]+ GB for 50,000 rows"):
        kind(kernel="cos_l1").check_memory(50_000, 16_384)
    with pytest.raises(MemoryError, match="memory_limit"):
        kind(kernel="cos_l1", memory_limit=1000).fit(*blobs())


@pytest.mark.parametrize(
    ("model", "y", "message"),
    [
        (SVM(kernel="rbf"), [0, 1, 1], "kernel must be"),
        (SVM(C=0), [0, 1, 1], "C must be a positive"),
        (SVM(loss="log"), [0, 1, 1], "loss must be"),
        (SVM(cv=1), [0, 1, 1], "number of folds"),
        (SVM(memory_limit="2G"), [0, 1, 1], "memory_limit"),
        (SVM(kernel="precomputed"), [0, 1, 1], "symmetric"),
        (SVM(), [0, 1], "3 rows to train on"),
        (SVM(), [1, 1, 1], "one class"),
        (SVM(), [[1, 0], [0, 0], [0, np.nan]], "class 1 needs"),
    ],
)
def test_bad_arguments(model, y, message):
    with pytest.raises(ValueError, match=message):
        model.fit(np.tri(3), y)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("kind", [SVM, KernelRidge])
def test_the_search_copes_with_features_in_different_units(kind):
    X, y = load_wine(return_X_y=True)  # the columns differ a thousandfold in scale
    assert kind(random_state=0).fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.9


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_many_support_vectors_score_one_row_as_they_do_many(rng, n_jobs):
    X, y = rng.normal(size=(70, 2**15)), np.arange(70) % 3
    model = KernelRidge(1.0, kernel="cos_l1", n_jobs=n_jobs).fit(X, y)
    expected = (1 + cos_l1(X) / 2) @ model.dual_coef_.T + model.intercept_
    for count in (1, 40, 70):
        assert_allclose(model.class_scores(X[:count]), expected[:count], atol=1e-4)
