"""Vectors of locally aggregated descriptors (Jegou et al. 2010)."""

from __future__ import annotations

import numpy as np

from pinfast import _core
from pinfast._utils.arrays import Array
from pinfast._utils.registry import saveable
from pinfast.descriptors import Patches
from pinfast.encoding._codebook import CodebookEncoder
from pinfast.encoding._codes import Entries
from pinfast.encoding._pyramid import Pyramid, PyramidLike


@saveable("encoding.VLADEncoder")
class VLADEncoder(CodebookEncoder):
    """Sums, for each k-means centre, the offsets of the descriptors that are nearest to it.

    With shares a = weights / sum(weights), a centre's block is sum(a (x - centre)). The blocks
    follow one another, as in VLFeat. The parameters are those of `FisherEncoder`, with
    ``max_iter`` counting rounds of k-means, and the attributes those of `CodebookEncoder`.

    Examples
    --------
    >>> VLADEncoder.from_words([[0], [10]], normalize=None).encode([[1], [7]])
    array([ 0.5, -1.5], dtype=float32)
    """

    _pooling = "residuals"

    def __init__(
        self,
        n_components: int = 256,
        pca_dim: int | None = 64,
        *,
        position: float = 0.0,
        pyramid: PyramidLike = None,
        normalize: str | None = "component",
        max_descriptors: int | None = None,
        max_iter: int = 20,
        random_state: int | np.random.RandomState | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.pca_dim = pca_dim
        self.position = position
        self.pyramid = pyramid
        self.normalize = normalize
        self.max_descriptors = max_descriptors
        self.max_iter = max_iter
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _pool(
        self,
        patches: Patches,
        codes: Entries | None,
        weights: Array | None,
        pyramid: Pyramid,
        threads: int,
    ) -> Array:
        return _core.codebook.pool_residuals(
            patches.rows,
            _core.codebook.Codebook(self.words_),
            None if codes is None else codes.words,
            weights,
            pyramid.cells(patches),
            pyramid.regions,
            threads,
        )

    def _region_length(self, n_words: int, width: int) -> int:
        return n_words * width
