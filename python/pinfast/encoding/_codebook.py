"""What the encoders built on a list of words share: k-means, and pooling their codes."""

from __future__ import annotations

from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from pinfast import _core
from pinfast._utils.arrays import Array, real_matrix, whole_number
from pinfast._utils.progress import Progress
from pinfast._utils.registry import stores
from pinfast._utils.threads import thread_count
from pinfast.descriptors import Patches
from pinfast.encoding._codes import Entries
from pinfast.encoding._encoder import Encoder
from pinfast.encoding._kmeans import kmeans
from pinfast.encoding._pca import Projection
from pinfast.encoding._pyramid import Pyramid
from pinfast.encoding._statistics import Centres, Points


@stores("words_", "usage_")
class CodebookEncoder(Encoder):
    """An encoder whose vocabulary is K words: by default k-means centres, assigned to the nearest.

    Attributes
    ----------
    words_ : array of shape (K, D)
        In the space after the PCA and the appended positions.
    usage_ : array of shape (K,)
        The evidence behind each word, which `partial_fit` weighs new data against.
    """

    max_iter: int
    _pooling: ClassVar[Literal["mean", "max", "max_abs", "residuals"]]

    @classmethod
    def from_words(cls, words: ArrayLike, **parameters: Any) -> Self:
        """Make a fitted encoder from your own words. It has no PCA and appends no positions.

        Parameters
        ----------
        words : array-like of shape (K, D)
        **parameters
            Any other parameters of the class.

        Returns
        -------
        encoder
        """
        words = real_matrix(words, "words").copy()
        encoder = cls(**parameters).set_params(n_components=len(words), pca_dim=None, position=0.0)
        encoder.mean_, encoder.axes_, encoder.position_scale_ = Projection()
        encoder.n_features_in_ = words.shape[1]
        encoder.words_, encoder.usage_ = words, np.ones(len(words))
        encoder._check_state()
        return encoder

    @property
    def _n_words(self) -> int:
        return len(self.words_)

    def check_parameters(self) -> None:
        super().check_parameters()
        whole_number(self.max_iter, "max_iter")
        if self.normalize == "component" and self._pooling != "residuals":
            raise ValueError("normalize='component' suits only Fisher vectors and VLAD")

    def _fit_vocabulary(
        self, X: Array, rng: np.random.RandomState, progress: Progress | None
    ) -> None:
        points = Points([X], None, thread_count(self.n_jobs))
        words = kmeans(points, self.n_components, rng, self.max_iter - 1).astype(np.float32)
        self.words_, self.usage_ = _moved(words, np.zeros(len(words)), points)

    def _update_vocabulary(self, X: Array) -> None:
        points = Points([X], None, thread_count(self.n_jobs))
        self.words_, self.usage_ = _moved(self.words_, self.usage_, points)

    def _assign(self, patches: Patches, threads: int) -> Entries:
        return self._local_codes(patches, 1, 0, threads)

    def _pool(
        self,
        patches: Patches,
        codes: Entries | None,
        weights: Array | None,
        pyramid: Pyramid,
        threads: int,
    ) -> Array:
        codes = self._assign(patches, threads) if codes is None else codes
        if self._pooling == "max_abs":
            codes = codes._replace(values=np.abs(codes.values))
        pool = _core.codebook.pool_mean if self._pooling == "mean" else _core.codebook.pool_max
        return pool(codes, self._n_words, weights, pyramid.cells(patches), pyramid.regions)

    def _region_length(self, n_words: int, width: int) -> int:
        return n_words

    def _local_codes(self, patches: Patches, count: int, ridge: float, threads: int) -> Entries:
        words, values = _core.codebook.local_codes(
            patches.rows, _core.codebook.Codebook(self.words_), count, ridge, threads
        )
        return Entries(np.arange(len(patches) + 1) * count, words.ravel(), values.ravel())


def _moved(words: Array, usage: Array, points: Points) -> tuple[Array, Array]:
    """Each word as the mean of all the points that it has ever been given, and their number."""
    statistics = points.statistics(Centres(words))
    means, _ = statistics.means_and_variances(words)
    usage = usage + statistics.counts
    shares = statistics.counts / np.maximum(usage, 1)
    return (words + shares[:, None] * (means - words)).astype(np.float32), usage
