"""What every encoder shares: sampling, PCA, appended positions, weights and the pyramid."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sized
from itertools import repeat
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Tags, check_random_state
from sklearn.utils.metadata_routing import UNUSED
from sklearn.utils.validation import check_is_fitted

from pinfast._utils.arrays import Array, non_negative, whole_number
from pinfast._utils.progress import Progress, length_of, reported
from pinfast._utils.registry import stores
from pinfast._utils.threads import map_in_order, thread_count
from pinfast._utils.transformer import Transformer
from pinfast.descriptors import Patches, SetLike, as_patches
from pinfast.encoding._codes import Codes, Entries
from pinfast.encoding._pca import Projection
from pinfast.encoding._pooling import check_length, check_normalization, normalized, weight_columns
from pinfast.encoding._pyramid import Pyramid, PyramidLike, pyramid_of
from pinfast.encoding._sampling import sample_descriptors

MAX_COMPONENTS = 1_000_000
_DESCRIPTORS_PER_COMPONENT = 500


@stores("position_scale_", "mean_", "axes_")
class Encoder(Transformer):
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

    __metadata_request__fit: ClassVar = {"sets": UNUSED, "progress": UNUSED}
    __metadata_request__partial_fit: ClassVar = {"sets": UNUSED}
    __metadata_request__transform: ClassVar = {"sets": UNUSED, "progress": UNUSED}

    def check_parameters(self) -> None:
        """Check the settings, without any data.

        Raises
        ------
        ValueError
            Names the setting that is wrong or past its limit.
        """
        whole_number(self.n_components, "n_components", most=MAX_COMPONENTS)
        for name in ("pca_dim", "max_descriptors"):
            if getattr(self, name) is not None:
                whole_number(getattr(self, name), name)
        non_negative(self.position, "position")
        pyramid_of(self.pyramid)
        check_normalization(self.normalize)
        check_random_state(self.random_state)
        thread_count(self.n_jobs)

    def fit(
        self, sets: Iterable[SetLike], y: object = None, progress: Progress | None = None
    ) -> Self:
        """Learn the PCA and the vocabulary from a uniform sample of the descriptors.

        Parameters
        ----------
        sets : iterable of Patches or of arrays of shape (T, D)
            They are read only once, so they may be lazy.
        y : ignored
        progress : bool or callable, optional
            True draws bars. A function is called as ``progress(stage, done, total)``.

        Returns
        -------
        self

        Raises
        ------
        TooFewPointsError
            If there are fewer distinct descriptors than components.
        """
        self.check_parameters()
        rng = check_random_state(self.random_state)
        descriptors, centres = self._sample(sets, rng)
        projection = Projection.learn(descriptors, self.pca_dim, self.position)
        points = projection.of_sample(descriptors, centres, thread_count(self.n_jobs))
        region_length = self._region_length(self.n_components, points.shape[1])
        check_length(pyramid_of(self.pyramid), region_length)
        self._fit_vocabulary(points, rng, progress)
        # Rounding comes last, since the seeding would turn that tiny change into other words.
        self.mean_, self.axes_, self.position_scale_ = projection.rounded_for(descriptors)
        self.n_features_in_ = descriptors.shape[1]
        return self

    def fit_transform(
        self,
        sets: Iterable[SetLike],
        y: object = None,
        weights: Iterable[ArrayLike | None] | None = None,
    ) -> Array:
        """`fit`, and then `transform`.

        Parameters
        ----------
        sets : iterable of Patches or of arrays of shape (T, D)
            Both steps read them, so lazy ones are held in between.
        y : ignored
        weights : iterable of arrays of shape (T,) or (T, C), optional
            The patch weights of each set. They are not negative, and their scale does not matter.

        Returns
        -------
        float32 ndarray of shape (n, length_) or (n, C, length_)
            The second shape is for weights with C columns. `set_output` chooses a data frame
            instead.
        """
        listed = list(_several(sets))
        return self._output(self.fit(listed)._stacked(listed, weights, None), sets)

    def partial_fit(self, sets: Iterable[SetLike], y: object = None) -> Self:
        """Refine the vocabulary on more sets. The first call is a `fit`, and fixes the PCA.

        Parameters
        ----------
        sets : iterable of Patches or of arrays of shape (T, D)
        y : ignored

        Returns
        -------
        self
        """
        if not hasattr(self, "axes_"):
            return self.fit(sets)
        self.check_parameters()
        descriptors, centres = self._sample(sets, check_random_state(self.random_state))
        as_patches(descriptors, "sets", self.n_features_in_)  # checks their width
        threads = thread_count(self.n_jobs)
        self._update_vocabulary(self._projection.of_sample(descriptors, centres, threads))
        return self

    def transform(
        self,
        sets: Iterable[SetLike],
        weights: Iterable[ArrayLike | None] | None = None,
        progress: Progress | None = None,
    ) -> Array:
        """Encode each set as one vector.

        Parameters
        ----------
        sets : iterable of Patches or of arrays of shape (T, D)
        weights : iterable of arrays of shape (T,) or (T, C), optional
            The patch weights of each set. They are not negative, and their scale does not matter.
        progress : bool or callable, optional
            True draws bars. A function is called as ``progress(stage, done, total)``.

        Returns
        -------
        float32 ndarray of shape (n, length_) or (n, C, length_)
            The second shape is for weights with C columns. `set_output` chooses a data frame
            instead.
        """
        return self._output(self._stacked(sets, weights, progress), sets)

    def encode(
        self, descriptors: SetLike, weights: ArrayLike | None = None, threads: int = 1
    ) -> Array:
        """Encode one set.

        Parameters
        ----------
        descriptors : Patches or array-like of shape (T, D)
        weights : array-like of shape (T,) or (T, C), optional
            Not negative, and of any scale. All zeros mean equal weights.
        threads : int
            The number of threads.

        Returns
        -------
        float32 ndarray of shape (length_,) or (C, length_)
            One vector per column of ``weights``.
        """
        return self._vectors(self._projected(descriptors), None, weights, threads, self.normalize)

    def assign(self, descriptors: SetLike, threads: int = 1) -> Codes:
        """Project a set and find each patch's words: the first half of `encode`.

        Parameters
        ----------
        descriptors : Patches or array-like of shape (T, D)
        threads : int
            The number of threads.

        Returns
        -------
        Codes
        """
        patches = self._projected(descriptors).held(threads)
        return Codes(patches, self._assign(patches, threads).matrix(self._n_words))

    def pool(
        self,
        codes: Codes,
        weights: ArrayLike | None = None,
        threads: int = 1,
        *,
        normalize: bool = True,
    ) -> Array:
        """Pool assigned patches under some weights: the second half of `encode`.

        Parameters
        ----------
        codes : Codes
            From `assign`.
        weights : array-like of shape (T,) or (T, C), optional
            Not negative, and of any scale. All zeros mean equal weights.
        threads : int
            The number of threads.
        normalize : bool
            False skips the encoder's normalisation, and gives the raw sums.

        Returns
        -------
        float32 ndarray of shape (length_,) or (C, length_)
            One vector per column of ``weights``.
        """
        check_is_fitted(self, "axes_")
        normalization = self.normalize if normalize else None
        return self._vectors(codes.patches, codes.entries, weights, threads, normalization)

    def regions(self, patches: Patches) -> Array:
        """Which patches each region of the pyramid pools.

        Parameters
        ----------
        patches : Patches

        Returns
        -------
        bool ndarray of shape (regions, T)
            The regions are in the order in which they stand in a vector.
        """
        return pyramid_of(self.pyramid).members(patches)

    @property
    def length_(self) -> int:
        """The length of a vector."""
        n_regions = len(pyramid_of(self.pyramid).regions)
        return n_regions * self._region_length(self._n_words, self._width)

    @property
    def _projection(self) -> Projection:
        return Projection(self.mean_, self.axes_, self.position_scale_)

    @property
    def _width(self) -> int:
        """The length of a descriptor as the vocabulary sees it."""
        return self._projection.width(self.n_features_in_)

    @property
    @abstractmethod
    def _n_words(self) -> int: ...

    @abstractmethod
    def _fit_vocabulary(
        self, X: Array, rng: np.random.RandomState, progress: Progress | None
    ) -> None:
        """Set the attributes last, so that a failure leaves an earlier fit whole."""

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
    def _region_length(self, n_words: int, width: int) -> int: ...

    def _n_columns(self) -> int:
        check_is_fitted(self, "axes_")
        return self.length_

    def _sample(self, sets: Iterable[SetLike], rng: np.random.RandomState) -> tuple[Array, Array]:
        """A sample of descriptors, and their centres or else no columns."""
        size = self.max_descriptors or _DESCRIPTORS_PER_COMPONENT * max(self.n_components, 64)
        sampler = np.random.default_rng(rng.randint(2**31))
        return sample_descriptors(_several(sets), size, bool(self.position), sampler)

    def _stacked(
        self,
        sets: Iterable[SetLike],
        weights: Iterable[ArrayLike | None] | None,
        progress: Progress | None,
    ) -> Array:
        check_is_fitted(self, "axes_")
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

    def _projected(self, descriptors: SetLike) -> Patches:
        check_is_fitted(self, "axes_")
        patches = as_patches(descriptors, "descriptors", self.n_features_in_)
        return self._projection.of_patches(patches)

    def _vectors(
        self,
        patches: Patches,
        codes: Entries | None,
        weights: ArrayLike | None,
        threads: int,
        normalization: str | None,
    ) -> Array:
        pyramid = pyramid_of(self.pyramid)
        check_length(pyramid, self._region_length(self._n_words, self._width))
        check_normalization(normalization)
        columns = weight_columns(weights, len(patches))
        regions = self._pool(patches, codes, columns, pyramid, threads)
        shares = pyramid.shares if self.even_grids else None
        vectors = normalized(regions, normalization, self._width, shares)
        return vectors if weights is not None and np.ndim(weights) == 2 else vectors[0]

    def _check_state(self) -> None:
        self.check_parameters()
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
