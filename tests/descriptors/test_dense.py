import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from scipy.ndimage import gaussian_filter

from pinfast.descriptors import COL, ORH
from pinfast.images import ImageError
from tests.descriptors import reference

GRIDS = [
    ((67, 83), 24, 4),
    ((40, 131), 16, 3),
    ((75, 49), 32, 16),
    ((33, 35), 18, 5),
    ((9, 6), 4, 1),
]
BOTH = pytest.mark.parametrize("kind", [ORH, COL])


@pytest.mark.parametrize(("shape", "size", "step"), GRIDS)
@pytest.mark.parametrize("root", [False, True])
def test_orh_matches_the_reference(isa, rng, shape, size, step, root):
    image = rng.random((*shape, 3))
    found = ORH(size, step, 1, root=root).extract(image).descriptors
    power = 2 if root else 1  # a root magnifies the rounding of entries near zero
    assert_allclose(found**power, reference.orh(image, size, step, root) ** power, atol=1e-4)


@pytest.mark.parametrize(("shape", "size", "step"), GRIDS)
def test_col_matches_the_reference(isa, rng, shape, size, step):
    image = rng.random((*shape, 3))
    found = COL(size, step, 1).extract(image).descriptors
    assert_allclose(found, reference.col(image, size, step), atol=2e-6)


def test_each_scale_describes_a_shrunken_image(isa, rng):
    image = rng.random((70, 101, 3))
    second = reference.resize(image, (49, 71))
    levels = [image, second, reference.resize(second, (35, 50))]
    expected = np.vstack([reference.col(level, 24, 6) for level in levels])
    assert_allclose(COL(24, 6, 3).extract(image).descriptors, expected, atol=2e-6)


@BOTH
@pytest.mark.parametrize(("max_zoom", "kept"), [(4, 4), (2.01, 2), (0.1, 1)])
def test_max_zoom_skips_only_the_finest_scales(kind, max_zoom, kept, rng):
    image, settings = rng.random((20, 30, 3)), {"n_scales": 4, "min_pixels": 16 * 20 * 30}
    every = kind(16, 8, **settings).extract(image)
    fewer = kind(16, 8, max_zoom=max_zoom, **settings).extract(image)
    assert len(np.unique(np.round(fewer.boxes[:, 2] - fewer.boxes[:, 0]))) == kept
    assert_array_equal(fewer.boxes, every.boxes[-len(fewer) :])
    assert_array_equal(fewer.descriptors, every.descriptors[-len(fewer) :])


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("shrink", [1, 2, 5])
def test_bytes_are_mixed_and_shrunk_like_the_reference(isa, rng, channels, shrink):
    image = rng.integers(0, 256, (37 * shrink, 53 * shrink, channels), np.uint8)
    colours = np.broadcast_to(image / 255, (*image.shape[:2], 3))
    expected = reference.col(reference.resize(colours, (37, 53)), 8, 3)
    found = COL(8, 3, 1, max_pixels=37 * 53).extract(image).descriptors
    assert_allclose(found, expected, atol=2e-6)


def test_an_enlarged_image_is_interpolated(isa, rng):
    image = rng.random((20, 30, 3))
    expected = reference.col(reference.resize(image, (40, 60)), 16, 8)
    assert_allclose(COL(16, 8, 1, min_pixels=2400).extract(image).descriptors, expected, atol=2e-6)


def test_patch_counts():
    assert len(ORH(32, 16, 1).extract(np.zeros((48, 64)))) == 6
    assert len(ORH((32, 44, 64, 92, 128), 16).extract(np.zeros((375, 500)))) == 1223


def test_boxes_are_in_the_original_pixels():
    patches = ORH(16, 16, 3, max_pixels=32 * 64).extract(np.zeros((320, 640)))
    assert patches.shape == (320, 640)
    assert_allclose(
        patches.boxes[[0, 1, 7]], [[0, 0, 160, 160], [160, 0, 320, 160], [480, 160, 640, 320]]
    )
    assert_allclose(patches.boxes[-1], [320, 0, 640, 320])


@pytest.mark.parametrize("direction", range(8))
def test_a_ramp_fills_one_direction(isa, direction):
    y, x = np.mgrid[:64, :64]
    angle = direction * np.pi / 4
    ramp = 0.5 + ((x - 32) * np.cos(angle) + (y - 32) * np.sin(angle)) / 100
    middle = ORH(24, 20, 1).extract(ramp).descriptors[4].reshape(16, 8)
    assert np.linalg.norm(middle[:, direction]) == pytest.approx(1, abs=1e-5)


def test_orh_ignores_brightness_and_contrast(rng):
    image = rng.random((50, 60))
    assert_allclose(
        ORH().extract(0.3 * image + 0.4).descriptors, ORH().extract(image).descriptors, atol=1e-4
    )


@pytest.mark.parametrize("colour", [(0, 0, 0), (255, 255, 255), (201, 77, 13)])
def test_a_flat_image(isa, colour):
    image = np.full((90, 120, 3), colour, np.uint8)
    assert not ORH(root=True).extract(image).descriptors.any()
    cells = COL().extract(image).descriptors.reshape(-1, 3, 2)
    assert_allclose(cells[..., 0], np.broadcast_to(colour, (len(cells), 3)) / 255, atol=1e-6)
    assert_allclose(cells[..., 1], 0, atol=1e-6)


def test_faint_patches_give_zeros_under_min_contrast(rng):
    image = rng.random((24, 24))
    assert ORH(min_contrast=0.005).extract(image).descriptors.any()
    assert not ORH(min_contrast=0.005).extract(image / 100).descriptors.any()


