"""The exemplar stage behind the fused first stage, on the channels' combined cosine kernel."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pinfast._utils.arrays import Array
from pinfast._utils.registry import saveable
from pinfast.classifiers import ExemplarStage, Refinement
from pinfast.labels import Labels
from pinfast.vectors import Vectors, apply_weights


@saveable("categorizer.Exemplars", "rows", "scales")
@dataclass(frozen=True, eq=False)
class Exemplars:
    """One channel's training vectors in float16, and the factors that make them unit vectors."""

    rows: Array
    scales: Array

    def cosines(self, vectors: Array, threads: int) -> Array:
        units = vectors * _inverse(np.linalg.norm(vectors, axis=1))[:, None]
        return apply_weights(units, self.rows, threads) * self.scales


def exemplars_of(vectors: Vectors, threads: int) -> tuple[Exemplars, Array]:
    """The exemplars, and their cosines with each other."""
    gram = vectors.gram(threads)
    scales = _inverse(np.sqrt(gram.diagonal()))
    kept = vectors.directions(np.arange(len(vectors)))
    lengths = [np.linalg.norm(block, axis=1) for _, block in Vectors.wrap(kept).blocks()]
    return Exemplars(kept, _inverse(np.concatenate(lengths))), gram * scales * scales[:, None]


@saveable("categorizer.SecondStage", "stage", "exemplars", "shares", "names")
@dataclass(frozen=True, eq=False)
class SecondStage:
    """A fitted stage. One that found nothing to gain keeps no exemplars and changes nothing.

    Attributes
    ----------
    exemplars, shares : dicts by channel number
        The kernel is the sum of each channel's cosines times its share.
    names : list of str
        The training images, by exemplar number.
    """

    stage: ExemplarStage
    exemplars: dict[int, Exemplars]
    shares: dict[int, float]
    names: list[str]

    def refine(self, scores: Array, vectors: Sequence[Array], threads: int) -> Refinement:
        """``vectors`` holds each channel's n x length."""
        doubtful = np.flatnonzero(self.stage.doubtful(scores))
        kernel = np.zeros((len(doubtful), self.stage.n_features_in_), np.float32)
        for channel, exemplars in self.exemplars.items() if len(doubtful) else ():
            kernel += self.shares[channel] * exemplars.cosines(vectors[channel][doubtful], threads)
        return self.stage.refine(scores, kernel)


def fit_second_stage(
    stage: ExemplarStage,
    kernels: dict[int, tuple[Exemplars, Array]],
    weights: Array,
    labels: Labels,
    scores: Array,
    folds: Array,
    names: list[str],
) -> SecondStage:
    """``weights`` says how much each channel counts in the out-of-fold ``scores``."""
    if not kernels:
        raise ValueError("second_stage needs a saliency map that does not depend on the class")
    used = [channel for channel in kernels if weights[channel] > 0]
    shares = {channel: float(weights[channel] / weights[used].sum()) for channel in used}
    shares = shares or dict.fromkeys(kernels, 1 / len(kernels))
    stage.fit(
        sum(share * kernels[channel][1] for channel, share in shares.items()), labels, scores, folds
    )
    if not stage.active_:
        return SecondStage(stage, {}, {}, [])
    return SecondStage(stage, {channel: kernels[channel][0] for channel in shares}, shares, names)


def _inverse(lengths: Array) -> Array:
    return np.divide(1, lengths, out=np.zeros_like(lengths), where=lengths > 0)
