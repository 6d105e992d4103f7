"""What every encoder shares: sampling, PCA, appended positions, weights and the pyramid."""

from __future__ import annotations

import copy
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sized
from itertools import repeat
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from pinfast import _core
from pinfast._utils.arrays import Array, whole_number
from pinfast._utils.progress import Progress, length_of, reported
from pinfast._utils.registry import stores
from pinfast._utils.threads import map_in_order, thread_count
from pinfast.descriptors import Patches, SetLike, as_patches
from pinfast.encoding._codes import Codes, Entries
from pinfast.encoding._pca import principal_axes
from pinfast.encoding._pooling import normalized, weight_columns
from pinfast.encoding._pyramid import Pyramid, PyramidLike, pyramid_of
from pinfast.encoding._sampling import sample_descriptors

_DESCRIPTORS_PER_COMPONENT = 500
_NOTHING = np.empty((0, 0), np.float32)


@stores("position_scale_", "mean_", "axes_")
class Encoder(TransformerMixin, BaseEstimator, ABC):
    """The base of the encoders that learn a vocabulary.

    A subclass implements `_fit_vocabulary`, `_update_vocabulary`, `_assign`, `_pool`, `_n_words`
    and `_region_length`. `FisherEncoder` describes the shared parameters.
    """

    n_components: int
    pca_dim: int | None
    position: float
    pyramid: PyramidLike
    even_grids: bool = False
    normalize: str | None
    max_descriptors: int | None
    random_state: int | np.random.RandomState | None
    n_jobs: int | None

    def fit(
        self, sets: Iterable[SetLike], y: object = None, progress: Progress | None = None
    ) -> Self:
        """Learn from a uniform sample of the descriptors. ``sets`` is read only once."""
        draft = copy.copy(self)  # a failure leaves an earlier fit whole
        draft._fit(sets, progress)
        self.__dict__.update(draft.__dict__)
        return self

    def fit_transform(self, sets: Iterable[SetLike], y: object = None) -> Array:
        """Both steps read ``sets``, so lazy ones are held in between."""
        sets = list(_several(sets))
        return self.fit(sets).transform(sets)

    def partial_fit(self, sets: Iterable[SetLike], y: object = None) -> Self:
        """Refine the vocabulary on more sets. The first call is a `fit`, and fixes the PCA."""
        if not hasattr(self, "axes_"):
            return self.fit(sets)
        descriptors, centres = self._sample(sets, check_random_state(self.random_state))
        as_patches(descriptors, "sets", self.n_features_in_)
        self._update_vocabulary(self._training_points(descriptors, centres))
        return self

    def transform(
        self,
        sets: Iterable[SetLike],
        weights: Iterable[ArrayLike | None] | None = None,
        progress: Progress | None = None,
    ) -> Array:
        """One float32 vector for each set: n x length, or n x C x length for weights of T x C."""
        self._check_fitted()
        if isinstance(sets, Sized) and isinstance(weights, Sized) and len(sets) != len(weights):
            raise ValueError(f"weights has {len(weights)} entries for {len(sets)} sets")

        def encode(item: tuple[int, tuple[SetLike, ArrayLike | None]], threads: int) -> Array:
            index, (descriptors, set_weights) = item
            patches = as_patches(descriptors, f"sets[{index}]", self.n_features_in_)
            return self.encode(patches, set_weights, threads)

        pairs = zip(
            _several(sets), repeat(None) if weights is None else weights, strict=weights is not None
        )
        vectors = map_in_order(encode, enumerate(pairs), self.n_jobs)
        total = length_of(sets)
        return stack(reported(vectors, "encoding", total, progress), total, self.length_)

    def encode(
        self, descriptors: SetLike, weights: ArrayLike | None = None, threads: int = 1
    ) -> Array:
        """One set's vector, or its C x length vectors under weights of T x C."""
        return self._vectors(self._projected(descriptors), None, weights, threads)

    def assign(self, descriptors: SetLike, threads: int = 1) -> Codes:
        """Project a set and find each patch's words: the first half of `encode`."""
        patches = self._projected(descriptors).held(threads)
        return Codes(patches, self._assign(patches, threads).matrix(self._n_words))

    def pool(self, codes: Codes, weights: ArrayLike | None = None, threads: int = 1) -> Array:
        """The vector of assigned patches under these weights: the second half of `encode`."""
        return self._vectors(codes.patches, codes.entries, weights, threads)

    @property
    def length_(self) -> int:
        """The length of a vector."""
        return len(pyramid_of(self.pyramid).regions) * self._region_length()

    @property
    def _width(self) -> int:
        """The length of a descriptor as the vocabulary sees it."""
        return (self.axes_.shape[1] or self.n_features_in_) + 2 * bool(self.position_scale_)

    @property
    @abstractmethod
    def _n_words(self) -> int: ...

    def _fit(self, sets: Iterable[SetLike], progress: Progress | None) -> None:
        pyramid_of(self.pyramid)
        normalized(np.zeros((1, 1, 1), np.float32), self.normalize, 1)
        rng = check_random_state(self.random_state)
        descriptors, centres = self._sample(sets, rng)
        self.n_features_in_ = descriptors.shape[1]
        self.mean_, self.axes_ = _NOTHING, _NOTHING
        if self.pca_dim is not None:
            self.mean_, self.axes_ = principal_axes(
                descriptors, whole_number(self.pca_dim, "pca_dim")
            )
        self.position_scale_ = 0.0
        if self.position:
            # Centres have a deviation of 0.29 a side: at 1, each weighs as a third of a descriptor.
            spread = np.sqrt(descriptors.var(axis=0, dtype=np.float64).sum()) or 1
            self.position_scale_ = float(2 * self.position * spread)
        self._fit_vocabulary(self._training_points(descriptors, centres), rng, progress)

    @abstractmethod
    def _fit_vocabulary(
        self, X: Array, rng: np.random.RandomState, progress: Progress | None
    ) -> None: ...

    @abstractmethod
    def _update_vocabulary(self, X: Array) -> None: ...

    @abstractmethod
    def _assign(self, patches: Patches, threads: int) -> Entries: ...

    @abstractmethod
    def _pool(
        self,
        patches: Patches,
        codes: Entries | None,
        weights: Array | None,
        pyramid: Pyramid,
        threads: int,
    ) -> Array:
        """Maps x regions x region length, not normalised. Without codes, it assigns as it goes."""

    @abstractmethod
    def _region_length(self) -> int: ...

    def _sample(self, sets: Iterable[SetLike], rng: np.random.RandomState) -> list[Array]:
        """A sample of descriptors, and their centres or else no columns."""
        size = _DESCRIPTORS_PER_COMPONENT * max(whole_number(self.n_components, "n_components"), 64)
        if self.max_descriptors is not None:
            size = whole_number(self.max_descriptors, "max_descriptors")
        sampler = np.random.default_rng(rng.randint(2**31))
        sample = sample_descriptors(_several(sets), size, bool(self.position), sampler)
        return np.hsplit(sample, [sample.shape[1] - 2 * bool(self.position)])

    def _training_points(self, descriptors: Array, centres: Array) -> Array:
        rows = self._project(_core.descriptors.array_rows(descriptors), centres)
        return rows.read(None, thread_count(self.n_jobs))

    def _project(self, rows: _core.descriptors.Rows, centres: Array) -> _core.descriptors.Rows:
        return _core.descriptors.project(
            rows, self.mean_, self.axes_, centres * self.position_scale_
        )

    def _check_fitted(self) -> None:
        if not hasattr(self, "axes_"):  # scikit-learn's check takes longer than a small set
            check_is_fitted(self)

    def _projected(self, descriptors: SetLike) -> Patches:
        self._check_fitted()
        patches = as_patches(descriptors, "descriptors", self.n_features_in_)
        if not (self.axes_.size or self.position_scale_):
            return patches
        if not self.position_scale_:
            return patches.with_rows(self._project(patches.rows, _NOTHING))
        centres = patches.centres if len(patches) else np.empty((0, 2), np.float32)
        return patches.with_rows(self._project(patches.rows, centres))

    def _vectors(
        self, patches: Patches, codes: Entries | None, weights: ArrayLike | None, threads: int
    ) -> Array:
        columns = weight_columns(weights, len(patches))
        pyramid = pyramid_of(self.pyramid)
        regions = self._pool(patches, codes, columns, pyramid, threads)
        block = self._width if self._region_length() % self._width == 0 else self._region_length()
        vectors = normalized(
            regions, self.normalize, block, pyramid.shares if self.even_grids else None
        )
        return vectors if weights is not None and np.ndim(weights) == 2 else vectors[0]

    def _check_state(self) -> None:
        if hasattr(self, "axes_"):
            self.encode(np.empty((0, self.n_features_in_)))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        tags.input_tags.three_d_array = True
        return tags


def stack(vectors: Iterator[Array], total: int | None, length: int) -> Array:
    """The vectors as rows of one array, without holding them twice."""
    first = next(vectors, None)
    if first is None:
        return np.empty((0, length), np.float32)

    def alike() -> Iterator[Array]:
        yield first
        for vector in vectors:
            if vector.shape != first.shape:
                raise ValueError("weights must have the same number of columns for every set")
            yield vector

    rows = alike()
    stacked = np.fromiter(rows, np.dtype((np.float32, first.shape)), -1 if total is None else total)
    next(rows, None)  # lets the last progress report out
    return stacked


def _several(sets: Any) -> Iterable[SetLike]:
    if isinstance(sets, Patches) or (getattr(sets, "ndim", None) == 2 and sets.dtype != object):
        raise ValueError("sets must be a list of T x D arrays; put a single one in brackets")
    return sets
