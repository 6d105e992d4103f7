"""pinfast.saliency."""

import functools
from functools import partial

import numpy as np

from bench.speed.peers import opencv_fine_grained, opencv_means
from bench.speed.sweep.inputs import IMAGE_SHAPES, paths, photograph
from bench.speed.sweep.jobs import Race, job
from pinfast import saliency
from pinfast.classifiers import KernelRidge
from pinfast.descriptors import ORH
from pinfast.encoding import FisherEncoder, ImageEncoder
from pinfast.images import Regions, Sample
from pinfast.labels import read_labels


def objects(width, height):
    return np.array([[0.1, 0.2, 0.5, 0.9], [0.4, 0.1, 0.8, 0.6], [0, 0, 0.2, 0.3]]) * (
        width,
        height,
        width,
        height,
    )


def opencv_gaussian(width, height):
    import cv2

    down, across = (cv2.getGaussianKernel(side, 0.3 * side, cv2.CV_32F) for side in (height, width))
    return down / down.max() * (across / across.max()).T


def numpy_boxes(boxes, width, height):
    def profile(size, start, end):
        return np.exp(
            -2 * ((np.arange(size, dtype=np.float32) - (start + end) / 2) / (end - start)) ** 2
        )

    maps = (
        np.outer(profile(height, y0, y1), profile(width, x0, x1))
        for x0, y0, x1, y1 in boxes.tolist()
    )
    return functools.reduce(np.maximum, maps)


def numpy_fixations(xy, width, height):
    across, down = (
        np.exp(
            -0.5 * np.minimum((np.arange(side) - centres[:, None]) / (0.08 * height), 8) ** 2
        ).astype(np.float32)
        for side, centres in zip((width, height), xy.T, strict=True)
    )
    return down.T @ across


@job(
    IMAGE_SHAPES,
    saliency.Uniform,
    saliency.CenteredGaussian,
    saliency.SoftBoxes,
    saliency.IttiKoch,
    saliency.Supplied,
    saliency.from_boxes,
    saliency.from_fixations,
    saliency.supplied_map,
    saliency.region_mask,
)
def maps(wide, high):
    pixels, boxes, shape = photograph(wide, high), objects(wide, high), (high, wide)
    xy = np.random.default_rng(0).random((100, 2)) * (wide, high)
    drawn = saliency.from_boxes(boxes, shape)
    sample, masked = (
        Sample(pixels, drawn, Regions(boxes)),
        Sample(pixels, regions=Regions(mask=drawn > 0.5)),
    )
    soft = {"NumPy": partial(numpy_boxes, boxes, wide, high)}
    yield Race("from_boxes of 3", partial(saliency.from_boxes, boxes, shape), soft)
    peers = {"NumPy": partial(numpy_fixations, xy, wide, high)}
    yield Race("from_fixations of 100", partial(saliency.from_fixations, xy, shape), peers)
    yield Race("supplied_map", partial(saliency.supplied_map, sample))
    yield Race("region_mask", partial(saliency.region_mask, masked))
    for kind, peers in [
        (saliency.Uniform(), {}),
        (saliency.Supplied(), {}),
        (saliency.SoftBoxes(), soft),
        (saliency.CenteredGaussian(), {"OpenCV": partial(opencv_gaussian, wide, high)}),
        (saliency.IttiKoch(), {"OpenCV fine-grained": partial(opencv_fine_grained, pixels)}),
    ]:
        yield Race(f"{type(kind).__name__}.map", partial(kind.map, sample), peers)


@job(IMAGE_SHAPES, saliency.patch_weights)
def weights(wide, high):
    pixels = photograph(wide, high)
    boxes, drawn = ORH().stream(pixels).boxes, saliency.CenteredGaussian().map(pixels)
    peers = {"OpenCV integral image": partial(opencv_means, drawn, boxes)}
    yield Race("patch_weights", partial(saliency.patch_weights, drawn, boxes), peers)
    yield Race(
        "CenteredGaussian.weights",
        partial(saliency.CenteredGaussian().weights, pixels, boxes),
        peers,
    )
    yield Race("patch_weights(max)", partial(saliency.patch_weights, drawn, boxes, "max"))


LEARNED = (
    saliency.PatchProbability,
    saliency.Objectness,
    saliency.NearestNeighbors,
    saliency.TreeSOM,
)


@functools.cache
def source():
    encoder = FisherEncoder(100, 37, max_iter=5)
    return ImageEncoder(ORH(32, 16), encoder, random_state=0).fit(paths(20))


def learn(kind, images, classes):
    """On a fitted source, as within a `Categorizer`."""
    regions = Regions(objects(500, 375))
    samples = [Sample(paths(20)[i % 20], regions=regions) for i in range(images)]
    model = kind(random_state=0)
    model.cross_fit(model.teacher(samples, read_labels(np.arange(images) % classes)), [source()])
    return model


@job(IMAGE_SHAPES, saliency.patch_shares)
def shares(wide, high):
    encoder = source().encoder_
    classifier = KernelRidge(1).fit(source().transform(paths(20)), np.arange(20) % 2)
    patches = ORH().extract(photograph(wide, high))
    given = encoder, encoder.assign(patches), np.ones(len(patches)), classifier, [0, 1]
    yield Race("patch_shares", partial(saliency.patch_shares, *given))


@job([(20, 2), (200, 2), (100, 100)], *LEARNED)
def learning(images, classes):
    source()
    for kind in LEARNED:
        yield Race(f"{kind.__name__}.fit", partial(learn, kind, images, classes))


@job(IMAGE_SHAPES)
def learned_maps(wide, high):
    for kind in LEARNED:
        model = learn(kind, 10, 2)
        yield Race(f"{kind.__name__}.map", partial(model.map, photograph(wide, high)))
