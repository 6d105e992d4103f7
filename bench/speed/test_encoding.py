"""Descriptors, Fisher vectors, EM, and the whole way from a file to its vector."""

import copy
import multiprocessing
import warnings

import numpy as np
import pytest
from PIL import Image
from scipy.special import softmax
from sklearn.mixture import GaussianMixture

from bench.speed import workloads
from pinfast import _core
from pinfast.descriptors import COL, ORH
from pinfast.encoding import DiagonalGMM, ImageEncoder, fisher_vector
from pinfast.images import Reading

AVX512 = _core.isa.startswith("avx512")


@pytest.fixture(scope="module")
def unseen(data):
    """Photographs that the vocabulary was not learned from."""
    return workloads.photographs(data, 100)[60:]


def numpy_fisher(X, gmm):
    """Float32, 512 descriptors at a time: a product, a softmax and another product."""
    weights, means, variances = (part.astype(np.float32) for part in gmm.gaussians())
    packed = np.vstack([(means / variances).T, (-0.5 / variances).T])
    bias = np.log(weights) - 0.5 * (np.log(variances) + means**2 / variances).sum(axis=1)
    counts, sums = 0, 0
    for start in range(0, len(X), 512):
        block = X[start : start + 512]
        powers = np.hstack([block, block**2])
        logits = powers @ packed + bias
        # The clip keeps denormal numbers, which are slow, out of the second product.
        posteriors = softmax(np.maximum(logits, logits.max(axis=1, keepdims=True) - 50), axis=1)
        counts, sums = counts + posteriors.sum(axis=0)[:, None], sums + posteriors.T @ powers
    first, second = np.hsplit(sums, 2)
    blocks = [
        (first - counts * means) / np.sqrt(variances),
        ((second - 2 * first * means + counts * means**2) / variances - counts) / 2**0.5,
    ]
    vector = (blocks / np.sqrt(weights)[:, None]).ravel()
    return np.sign(vector) * np.sqrt(np.abs(vector) / np.abs(vector).sum())


def vlfeat_gmm(X, count):
    from cyvlfeat.gmm import gmm

    means, variances, weights, *_ = gmm(X, count)
    return DiagonalGMM.from_parameters(weights, means, variances)


def vlfeat_em(X, count, iterations, **start):
    from cyvlfeat.gmm.cygmm import cy_gmm  # the public wrapper fails on any given start

    cy_gmm(X, count, iterations, b"custom", 1, 0, covariance_bound=None, **start)


def sklearn_gmm(X, count, **options):
    with warnings.catch_warnings(action="ignore"):
        model = GaussianMixture(count, covariance_type="diag", random_state=0, **options).fit(X)
    return DiagonalGMM.from_parameters(model.weights_, model.means_, model.covariances_)


@pytest.mark.parametrize(("size", "target"), [((500, 375), 20), ((4000, 3000), 1)])
def test_orh(race, unseen, size, target):
    image = Image.open(unseen[0]).resize(size, Image.Resampling.BICUBIC)
    race(
        "ORH, {} x {}".format(*size),
        lambda: ORH().extract(image),
        {"VLFeat": lambda: workloads.vlfeat_sift(image)},
        targets={"VLFeat": target},
        rounds=2 if size[0] > 1000 else 15,
    )


def test_col(race, unseen):
    pixels = np.asarray(Image.open(unseen[0]))
    ours, peers = lambda: COL().extract(pixels), {"ORH": lambda: ORH().extract(pixels)}
    race("COL, 500 x 375", ours, peers, targets={"ORH": 1}, rounds=30)


