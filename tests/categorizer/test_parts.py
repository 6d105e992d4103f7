"""Classifiers, confidences, fusion rules and maps that are plugged in."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB

import pinfast
from pinfast import classifiers, confidence, fusion, saliency
from pinfast.descriptors import ORH, Precomputed
from pinfast.encoding import FisherEncoder, ImageEncoder
from pinfast.model_file import ModelFileError
from tests.categorizer.scenes import pairs, small_model

LEFT = np.array([[1.0, 0.0]]).repeat(20, axis=1)
PARTS = [
    {"classifier": classifiers.SVM()},
    {"classifier": classifiers.SVM(kernel="cos_l1")},
    {"classifier": classifiers.SparseLogisticRegression(kernel="cos_l1")},
    {"classifier": classifiers.SparseKFDA(kernel="cos_l1")},
    {"fusion": fusion.WeightedSum([0.4, 1])},
    {"fusion": fusion.Product()},
    {"fusion": fusion.SVMFusion()},
    {"fusion": fusion.AveragePrecisionFusion()},
    {"fusion": fusion.ConformalWeightedSum()},
    {
        "fusion": fusion.ConfidenceWeightedSum(),
        "confidence": confidence.DensityConfidence("parzen"),
    },
    {"confidence": confidence.DensityConfidence("knn"), "mirror": True},
    {"conformal": confidence.InductiveConformal("aps", "class")},
    {"saliency": saliency.CenteredGaussian()},
    {"saliency": [None, saliency.IttiKoch()]},
    {"second_stage": classifiers.ExemplarStage()},
    {"second_stage": classifiers.ExemplarStage(rule="literal", threshold=9), "mirror": True},
    {"class_weight": "balanced"},
]


@pytest.mark.parametrize("parts", PARTS, ids=str)
def test_own_parts_work_and_save(parts, training, unseen, tmp_path):
    model = small_model(**parts).fit(*training)
    assert model.score(*unseen) >= 0.8
    assert model.save(tmp_path / "model.pinfast") == {}
    assert_array_equal(
        pinfast.load(tmp_path / "model.pinfast").p_values(unseen[0]), model.p_values(unseen[0])
    )


@pytest.mark.parametrize("classifier", [LogisticRegression(), GaussianNB()])
def test_a_foreign_classifier_is_saved_as_a_slot(classifier, training, unseen, tmp_path):
    parts = small_model(classifier=classifier).fit(*training).save(tmp_path / "model.pinfast")
    with pytest.raises((ModelFileError, ValueError), match="parts"):
        pinfast.load(tmp_path / "model.pinfast")
    assert pinfast.load(tmp_path / "model.pinfast", parts=parts).score(*unseen) > 0.9


def test_a_foreign_classifier_takes_several_labels():
    images, kinds = pairs(60, seed=0)
    y = (kinds[:, :, None] == np.arange(3)).any(axis=1).astype(float)
    y[0, 0] = np.nan
    assert small_model(classifier=LogisticRegression(C=10)).fit(images, y).score(images, y) > 0.95


def test_the_second_stage_names_the_training_image_that_won(training):
    images, y = training
    stage = classifiers.ExemplarStage(threshold=np.inf, rule="literal", cost=1e3)
    model = small_model(classifier=classifiers.KernelRidge(1e3), second_stage=stage).fit(images, y)
    assessment = model.assess(images)
    assert (assessment.exemplars >= 0).all()
    assert_array_equal(y[assessment.exemplars], assessment.labels)
    assert_array_equal(model.classes_[assessment.probabilities.argmax(axis=1)], assessment.labels)
    assert (assessment.labels == y).mean() > 0.9
    with pytest.raises(ValueError, match="one label per image"):
        small_model(second_stage=stage).fit(images, y[:, None] == model.classes_)


@pytest.mark.parametrize("classifier", [None, LogisticRegression()])
def test_a_class_weight_moves_doubtful_answers(rng, classifier):
    images, y = [rng.random((28, 28, 3)) for _ in range(90)], ["a", "b"] * 30
    shares = [
        np.mean(
            small_model(classifier=classifier, class_weight={"b": weight})
            .fit(images[:60], y)
            .predict(images[60:])
            == "b"
        )
        for weight in (0.05, 20)
    ]
    assert shares[0] < 0.3 < 0.7 < shares[1]


@pytest.mark.parametrize("mirror", [False, True])
def test_supplied_maps_decide_what_is_looked_at(mirror):
    (images, kinds), (new, new_kinds) = pairs(45, seed=0), pairs(20, seed=1)
    model = small_model(mirror=mirror).fit(images, kinds[:, 0], saliency_maps=[LEFT] * 45)
    assert model.score(new, new_kinds[:, 0], saliency_maps=[LEFT] * 20) >= 0.9
    assert model.score(new, new_kinds[:, 1], saliency_maps=[LEFT[:, ::-1]] * 20) >= 0.9
    with pytest.raises(ValueError, match="saliency"):
        model.predict(new)


def test_class_dependent_maps_give_each_class_its_own_view():
    (images, kinds), (new, new_kinds) = pairs(60, seed=0), pairs(30, seed=1)
    sides = np.dstack([LEFT, LEFT[:, ::-1]])  # the classes: green on the left, green on the right
    model = small_model(class_weight={1: 1.1}).fit(images, kinds == 1, saliency_maps=[sides] * 60)
    assert_array_equal(model.predict(new, saliency_maps=[sides] * 30), new_kinds == 1)


def test_maps_are_never_ignored_in_silence(model, training):
    with pytest.raises(ValueError, match="not trained with saliency_maps"):
        model.predict(training[0], saliency_maps=[LEFT] * 45)
    with pytest.raises(ValueError, match="unused"):
        small_model(saliency=saliency.Uniform()).fit(*training, saliency_maps=[LEFT] * 45)


def test_a_kernel_that_cannot_fit_says_so(training):
    with pytest.raises(MemoryError, match="second_stage needs"):
        small_model(second_stage=classifiers.ExemplarStage(), memory_limit=1000).fit(*training)
    with pytest.raises(MemoryError, match="GB"):
        small_model(classifier=classifiers.SVM(kernel="cos_l1"), memory_limit=1000).fit(*training)


def test_mirroring_leaves_precomputed_patches_under_their_own_weights():
    images, kinds = pairs(12, seed=0)
    samples = [pinfast.Sample(i, LEFT, features={"own": ORH(16, 8, 1).extract(i)}) for i in images]
    source = ImageEncoder(Precomputed("own"), FisherEncoder(2, 8))
    plain, mirrored = (
        small_model(sources=source, mirror=mirror).fit(samples, kinds[:, 0]).features_
        for mirror in (False, True)
    )
    assert_array_equal(mirrored.encode(samples[0], 1), plain.encode(samples[0], 1))


def test_descriptors_that_overflow_give_an_error_and_no_scores():
    y = np.arange(20) % 2
    sets = list(np.random.default_rng(0).normal(size=(20, 4, 3)) + y[:, None, None])
    source = ImageEncoder(Precomputed(), FisherEncoder(2, pca_dim=None))
    model = pinfast.Categorizer({"sets": source}, random_state=0).fit(sets, y)
    for method in (model.predict, model.channel_scores):
        with pytest.raises(ValueError, match="too large for float32"):
            method([np.full((4, 3), 1e25)])
