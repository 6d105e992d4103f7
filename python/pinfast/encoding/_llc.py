"""Locality-constrained linear coding (Wang et al. 2010)."""

from __future__ import annotations

import numpy as np

from pinfast._utils.arrays import non_negative, whole_number
from pinfast._utils.registry import saveable
from pinfast.descriptors import Patches
from pinfast.encoding._codebook import CodebookEncoder
from pinfast.encoding._codes import Entries
from pinfast.encoding._pyramid import PyramidLike

MAX_NEIGHBORS = 1024  # each descriptor solves a system of this size


@saveable("encoding.LLCEncoder")
class LLCEncoder(CodebookEncoder):
    """Rebuilds each descriptor from its nearest words, and keeps each word's largest coefficient.

    The coefficients are signed and sum to 1; a word that a patch does not use counts as 0. Patch
    weights are divided by their largest and multiply the codes before the maximum, so weights of
    0 and 1 select patches. The default pyramid needs `Patches` with boxes. The other parameters
    are those of `FisherEncoder`, and the attributes those of `CodebookEncoder`.

    Parameters
    ----------
    n_neighbors : int
        How many words a descriptor uses; all of them if there are fewer.
    ridge : float
        Added to the diagonal of the neighbours' scatter, as a share of its trace.

    Examples
    --------
    >>> encoder = LLCEncoder.from_words([[0, 0], [1, 0], [0, 1]])
    >>> encoder.assign([[0.25, 0.25]]).matrix.toarray().round(2)
    array([[0.5 , 0.25, 0.25]], dtype=float32)
    """

    _pooling = "max"

    def __init__(
        self,
        n_components: int = 1024,
        pca_dim: int | None = None,
        *,
        n_neighbors: int = 5,
        ridge: float = 1e-4,
        position: float = 0.0,
        pyramid: PyramidLike = (1, 2, 4),
        normalize: str | None = "overall",
        max_descriptors: int | None = 200_000,
        max_iter: int = 20,
        random_state: int | np.random.RandomState | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.pca_dim = pca_dim
        self.n_neighbors = n_neighbors
        self.ridge = ridge
        self.position = position
        self.pyramid = pyramid
        self.normalize = normalize
        self.max_descriptors = max_descriptors
        self.max_iter = max_iter
        self.random_state = random_state
        self.n_jobs = n_jobs

    def check_parameters(self) -> None:
        super().check_parameters()
        whole_number(self.n_neighbors, "n_neighbors", most=MAX_NEIGHBORS)
        non_negative(self.ridge, "ridge")

    def _assign(self, patches: Patches, threads: int) -> Entries:
        count = min(self.n_neighbors, len(self.words_))
        return self._local_codes(patches, count, self.ridge, threads)
