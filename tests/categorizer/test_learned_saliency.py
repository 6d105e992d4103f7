from dataclasses import replace

import numpy as np
import pytest
from sklearn.frozen import FrozenEstimator

import pinfast
from pinfast.categorizer._features import Features
from pinfast.descriptors import ORH
from pinfast.encoding import ImageEncoder, VLADEncoder
from pinfast.images import Regions
from pinfast.saliency import NearestNeighbors, Objectness, PatchProbability, TreeSOM
from tests.categorizer.scenes import small_model
from tests.saliency.objects import contrast, mask_of, objects, small_sources

SAMPLES, Y = objects(18, seed=0)
UNSEEN, TRUTH = objects(9, seed=1)
IMAGES = [sample.image for sample in UNSEEN]
KINDS = [Objectness(), PatchProbability(per_class=True), NearestNeighbors(), TreeSOM()]


def model_with(saliency, **settings):
    return small_model(**{"sources": small_sources(), "saliency": saliency, **settings})


@pytest.fixture(autouse=True)
def quick_trees(monkeypatch):
    monkeypatch.setattr("pinfast.saliency._som_tree._PASSES", 2)


@pytest.mark.parametrize("kind", KINDS, ids=repr)
def test_a_learned_map_shares_the_codes_and_is_saved(kind, tmp_path, monkeypatch):
    model = model_with([None, kind]).fit(SAMPLES, Y)
    assert model.score(IMAGES, TRUTH) == 1
    assert model.save(tmp_path / "model") == {}
    loaded = pinfast.load(tmp_path / "model")
    np.testing.assert_array_equal(loaded.predict_proba(IMAGES), model.predict_proba(IMAGES))

    described, patches = [], ImageEncoder.patches
    monkeypatch.setattr(ImageEncoder, "patches", lambda *a: described.append(1) or patches(*a))
    loaded.predict(IMAGES[:1])
    assert len(described) == 2


@pytest.mark.parametrize("kind", KINDS, ids=repr)
def test_a_training_map_never_saw_the_boxes_of_its_group(kind, monkeypatch):
    """Moving one group's boxes changes other vectors, but not its own or their mirror images'."""
    groups, encode = np.arange(12) // 2, Features.encode

    def vectors(samples):
        found = []
        monkeypatch.setattr(Features, "encode", lambda *a: found.append(encode(*a)) or found[-1])
        model_with(kind, mirror=True, n_jobs=1).fit(samples, Y[:12], groups=groups)
        return np.array([channels[0] for channels in found[-12:]])  # the first pass has no maps

    moved = [replace(s, regions=Regions([[0, 0, 96, 40]], s.regions.labels)) for s in SAMPLES[:2]]
    before, after = vectors(SAMPLES[:12]), vectors(moved + SAMPLES[2:12])
    changed = (before != after).any(axis=(1, 2))
    assert not changed[:2].any()
    assert changed.sum() >= 6


def test_pooled_codes_equal_fused_encoding_and_the_mirror_image_shares_the_map():
    features = model_with(Objectness(), mirror=True).fit(SAMPLES, Y).features_
    source, learned = features.sources["source 0"], features.maps[0]
    encoder = source.encoder_
    [both] = features.encode(UNSEEN[0], 1)[0]
    patches = source.patches(UNSEEN[0])
    upright = encoder.encode(patches, learned.weights(IMAGES[0], patches.boxes))
    flipped = pinfast.saliency.patch_weights(
        learned.drawn(IMAGES[0]).cells[:, ::-1], patches.boxes, shape=(72, 96)
    )
    mirrored = encoder.encode(source.patches(IMAGES[0][:, ::-1]), flipped)
    np.testing.assert_allclose(both, (upright + mirrored) / 2, atol=1e-4)


def test_gaze_teaches_and_is_not_needed_to_predict():
    images, maps = [s.image for s in SAMPLES], [mask_of(s) for s in SAMPLES]
    model = model_with(Objectness()).fit(images, Y, saliency_maps=maps)
    assert contrast(model.features_.maps[0].map(IMAGES[0]), UNSEEN[0]) > 3
    assert model.score(IMAGES, TRUTH) == 1


def test_labels_alone_teach_or_are_refused():
    images = [sample.image for sample in SAMPLES]
    assert model_with(PatchProbability()).fit(images, Y).score(IMAGES, TRUTH) == 1
    with pytest.raises(ValueError, match="needs boxes, masks or gaze"):
        model_with(Objectness()).fit(["missing.jpg"] * 18, Y)


def test_a_map_may_have_its_own_sources_or_be_fitted_beforehand():
    vlad = ImageEncoder(ORH(12, 6, 1), VLADEncoder(3, 8))
    kind = Objectness(sources=small_sources(), random_state=0)
    for saliency in kind, FrozenEstimator(Objectness(sources=small_sources()).fit(SAMPLES)):
        model = model_with(saliency, sources=vlad).fit(SAMPLES, Y)
        assert contrast(model.features_.maps[0].map(IMAGES[0]), UNSEEN[0]) > 3
        assert len(model.predict(IMAGES)) == 9
    with pytest.raises(ValueError, match="not to one source"):
        model_with(None, sources=ImageEncoder(saliency=kind)).fit(SAMPLES, Y)
