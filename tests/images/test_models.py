"""A model stores how it reads pixels, and every use of it reads them that way."""

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from sklearn.base import clone

import pinfast
from pinfast import Categorizer, Sample
from pinfast.descriptors import COL
from pinfast.encoding import FisherEncoder, ImageEncoder
from pinfast.explanation import explain
from pinfast.images import LevelWarning, Reading, load_picture
from tests.categorizer.scenes import scenes
from tests.test_stored_models import FIXTURES

SCENES, Y = scenes(18, seed=0)
IMAGES = [load_picture(image).pixels for image in SCENES]
IMAGES = [x if x.dtype == np.uint8 else np.rint(255 * x).astype(np.uint8) for x in IMAGES]
DEEP = [np.rint(image * (4095 / 255)).astype(np.uint16) for image in IMAGES]


def source():
    return ImageEncoder(COL(16, 8, 1, max_pixels=4000), FisherEncoder(4, 8), random_state=0)


def model(**params):
    return Categorizer([source()], n_folds=3, random_state=0, n_jobs=1, **params)


def test_a_model_of_deep_images_reads_8_bit_copies_alike(tmp_path):
    model().fit(DEEP, Y).save(tmp_path / "model")
    loaded = pinfast.load(tmp_path / "model")
    assert loaded.features_.reading.white_level == 4095
    assert_allclose(loaded.predict_proba(IMAGES), loaded.predict_proba(DEEP), atol=0.02)
    assert_allclose(explain(loaded, DEEP[0]).pixels, IMAGES[0] / 255, atol=1e-3)
    with pytest.warns(LevelWarning, match="brighter"):
        loaded.predict([DEEP[0] * 4])


def test_an_encoder_alone_learns_the_level():
    signed = [image * np.int16(8) - 1000 for image in IMAGES]
    signed[0][0, :4] = [[-1000], [-1000], [1040], [1040]]
    encoder = source().fit(iter(signed))
    assert_allclose(encoder.transform(signed[1:]), encoder.transform(IMAGES[1:]), atol=1e-3)


def test_bands_and_a_set_level():
    cubes = [np.dstack([image[..., :2] * 0, image[..., ::-1]]) for image in DEEP]
    fitted = clone(model(white_level=8191, bands=(4, 3, 2))).fit(cubes, Y)
    assert fitted.features_.reading == Reading(8191, bands=(4, 3, 2))
    expected = model(white_level=8191).fit(DEEP, Y).predict_proba(DEEP)
    assert_allclose(fitted.predict_proba(cubes), expected, atol=1e-6)


def test_the_cache_and_a_warm_start_heed_the_reading(tmp_path):
    warm = model(cache_dir=tmp_path, warm_start=True).fit(DEEP, Y)
    first = warm.sources_
    assert warm.fit([image // 2 for image in DEEP], Y).sources_ == first
    assert warm.features_.reading.white_level == 4095
    warm.set_params(bands=0).fit(DEEP, Y)
    assert_allclose(
        warm.predict_proba(DEEP), model(bands=0).fit(DEEP, Y).predict_proba(DEEP), atol=0.01
    )


def test_a_jpeg_and_its_pixels_get_the_same_answer(tmp_path):
    Image.fromarray(IMAGES[0]).resize((640, 480)).save(path := tmp_path / "a.jpg")
    with Image.open(path) as image:
        frame = Sample(np.asarray(image)[..., ::-1], channel_order="bgr")
    scores = model().fit(IMAGES, Y).assess([path, path.read_bytes(), frame]).scores
    assert_array_equal(scores[1:], scores[:2])


def test_a_model_of_format_1_keeps_its_reading(tmp_path):
    stored = pinfast.load(FIXTURES / "format-1.pinfast")
    assert stored.features_.reading == Reading(format_1=True)
    tifffile.imwrite(tmp_path / "a.tif", DEEP[0], photometric="rgb")
    scores = stored.assess([tmp_path / "a.tif", (DEEP[0] >> 8).astype(np.uint8)]).scores
    assert_array_equal(scores[0], scores[1])
