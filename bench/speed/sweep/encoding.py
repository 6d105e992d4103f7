"""pinfast.encoding and pinfast.descriptors, on descriptors of photographs."""

import functools
from functools import partial

import numpy as np
from PIL import Image
from sklearn.cluster import KMeans
from sklearn.mixture import GaussianMixture

from bench.speed import workloads
from bench.speed.peers import faiss_llc, spams_codes, vlfeat_vlad
from bench.speed.sweep.inputs import IMAGE_SHAPES, paths, photograph
from bench.speed.sweep.jobs import Race, job
from bench.speed.test_encoding import numpy_fisher
from pinfast import descriptors, encoding, saliency
from pinfast.images import Sample

K, ITERATIONS = 100, 5
SET_SHAPES = [(2000, 37), (20_000, 37), (1000, 768)]
FIT_SHAPES = [(3000, 37), (30_000, 37), (2000, 768)]


@functools.cache
def unit_descriptors(count, width, seed=0):
    """ORH descriptors, cut short or joined with their neighbours, and scaled to unit length."""
    rows = np.vstack([descriptors.ORH().extract(path).descriptors for path in paths(4)])
    joined = rows[:72_000].reshape(-1, 128 * -(-width // 128))[:, :width]
    X = np.random.default_rng(seed).permutation(joined[joined.any(axis=1)])[:count]
    return X / np.linalg.norm(X, axis=1, keepdims=True)


def encoder(kind):
    return kind(K, None, pyramid=None, max_iter=ITERATIONS, random_state=0)


@functools.cache
def fitted(kind, width):
    return encoder(kind).fit([unit_descriptors(3000, width, seed=1)])


def sklearn_mixture(X):
    return GaussianMixture(
        K, covariance_type="diag", max_iter=ITERATIONS, tol=0, reg_covar=1e-5, random_state=0
    ).fit(X)


@job(FIT_SHAPES, encoding.DiagonalGMM)
def vocabularies(rows, features):
    X = unit_descriptors(rows, features)

    def vlfeat_mixture():
        from cyvlfeat.gmm import gmm

        return gmm(X, K, ITERATIONS, init_mode="kmeans")

    def faiss_words():
        import faiss

        return faiss.Kmeans(
            features, K, niter=ITERATIONS, min_points_per_centroid=1, max_points_per_centroid=500
        ).train(X)

    def spams_atoms():
        import spams

        return spams.trainDL(
            X.T, K=K, lambda1=0.15, iter=-(-ITERATIONS * rows // 512), numThreads=1, verbose=False
        )

    mixtures = {"scikit-learn": partial(sklearn_mixture, X), "VLFeat": vlfeat_mixture}
    words = {
        "Faiss, random start": faiss_words,
        "scikit-learn": partial(KMeans(K, max_iter=ITERATIONS).fit, X),
    }
    gmm = encoding.DiagonalGMM(K, ITERATIONS, tol=0, random_state=0)
    yield Race("DiagonalGMM.fit", partial(gmm.fit, X), mixtures)
    for kind, peers in [
        (encoding.FisherEncoder, {}),  # the mixture above
        (encoding.BagOfWordsEncoder, words),
        (encoding.VLADEncoder, words),
        (encoding.LLCEncoder, words),
        (encoding.SparseCodingEncoder, {"SPAMS": spams_atoms}),
    ]:
        yield Race(f"{kind.__name__}.fit", partial(encoder(kind).fit, [X]), peers)
    yield Race("MeanEncoder.fit, with PCA", partial(encoding.MeanEncoder(16).fit, [X]))


@functools.cache
def sklearn_fitted(width):
    return sklearn_mixture(unit_descriptors(3000, width, seed=1))


@job(SET_SHAPES, encoding.fisher_vector, encoding.FisherEncoder)
def mixtures(rows, features):
    X, model = unit_descriptors(rows, features), fitted(encoding.FisherEncoder, features)
    gmm, theirs = model.gmm_, sklearn_fitted(features)
    for method in ("predict", "predict_proba", "score"):
        peers = {"scikit-learn": partial(getattr(theirs, method), X)}
        yield Race(f"DiagonalGMM.{method}", partial(getattr(gmm, method), X), peers)
    peers = {
        "VLFeat": partial(workloads.vlfeat_fisher, X, gmm),
        "NumPy": partial(numpy_fisher, X, gmm),
    }
    yield Race("fisher_vector", partial(encoding.fisher_vector, X, gmm), peers)
    yield Race("FisherEncoder.encode", partial(model.encode, X), peers)
    yield Race("FisherEncoder.transform of 1", partial(model.transform, [X]), peers)


@job(
    SET_SHAPES,
    encoding.BagOfWordsEncoder,
    encoding.VLADEncoder,
    encoding.LLCEncoder,
    encoding.SparseCodingEncoder,
    encoding.MeanEncoder,
    encoding.MaxEncoder,
)
def codebooks(rows, features):
    X = unit_descriptors(rows, features)

    def histogram(words):
        import faiss

        return np.sqrt(np.bincount(faiss.knn(X, words, 1)[1][:, 0], minlength=K) / rows)

    def llc(words):
        vector = np.zeros(K, np.float32)
        np.maximum.at(vector, *map(np.ravel, faiss_llc(X, words)))
        return vector

    def mean():
        vector = np.asarray_chkfinite(X).mean(axis=0)
        return vector / np.linalg.norm(vector)

    for kind, name, peer in [
        (encoding.BagOfWordsEncoder, "Faiss", histogram),
        (encoding.VLADEncoder, "VLFeat", partial(vlfeat_vlad, X)),
        (encoding.LLCEncoder, "Faiss", llc),
        (encoding.SparseCodingEncoder, "SPAMS", partial(spams_codes, X)),
    ]:
        model = fitted(kind, features)
        yield Race(
            f"{kind.__name__}.encode", partial(model.encode, X), {name: partial(peer, model.words_)}
        )
    model = encoding.MeanEncoder().fit([X])
    yield Race("MeanEncoder.encode", partial(model.encode, X), {"NumPy, checked": mean})
    yield Race("MaxEncoder.encode", partial(encoding.MaxEncoder().fit([X]).encode, X))


@job(SET_SHAPES, descriptors.Patches, descriptors.as_patches, descriptors.Precomputed)
def sets(rows, features):
    X = unit_descriptors(rows, features)
    yield Race("Patches", partial(descriptors.Patches, X))
    yield Race("as_patches", partial(descriptors.as_patches, X, "X"))
    yield Race("Precomputed.extract", partial(descriptors.Precomputed().extract, X))


@job(
    IMAGE_SHAPES,
    descriptors.ORH,
    descriptors.COL,
    descriptors.decoded,
    descriptors.describe,
    encoding.ImageEncoder,
    encoding.weigh,
)
def images(wide, high):
    pixels, orh = photograph(wide, high), descriptors.ORH()
    sample, boxes = Sample(pixels), orh.stream(pixels).boxes
    peers = {"VLFeat": partial(workloads.vlfeat_sift, Image.fromarray(pixels))}
    yield Race("ORH.extract", partial(orh.extract, pixels), peers)
    yield Race("COL.extract", partial(descriptors.COL().extract, pixels))
    yield Race("decoded", partial(descriptors.decoded, pixels, [orh]))
    yield Race("describe", partial(descriptors.describe, orh, sample))
    yield Race("weigh", partial(encoding.weigh, saliency.CenteredGaussian(), sample, boxes))
    model = encoding.ImageEncoder(
        orh, encoding.FisherEncoder(K, 37, max_iter=ITERATIONS), random_state=0
    )
    yield Race(
        "ImageEncoder.fit on 4",
        partial(model.fit, [pixels, pixels[::-1], pixels[:, ::-1], pixels[::-1, ::-1]]),
    )
    yield Race("ImageEncoder.transform of 1", partial(model.transform, [pixels]))


@job(IMAGE_SHAPES, descriptors.NeuralPatches)
def neural(wide, high):
    """test_neural.py races the presets against other runtimes."""
    pixels = photograph(wide, high)
    yield Race("NeuralPatches.extract", partial(descriptors.NeuralPatches().extract, pixels))