@pytest.mark.parametrize(
    ("count", "components", "width", "targets"),
    [(20_000, 256, 64, (28 if AVX512 else 23, 3.5)), (200_000, 100, 37, (1, 1))],
)
def test_fisher_vector(race, data, unseen, count, components, width, targets):
    X = workloads.projected(data, unseen[: count // 19_000 + 1], components, width)[:count]
    gmm = workloads.fisher_encoder(data, components, width).gmm_
    peers = {
        "VLFeat": lambda: workloads.vlfeat_fisher(X, gmm),
        "NumPy": lambda: numpy_fisher(X, gmm),
    }
    assert np.linalg.norm(numpy_fisher(X, gmm) - fisher_vector(X, gmm)) < 0.05
    race(
        f"Fisher vector, {count:,} x {width}, K = {components}",
        lambda: fisher_vector(X, gmm),
        peers,
        targets=dict(zip(peers, targets, strict=True)),
        rounds=2 if count > 20_000 else 10,
        flops=4 * count * components * width,
    )


def test_fisher_vector_of_tokens(race, data, unseen):
    """Six neighbouring descriptors joined stand in for a network's 768-d tokens."""
    tokens = ORH().extract(unseen[0]).descriptors[:18_000].reshape(-1, 768)
    gmm, X = DiagonalGMM(32, 5, tol=0, random_state=0).fit(tokens), tokens[:256]
    peers = {
        "VLFeat": lambda: workloads.vlfeat_fisher(X, gmm),
        "NumPy": lambda: numpy_fisher(X, gmm),
    }
    race("Fisher vector, 256 x 768, K = 32", lambda: fisher_vector(X, gmm), peers, rounds=20)


def test_em_iterations(race, data):
    """Three at a time from one start, so that the peers' set-up weighs little."""
    X, start = workloads.descriptor_sample(data, 100_000), workloads.fisher_encoder(data).gmm_
    weights, means, variances = (part.astype(np.float32) for part in start.gaussians())
    given = {"init_priors": weights, "init_means": means, "init_covars": variances}
    peers = {
        "VLFeat": lambda: vlfeat_em(X, 256, 3, **given),
        "scikit-learn": lambda: sklearn_gmm(
            X,
            256,
            max_iter=3,
            tol=0,
            weights_init=start.weights_,
            means_init=means,
            precisions_init=1 / variances,
        ),
    }
    race(
        "3 EM iterations, 100,000 x 64, K = 256",
        lambda: DiagonalGMM(max_iter=3, tol=0, init=start).fit(X),
        peers,
        targets=dict.fromkeys(peers, 32 if AVX512 else 24),
        rounds=2,
        flops=3 * 4 * 100_000 * 256 * 64,
    )


def test_whole_gmm_fit(race, data, unseen, capsys):
    X, held_out = (
        workloads.descriptor_sample(data, 100_000),
        workloads.projected(data, unseen)[::10],
    )
    fitted = {}
    peers = {
        "VLFeat": lambda: fitted.update(VLFeat=vlfeat_gmm(X, 256)),
        "scikit-learn": lambda: fitted.update(sklearn=sklearn_gmm(X, 256)),
    }
    race(
        "Default GMM fit, 100,000 x 64, K = 256",
        lambda: fitted.update(pinfast=DiagonalGMM(random_state=0).fit(X)),
        peers,
        targets=dict.fromkeys(peers, 10),
        rounds=1,
    )
    with capsys.disabled():
        print(
            "\nheld-out log-likelihood:",
            {name: gmm.score(held_out) for name, gmm in fitted.items()},
        )


@pytest.fixture(scope="module")
def image_encoder(data):
    model = ImageEncoder()
    model.extractor_, model.encoder_ = ORH(), workloads.fisher_encoder(data)
    model.reading_ = Reading()
    return model


def test_file_to_vector(race, image_encoder, unseen):
    paths, peer = unseen[:5], "Pillow + VLFeat + PCA"
    race(
        "5 JPEG files to ORH Fisher vectors",
        lambda: image_encoder.transform(paths),
        {peer: lambda: workloads.vlfeat_chain(paths, image_encoder.encoder_)},
        targets={peer: 25 if AVX512 else 19},
        rounds=5,
        flops=5 * 19_577 * (2 * 128 * 64 + 4 * 256 * 64),  # the PCA and the logits
    )


@pytest.mark.parametrize("batch", [True, False])
def test_two_threads(race, image_encoder, unseen, batch):
    large = [np.asarray(Image.open(unseen[0]).resize((2000, 1500), Image.Resampling.BICUBIC))]
    images = unseen * 2 if batch else large

    def on(threads):
        return lambda: image_encoder.set_params(n_jobs=threads).transform(images)

    # Two virtual cores may share a physical one; separate processes show what the machine allows.
    model, work = copy.copy(image_encoder).set_params(n_jobs=1), "One 2000 x 1500 image"
    peers, targets = {"one thread": on(1)}, {"one thread": 1.7}
    with multiprocessing.get_context("fork").Pool(2) as pool:
        if batch:
            work, targets = "80 JPEG files", {"one thread": 1.9}
            peers["two processes"] = lambda: pool.map(model.transform, [unseen] * 2, 1)
        race(f"{work} on two threads", on(2), peers, targets=targets, threads=2)
    image_encoder.set_params(n_jobs=None)


@pytest.mark.parametrize("preset", ["fast", "balanced"])
def test_one_frame_on_two_threads(race, data, unseen, preset):
    frame = np.asarray(Image.open(unseen[0]).resize((640, 480), Image.Resampling.BICUBIC))
    trained = workloads.trained_preset(data, preset)
    one, two = (copy.copy(trained).set_params(n_jobs=threads) for threads in (1, 2))
    race(
        f"One 640 x 480 frame through {preset} on two threads",
        lambda: two.assess([frame]),
        {"one thread": lambda: one.assess([frame])},
        targets={"one thread": 1},
        rounds=50,
        threads=2,
    )
