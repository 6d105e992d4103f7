"""Failing early, handing settings on, and keeping scikit-learn's contract."""

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from threadpoolctl import ThreadpoolController

import pinfast
from pinfast import classifiers, confidence, fusion
from pinfast.images import ImageError
from tests.categorizer.scenes import scenes, small_model


def before_any_work(stage, done, total):
    assert stage == "checking files"


@pytest.fixture
def files(training, tmp_path):
    paths = [tmp_path / f"{index}.png" for index in range(len(training[1]))]
    for image, path in zip(training[0], paths, strict=True):
        Image.fromarray((image * 255).astype(np.uint8)).save(path)
    return paths


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"class_weight": "balance"}, "class_weight"),
        ({"class_weight": {"dots": 2}}, "not among the classes"),
        ({"fusion": "sum"}, "fusion must be"),
        ({"fusion": fusion.WeightedSum([1, 2, 3])}, "weights"),
        ({"fusion": fusion.ConfidenceWeightedSum()}, "needs confidence="),
        ({"confidence": "knn"}, "score_samples"),
        ({"conformal": confidence.InductiveConformal("asp")}, "score must be"),
        ({"conformal": 0.1}, "conformal must be"),
        ({"classifier": "svm"}, "decision_function"),
        ({"classifier": classifiers.SVM(kernel="rbf")}, "kernel"),
        ({"classifier": make_pipeline(LogisticRegression(C=-1))}, "'C' parameter"),
        ({"classifier": SVC(decision_function_shape="ovo")}, "each pair"),
        ({"classifier": make_pipeline(SVC(decision_function_shape="ovo"))}, "each pair"),
        ({"classifier": KNeighborsClassifier(), "class_weight": "balanced"}, "cannot reach"),
        ({"saliency": "center"}, "saliency must be"),
        ({"second_stage": True}, "second_stage must be"),
        ({"n_folds": 1}, "n_folds"),
        ({"memory_limit": "4GB"}, "memory_limit"),
        ({"n_jobs": 0}, "n_jobs"),
        ({"preset": "quick"}, "no preset"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_wrong_setting_fails_before_any_image_is_read(settings, message):
    with pytest.raises(ValueError, match=message):
        small_model(**settings).fit(["absent.jpg"] * 6, list("abcabc"))


@pytest.mark.parametrize("fault", ["missing", "cut short"])
def test_a_bad_file_fails_before_any_encoding(fault, files, training):
    files[-1].unlink() if fault == "missing" else files[-1].write_bytes(files[0].read_bytes()[:999])
    with pytest.raises(ImageError, match=files[-1].name):
        small_model().fit(files, training[1], progress=before_any_work)


def test_on_error_leaves_bad_files_and_their_lost_class_out(files, training):
    y, failures = ["lost", *training[1][1:]], []
    for row in (0, 7):
        files[row].write_text("not an image")
    with pytest.warns(UserWarning, match="left out 'lost'"):
        model = small_model().fit(files, y, on_error=lambda sample, _: failures.append(sample.name))
    assert failures == [str(files[0]), str(files[7])]
    rows = np.delete(np.arange(len(y)), [0, 7])
    assert_array_equal(model.out_of_fold_.rows, rows)
    clean = small_model().fit([files[row] for row in rows], training[1][rows])
    assert_array_equal(model.out_of_fold_.fused, clean.out_of_fold_.fused)


def test_the_seed_reaches_a_nested_classifier(training):
    trees = make_pipeline(StandardScaler(), ExtraTreesClassifier(3, max_depth=1))
    first, second = (small_model(classifier=trees).fit(*training) for _ in range(2))
    assert_array_equal(first.out_of_fold_.fused, second.out_of_fold_.fused)
    assert trees[-1].random_state is None


@pytest.mark.parametrize("classifier", [make_pipeline(LogisticRegression()), GaussianNB()])
def test_class_weights_reach_any_classifier(classifier, training):
    def lead_of_green(weight):
        model = small_model(classifier=classifier, class_weight={"green": weight}).fit(*training)
        fitted = model.channels_[0].classifiers[0].models[0]
        return (
            fitted.class_prior_[1] if hasattr(fitted, "class_prior_") else fitted[0].intercept_[1]
        )

    assert lead_of_green(20) > lead_of_green(0.05) + 0.5


def test_the_memory_limit_reaches_a_nested_classifier(training):
    nested = make_pipeline(classifiers.SVM(kernel="cos_l1"))
    with pytest.raises(MemoryError, match="memory_limit"):
        small_model(classifier=nested, memory_limit=1000).fit(*training)


def test_metadata_routing(tmp_path):
    images, y = scenes(18, seed=0)
    groups = np.arange(18) // 3
    with sklearn.config_context(enable_metadata_routing=True):
        model = small_model().set_fit_request(groups=True)
        scores = cross_val_score(
            make_pipeline(model), images, y, cv=GroupKFold(2), params={"groups": groups}
        )
        assert model.fit(images, y).save(tmp_path / "model") == {}
    assert (scores > 0.6).all()
    assert_array_equal(pinfast.load(tmp_path / "model").predict(images), model.predict(images))


def test_both_ways_of_saving_write_the_same_file(model, tmp_path):
    model.save(tmp_path / "one")
    pinfast.save(model, tmp_path / "other")
    assert (tmp_path / "one").read_bytes() == (tmp_path / "other").read_bytes()


@pytest.mark.parametrize(("limit", "value"), [("IMAGES", 1), ("IMAGES", 7), ("BYTES", 9000)])
def test_the_size_of_a_batch_changes_no_answer(model, unseen, monkeypatch, limit, value):
    whole = model.assess(unseen[0], embeddings=True, copies=True)
    monkeypatch.setattr(f"pinfast.categorizer._batch._MOST_{limit}", value)
    parts = model.assess(unseen[0], embeddings=True, copies=True)
    for name in ("rows", "fused", "evidence", "embeddings", "groups"):
        assert_allclose(getattr(parts, name), getattr(whole, name), atol=1e-4)


def test_a_fit_on_one_thread_holds_blas_to_one(training):
    counts = set()

    def note_threads(stage, done, total):
        counts.update(item["num_threads"] for item in blas.info())

    blas = ThreadpoolController().select(user_api="blas")
    small_model(n_jobs=1).fit(*training, progress=note_threads)
    assert counts == {1}
