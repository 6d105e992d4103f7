import copy
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

import pinfast
from pinfast import Categorizer, Sample, presets
from pinfast.categorizer import _training_set
from pinfast.classifiers import KernelRidge
from pinfast.classifiers._solvers import _streaming
from pinfast.descriptors import COL, Precomputed
from pinfast.encoding import FisherEncoder, ImageEncoder, MeanEncoder
from pinfast.fusion import TunedFusion
from pinfast.images import ImageError, _loading, to_pillow
from tests.categorizer.scenes import KINDS, pairs, scenes, small_model


def test_it_learns_and_its_answers_agree(model, unseen):
    images, y = unseen
    probabilities = model.predict_proba(images)
    assert model.classes_.tolist() == list(KINDS)
    assert_array_equal(model.predict(images), y)
    assert_array_equal(model.classes_[probabilities.argmax(axis=1)], y)
    assert_array_equal(model.classes_[model.decision_function(images).argmax(axis=1)], y)
    assert_allclose(probabilities.sum(axis=1), 1)
    best = y[:, None] == model.classes_
    assert_array_equal(model.predict_set(images, alpha=0.2), (model.p_values(images) > 0.2) | best)
    assert model.score(images, y) == 1


@pytest.mark.parametrize("name", [name for name in presets.NAMES if "neural" not in name])
def test_every_preset_trains_and_saves_whole(name, tmp_path):
    model = Categorizer.from_preset(name, random_state=0)
    for source in model.sources.values():  # for speed; the rest is the preset's own
        source.encoder.set_params(n_components=4, max_descriptors=2000)
    images, y = scenes(12, seed=0)
    assert model.fit(images, y).save(tmp_path / "model.pinfast") == {}
    loaded = pinfast.load(tmp_path / "model.pinfast")
    assert_array_equal(loaded.decision_function(images[:3]), model.decision_function(images[:3]))
    assert loaded.score(images, y) == 1


def test_several_labels_per_image():
    def indicator(kinds):
        return (kinds[:, :, None] == np.arange(3)).any(axis=1).astype(float)

    (images, kinds), (new, new_kinds) = pairs(70, seed=0), pairs(30, seed=1)
    y = np.where(indicator(kinds), 1.0, -1.0)
    y[:4, 0] = np.nan
    model = small_model().fit(images, y)
    assessment = model.assess(new)
    assert model.score(new, indicator(new_kinds)) > 0.95
    assert (assessment.labels == indicator(new_kinds)).mean() > 0.8
    assert_array_equal(assessment.labels, assessment.probabilities > 0.5)
    assert_array_equal(assessment.scores.argmax(axis=1), assessment.probabilities.argmax(axis=1))


@pytest.mark.parametrize("names", [(-1, 1), (1, 2), ("b", "a"), ((0, "x"), (0, "y"))])
def test_two_classes_of_any_type_and_two_images(names):
    images = [image for image, kind in zip(*scenes(6, seed=0), strict=True) if kind != "green"]
    model = small_model(n_folds=10).fit(images, list(names) * 2)
    assert model.predict(images).tolist() == list(names) * 2
    assert_array_equal(
        model.classes_[(model.decision_function(images) > 0).astype(int)], model.predict(images)
    )


def test_a_class_of_one_image(training):
    images, y = training
    model = small_model().fit([*images, np.eye(40)], [*y, "diagonal"])
    assert "diagonal" in model.classes_
    assert model.score(images, y) == 1


def test_out_of_fold_scores_expose_a_wrong_label(training):
    images, y = training
    wrong = np.array(["rows", *y[1:]])
    held_out = small_model().fit(images, wrong).out_of_fold_
    assert np.flatnonzero(held_out.labels != wrong).tolist() == [0]


