import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

from pinfast.categorizer import Features
from pinfast.images import Regions, Sample
from pinfast.saliency import SoftBoxes
from tests.categorizer.scenes import small_model


@pytest.fixture
def encoded(monkeypatch):
    """The samples that have been encoded."""
    samples, encode = [], Features.encode
    monkeypatch.setattr(Features, "encode", lambda *args: samples.append(args[1]) or encode(*args))
    return samples


def test_the_cache_changes_no_bit(model, training, tmp_path):
    for _ in range(2):
        cached = small_model(cache_dir=tmp_path).fit(*training)
        assert_array_equal(cached.out_of_fold_.fused, model.out_of_fold_.fused)
    assert len(list(tmp_path.iterdir())) == 1


def test_moved_and_relabelled_files_are_not_encoded_again(training, tmp_path, encoded):
    images, y = training
    paths = [tmp_path / f"{index}.png" for index in range(len(y))]
    for image, path in zip(images, paths, strict=True):
        Image.fromarray((image * 255).astype(np.uint8)).save(path)
    small_model(cache_dir=tmp_path / "cache").fit(paths, y)
    moved = [path.rename(path.with_stem(f"moved {path.stem}")) for path in reversed(paths)]
    encoded.clear()
    model = small_model(cache_dir=tmp_path / "cache").fit(moved, y[::-1] == "green")
    assert encoded == []
    assert model.score(moved, y[::-1] == "green") == 1


@pytest.mark.parametrize("change", ["image", "setting", "seed", "map", "function"])
def test_any_other_change_is_encoded(change, training, tmp_path, encoded):
    images, y = training
    own = {"saliency": lambda sample, boxes: boxes[:, 2]} if change == "function" else {}
    maps = [np.ones((2, 2))] * len(y) if change == "map" else None
    small_model(cache_dir=tmp_path, **own).fit(images, y, maps)
    settings = {"setting": {"mirror": True}, "seed": {"random_state": 1}}.get(change, own)
    images = [images[0] / 2, *images[1:]] if change == "image" else images
    encoded.clear()
    small_model(cache_dir=tmp_path, **settings).fit(images, y, maps and [np.eye(2), *maps[1:]])
    assert len(encoded) == len(y)


def test_a_failed_fit_leaves_no_entry(training, tmp_path):
    def interrupt(stage, done, total):
        if (stage, done) == ("encoding", 20):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        small_model(cache_dir=tmp_path).fit(*training, progress=interrupt)
    assert list(tmp_path.iterdir()) == []


def test_moved_boxes_are_encoded_again(training, tmp_path, encoded):
    images, y = training
    for box in ([0, 0, 10, 10], [30, 30, 40, 40]):
        samples = [Sample(image, regions=Regions([box])) for image in images]
        small_model(cache_dir=tmp_path, saliency=SoftBoxes()).fit(samples, y)
    assert len(encoded) == 2 * len(y)
