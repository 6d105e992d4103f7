"""Sparse coding with max pooling (ScSPM; Yang et al. 2009)."""

from __future__ import annotations

import math
import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np

from pinfast import _core
from pinfast._utils.arrays import Array, non_negative, whole_number
from pinfast._utils.progress import Progress, reported
from pinfast._utils.registry import saveable
from pinfast._utils.threads import blas_limit, thread_count
from pinfast.descriptors import Patches
from pinfast.encoding._codebook import CodebookEncoder
from pinfast.encoding._codes import Entries
from pinfast.encoding._kmeans import seed_centres
from pinfast.encoding._pyramid import PyramidLike
from pinfast.encoding._statistics import Points

MAX_ATOMS = 16_384  # their products take a gigabyte
# A descriptor that is this many penalties long uses about as many atoms as it has values.
_DENSE_LENGTH = 300
_BATCH_PER_ATOM = 8
_LEAST_BATCHES = 4  # in a pass, so that a small sample too gets enough updates
_FORGETTING = 6  # at step t, the past's sums are multiplied by (1 - 1 / t) to this power


@saveable("encoding.SparseCodingEncoder")
class SparseCodingEncoder(CodebookEncoder):
    """Rebuilds each descriptor from a few atoms, and keeps each atom's largest coefficient.

    The code u minimises ``|x - u B|^2 / 2 + penalty |u|_1 + ridge |u|^2`` for the atoms B, and
    ``|u|`` is pooled. Patch weights are divided by their largest and multiply the codes before the
    maximum, so weights of 0 and 1 select patches. The default pyramid needs `Patches` with boxes.
    The other parameters are those of `FisherEncoder`, and the attributes those of
    `CodebookEncoder`.

    Parameters
    ----------
    penalty, ridge : float
        The default penalty suits descriptors of length 1; it should grow with their length.
    max_iter : int
        Passes over the sampled descriptors, in mini-batches (Mairal et al. 2010).

    Examples
    --------
    >>> encoder = SparseCodingEncoder.from_words(np.eye(3), ridge=0)
    >>> encoder.assign([[0.8, -0.1, -0.5]]).matrix.toarray()
    array([[ 0.65,  0.  , -0.35]], dtype=float32)
    """

    _pooling = "max_abs"
    _cache: tuple[Array, _core.codebook.Dictionary] | None = None

    def __init__(
        self,
        n_components: int = 1024,
        pca_dim: int | None = None,
        *,
        penalty: float = 0.15,
        ridge: float = 1e-4,
        position: float = 0.0,
        pyramid: PyramidLike = (1, 2, 4),
        normalize: str | None = "overall",
        max_descriptors: int | None = 200_000,
        max_iter: int = 5,
        random_state: int | np.random.RandomState | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.pca_dim = pca_dim
        self.penalty = penalty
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
        non_negative(self.penalty, "penalty")
        non_negative(self.ridge, "ridge")
        whole_number(self.n_components, "n_components", most=MAX_ATOMS)

    def _fit_vocabulary(
        self, X: Array, rng: np.random.RandomState, progress: Progress | None
    ) -> None:
        lengths = np.linalg.norm(X, axis=1)
        if not (lengths > self.penalty).any():
            raise ValueError(
                f"penalty is {self.penalty}, but no descriptor is longer than {lengths.max():.3g}, "
                "so every code would be zero; lower it"
            )
        if (typical := np.median(lengths)) > _DENSE_LENGTH * self.penalty:
            warnings.warn(
                f"penalty is {self.penalty}, but descriptors are about {typical:.3g} long, so "
                f"codes will be dense and slow; try penalty={0.15 * typical:.2g}",
                stacklevel=3,
            )
        X = X[lengths > self.penalty]
        seeds = seed_centres(Points([X], None, thread_count(self.n_jobs)), self.n_components, rng)
        atoms = (seeds / np.linalg.norm(seeds, axis=1, keepdims=True)).astype(np.float32)
        count = min(max(self._n_batches(X), _LEAST_BATCHES), len(X))
        orders = (rng.permutation(len(X)) for _ in range(self.max_iter))
        batches = (X[rows] for order in orders for rows in np.array_split(order, count))
        steps = reported(batches, "learning the dictionary", count * self.max_iter, progress)
        self.words_, self.usage_ = self._learned(atoms, np.zeros(len(atoms)), steps, _FORGETTING)

    def _update_vocabulary(self, X: Array) -> None:
        count = self._n_batches(X)
        batches = (X[first::count] for first in range(count))
        self.words_, self.usage_ = self._learned(self.words_, self.usage_, batches, forgetting=0)

    def _n_batches(self, X: Array) -> int:
        return math.ceil(len(X) / (_BATCH_PER_ATOM * self.n_components))

    def _learned(
        self, atoms: Array, usage: Array, batches: Iterable[Array], forgetting: int
    ) -> tuple[Array, Array]:
        """Code each batch, add it to the sums U^T U and U^T X, and fit the atoms to those.

        Earlier calls are remembered only as a pull of each atom towards where it stands.
        """
        scatter = np.diag(usage).astype(np.float32)
        targets = scatter.diagonal()[:, None] * atoms
        threads = thread_count(self.n_jobs)
        with blas_limit(1):
            for step, points in enumerate(batches, 1):
                dictionary = _core.codebook.Dictionary(atoms)
                codes = self._codes(Patches(points), dictionary, threads).matrix(len(atoms))
                kept = (1 - 1 / step) ** forgetting
                scatter = kept * scatter + (codes.T @ codes).toarray()
                targets = kept * targets + codes.T @ points
                atoms = _refitted(atoms, scatter, targets)
        return atoms, scatter.diagonal().astype(np.float64)

    def _assign(self, patches: Patches, threads: int) -> Entries:
        # The dictionary holds the products of all pairs of atoms, which take milliseconds to make.
        if self._cache is None or self._cache[0] is not self.words_:
            whole_number(len(self.words_), "the number of atoms", most=MAX_ATOMS)
            self._cache = self.words_, _core.codebook.Dictionary(self.words_)
        return self._codes(patches, self._cache[1], threads)

    def _codes(
        self, patches: Patches, dictionary: _core.codebook.Dictionary, threads: int
    ) -> Entries:
        settings = self.penalty, self.ridge, threads
        return Entries(*_core.codebook.sparse_codes(patches.rows, dictionary, *settings))

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if name != "_cache"}


def _refitted(atoms: Array, scatter: Array, targets: Array) -> Array:
    """One sweep of block coordinate descent on the squared error, under ``|atom| <= 1``."""
    atoms = atoms.copy()
    for k in np.flatnonzero(scatter.diagonal() > 1e-20):
        atom = atoms[k] + (targets[k] - scatter[k] @ atoms) / scatter[k, k]
        atoms[k] = atom / max(math.sqrt(atom @ atom), 1)
    return atoms
