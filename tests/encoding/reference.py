"""The mixture's formulas in float64."""

import numpy as np
from scipy.special import logsumexp, softmax

from pinfast.encoding import DiagonalGMM

# The worked example: two components on a line, and three points.
POINTS = np.array([[0.0], [1.0], [3.0]])


def example_model():
    return DiagonalGMM.from_parameters([0.25, 0.75], [[0], [2]], [[1], [4]])


def random_model(rng, components, width):
    """Components that overlap, so that many posteriors matter."""
    return DiagonalGMM.from_parameters(
        rng.dirichlet(np.full(components, 5)),
        rng.normal(size=(components, width)) * 3 / np.sqrt(width),
        np.exp(rng.normal(size=(components, width)) / np.sqrt(width)),
    )


def logits(X, gmm):
    weights, means, variances = gmm.gaussians()
    squares = (np.asarray(X, float)[:, None] - means) ** 2 / variances
    return np.log(weights) - 0.5 * (np.log(2 * np.pi * variances) + squares).sum(axis=2)


def log_likelihoods(X, gmm):
    return logsumexp(logits(X, gmm), axis=1)


def posteriors(X, gmm):
    return softmax(logits(X, gmm), axis=1)


def fisher(X, gmm, psi=None):
    weights, means, variances = gmm.gaussians()
    psi = np.ones(len(X)) if psi is None else psi
    shares = (posteriors(X, gmm) * (psi / psi.sum())[:, None])[..., None]
    u = (X[:, None] - means) / np.sqrt(variances)
    blocks = [(shares * u).sum(axis=0), (shares * (u**2 - 1)).sum(axis=0) / np.sqrt(2)]
    return (np.array(blocks) / np.sqrt(weights)[:, None]).ravel()


def improved(vector):
    return np.sign(vector) * np.sqrt(np.abs(vector) / np.abs(vector).sum())


def relative_error(found, expected):
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)
