import pickle
from functools import partial

import numpy as np
import pytest
from PIL import Image
from sklearn.base import clone

from pinfast import Sample, load, save
from pinfast.images import Fixations, Regions, load_picture
from pinfast.saliency import (
    CenteredGaussian,
    IttiKoch,
    SoftBoxes,
    Supplied,
    Uniform,
    from_boxes,
    from_fixations,
    patch_weights,
)

MAPS = [Uniform(), CenteredGaussian(), IttiKoch(), IttiKoch(0.08), Supplied(), SoftBoxes()]


def sample_of(height, width):
    image = np.full((height, width, 3), 90, np.uint8)
    image[height // 3 : height // 2, width // 2 : 2 * width // 3] = 250, 20, 20
    regions = Regions([[width / 2, height / 3, 2 * width / 3, height / 2]])
    return Sample(image, [[0, 1, 3], [0, 2, 1]], regions)


def test_centered_gaussian_worked_example():
    saliency_map = CenteredGaussian(0.3).map(np.zeros((5, 5)))
    np.testing.assert_allclose(saliency_map[2], [0.411112, 0.800737, 1, 0.800737, 0.411112], 1e-5)
    assert saliency_map[0, 4] == pytest.approx(0.169013, rel=1e-5)


def test_soft_boxes_worked_example():
    box = [10.5, 20.5, 30.5, 60.5]  # its edges run through the middles of pixels
    soft = from_boxes([box, box, [3, 3, 3, 9]], (80, 50))
    assert [soft[40, 20], soft[40, 10], soft[60, 20]] == pytest.approx([1, 0.606531, 0.606531])


def test_fixations_are_summed_gaussians(rng):
    xy, durations = rng.uniform(0, (69, 49), (5000, 2)), rng.random(5000)
    distances = np.hypot(xy[:, 0] - 60, xy[:, 1] - 7)
    expected = durations @ np.exp(-0.5 * (distances / (0.08 * 50)) ** 2)
    assert from_fixations(xy, (50, 70), durations=durations)[7, 60] == pytest.approx(expected, 1e-4)
    assert from_fixations([[60, 7], [60, 7], [71, 7]], (50, 70))[7, 60] == 2


def test_nothing_to_go_by_means_uniform():
    assert (from_fixations([], (3, 4)) == 1).all()
    assert (from_fixations([[-5, 1], [1, 1]], (3, 4), durations=[1, 0]) == 1).all()
    assert (from_boxes([], (3, 4)) == 1).all()
    blank = Sample(np.zeros((9, 9)), np.zeros((4, 4)), Regions([]))
    for saliency in (Supplied(), SoftBoxes()):
        assert saliency.weights(blank, [[0, 0, 2, 2]]).tolist() == [1]


@pytest.mark.parametrize("saliency", MAPS, ids=repr)
@pytest.mark.parametrize("shape", [(1, 1), (3, 2000), (2000, 3), (33, 47)])
def test_any_size_has_a_map(saliency, shape):
    saliency_map = saliency.map(sample_of(*shape))
    assert (saliency_map.shape, saliency_map.dtype) == (shape, np.float32)
    assert 0 <= saliency_map.min() <= saliency_map.max() < np.inf
    assert saliency.weights(sample_of(*shape), [[0, 0, 1, 1]]).shape == (1,)


@pytest.mark.parametrize("saliency", MAPS, ids=repr)
def test_weights_are_those_of_the_full_map(saliency):
    sample = sample_of(375, 500)
    boxes = [(x, y, x + 24, y + 24) for y in range(0, 351, 9) for x in range(0, 476, 9)]
    expected = patch_weights(saliency.map(sample), boxes)
    np.testing.assert_allclose(
        saliency.weights(sample, boxes), expected, atol=0.01 * expected.max()
    )


@pytest.mark.parametrize("saliency", MAPS, ids=repr)
def test_estimators_clone_pickle_and_save(saliency, tmp_path):
    sample = sample_of(90, 120)
    assert save(clone(saliency).fit([sample]), tmp_path / "map") == {}
    for copy in (load(tmp_path / "map"), pickle.loads(pickle.dumps(saliency))):
        np.testing.assert_array_equal(copy.map(sample), saliency.map(sample))


def test_every_form_of_a_supplied_map(rng, tmp_path):
    values = rng.integers(0, 256, (6, 8), dtype=np.uint8)
    Image.fromarray(values).convert("RGB").save(tmp_path / "a.png")
    np.save(tmp_path / "a.npy", values / 255)
    for form in (tmp_path / "a.png", str(tmp_path / "a.npy"), Image.fromarray(values)):
        np.testing.assert_allclose(Supplied().map(Sample(values, form)), values / 255, rtol=1e-6)
    assert Supplied().map(Sample(values, partial(from_fixations, [[5, 2]]))).argmax() == 2 * 8 + 5
    assert Supplied().map(Sample(values, np.ones((2, 2, 5)))).shape == (6, 8, 5)
    assert Supplied("max").weights(Sample(values, values), [[0, 0, 8, 6]]) == values.max()


def test_maps_refer_to_the_upright_original(tmp_path):
    exif = Image.Exif()
    exif[274] = 6
    Image.new("L", (800, 400)).save(tmp_path / "a.jpg", exif=exif)
    picture = load_picture(tmp_path / "a.jpg", max_pixels=5000)
    sample = Sample(picture, Fixations([[100, 700]]), Regions([[80, 680, 120, 720]]))
    for saliency in (Supplied(), SoftBoxes()):
        near, far = saliency.weights(sample, [[90, 690, 110, 710], [290, 90, 310, 110]])
        assert far < 1e-6 < 0.8 < near


def test_what_is_transparent_is_not_salient():
    drawn = Image.fromarray(np.array([[[255, 255, 255, 0], [255, 255, 255, 255]]], np.uint8))
    assert Supplied().map(Sample(np.zeros((1, 2)), drawn)).tolist() == [[0, 1]]


def test_a_mask_stands_in_for_boxes():
    sample = Sample(np.zeros((2, 2)), regions=Regions(mask=np.array([[0, 7], [0, 0]])))
    assert SoftBoxes().map(sample).tolist() == [[0, 1], [0, 0]]


@pytest.mark.parametrize(
    ("saliency_map", "message"),
    [
        (None, "no saliency map"),
        ([[1, -1]], "negative"),
        ([[np.inf]], "infinity"),
        ([1, 2], "H x W"),
        (Fixations([[1, np.nan]]), "xy contains NaN"),
        ("absent.png", "absent.png"),
        ("absent.npy", "absent.npy"),
        (Image.new("RGB", (2, 2), "red"), "grey levels"),
    ],
)
def test_bad_maps_name_their_image(tmp_path, saliency_map, message):
    Image.new("L", (4, 4)).save(tmp_path / "cat.png")
    with pytest.raises(ValueError, match=rf"cat\.png.*{message}"):
        Supplied().map(Sample(tmp_path / "cat.png", saliency_map))


@pytest.mark.parametrize(
    ("saliency", "message"),
    [
        (CenteredGaussian(0), "scale"),
        (IttiKoch(-1), "smoothing"),
        (Supplied("sum"), "reduce"),
        (SoftBoxes(), "no regions"),
    ],
)
def test_bad_settings(saliency, message):
    with pytest.raises(ValueError, match=message):
        saliency.map(np.zeros((4, 4)))
