"""Saliency-weighted Fisher vectors (PinView report, eq. 1 to 3)."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from pinfast import _core
from pinfast._utils.arrays import Array, non_negative, positive_number
from pinfast._utils.progress import Progress
from pinfast._utils.registry import saveable
from pinfast._utils.threads import thread_count
from pinfast.descriptors import Patches, SetLike, as_patches
from pinfast.encoding._codes import Entries
from pinfast.encoding._encoder import Encoder
from pinfast.encoding._gmm import DiagonalGMM
from pinfast.encoding._pooling import check_length, check_normalization, normalized, weight_columns
from pinfast.encoding._pyramid import Pyramid, PyramidLike, pyramid_of
from pinfast.encoding._statistics import CUTOFF


def fisher_vector(
    X: SetLike,
    gmm: DiagonalGMM,
    weights: ArrayLike | None = None,
    normalize: str | None = "improved",
    *,
    pyramid: PyramidLike = None,
    weight_block: bool = False,
    cutoff: float = CUTOFF,
    n_jobs: int | None = None,
) -> Array:
    """The Fisher vector of one set of descriptors.

    With shares a = weights / sum(weights), posteriors g and u = (x - mean) / deviation, a component
    of weight w gives the mean block sum(a g u) / sqrt(w) and the deviation block
    sum(a g (u^2 - 1)) / sqrt(2 w). All mean blocks come first, as in VLFeat.

    Parameters
    ----------
    X : array of shape (T, D) or Patches
        An empty set gives zeros.
    gmm : DiagonalGMM
        A fitted mixture of K components.
    weights : array of shape (T,) or (T, C), optional
        Non-negative, of any scale; all zeros mean uniform. C columns give C vectors from one pass
        over the posteriors.
    normalize, pyramid, cutoff
        As for `FisherEncoder`.
    weight_block : bool
        Begin with the K values (sum(a g) - w) / sqrt(w).
    n_jobs : int, optional
        The number of threads.

    Returns
    -------
    array of shape (2 K D,) or (C, 2 K D), float32

    Examples
    --------
    >>> gmm = DiagonalGMM.from_parameters(weights=[1], means=[[0]], variances=[[1]])
    >>> fisher_vector([[1], [3]], gmm, normalize=None).round(2)
    array([2.  , 2.83], dtype=float32)
    """
    if not isinstance(gmm, DiagonalGMM):
        raise ValueError("gmm must be a DiagonalGMM; DiagonalGMM.from_parameters converts others")
    if weight_block and normalize == "component":
        raise ValueError("normalize='component' cannot be combined with weight_block")
    check_normalization(normalize)
    means, grids = gmm.gaussians().means, pyramid_of(pyramid)
    check_length(grids, 2 * means.size)
    width = means.shape[1]
    patches = as_patches(X, "X", width)
    columns = weight_columns(weights, len(patches))
    regions = _gradients(
        patches, gmm, cutoff, None, columns, grids, weight_block, thread_count(n_jobs)
    )
    vectors = normalized(regions, normalize, width)
    return vectors if weights is not None and np.ndim(weights) == 2 else vectors[0]


def _gradients(
    patches: Patches,
    gmm: DiagonalGMM,
    cutoff: float,
    codes: Entries | None,
    weights: Array | None,
    pyramid: Pyramid,
    weight_block: bool,
    threads: int,
) -> Array:
    mixture = gmm.gaussians().compiled()
    # Sums of shape maps x cells x K x (1 + 2 D), as in `Statistics`, and each cell's weight.
    sums, totals, _ = _core.encoding.moments(
        patches.rows,
        mixture,
        cutoff,
        codes,
        weights,
        pyramid.cells(patches),
        pyramid.n_cells,
        threads,
    )
    return _core.encoding.fisher(mixture, sums, totals, pyramid.regions, weight_block, threads)


@saveable("encoding.FisherEncoder", "gmm_")
class FisherEncoder(Encoder):
    """Learns a PCA and a Gaussian mixture, and encodes sets as Fisher vectors.

    Parameters
    ----------
    n_components : int
        The size of the vocabulary.
    pca_dim : int or None
        How many principal axes to keep, at most; None leaves the descriptors as they are.
    position : float
        If not 0, append each patch's (x, y) after the PCA, with about this weight against the
        descriptor. The sets must then be `Patches` with boxes, as they must for a pyramid.
    pyramid : sequence of grids, optional
        Regions to pool apart, each grid as n for n x n or as (rows, columns).
        ``(1, 2, (3, 1))`` is the whole image, its quarters and three bands.
    even_grids : bool
        Give each grid of the pyramid the same weight, rather than each region.
    normalize : {"improved", "component", "l2", "l1", "overall"} or None
        "improved" takes signed square roots and then the L2 norm; "component" also gives each
        component's blocks the same length. Each region is normalised, and then the whole;
        "overall" takes only the L2 norm of the whole.
    cutoff : float
        Posteriors below this are dropped. Up to 1e-3 is faster and classifies as well.
    max_descriptors : int, optional
        How many descriptors to learn from; by default 500 per component, and at least 32,000.
    max_iter, variance_floor
        As for `DiagonalGMM`. Vectors gain nothing from running EM to convergence.
    random_state : int or RandomState, optional
        Draws the sample of descriptors and the first means.
    n_jobs : int, optional
        The number of threads.

    Attributes
    ----------
    gmm_ : DiagonalGMM
        The vocabulary, in the space after the PCA and the appended positions.
    mean_, axes_ : arrays of shape (D,) and (D, pca_dim)
        The PCA; empty without one.
    length_ : int
        Regions x 2 x n_components x (pca_dim, plus 2 for the position).

    Examples
    --------
    >>> sets = list(np.random.default_rng(0).normal(size=(5, 100, 12)))
    >>> encoder = FisherEncoder(n_components=4, pca_dim=8, random_state=0).fit(sets)
    >>> encoder.transform(sets).shape
    (5, 64)
    """

    def __init__(
        self,
        n_components: int = 256,
        pca_dim: int | None = 64,
        *,
        position: float = 0.0,
        pyramid: PyramidLike = None,
        even_grids: bool = False,
        normalize: str | None = "improved",
        cutoff: float = CUTOFF,
        max_descriptors: int | None = None,
        max_iter: int = 30,
        variance_floor: float = 1e-4,
        random_state: int | np.random.RandomState | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.pca_dim = pca_dim
        self.position = position
        self.pyramid = pyramid
        self.even_grids = even_grids
        self.normalize = normalize
        self.cutoff = cutoff
        self.max_descriptors = max_descriptors
        self.max_iter = max_iter
        self.variance_floor = variance_floor
        self.random_state = random_state
        self.n_jobs = n_jobs

    def check_parameters(self) -> None:
        super().check_parameters()
        non_negative(positive_number(self.cutoff, "cutoff"), "cutoff", most=1)
        self._mixture(seed=0).check_parameters()

    def _mixture(self, seed: int) -> DiagonalGMM:
        return DiagonalGMM(
            self.n_components,
            self.max_iter,
            tol=0,
            variance_floor=self.variance_floor,
            random_state=seed,
            n_jobs=self.n_jobs,
        )

    @property
    def _n_words(self) -> int:
        return len(self.gmm_.weights_)

    def _fit_vocabulary(
        self, X: Array, rng: np.random.RandomState, progress: Progress | None
    ) -> None:
        self.gmm_ = self._mixture(rng.randint(2**31)).fit(X, progress=progress)

    def _update_vocabulary(self, X: Array) -> None:
        self.gmm_.partial_fit(X)

    def _assign(self, patches: Patches, threads: int) -> Entries:
        return self.gmm_.gaussians().posteriors(patches, self.cutoff, threads)

    def _pool(
        self,
        patches: Patches,
        codes: Entries | None,
        weights: Array | None,
        pyramid: Pyramid,
        threads: int,
    ) -> Array:
        return _gradients(patches, self.gmm_, self.cutoff, codes, weights, pyramid, False, threads)

    def _region_length(self, n_words: int, width: int) -> int:
        return 2 * n_words * width