def test_colour_sift_adds_the_opponent_channels(isa, rng):
    image = rng.random((40, 50, 3))
    red, green, blue = np.moveaxis(image, 2, 0)
    channels = [image, (red - green + 1) / 2, (red + green - 2 * blue + 2) / 4]
    expected = np.hstack([ORH().extract(channel).descriptors for channel in channels])
    assert_allclose(ORH(colour=True).extract(image).descriptors, expected, atol=1e-5)
    assert not ORH(colour=True).extract(red).descriptors[:, 128:].any()


@BOTH
@given(
    shape=st.tuples(st.integers(1, 70), st.integers(1, 70)) | st.just((3, 2000)),
    seed=st.integers(0, 9),
)
def test_any_size_gives_finite_patches_inside_the_image(isa, kind, shape, seed):
    patches = kind().extract(np.random.default_rng(seed).integers(0, 256, (*shape, 3), np.uint8))
    assert len(patches) > 0
    assert np.isfinite(patches.descriptors).all()
    assert (patches.boxes >= 0).all()
    assert (patches.boxes[:, 2:] <= np.array(shape[::-1]) + 1e-3).all()


@BOTH
def test_every_form_of_one_picture_agrees(kind, rng, tmp_path):
    pixels = rng.integers(0, 256, (50, 70, 3), np.uint8)
    Image.fromarray(pixels).save(tmp_path / "a.png")
    expected = kind().extract(pixels).descriptors
    for form in (
        pixels * np.uint16(257),
        pixels / 255,
        np.asfortranarray(pixels),
        tmp_path / "a.png",
    ):
        assert_allclose(kind().extract(form).descriptors, expected, atol=2e-5)
    grey = pixels[..., 0]
    assert_allclose(
        kind().extract(grey).descriptors,
        kind().extract(np.dstack([grey] * 3)).descriptors,
        atol=2e-5,
    )


@BOTH
def test_threads_and_streaming_give_the_same_bits(isa, kind, rng):
    image = rng.random((150, 170, 3))
    expected = kind(n_jobs=1).extract(image).descriptors
    assert_array_equal(kind(n_jobs=3).extract(image).descriptors, expected)
    assert_array_equal(pickle.loads(pickle.dumps(kind().stream(image))).descriptors, expected)
    some = rng.integers(len(expected), size=37)
    assert_array_equal(kind().stream(image).rows.read(some, 1), expected[some])


@pytest.mark.parametrize(
    "setting",
    [
        {"patch_size": 3},
        {"patch_size": ()},
        {"step": 0},
        {"n_scales": 1.5},
        {"smoothing": -1},
    ],
)
def test_a_bad_setting_is_named(setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        ORH(**setting).extract(np.zeros((40, 40)))


def test_too_many_descriptors_are_refused():
    with pytest.raises(ImageError, match="max_pixels"):
        ORH(step=1).extract(np.zeros((4000, 4000), np.uint8))


@pytest.mark.parametrize("blur", [0, 1])
def test_orh_resembles_vlfeat(data, blur):
    dsift = pytest.importorskip("cyvlfeat.sift").dsift
    cosines = []
    for path in sorted((data / "voc2007" / "JPEGImages").iterdir())[:5]:
        with Image.open(path) as image:
            grey = np.asarray(image.convert("L"))
        ours = ORH(24, 4, 1).extract(grey)
        # VLFeat's grid starts at the centre of its first cell, and its frames are (y, x, norm).
        frames, theirs = dsift(
            gaussian_filter(grey.astype(np.float32), blur)[3:, 3:].copy(),
            4,
            6,
            norm=True,
            fast=True,
            float_descriptors=True,
        )
        place = {(y, x): i for i, (y, x, _) in enumerate(frames - [9, 9, 0])}
        same = [place[y, x] for x, y in ours.boxes[:, :2]]
        textured = frames[same, 2] > np.median(frames[:, 2])
        products = (ours.descriptors * theirs[same]).sum(axis=1)[textured]
        cosines.append(np.mean(products / np.linalg.norm(theirs[same][textured], axis=1)))
    assert np.mean(cosines) >= 0.95


@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_pixels_from_another_process_are_described_alike(dtype):
    pixels = np.random.default_rng(0).integers(2, size=(40, 40, 3)).astype(dtype)
    sent = pickle.loads(pickle.dumps(pixels))  # its dtype is equal, but another object
    assert_array_equal(ORH().extract(sent).descriptors, ORH().extract(pixels).descriptors)


@pytest.mark.parametrize("colour", [False, True])
def test_a_mirrored_scale_describes_each_patch_as_its_mirror_image(isa, rng, colour):
    image, settings = rng.random((64, 96, 3)), {"patch_size": (16, 32), "colour": colour}
    plain = ORH(**settings).extract(image)
    mixed = ORH(**settings, mirrored_scales=[1]).extract(image)
    of_mirror_image = ORH(**settings).extract(image[:, ::-1])
    coarse = plain.boxes[:, 2] - plain.boxes[:, 0] == 32
    rows = of_mirror_image.descriptors[coarse].reshape(5, 9, -1)
    assert_array_equal(mixed.boxes, plain.boxes)
    assert_array_equal(mixed.descriptors[~coarse], plain.descriptors[~coarse])
    assert_allclose(mixed.descriptors[coarse].reshape(rows.shape), rows[:, ::-1], atol=1e-4)


def test_mirrored_scales_keep_their_numbers_when_finer_ones_are_skipped(rng):
    image = rng.random((20, 30))
    every = ORH(16, 8, 4, min_pixels=16 * image.size, mirrored_scales=[2]).extract(image)
    fewer = ORH(16, 8, 4, min_pixels=16 * image.size, mirrored_scales=[2], max_zoom=2.01)
    descriptors = fewer.extract(image).descriptors
    assert_array_equal(descriptors, every.descriptors[-len(descriptors) :])
