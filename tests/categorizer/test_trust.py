"""Confidence on awkward folders: copies, few images, rare classes and foreign pictures."""

import copy

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.ndimage import gaussian_filter

import pinfast
from pinfast import Categorizer, Sample
from pinfast.descriptors import ORH, Precomputed
from pinfast.embedding import MOST_REFERENCES
from pinfast.encoding import FisherEncoder, ImageEncoder, MeanEncoder
from pinfast.saliency import PatchProbability
from tests.categorizer.scenes import pairs, scenes, small_model


def clouds(count, seed):
    """Smooth random pictures, each unlike the others."""
    noise = gaussian_filter(np.random.default_rng(seed).normal(size=(count, 64, 64)), (0, 2, 2))
    return list(np.clip(0.45 + 0.8 * noise, 0, 0.8))


def wide_model(**settings):
    """It can learn any picture by heart."""
    source = ImageEncoder(ORH(16, 4, 1), FisherEncoder(8, 32, pyramid=(1, 3), max_iter=2))
    return small_model(sources=source, **settings)


def points(centres, y, seed):
    """Samples with one precomputed vector each, scattered about the centre of their class."""
    vectors = centres[y] + np.random.default_rng(seed).normal(size=(len(y), centres.shape[1]))
    return [Sample("", features={"v": vector}) for vector in vectors]


def point_model():
    return Categorizer(ImageEncoder(Precomputed("v"), MeanEncoder()), random_state=0)


ALTERED = {
    "twice": lambda image: image,
    "brightened": lambda image: 1.2 * image,
    "enlarged": lambda image: np.kron(image, np.ones((2, 2))),
    "cropped": lambda image: image[:-3, :-3],
}


@pytest.mark.parametrize("alter", ALTERED)
def test_copies_never_vouch_for_each_other(alter, rng):
    images, y = clouds(60, seed=0), np.tile(rng.permutation(60) % 2, 2)
    model = wide_model().fit(images + list(map(ALTERED[alter], images)), y)
    assert [rows.tolist() for rows in model.copies_] == [[row, row + 60] for row in range(60)]
    assert (model.out_of_fold_.labels == y).mean() < 0.7


def test_featureless_images_are_no_copies_of_each_other():
    skies = [0.5 + 0.04 * cloud for cloud in clouds(5, seed=1)]
    source = ImageEncoder(ORH(16, 4, 1, min_contrast=0.01), FisherEncoder(8, 32, pyramid=(1, 3)))
    model = small_model(sources=source).fit(clouds(45, seed=0) + skies, np.arange(50) % 2)
    assert np.ptp(model.sources_["source 0"].transform(skies), axis=0).max() == 0
    assert model.copies_ == []


def test_copies_join_the_given_groups_also_when_vectors_are_on_disk():
    images = clouds(40, seed=0)
    model = wide_model(memory_limit=1e4)
    model.fit([*images, images[0]], np.arange(41) % 2, groups=[0, 1, 0, *range(3, 40), 4])
    together = model.out_of_fold_.groups == model.out_of_fold_.groups[0]
    assert model.out_of_fold_.rows[together].tolist() == [0, 2, 4, 40]


def test_one_picture_under_two_labels_is_named_and_harms_no_set():
    images, y = scenes(15, seed=0)
    with pytest.warns(UserWarning, match="different labels: image 0 = image 15"):
        model = small_model().fit([*images, images[0]], [*y, "rows"])
    assert [rows.tolist() for rows in model.conflicts_] == [[0, 15]]
    assert model.predict_set(scenes(30, seed=1)[0]).sum(axis=1).mean() < 1.3


def test_copies_of_training_images_are_noticed_and_do_not_calibrate(tmp_path):
    images, new, y = clouds(40, seed=0), clouds(20, seed=1), np.arange(40) % 2
    wide_model().fit(images, y).save(tmp_path / "model")
    model, mixed = (
        pinfast.load(tmp_path / "model"),
        [*new, new[0], *(1.1 * i[3:, :-2] for i in images[:5])],
    )
    result = model.assess(mixed, copies=True)
    assert np.flatnonzero(result.seen).tolist() == [21, 22, 23, 24, 25]
    assert np.flatnonzero(result.groups == result.groups[0]).tolist() == [0, 20]
    with pytest.warns(UserWarning, match="left out 5 image"):
        assert model.calibrate(mixed, y[:26]).n_calibration_images_ == 21
    with pytest.raises(ValueError, match="trained on these"):
        model.calibrate(images, y)


