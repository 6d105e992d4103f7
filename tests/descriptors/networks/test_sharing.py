"""One pass per image, and networks among threads and processes."""

import gc
import os
import pickle
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from pinfast import Categorizer, cluster
from pinfast.descriptors import NeuralPatches, remembering_tokens
from pinfast.descriptors._networks import _passes
from pinfast.encoding import ImageEncoder, MeanEncoder
from pinfast.images import load_picture
from tests.categorizer.scenes import scenes
from tests.descriptors.networks.builders import categorizer

pytest.importorskip("onnx")


def test_sources_share_a_pass_and_only_the_latest_pictures_keep_their_layers(own, photo, passes):
    picture = load_picture(photo)
    NeuralPatches(own).extract(picture).descriptors[:] = 0
    NeuralPatches(own, layer="peak").extract(picture)
    assert NeuralPatches(own).extract(picture).descriptors.any()
    assert len(passes) == 1
    assert len(NeuralPatches(own, size=32).extract(picture)) == 16
    NeuralPatches(own, n_jobs=1).transform(others := [load_picture(photo) for _ in range(2)])
    assert list(_passes._LATEST.passes) == others
    del others
    gc.collect()
    assert not _passes._LATEST.passes


@pytest.mark.parametrize("mirror", [False, True])
def test_training_and_predicting_make_one_pass_per_view(tiny, passes, mirror):
    images, y = scenes(42, seed=0)  # the vocabularies of fewer learn from altered copies
    model = categorizer(tiny, mirror=mirror, n_jobs=1).fit(images, y)
    assert len(passes) == 42 * (1 + mirror)
    assert not _passes._MEMORIES
    expected = model.decision_function(images)
    passes.clear()
    scores = model.set_params(n_jobs=4).decision_function(images)
    assert passes == [1] * 42 * (1 + mirror)
    assert_array_equal(scores, expected)


def test_remembered_tokens_are_bounded_and_follow_the_pixels(tiny, photo, passes, monkeypatch):
    monkeypatch.setattr(_passes, "_MEMORY_BYTES", 2 * 17 * 16 * 4)  # two images
    extractor, pixels = NeuralPatches(tiny, size=32), photo.copy()
    with remembering_tokens():
        for level in (0, 1, 2) * 2:
            pixels[0, 0] = level
            extractor.extract(pixels)
    assert len(passes) == 4


def test_a_layer_that_was_not_announced_costs_one_more_pass(tiny, photo, passes):
    extractors = [NeuralPatches(tiny, layer=f"blocks.{index}", size=32) for index in (2, 0, 1)]
    with remembering_tokens(extractors[:2]):
        found = [extractor.extract(photo).descriptors for extractor in extractors * 2]
    assert len(passes) == 2
    assert_array_equal(
        found, [extractor.extract(photo).descriptors for extractor in extractors * 2]
    )


@pytest.mark.parametrize("precision", ["float32", "int8"])
def test_tokens_depend_on_neither_threads_nor_the_other_images(tiny, precision):
    images, _ = scenes(12, seed=0)
    extractor = NeuralPatches(tiny, size=96, precision=precision, n_jobs=1).fit()
    alone = [extractor.extract(image).descriptors for image in images]
    together = extractor.set_params(n_jobs=3).transform(images)
    assert_array_equal([patches.descriptors for patches in together], alone)
    with ThreadPoolExecutor(4) as pool:  # each call with three threads of the runtime
        assert_allclose(
            [p.descriptors for p in pool.map(extractor.extract, images)], alone, atol=1e-5
        )


def test_idle_threads_do_not_spin(own, photo):
    NeuralPatches(own, size=512, n_jobs=4).extract(photo)
    start = time.process_time()
    time.sleep(0.1)
    assert time.process_time() - start < 0.02


def test_pickles_hold_the_weights_and_share_them_again(own, photo):
    extractor = NeuralPatches(own).fit()
    expected = extractor.extract(photo).descriptors
    own.unlink()
    copy = pickle.loads(pickle.dumps(extractor))
    assert copy.network_ is extractor.network_
    assert_array_equal(copy.extract(photo).descriptors, expected)


@pytest.mark.filterwarnings("ignore")
def test_dask_workers_need_no_files(own):
    distributed = pytest.importorskip("distributed")
    images, _ = scenes(6, seed=0)
    source = ImageEncoder(NeuralPatches(own, size=32), MeanEncoder()).fit(images)
    expected = source.transform(images)
    own.unlink()
    settings = {"n_workers": 1, "processes": False, "dashboard_address": None}
    with distributed.Client(**settings) as client, cluster.using(client):
        assert_array_equal(source.transform(images), expected)


def run(script):
    environment = {**os.environ, "OMP_NUM_THREADS": "2"}
    subprocess.run([sys.executable, "-c", script], env=environment, check=True, timeout=300)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_works_and_ends_and_pytorch_is_never_imported(tiny):
    run(f"""
import os, signal, sys, numpy
from pinfast.descriptors import NeuralPatches
image = numpy.random.default_rng(0).random((96, 96))
extractor = NeuralPatches({str(tiny)!r}, n_jobs=3).fit()
expected = extractor.extract(image).descriptors
child = os.fork()
signal.alarm(120)
assert (extractor.extract(image).descriptors == expected).all()
assert not {{"torch", "transformers"}} & set(sys.modules)
assert child == 0 or os.waitpid(child, 0)[1] == 0
""")


@pytest.mark.parametrize("order", ["torch, pinfast.descriptors", "pinfast.descriptors, torch"])
def test_pytorch_may_be_imported_before_or_after(order):
    pytest.importorskip("torch")
    run(f"""
import {order}, numpy
image = numpy.random.default_rng(0).random((96, 96))
for _ in range(2):
    rows = torch.from_numpy(pinfast.descriptors.ORH(n_jobs=2).extract(image).descriptors)
    assert torch.allclose((rows @ rows.T).diagonal(), torch.tensor(1.0), atol=1e-3)
""")


@pytest.mark.parametrize("preset", ["neural-fast", "neural"])
def test_the_real_presets_learn_from_two_photographs_per_class(preset, data):
    classes = ["elephant", "laptop"]
    paths = np.array([sorted((data / "caltech101" / name).iterdir())[:5] for name in classes]).T
    model = Categorizer.from_preset(preset, random_state=0).fit(paths[:2].ravel(), classes * 2)
    assert model.predict(paths[2:].ravel()).tolist() == classes * 3
