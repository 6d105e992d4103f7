import hashlib
import io
import pickle
import time
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from sklearn.model_selection import train_test_split

from pinfast.images import (
    Fixations,
    ImageError,
    Regions,
    Sample,
    as_samples,
    content_digest,
    image_path,
    image_suffixes,
    load_picture,
)
from pinfast.saliency import Supplied


def test_samples_pass_through_splitters_and_pickle(rgb):
    samples = [Sample(rgb, regions=Regions([[0, 0, 2, 2]], [i])) for i in range(4)]
    train, test = train_test_split(samples, test_size=1, shuffle=False)
    assert train + test == samples
    assert pickle.loads(pickle.dumps(test))[0].regions.labels == [3]


def test_as_samples_is_lazy_and_attaches_maps():
    images = iter(["a", Sample("b", "own"), Sample("c", "own")])
    samples = as_samples(images, ["m", None, "new"])
    assert next(samples).saliency_map == "m"
    assert images.__length_hint__() == 2
    assert [sample.saliency_map for sample in samples] == ["own", "new"]


def test_as_samples_refuses_a_lone_image(rgb, tmp_path):
    for lone in (
        "a.jpg",
        tmp_path,
        rgb,
        rgb[..., 0],
        Image.fromarray(rgb),
        Sample(rgb),
        b"a",
        io.BytesIO(),
    ):
        with pytest.raises(ValueError, match="images must be a list"):
            as_samples(lone)
    assert len(list(as_samples(np.stack([rgb, rgb])))) == 2


@pytest.mark.parametrize("container", [list, iter])
@pytest.mark.parametrize("count", [1, 3])
def test_as_samples_refuses_a_wrong_number_of_maps(container, count):
    with pytest.raises(ValueError, match="saliency_maps has"):
        list(as_samples(container(["a", "b"]), container(["m"] * count)))


@pytest.mark.parametrize(
    "arguments", [{}, {"boxes": [[5, 5, 2, 9]]}, {"boxes": [[0, 0, 1, 1]], "labels": ["a", "b"]}]
)
def test_bad_regions(arguments):
    with pytest.raises(ValueError, match="boxes"):
        Regions(**arguments)


def test_a_crop_is_cut_once_from_the_upright_picture(rgb, tmp_path):
    exif = Image.Exif()
    exif[274] = 6
    Image.fromarray(np.rot90(rgb)).save(path := tmp_path / "a.png", exif=exif)
    for form in (path, path.read_bytes(), rgb, Image.fromarray(rgb), load_picture(rgb)):
        sample = Sample(form, crop=(2.5, 3, 9.2, 40))
        picture = load_picture(sample, max_pixels=1)
        np.testing.assert_array_equal(picture.pixels, rgb[3:, 2:10])
        assert picture.shape == (9, 8)
        decoded = replace(sample, image=picture)
        assert load_picture(decoded) is picture
        assert decoded.name == sample.name == f"{Sample(form).name} [2.5, 3, 9.2, 40]"


def test_a_small_crop_of_a_large_photograph_keeps_its_detail(tmp_path):
    Image.linear_gradient("L").resize((2400, 1800)).save(path := tmp_path / "a.jpg")
    picture = load_picture(Sample(path, crop=(100, 200, 300, 350)), max_pixels=1000)
    np.testing.assert_array_equal(picture.pixels, load_picture(path).pixels[200:350, 100:300])


def test_crops_share_one_decoding_until_the_file_changes(rgb, tmp_path, monkeypatch):
    opened, really_open = [], Image.open
    monkeypatch.setattr(Image, "open", lambda file: opened.append(file) or really_open(file))
    for version, pixels in enumerate((rgb, 255 - rgb), 1):
        Image.fromarray(pixels).save(path := tmp_path / "a.bmp")
        time.sleep(0.1)
        for left in range(3):
            picture = load_picture(Sample(path, crop=(left, 0, 9, 9)))
            np.testing.assert_array_equal(picture.pixels, pixels[:9, left:9])
        assert len(opened) == version


def test_a_map_follows_the_crop(rgb):
    values, crop = rgb[..., 0] / np.float32(255), (2, 3, 10, 9)
    np.testing.assert_allclose(Supplied().map(Sample(rgb, values, crop=crop)), values[3:9, 2:10])
    drawn = Supplied().map(
        Sample(np.zeros((200, 300)), Fixations([[120, 70]]), crop=(100, 40, 200, 90))
    )
    assert np.unravel_index(drawn.argmax(), drawn.shape) == (30, 20)


def test_bad_crops(rgb):
    for crop in ((1, 2, 3), (5, 0, 5, 9), (0, 0, np.nan, 9), 7):
        with pytest.raises(ValueError, match="crop must be"):
            Sample(rgb, crop=crop)
    with pytest.raises(ImageError, match="outside its 20 x 12 pixels"):
        load_picture(Sample(rgb, crop=(20, 0, 30, 9)))
    with pytest.raises(ValueError, match="crop or regions"):
        Sample(rgb, regions=Regions([[0, 0, 2, 2]]), crop=(0, 0, 9, 9))


def test_the_digest_follows_the_image_alone(rgb, tmp_path):
    Image.fromarray(rgb).save(path := tmp_path / "a.png")
    for form in (
        path,
        path.read_bytes(),
        Sample(str(path), rgb, features={"a": 1}, classes=("a",)),
    ):
        assert content_digest(form) == hashlib.sha256(path.read_bytes()).digest()
    for form in (np.asfortranarray(rgb), Image.fromarray(rgb), load_picture(rgb)):
        assert content_digest(form) == content_digest(rgb)
    different = [
        rgb,
        rgb[::-1],
        rgb.reshape(20, 12, 3),
        rgb.view(np.int8),
        Sample(rgb, channel_order="bgr"),
    ]
    different += [Sample(form, crop=(0, 0, right, 9)) for form in (rgb, path) for right in (8, 9)]
    assert len(set(map(content_digest, different))) == len(different)


def test_paths_and_suffixes(rgb, tmp_path):
    assert image_path(Sample(str(tmp_path), crop=(0, 0, 1, 1))) == tmp_path
    assert image_path(rgb) is image_path(b"a") is None
    assert image_suffixes() - set(Image.registered_extensions()) <= {
        ".avif",
        ".btf",
        ".heic",
        ".heif",
        ".hif",
    }
