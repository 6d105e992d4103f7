import signal
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

from pinfast.categorizer import Features, _training_set
from pinfast.images import Regions, Sample
from pinfast.saliency import SoftBoxes
from tests.categorizer.scenes import small_model


def entries(folder):
    return sorted(folder.rglob("*.pinfast"))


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
    assert len(entries(tmp_path)) == len(training[1]) + 2


def test_known_images_are_not_decoded_again(training, tmp_path, monkeypatch):
    (images, y), errors = training, []
    small_model(cache_dir=tmp_path).fit(images[1:], y[1:])
    checked, check = [], _training_set._check_image
    monkeypatch.setattr(
        _training_set, "_check_image", lambda *args: checked.append(args) or check(*args)
    )
    model = small_model(cache_dir=tmp_path)
    model.fit([b"no image", *images], [y[0], *y], on_error=lambda *pair: errors.append(pair))
    assert (len(checked), len(errors)) == (2, 1)
    assert_array_equal(model.out_of_fold_.rows, np.arange(len(y)) + 1)
    assert_array_equal(model.out_of_fold_.labels, y)
    statistics = [
        own.out_of_fold_.evidence[:, -5:] for own in (model, small_model().fit(images, y))
    ]
    assert_array_equal(*statistics)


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
    assert len(encoded) == (1 if change == "map" else len(y))  # a map has no part in a vocabulary


def test_finished_work_outlasts_a_failed_fit(model, training, tmp_path, encoded):
    def interrupt(stage, done, total):
        if (stage, done) == ("encoding", 20):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        small_model(cache_dir=tmp_path, n_jobs=1).fit(*training, progress=interrupt)
    encoded.clear()
    resumed = small_model(cache_dir=tmp_path).fit(*training)
    assert len(encoded) == len(training[1]) - 20
    assert_array_equal(resumed.out_of_fold_.fused, model.out_of_fold_.fused)


DAMAGE = {
    "zeroed": lambda content: bytes(len(content)),
    "end zeroed": lambda content: content[:-16] + bytes(16),
    "cut short": lambda content: content[: len(content) // 2],
    "emptied": lambda content: b"",
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_damaged_entries_are_made_again(damage, model, training, tmp_path, encoded):
    small_model(cache_dir=tmp_path).fit(*training)
    for path in entries(tmp_path):
        path.write_bytes(DAMAGE[damage](path.read_bytes()))
    rebuilt = small_model(cache_dir=tmp_path).fit(*training)
    assert_array_equal(rebuilt.out_of_fold_.fused, model.out_of_fold_.fused)
    encoded.clear()
    small_model(cache_dir=tmp_path).fit(*training)
    assert encoded == []


KILLED_WHILE_WRITING = """
import os, pathlib, signal, sys
from tests.categorizer.scenes import scenes, small_model
pathlib.Path.replace = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
small_model(cache_dir=sys.argv[1]).fit(*scenes(9, seed=5))
"""


def test_drafts_of_a_killed_fit_are_removed(training, tmp_path, pytestconfig):
    command = [sys.executable, "-c", KILLED_WHILE_WRITING, tmp_path]
    assert subprocess.run(command, cwd=pytestconfig.rootpath).returncode == -signal.SIGKILL
    assert list(tmp_path.rglob(".*"))
    small_model(cache_dir=tmp_path).fit(*training)
    assert not list(tmp_path.rglob(".*"))


@pytest.mark.parametrize("seed", [0, None])
def test_one_more_image_adds_one_entry(training, unseen, tmp_path, encoded, seed):
    images, y = training
    small_model(cache_dir=tmp_path, random_state=seed).fit(images, y)
    before = entries(tmp_path)
    encoded.clear()
    small_model(cache_dir=tmp_path, random_state=seed).fit([*images, unseen[0][0]], [*y, y[0]])
    assert len(encoded) == 1
    assert len(entries(tmp_path)) == len(before) + 1


def test_a_warm_start_encodes_only_what_is_new(training, unseen, tmp_path, encoded):
    images, y = training
    model = small_model(cache_dir=tmp_path, warm_start=True).fit(images, y)
    first = dict(model.sources_)
    encoded.clear()
    model.fit(images[15:] + unseen[0], [*y[15:], *unseen[1]])
    assert len(encoded) == len(unseen[0])
    assert model.sources_ == first
    model.set_params(sources__col__encoder__n_components=2).fit(images, y)
    assert model.sources_["orh"] is first["orh"]
    assert len(model.sources_["col"].encoder_.gmm_.means_) == 2


def test_moved_boxes_are_encoded_again(training, tmp_path, encoded):
    images, y = training
    for box in ([0, 0, 10, 10], [30, 30, 40, 40]):
        samples = [Sample(image, regions=Regions([box])) for image in images]
        small_model(cache_dir=tmp_path, saliency=SoftBoxes()).fit(samples, y)
    assert len(encoded) == 2 * len(y)
