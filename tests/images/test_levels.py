from dataclasses import replace

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image

from pinfast.images import (
    ImageError,
    LevelWarning,
    Reading,
    Sample,
    learn_reading,
    load_picture,
    with_reading,
)

DEPTHS = {
    "8 in 16": (np.uint16, (0, 255)),
    "10": (lambda x: x * np.uint16(4), (0, 1023)),
    "12": (lambda x: x * np.uint16(16), (0, 4095)),
    "16": (lambda x: x * np.uint16(257), (0, 65535)),
    "32": (lambda x: x * np.int32(2**16), (0, 2**24 - 1)),
    "signed": (lambda x: x * np.int16(8) - 1000, (-1000, 1040)),
    "unit": (lambda x: x / np.float32(255), (0, 1)),
    "float to 255": (np.float32, (0, 255)),
    "tiny": (lambda x: x * 2.0**-30, (0, 255 * 2.0**-30)),
    "kelvin": (lambda x: 290 + x / 8, (290, 290 + 255 / 8)),
}


@pytest.fixture
def rgb(rgb):
    rgb[0, :2] = [[0], [255]]
    return rgb


def read(image, reading):
    return load_picture(with_reading(image, reading)).pixels


@pytest.mark.parametrize(("deepen", "levels"), DEPTHS.values(), ids=DEPTHS)
def test_a_learned_reading_gives_the_8_bit_picture(rgb, tmp_path, deepen, levels):
    dim = rgb // 3
    tifffile.imwrite(path := tmp_path / "a.tif", deepen(dim), photometric="rgb")
    reading = learn_reading([path, rgb, deepen(rgb), tmp_path / "missing.tif", b"text"])
    assert (reading.black_level, reading.white_level) == levels
    for form in (path, deepen(dim)):
        np.testing.assert_allclose(read(form, reading), dim / 255, atol=0.002)
    np.testing.assert_array_equal(read(dim, reading), dim)


def test_deep_png_and_netpbm_keep_their_levels(rgb):
    values = rgb * np.uint16(16)
    raw = values.astype(">u2").tobytes()
    grey = b"P5 60 12 65535\n" + raw
    for content in (
        bytes(imagecodecs.png_encode(values)),
        b"P6 20 12 65535\n" + raw,
        b"P6 20 12 4095\n" + raw,
        grey,
    ):
        reading = learn_reading([content])
        assert reading.white_level == 4095
        np.testing.assert_allclose(read(content, reading).ravel(), values.ravel() / 4095, atol=1e-6)


def test_a_declared_depth_is_stored_however_dark_the_images(rgb, tmp_path):
    tifffile.imwrite(
        tmp_path / "a.tif", np.uint16(rgb[..., 0]), extratags=[(281, "H", 1, 16383, True)]
    )
    assert learn_reading([tmp_path / "a.tif"]).white_level == 16383


def test_8_bit_files_are_not_decoded(rgb, tmp_path, monkeypatch):
    paths = [tmp_path / f"a.{suffix}" for suffix in ("jpg", "png", "tif", "bmp", "webp")]
    for path in paths:
        Image.fromarray(rgb).save(path)
    decoded = []
    monkeypatch.setattr("pinfast.images._learning.decode", lambda *both: decoded.append(both))
    assert learn_reading([*paths, rgb, Image.fromarray(rgb)]).white_level is None
    assert not decoded


def test_a_hot_pixel_neither_sets_the_level_nor_warns(rgb):
    values = rgb * np.uint16(16)
    values[5, 5] = 65535
    reading = learn_reading([values])
    assert reading.white_level == 4095
    assert read(values, reading)[5, 5, 0] == 1


def test_the_user_may_set_the_levels(rgb):
    signed = rgb * np.int16(8) - 1000
    assert learn_reading([rgb * np.uint16(4)], 4095) == Reading(4095)
    assert learn_reading([signed], 2000) == Reading(2000, -1000)
    assert learn_reading([signed], (-1024, 3071), bands=1) == Reading(3071, -1024, (1,))
    own = Sample(signed, reading=Reading(5000, -5000))
    assert with_reading(own, Reading(9)) is own
    assert learn_reading([own, replace(own)]) == own.reading


@pytest.mark.parametrize(
    "settings",
    [{"white_level": level} for level in (0, np.nan, "12", (5, 5), (1, 2, 3))]
    + [{"bands": bands} for bands in ((), -1, 0.5, "rgb", (0, 1, 2, 3))],
)
def test_bad_settings(rgb, settings):
    with pytest.raises(ValueError, match=f"{next(iter(settings))} must be"):
        learn_reading([rgb], **settings)


def test_images_that_do_not_fit_get_a_warning(rgb, tmp_path):
    reading = learn_reading([rgb * np.uint16(4)])
    with pytest.warns(LevelWarning, match="4080.*brighter than the white level of 1023"):
        assert read(rgb * np.uint16(16), reading).max() == 1
    with pytest.warns(LevelWarning, match="darker than the black level"):
        read(np.int16(rgb) - 200, reading)
    shallow = learn_reading([rgb])
    with pytest.warns(LevelWarning, match="nearly black"):
        read(rgb * np.uint16(16), shallow)
    tifffile.imwrite(tmp_path / "a.tif", np.float32(rgb[..., 0]))
    with pytest.warns(LevelWarning, match=r"no white level for .*a\.tif"):
        read(tmp_path / "a.tif", shallow)


def test_unit_floats_and_integers_keep_their_own_scales(rgb):
    deep, unit = rgb * np.uint16(257), rgb / 255
    for trained, given in ((deep // 16, unit), (unit, deep), (rgb, deep), (rgb, unit)):
        np.testing.assert_allclose(read(given, learn_reading([trained])), unit, atol=1e-6)
    for trained in (rgb, unit):
        with pytest.raises(ImageError, match=r"\[0, 1\].*255"):
            read(np.float32(rgb), learn_reading([trained]))