def test_a_group_counts_once_in_calibration(model):
    model, (images, y) = copy.copy(model), scenes(60, seed=5)
    assert model.calibrate(images, y).assess(images).accepted(0.8).any()
    slides = [f"slide {row // 10}" for row in range(60)]
    model.calibrate(images, y, groups=slides)
    assert (model.n_calibration_images_, model.safeguards_.precision.n_examples_) == (60, 6)
    with pytest.warns(UserWarning, match="precision"):
        assert not model.assess(images).accepted(0.8).any()

    # An unreadable image takes its group with it, and a copy joins two groups.
    images, y = [b"damaged", *images, images[0]], [y[0], *y, y[0]]
    model.calibrate(images, y, on_error=lambda *_: None, groups=["lost", *slides, slides[-1]])
    assert model.safeguards_.precision.n_examples_ == 5
    with pytest.raises(ValueError, match="groups has 60 values, but there are 62 images"):
        model.calibrate(images, y, groups=slides)


def test_few_images_are_not_reported_as_worse_than_chance():
    centres, y = np.random.default_rng(0).normal(0, 0.2, (2, 2000)), np.arange(6) % 2
    reports = [point_model().fit(points(centres, y, seed), y).out_of_fold_ for seed in range(10)]
    assert np.mean([report.labels == y for report in reports]) > 0.8
    assert np.mean([report.probabilities.max(axis=1) for report in reports]) > 0.7


def test_a_vocabulary_does_not_learn_few_images_by_heart():
    """The vectors of its own images would sum to zero, and so point away from each other."""
    images = clouds(6, seed=0)
    source = ImageEncoder(ORH(16, 4, 1, max_pixels=5000), FisherEncoder(4, 16, normalize="l2"))
    model = small_model(sources=source).fit(images, [0, 1] * 3)
    by_heart = copy.copy(source).fit(images).transform(images)
    learned = model.sources_["source 0"].transform(images)
    assert np.linalg.norm(by_heart.mean(axis=0)) < 0.2 < np.linalg.norm(learned.mean(axis=0))


@pytest.mark.parametrize("n_classes", [2, 5])
def test_a_rare_class_is_predicted_and_covered(n_classes):
    centres = np.random.default_rng(0).normal(0, 0.2, (n_classes, 1000))
    y = np.r_[np.zeros(5, int), 1 + np.arange(200) % (n_classes - 1)]
    model = point_model().fit(points(centres, y, seed=1), y)
    own, others = (model.assess(points(centres, part, 2)) for part in (y[5:] * 0, y[5:]))
    assert np.mean(own.labels == 0) > 0.5 > 0.1 > np.mean(others.labels == 0)
    assert own.sets(0.1)[:, 0].mean() > 0.7 > 0.2 > others.sets(0.1)[:, 0].mean()
    assert_array_equal(own.probabilities.argmax(axis=1), own.labels)
    assert_array_equal(own.scores.argmax(axis=1), own.labels)
    assert_allclose(own.probabilities.sum(axis=1), 1)


def test_foreign_and_blank_pictures_claim_nothing(rng):
    model = small_model().fit(*scenes(90, seed=0))
    frames = [np.zeros((40, 40, 3)), np.ones((40, 40)), rng.random((40, 40, 3)), *clouds(5, seed=0)]
    result = model.assess(frames)
    assert result.unfamiliar.all()
    assert (result.familiarity == 1 / 91).all()
    assert_allclose(result.probabilities, 1 / 3, atol=1e-5)
    assert_array_equal(result.classes[result.probabilities.argmax(axis=1)], result.labels)
    assert not result.sets(0.1).any()
    assert not result.accepted(0.9).any()
    assert set(result.decisions(0.9)) == {"unfamiliar"}


def test_ordinary_images_are_familiar_and_their_p_values_valid():
    centres = np.random.default_rng(0).normal(0, 0.5, (3, 50))
    y = np.arange(900) % 3
    result = point_model().fit(points(centres, y, 1), y).assess(points(centres, y, 2))
    assert result.unfamiliar.mean() <= 0.02
    for level in (0.1, 0.5, 0.9):  # the final model scores a little higher than those of the folds
        assert level - 0.1 < np.mean(result.familiarity <= level) < level + 0.03
    sets, familiar = result.sets(0.1), ~result.unfamiliar
    assert sets[familiar, result.labels[familiar]].all()
    assert sets[np.arange(900), y].mean() >= 0.9
    assert (result.labels == y)[result.accepted(0.95)].mean() >= 0.95


def test_several_labels_are_accepted_one_by_one_and_never_ruled_out_blindly():
    (images, kinds), (new, _) = pairs(120, seed=0), pairs(20, seed=1)
    model = small_model().fit(images, (kinds[:, :, None] == np.arange(3)).any(axis=1))
    result = model.assess([np.zeros((40, 80, 3)), *new])
    accepted = result.accepted(0.8)
    assert accepted.shape == (21, 3)
    assert accepted[1:].any(axis=0).all()
    assert not (accepted & (result.labels == 0)).any()
    assert not accepted[0].any()
    assert result.sets(0.1)[0].all()
    assert_allclose(result.probabilities[0], 0.5, atol=1e-5)


