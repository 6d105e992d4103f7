"""What the encoders built on a list of words share: k-means, and the words' compiled form."""

from __future__ import annotations

import numbers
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
    _pooling: ClassVar[Literal["mean", "max", "max_abs"]]

    @classmethod
    def from_words(cls, words: ArrayLike, **parameters: Any) -> Self:
        """A fitted encoder with these K x D words, and without PCA or appended positions."""
        words = real_matrix(words, "words").copy()
        encoder = cls(**parameters).set_params(n_components=len(words), pca_dim=None, position=0.0)
        encoder.n_features_in_, encoder.position_scale_ = words.shape[1], 0.0
        encoder.mean_ = encoder.axes_ = np.empty((0, 0), np.float32)
        encoder._check_parameters()
        encoder.words_, encoder.usage_ = words, np.ones(len(words))
        encoder._check_state()
        return encoder

    @property
    def _n_words(self) -> int:
        return len(self.words_)

    def _check_parameters(self) -> None:
        whole_number(self.max_iter, "max_iter")
        if self.normalize == "component":
            raise ValueError("normalize='component' suits only Fisher vectors and VLAD")

    def _fit_vocabulary(
        self, X: Array, rng: np.random.RandomState, progress: Progress | None
    ) -> None:
        self._check_parameters()
        points = Points([X], None, thread_count(self.n_jobs))
        self.words_ = kmeans(points, self.n_components, rng, self.max_iter - 1).astype(np.float32)
        self.usage_ = np.zeros(self.n_components)
        self._update_vocabulary(X)

    def _update_vocabulary(self, X: Array) -> None:
        """Each word becomes the mean of all the points that it has ever been given."""
        points = Points([X], None, thread_count(self.n_jobs))
        statistics = points.statistics(Centres(self.words_))
        means, _ = statistics.means_and_variances(self.words_)
        self.usage_ = self.usage_ + statistics.counts
        shares = statistics.counts / np.maximum(self.usage_, 1)
        self.words_ = (self.words_ + shares[:, None] * (means - self.words_)).astype(np.float32)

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

    def _region_length(self) -> int:
        return self._n_words

    def _local_codes(self, patches: Patches, count: int, ridge: float, threads: int) -> Entries:
        words, values = _core.codebook.local_codes(
            patches.rows, self._compiled(_core.codebook.Codebook), count, ridge, threads
        )
        return Entries(np.arange(len(patches) + 1) * count, words.ravel(), values.ravel())

    def _compiled(self, kind: type) -> Any:
        """The words as the kernels read them, kept because that can cost more than a small set."""
        cache = getattr(self, "_cache", None)
        if cache is None or cache[0] is not self.words_ or type(cache[1]) is not kind:
            cache = self._cache = self.words_, kind(self.words_)
        return cache[1]

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if name != "_cache"}


def non_negative(value: object, name: str) -> float:
    if not (isinstance(value, numbers.Real) and 0 <= float(value) < np.inf):
        raise ValueError(f"{name} must be a number of at least 0, not {value!r}")
    return float(value)
