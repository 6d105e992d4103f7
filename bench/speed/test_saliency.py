"""Saliency maps, what weights add to encoding and prediction, and reading images and models."""

import pickle

import numpy as np
import pytest
from PIL import Image

import pinfast
from bench.experiments.protocols import voc_split
from bench.speed.peers import opencv_fine_grained, opencv_means
from bench.speed.workloads import fisher_encoder
from pinfast import Categorizer, presets, saliency
from pinfast._utils.registry import saveable
from pinfast.descriptors import ORH
from pinfast.encoding import ImageEncoder
from pinfast.images import Reading, Sample, load_picture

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


@pytest.mark.parametrize("kind", [saliency.Supplied(), saliency.CenteredGaussian()], ids=repr)
def test_patch_weights(race, photo, kind):
    saliency_map = saliency.CenteredGaussian().map(photo)
    sample = Sample(load_picture(photo), saliency_map)
    race(
        f"{kind}: weights of {len(BOXES):,} patches, 500x375",
        lambda: kind.weights(sample, BOXES),
        {"OpenCV integral image + NumPy": lambda: opencv_means(saliency_map, BOXES)},
        rounds=50,
    )


@pytest.mark.parametrize("kind", [saliency.Supplied(), saliency.CenteredGaussian()], ids=repr)
def test_encoding_under_a_map(race, data, photo, kind):
    plain, weighted = ImageEncoder(), ImageEncoder(saliency=kind)
    for source in plain, weighted:
        source.extractor_, source.encoder_ = ORH(), fisher_encoder(data)
        source.reading_ = Reading()
    sample = Sample(photo, saliency.CenteredGaussian().map(photo))
    race(
        f"{kind}: file to Fisher vector",
        lambda: weighted.encode(sample),
        {"pinfast without weights": lambda: plain.encode(sample)},
        targets={"pinfast without weights": 1 / 1.1},
        rounds=30,
    )


def test_class_dependent_vectors(race, data, photo):
    encoder, patches = fisher_encoder(data), ORH().extract(photo)
    weights = np.random.default_rng(0).random((len(patches), 20), np.float32)
    one = weights[:, 0].copy()
    race(
        f"20 Fisher vectors of {len(patches):,} descriptors",
        lambda: encoder.encode(patches, weights),
        {"pinfast, one vector": lambda: encoder.encode(patches, one)},
        targets={"pinfast, one vector": 1 / 4},
        rounds=15,
    )


class SharedSource(ImageEncoder):
    """Learns its vocabulary once for all the models that are timed."""

    def __sklearn_clone__(self):
        return self

    def fit(self, images, y=None, progress=None):
        return self if hasattr(self, "encoder_") else super().fit(images)


@pytest.fixture(scope="module", params=["pinview", "balanced"])
def trained(request, data):
    """The preset's name, its model without a map, a function that trains one with, and images."""
    training, test = voc_split(data / "voc2007")
    rows = np.unique([np.flatnonzero(column == 1)[:5] for column in training.y.T])
    sources = {
        name: SharedSource(source.extractor, source.encoder)
        for name, source in presets.preset(request.param)["sources"].items()
    }

    def train(kind):
        settings = {"sources": sources, "saliency": kind, "n_folds": 2, "random_state": 0}
        model = Categorizer.from_preset(request.param, **settings)
        return model.fit([training.samples[row] for row in rows], training.y[rows])

    return request.param, train(None), train, test.paths[:8]


LEARNED = {
    "Objectness beside no weights": [None, saliency.Objectness()],
    "PatchProbability": saliency.PatchProbability(),
    "NearestNeighbors": saliency.NearestNeighbors(),
    "TreeSOM": saliency.TreeSOM(),
}


@pytest.mark.parametrize("name", LEARNED)
def test_prediction_under_a_learned_map(race, trained, name):
    preset, plain, train, paths = trained
    model = train(LEARNED[name])
    race(
        f"{name}: predict {len(paths)} files, {preset}",
        lambda: model.predict(paths),
        {"pinfast without a map": lambda: plain.predict(paths)},
        targets={"pinfast without a map": 1 / 2},
        rounds=3,
    )


@pytest.mark.parametrize("size", [(500, 375), (2000, 1500)], ids=str)
def test_itti_koch(race, photo, size):
    pixels = np.asarray(Image.fromarray(load_picture(photo).pixels).resize(size))
    race(
        f"Itti-Koch, {size[0]}x{size[1]}",
        lambda: saliency.IttiKoch().map(pixels),
        {"OpenCV fine-grained": lambda: opencv_fine_grained(pixels)},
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
    model = saveable("bench.Weights", "values")(type("Weights", (), {}))()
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