def test_a_model_of_format_1_says_what_it_cannot_do(pytestconfig):
    model = pinfast.load(pytestconfig.rootpath / "tests/fixtures/format-1.pinfast")
    images, y = scenes(60, seed=1)
    result = model.assess(images)
    with pytest.warns(UserWarning, match="cannot judge familiarity"):
        assert np.isnan(result.familiarity).all()
    with pytest.warns(UserWarning, match="cannot judge familiarity"):
        assert not result.unfamiliar.any()
    with pytest.warns(UserWarning, match="calibrate it"):
        assert not result.accepted().any()
    assert model.calibrate(images, y).assess(images).accepted(0.8).any()
    assert (
        model.calibrate(images, y, groups=np.arange(60) % 7).safeguards_.precision.n_examples_ == 7
    )


def test_embeddings_are_short_unit_vectors_that_keep_classes_together(model, unseen):
    embeddings = model.transform(unseen[0])
    assert embeddings.shape[1] <= 512
    assert model.transform([]).shape == (0, embeddings.shape[1])
    assert_allclose(np.linalg.norm(embeddings, axis=1), 1, atol=1e-5)
    nearest = (embeddings @ embeddings.T - 2 * np.eye(30)).argmax(axis=1)
    assert_array_equal(unseen[1][nearest], unseen[1])


@pytest.mark.parametrize("n_groups", [2, 5])
def test_a_few_groups_leave_familiarity_whole(n_groups):
    model = small_model().fit(*scenes(90, seed=0), groups=np.arange(90) % n_groups)
    assert model.assess(clouds(10, seed=0)).unfamiliar.all()
    assert model.assess(scenes(60, seed=1)[0]).unfamiliar.mean() < 0.05


def test_precision_is_shown_on_every_class_when_groups_mix_them():
    """Only the first class is easy, and it comes first in every group."""
    centres = np.random.default_rng(0).normal(0, 0.12, (3, 50)) * [[20], [1], [1]]
    y = np.repeat(np.arange(3), 200)
    model = point_model().fit(points(centres, y, 1), y, groups=np.arange(600) % 200)
    result = model.assess(points(centres, y, 2))
    assert (result.labels == y)[result.accepted(0.9)].mean() >= 0.9


def test_copies_stay_together_when_they_would_chain_all_groups(rng):
    images, y = clouds(40, seed=0), rng.permutation(40) % 2
    doubled = wide_model().fit(images * 2, np.tile(y, 2), groups=np.arange(80) // 40)
    assert_array_equal(*np.split(doubled.out_of_fold_.groups, 2))
    groups = np.r_[np.arange(40) % 5, 1:5]  # the first image is in every group
    chained = wide_model().fit(images + images[:1] * 4, np.r_[y, [y[0]] * 4], groups=groups)
    assert_array_equal(chained.out_of_fold_.groups, np.r_[groups[:40], [0] * 4])


def test_copies_are_recognised_under_a_learned_map():
    images, y = clouds(24, seed=0), np.arange(24) % 2
    sources = {"short": small_model().sources["col"], "long": wide_model().sources}
    model = small_model(sources=sources, saliency=[None, PatchProbability()]).fit(images, y)
    assert model.assess([images[0], *clouds(1, seed=1)], copies=True).seen.tolist() == [True, False]


def test_a_warm_start_learns_a_white_level_that_no_longer_suits():
    images, y = scenes(18, seed=0)
    model, levels = small_model(warm_start=True), []
    for white in (1023, 1000, 65535):
        model.fit([(image * white).astype(np.uint16) for image in images], y)
        levels.append(model.features_.reading.white_level)
    assert levels == [1023, 1023, 65535]


def test_images_beyond_the_references_are_measured_as_new_ones_are(rng):
    y = np.arange(MOST_REFERENCES + 40) % 2
    samples = points(rng.normal(size=(2, 60)), y, seed=0)
    model = point_model().fit(samples, y)
    held_out, again = model.out_of_fold_.evidence, model.assess(samples).evidence
    # A reference is measured without itself in training, and finds itself afterwards.
    assert np.isclose(held_out, again, atol=2e-3).all(axis=1).sum() == 40


def test_labels_and_scores_are_those_of_a_whole_assessment(model, unseen, rng):
    images = [*unseen[0], rng.random((64, 64))]
    result = model.assess(images)
    assert result.unfamiliar[-1]
    assert_array_equal(model.predict(images), result.labels)
    assert_array_equal(model.decision_function(images), result.scores)
