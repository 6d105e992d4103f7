"""The simplest encoding, which also lets a precomputed vector serve as a source."""

from __future__ import annotations

import numpy as np

from pinfast._utils.arrays import Array
from pinfast._utils.progress import Progress
from pinfast._utils.registry import saveable
from pinfast.descriptors import Patches
from pinfast.encoding._codes import Entries
from pinfast.encoding._encoder import Encoder
from pinfast.encoding._pyramid import Pyramid, PyramidLike


@saveable("encoding.MeanEncoder")
class MeanEncoder(Encoder):
    """The weighted mean of a set's descriptors. A set of one vector gives that vector.

    Parameters
    ----------
    pca_dim, pyramid, normalize, random_state, n_jobs
        As for `FisherEncoder`.

    Examples
    --------
    >>> MeanEncoder(normalize=None).fit_transform([[[1, 2], [3, 6]]])
    array([[2., 4.]], dtype=float32)
    """

    n_components = _n_words = 1
    position = 0.0
    max_descriptors = None

    def __init__(
        self,
        pca_dim: int | None = None,
        *,
        pyramid: PyramidLike = None,
        normalize: str | None = "l2",
        random_state: int | np.random.RandomState | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.pca_dim = pca_dim
        self.pyramid = pyramid
        self.normalize = normalize
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _fit_vocabulary(
        self, X: Array, rng: np.random.RandomState, progress: Progress | None
    ) -> None:
        """There is no vocabulary."""

    def _update_vocabulary(self, X: Array) -> None:
        """There is no vocabulary."""

    def _assign(self, patches: Patches, threads: int) -> Entries:
        count = len(patches)
        return Entries(np.arange(count + 1), np.zeros(count, np.int32), np.ones(count, np.float32))

    def _pool(
        self,
        patches: Patches,
        codes: Entries | None,
        weights: Array | None,
        pyramid: Pyramid,
        threads: int,
    ) -> Array:
        by_map = np.ones((1, 1), np.float32) if weights is None else weights.T
        shares = pyramid.members(patches) * by_map[:, None]  # maps x regions x T
        shares /= np.maximum(shares.sum(axis=2, keepdims=True), 1e-30)
        return np.ascontiguousarray(np.einsum("mrt,td->mrd", shares, patches.descriptors))

    def _region_length(self, n_words: int, width: int) -> int:
        return width