def test_images_of_one_group_never_vouch_for_each_other(rng):
    """Each group has a tint of its own and a random label, and no image is a copy of another."""
    tints, y = np.tile(rng.random((80, 3)), (3, 1)), np.tile(rng.integers(2, size=80), 3)
    images = [0.98 * tint + 0.02 * rng.random((28, 28, 3)) for tint in tints]
    settings = {
        "sources": ImageEncoder(COL(16, 6, 1), MeanEncoder()),
        "classifier": KNeighborsClassifier(1),
        "n_folds": 10,
    }
    leaky, grouped = (
        small_model(**settings).fit(images, y, groups=groups) for groups in (None, [*range(80)] * 3)
    )
    assert (leaky.out_of_fold_.labels == y).mean() > 0.9
    assert (grouped.out_of_fold_.labels == y).mean() < 0.7


def test_calibrate_ranks_among_the_held_out_images(model, unseen):
    images, y = unseen
    calibrated = copy.deepcopy(model).calibrate(images, y)
    own = y[:, None] == model.classes_
    assert_allclose(np.sort(calibrated.p_values(images)[own]), np.arange(2, 32) / 31)
    assert_array_equal(calibrated.predict_proba(images), model.predict_proba(images))
    with pytest.raises(ValueError, match="not among the classes"):
        calibrated.calibrate(images[:1], ["dots"])


def test_threads_and_storage_change_nothing(model, training, unseen, tmp_path):
    expected = model.decision_function(unseen[0])
    for settings in ({"n_jobs": 1}, {"n_jobs": 3}):
        assert_array_equal(
            small_model(**settings).fit(*training).decision_function(unseen[0]), expected
        )
    on_disk = small_model(memory_limit=10_000, cache_dir=tmp_path).fit(*training)
    assert_array_equal(on_disk.predict(unseen[0]), unseen[1])


@pytest.mark.parametrize(("room", "kept"), [(1 << 20, 12), (5 * 40 * 40 * 3, 5)])
def test_files_are_decoded_once_while_there_is_room(room, kept, tmp_path, monkeypatch):
    images, y = scenes(12, seed=0)
    paths, decode, calls = [tmp_path / f"{row}.png" for row in range(12)], _loading.decode, []
    for image, path in zip(images, paths, strict=True):
        to_pillow(image).save(path)
    expected = small_model().fit(paths, y).out_of_fold_.scores
    monkeypatch.setattr(_training_set, "_KEPT_BYTES", room)
    monkeypatch.setattr(_loading, "decode", lambda *args: calls.append(args[0]) or decode(*args))
    assert_array_equal(small_model().fit(paths, y).out_of_fold_.scores, expected)
    decoded = [sample.image for sample in calls]
    assert [decoded.count(path) == 1 for path in paths] == [row < kept for row in range(12)]


def test_lazy_empty_and_unreadable_input(model, unseen, tmp_path):
    images, y = unseen
    assert_array_equal(model.predict(iter(images)), y)
    assert model.predict([]).shape == (0,)
    assert model.predict_set([]).shape == (0, 3)
    (tmp_path / "text.jpg").write_text("not an image")
    mixed, failures = [images[0], tmp_path / "text.jpg", images[1]], []
    with pytest.raises(ImageError, match=r"text\.jpg"):
        model.predict(mixed)
    assessment = model.assess(mixed, on_error=lambda sample, error: failures.append(sample.name))
    assert assessment.rows.tolist() == [0, 2]
    assert failures == [str(mixed[1])]


def test_precomputed_sets_and_vectors_are_sources(rng):
    y = np.arange(30) % 3
    samples = [
        Sample(
            "never opened",
            features={"tokens": rng.normal(c, 1, (20, 768)), "whole": rng.normal(c, 1, 9)},
        )
        for c in y
    ]
    sources = [
        ImageEncoder(Precomputed("tokens"), FisherEncoder(1, 4)),
        ImageEncoder(Precomputed("whole"), MeanEncoder()),
    ]
    assert Categorizer(sources).fit(samples[:21], y[:21]).score(samples[21:], y[21:]) == 1


