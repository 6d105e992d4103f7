import pickle
from dataclasses import replace

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import pinfast
from pinfast import Sample
from pinfast.descriptors import ORH
from pinfast.encoding import FisherEncoder, ImageEncoder, VLADEncoder
from pinfast.images import Fixations, Regions
from pinfast.labels import read_labels
from pinfast.saliency import NearestNeighbors, Objectness, PatchProbability, TreeSOM
from pinfast.saliency._patch_labels import PatchLabels
from pinfast.saliency._som import rectangle_features
from tests.saliency.objects import SHAPE, contrast, mask_of, small_sources


def small(kind, **settings):
    return kind(**{"sources": small_sources(), "random_state": 0, **settings})


@pytest.fixture(scope="module", params=[Objectness, PatchProbability, NearestNeighbors, TreeSOM])
def fitted(request, training):
    return small(request.param).fit(*training)


def test_the_map_finds_the_object_from_pixels_alone(fitted, unseen):
    for sample in unseen[0]:
        values = fitted.map(sample.image)
        assert (values.shape, values.dtype) == (SHAPE, np.float32)
        assert values.min() >= 0
        assert contrast(values, sample) > 2
        on, overall = fitted.weights(sample.image, [sample.regions.boxes[0], [0, 0, 96, 72]])
        assert on > overall


def test_it_saves_pickles_and_clones(fitted, unseen, tmp_path):
    assert pinfast.save(fitted, tmp_path / "map") == {}
    image = unseen[0][0].image
    for other in pinfast.load(tmp_path / "map"), pickle.loads(pickle.dumps(fitted)):
        np.testing.assert_array_equal(other.map(image), fitted.map(image))
    with pytest.raises(NotFittedError):
        clone(fitted).map(image)


@pytest.mark.parametrize("shape", [(1, 1), (3, 2000), (40, 40, 3)])
def test_flat_and_odd_images_give_finite_maps(fitted, shape):
    values = fitted.map(np.zeros(shape, np.uint8))
    assert values.shape == shape[:2]
    assert np.isfinite(values).all()


@pytest.mark.parametrize("kind", [Objectness, NearestNeighbors])
def test_threads_do_not_change_the_map(kind, training, unseen):
    one, three = (small(kind, n_jobs=n).fit(*training).map(unseen[0][0]) for n in (1, 3))
    np.testing.assert_array_equal(one, three)


def with_mask(sample):
    return Sample(sample.image, regions=Regions(mask=mask_of(sample)[::2, ::2]))


def with_gaze(sample):
    centre = sample.regions.boxes.reshape(2, 2).mean(axis=0)
    return Sample(sample.image, Fixations(centre + 4 * (np.indices((5, 5)).reshape(2, -1).T - 2)))


@pytest.mark.parametrize(("annotate", "source"), [(with_mask, "regions"), (with_gaze, "maps")])
def test_it_learns_from_masks_or_gaze_on_some_images(annotate, source, training, unseen):
    samples = [annotate(own) if i % 2 else own.image for i, own in enumerate(training[0])]
    model = small(Objectness, center=None).fit(samples)
    assert model.learned_from_ == source
    assert min(contrast(model.map(own.image), own) for own in unseen[0]) > 3


@pytest.mark.parametrize("kind", [PatchProbability, TreeSOM])
@pytest.mark.parametrize("learn_from", ["regions", "labels"])
def test_maps_by_class_follow_the_sorted_labels(kind, learn_from, training, unseen):
    model = small(kind, per_class=True, learn_from=learn_from).fit(*training)
    for column in (0, 2):  # the two kinds of grey stripes
        sample = unseen[0][column]
        layers = model.map(sample.image)
        assert layers.shape == (*SHAPE, 3)
        assert contrast(layers[..., column], sample) > 1.5
        if kind is PatchProbability:
            assert model.weights(sample.image, sample.regions.boxes).argmax() == column


def test_two_classes_share_one_som_map(training):
    model = small(TreeSOM, per_class=True, learn_from="labels")
    layers = model.fit(training[0][:8], training[1][:8] == "green").map(training[0][9])
    np.testing.assert_allclose(layers[..., 0], layers[..., 1], rtol=1e-5)


def test_the_som_has_the_reports_features(rng):
    image = rng.random((375, 500, 3))
    source = ImageEncoder(ORH(32, 16), FisherEncoder(128, 8, max_iter=1)).fit([image])
    _, features = rectangle_features(Sample(image), source.encoder_.assign(source.patches(image)))
    assert [part.shape for part in features] == [(140, 256), (140, 128), (140, 128)]
    np.testing.assert_allclose(np.linalg.norm(features[0], axis=1), 1, rtol=1e-5)


def test_an_image_is_not_its_own_neighbour(training):
    """The only other image has no object, so nothing is salient and the map is uniform."""
    first, second = training[0][:2]
    model = small(NearestNeighbors).fit([first, replace(second, regions=Regions([]))])
    np.testing.assert_allclose(model.map(first), 1, rtol=1e-6)
    assert contrast(model.map(second), second) > 2


def test_max_images_keeps_every_class(training):
    rows = PatchProbability().teacher(training[0], read_labels(training[1])).draw_rows(3, seed=0)
    assert sorted(training[1][rows]) == sorted(set(training[1]))


def test_a_patch_is_positive_if_half_of_it_lies_in_boxes_of_the_class():
    regions = Regions(np.array([[0, 0, 16, 32], [16, 0, 32, 32], [64, 64, 128, 128]]), "aab")
    samples = [Sample("a", regions=regions), Sample("b", regions=Regions([[0, 0, 9, 9]], "b"))]
    patches = np.array([[0, 0, 64, 32], [0, 0, 66, 32], [70, 70, 90, 90]])
    named = read_labels([[1, 1], [0, 1]], ["a", "b"])
    for labels, order in [(named, [0, 1]), (read_labels([[1, 1], [1, 0]]), [1, 0])]:
        targets = PatchLabels(samples, labels, "auto", True).targets(0, patches, (128, 128))
        np.testing.assert_array_equal(targets[:, order], [[1, 0], [0, 0], [0, 1]])


@pytest.mark.parametrize(
    ("model", "words"),
    [
        (Objectness(), "Objectness needs boxes, masks or gaze"),
        (NearestNeighbors(), "NearestNeighbors needs boxes, masks or gaze"),
        (TreeSOM(learn_from="maps"), "no maps to learn"),
        (TreeSOM(learn_from="boxes"), "learn_from must be"),
        (TreeSOM(smoothing=0), "smoothing"),
        (TreeSOM(max_images=0), "max_images"),
        (TreeSOM(sources=[ImageEncoder(encoder=VLADEncoder())]), "FisherEncoder"),
        (Objectness(power=-1), "power"),
        (Objectness(center="yes"), "center"),
        (PatchProbability(alpha=-1), "alpha"),
        (NearestNeighbors(0), "n_neighbors"),
    ],
)
def test_mistakes_are_named_before_any_image_is_read(model, words):
    with pytest.raises(ValueError, match=words):
        model.fit(["missing.jpg"] * 2, ["a", "b"])
