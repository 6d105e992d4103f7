"""Weighted histograms of visual words."""

from __future__ import annotations

import numpy as np

from pinfast._utils.arrays import Array
from pinfast._utils.progress import Progress
from pinfast._utils.registry import saveable
from pinfast.descriptors import Patches
from pinfast.encoding._codebook import CodebookEncoder
from pinfast.encoding._codes import Entries
from pinfast.encoding._gmm import DiagonalGMM
from pinfast.encoding._pyramid import PyramidLike
from pinfast.encoding._statistics import CUTOFF


@saveable("encoding.BagOfWordsEncoder", "gmm_")
class BagOfWordsEncoder(CodebookEncoder):
    """The share of the patches' weight that falls on each word.

    Without normalisation a region's histogram sums to 1; the default takes its square root. The
    other parameters are those of `FisherEncoder`, and the attributes those of `CodebookEncoder`.

    Parameters
    ----------
    assignment : {"hard", "soft"}
        "hard" gives each descriptor to its nearest k-means centre, the first on a tie. "soft"
        spreads it by its posteriors under a Gaussian mixture, which is kept as ``gmm_``.

    Examples
    --------
    >>> BagOfWordsEncoder.from_words([[0], [10]], normalize=None).encode([[1], [7]], [3, 1])
    array([0.75, 0.25], dtype=float32)
    """

    _pooling = "mean"

    def __init__(
        self,
        n_components: int = 256,
        pca_dim: int | None = 64,
        *,
        assignment: str = "hard",
        position: float = 0.0,
        pyramid: PyramidLike = None,
        normalize: str | None = "improved",
        max_descriptors: int | None = None,
        max_iter: int = 20,
        random_state: int | np.random.RandomState | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.pca_dim = pca_dim
        self.assignment = assignment
        self.position = position
        self.pyramid = pyramid
        self.normalize = normalize
        self.max_descriptors = max_descriptors
        self.max_iter = max_iter
        self.random_state = random_state
        self.n_jobs = n_jobs

    def check_parameters(self) -> None:
        super().check_parameters()
        if self.assignment not in ("hard", "soft"):
            raise ValueError(f"assignment must be 'hard' or 'soft', not {self.assignment!r}")

    def _fit_vocabulary(
        self, X: Array, rng: np.random.RandomState, progress: Progress | None
    ) -> None:
        if self.assignment == "hard":
            super()._fit_vocabulary(X, rng, progress)
            return
        self.gmm_ = DiagonalGMM(
            self.n_components,
            self.max_iter,
            tol=0,
            variance_floor=1e-4,
            random_state=rng.randint(2**31),
            n_jobs=self.n_jobs,
        ).fit(X, progress=progress)
        self.words_ = self.gmm_.means_

    def _update_vocabulary(self, X: Array) -> None:
        if self.assignment == "hard":
            super()._update_vocabulary(X)
        else:
            self.words_ = self.gmm_.partial_fit(X).means_

    def _assign(self, patches: Patches, threads: int) -> Entries:
        if self.assignment == "hard":
            return super()._assign(patches, threads)
        if not hasattr(self, "gmm_"):
            raise ValueError("assignment='soft' needs a mixture, not only words; call fit")
        return self.gmm_.gaussians().posteriors(patches, CUTOFF, threads)