def test_it_lives_among_scikit_learn_tools(model, training, unseen):
    assert not hasattr(clone(model), "classes_")
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(unseen[0]), unseen[1])
    search = GridSearchCV(
        make_pipeline(small_model()), {"categorizer__mirror": [False, True]}, cv=2
    )
    assert search.fit([Sample(image) for image in training[0]], training[1]).best_score_ > 0.9


def test_progress_names_each_stage(training, capsys):
    stages = {}
    small_model().fit(
        *training, progress=lambda stage, done, total: stages.update({stage: (done, total)})
    )
    assert stages["encoding"] == (45, 45)
    assert stages["training classifiers"] == (2, 2)
    assert capsys.readouterr() == ("", "")


def test_mistakes_are_named_before_any_image_is_read():
    missing = ["a.jpg", "b.jpg"]
    with pytest.raises(NotFittedError):
        small_model().predict(missing)
    with pytest.raises(ValueError, match="only one class"):
        small_model().fit(missing, [1, 1])
    with pytest.raises(ValueError, match="y has 3"):
        small_model().fit(missing, [0, 1, 1])
    with pytest.raises(ValueError, match="sources must be"):
        Categorizer("fast").fit(missing, [0, 1])
    with pytest.raises(ValueError, match="no preset 'quick'"):
        Categorizer.from_preset("quick")


def test_too_few_distinct_descriptors_shrink_the_vocabulary(tmp_path):
    flat = [np.full((30, 30, 3), colour, np.uint8) for colour in [(250, 9, 9), (9, 9, 250)] * 3]
    model = Categorizer.from_preset("pinview", random_state=0)
    with pytest.warns(UserWarning, match="vocabulary shrinks to 1"):
        model.fit(flat, ["red", "blue"] * 3)
    assert model.sources["orh"].encoder.n_components == 128
    model.save(tmp_path / "model.pinfast")
    assert pinfast.load(tmp_path / "model.pinfast").predict(flat[:2]).tolist() == ["red", "blue"]


def test_a_search_reaches_into_the_sources(training):
    key, template = "sources__orh__encoder__n_components", small_model()
    best = GridSearchCV(template, {key: [2]}, cv=2).fit(*training).best_estimator_
    assert len(best.features_.sources["orh"].encoder_.gmm_.means_) == 2
    assert template.sources["orh"].encoder.n_components == 1
    assert template.get_params()[key] == 1
    with pytest.raises(ValueError, match="Invalid parameter 'sources__sift"):
        template.set_params(sources__sift__max_images=2)


def test_parameters_reach_into_a_preset():
    key, model = "sources__orh__encoder__n_components", Categorizer(preset="fast")
    assert (model.get_params()[key], Categorizer().get_params()[key]) == (128, 224)
    changed = clone(model.set_params(preset="accurate", classifier__alpha=2.0, **{key: 3}))
    assert (changed.get_params()[key], changed.classifier.alpha) == (3, 2.0)
    assert list(changed.sources) == ["orh", "colour", "col", "shape"]
    assert clone(model).set_params(**model.get_params()).get_params()[key] == 3


def test_fusion_keeps_groups_together_when_one_fold_is_scored(monkeypatch):
    images, y = scenes(60, seed=0)
    groups, given, fit = np.arange(60) % 30, [], TunedFusion.fit

    def noting_folds(self, scores, labels, confidences, folds):
        given.append(folds)
        return fit(self, scores, labels, confidences, folds)

    monkeypatch.setattr(TunedFusion, "fit", noting_folds)
    monkeypatch.setattr(_streaming, "_CALIBRATION_GROUPS", 1)
    model = small_model().set_params(classifier=KernelRidge(), n_folds=2, memory_limit=1e4)
    rows = model.fit(images, y, groups=groups).out_of_fold_.rows
    assert len(rows) < 60
    assert len(set(given[0])) > 1
    assert len(set(zip(groups[rows], given[0], strict=True))) == len(set(groups[rows]))


def test_a_new_fit_forgets_all_of_the_last():
    model = small_model()
    model.training_digests_ = np.arange(3)
    assert not hasattr(model.fit(*scenes(18, seed=0)), "training_digests_")
