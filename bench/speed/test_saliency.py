"""Saliency maps, patch weights, and the reading of images and models."""

import pickle

import numpy as np
import pytest
from PIL import Image

import pinfast
from pinfast import saliency
from pinfast.images import Sample, load_picture
from pinfast.registry import saveable

# About 20,000 patches of five sizes on a 500x375 image.
BOXES = np.array(
    [
        (x, y, x + side, y + side)
        for side in 24 * 2 ** (np.arange(5) / 2)
        for y in np.arange(0, 375 - side, side / 6)
        for x in np.arange(0, 500 - side, side / 6)
    ],
    np.float32,
)


@pytest.fixture(scope="module")
def photo(data):
    paths = sorted((data / "voc2007/JPEGImages").iterdir())
    return next(path for path in paths if load_picture(path).shape == (375, 500))


def opencv_means(saliency_map):
    import cv2

    sums = cv2.integral(saliency_map, sdepth=cv2.CV_64F)
    x0, y0, x1, y1 = BOXES.astype(np.intp).T
    return (sums[y1, x1] - sums[y0, x1] - sums[y1, x0] + sums[y0, x0]) / ((x1 - x0) * (y1 - y0))


@pytest.mark.parametrize("kind", [saliency.Supplied(), saliency.CenteredGaussian()], ids=repr)
def test_patch_weights(race, photo, kind):
    saliency_map = saliency.CenteredGaussian().map(photo)
    sample = Sample(load_picture(photo), saliency_map)
    race(
        f"{kind}: weights of {len(BOXES):,} patches, 500x375",
        lambda: kind.weights(sample, BOXES),
        {"OpenCV integral image + NumPy": lambda: opencv_means(saliency_map)},
        rounds=50,
    )


@pytest.mark.parametrize("size", [(500, 375), (150, 97), (2000, 1500)], ids=str)
def test_itti_koch(race, photo, size):
    pixels = np.asarray(Image.fromarray(load_picture(photo).pixels).resize(size))

    def fine_grained():
        import cv2

        cv2.setNumThreads(1)
        cv2.saliency.StaticSaliencyFineGrained_create().computeSaliency(pixels)

    race(
        f"Itti-Koch, {size[0]}x{size[1]}",
        lambda: saliency.IttiKoch().map(pixels),
        {"OpenCV fine-grained": fine_grained},
        targets={"OpenCV fine-grained": 1},
    )


def test_load_picture(race, photo):
    race(
        "JPEG to upright pixels, 500x375",
        lambda: load_picture(photo),
        {"Pillow, decoding alone": lambda: Image.open(photo).load()},
        rounds=50,
    )


def test_load_model(race, tmp_path):
    model = saveable(type("Weights", (), {"__module__": "pinfast.bench"}))()
    model.values = np.random.default_rng(0).random(15_000_000, np.float32)
    pinfast.save(model, tmp_path / "model")
    (tmp_path / "pickle").write_bytes(pickle.dumps(model.values))
    race(
        "Load and verify a 60 MB model",
        lambda: pinfast.load(tmp_path / "model"),
        {"pickle, unverified": lambda: pickle.loads((tmp_path / "pickle").read_bytes())},
    )
    for path in tmp_path.iterdir():
        path.unlink()
