"""Real inputs for the speed suite: random descriptors would have quite different posteriors."""

import functools

import numpy as np
from PIL import Image

from pinfast import Categorizer
from pinfast.descriptors import ORH
from pinfast.encoding import FisherEncoder

PATCH, STEP, SCALES = 24, 4, 5


@functools.cache
def photographs(data, count):
    """The first VOC photographs of 500 x 375 pixels."""
    paths = []
    for path in sorted((data / "voc2007" / "JPEGImages").iterdir()):
        with Image.open(path) as image:
            if image.size == (500, 375):
                paths.append(path)
        if len(paths) == count:
            break
    return paths


@functools.cache
def fisher_encoder(data, n_components=256, pca_dim=64):
    sets = (ORH().stream(path) for path in photographs(data, 60))
    return FisherEncoder(n_components, pca_dim, random_state=0).fit(sets)


def projected(data, paths, n_components=256, pca_dim=64):
    """The photographs' ORH descriptors after the encoder's PCA, in their natural order."""
    encoder = fisher_encoder(data, n_components, pca_dim)
    return np.vstack(
        [(ORH().extract(p).descriptors - encoder.mean_) @ encoder.axes_ for p in paths]
    )


@functools.cache
def descriptor_sample(data, count):
    """``count`` x 64 descriptors, drawn at random from 60 photographs."""
    descriptors = projected(data, photographs(data, 60))
    return descriptors[np.random.default_rng(0).choice(len(descriptors), count, replace=False)]


def vlfeat_sift(image):
    """VLFeat's fast dense SIFT of a Pillow image at every scale, as a user would call it."""
    from cyvlfeat.sift import dsift

    grey, parts = image.convert("L"), []
    for scale in range(SCALES):
        size = [round(side / 2 ** (scale / 2)) for side in image.size]
        level = np.asarray(grey.resize(size, Image.Resampling.BILINEAR), np.float32)
        parts.append(dsift(level, STEP, PATCH // 4, fast=True, float_descriptors=True)[1])
    return np.vstack(parts)


def vlfeat_fisher(X, gmm):
    from cyvlfeat.fisher import fisher

    weights, means, variances = (part.astype(np.float32) for part in gmm.gaussians())
    return fisher(X, means, variances, weights, improved=True)


def vlfeat_chain(paths, encoder):
    """From files to ORH Fisher vectors by Pillow, VLFeat and the encoder's PCA."""
    for path in paths:
        with Image.open(path) as image:
            descriptors = vlfeat_sift(image)
        # cyvlfeat scales its descriptors to a length of 512.
        X = descriptors @ (encoder.axes_ / 512) - encoder.mean_ @ encoder.axes_
        vlfeat_fisher(X, encoder.gmm_)


@functools.cache
def trained_preset(data, name):
    """A model with full-size vocabularies, which therefore predicts at the usual cost."""
    model = Categorizer.from_preset(name, random_state=0)
    return model.fit(photographs(data, 60), np.arange(60) % 20)
