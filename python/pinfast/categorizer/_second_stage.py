"""The exemplar stage behind the fused first stage, on the channels' combined cosine kernel."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pinfast._utils.arrays import Array
from pinfast._utils.registry import saveable
from pinfast._utils.threads import thread_count
from pinfast.categorizer._training_set import TrainingSet
from pinfast.classifiers import ExemplarStage, Refinement
from pinfast.fusion import FusionRule
from pinfast.images import image_path
from pinfast.labels import Labels
from pinfast.vectors import Vectors, apply_weights

_BYTES_PER_PAIR = 32  # of images: the kernels, and the stage's own matrices


@saveable("categorizer.Exemplars", "rows", "scales")
@dataclass(frozen=True, eq=False)
class Exemplars:
    """One channel's training vectors in float16, and the factors that make them unit vectors."""

    rows: Array
    scales: Array

    def cosines(self, vectors: Array, threads: int) -> Array:
        units = vectors * _inverse(np.linalg.norm(vectors, axis=1))[:, None]
        return apply_weights(units, self.rows, threads) * self.scales


def _exemplars_of(vectors: Vectors, threads: int) -> tuple[Exemplars, Array]:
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


def check_second_stage(stage: ExemplarStage, labels: Labels, memory_limit: float) -> None:
    """Raise if the stage could not be fitted to these labels."""
    stage.check_parameters()
    if labels.multilabel:
        raise ValueError("second_stage needs one label per image, but y is an indicator")
    if (needed := _BYTES_PER_PAIR * len(labels) ** 2) > memory_limit:
        raise MemoryError(
            f"second_stage needs {needed / 1e9:,.3g} GB for {len(labels):,} images; "
            "raise memory_limit, or do without it"
        )


def train_second_stage(
    stage: ExemplarStage | None,
    vectors: list[list[Vectors]],
    fusion: FusionRule,
    fused: Array,
    data: TrainingSet,
    folds: Array,
    n_jobs: int | None,
) -> tuple[SecondStage | None, Array]:
    """The fitted stage, if one is wanted, and the out-of-fold scores after it."""
    if stage is None:
        return None, fused
    weights, threads = fusion.source_weights(), thread_count(n_jobs)
    usable = [channel for channel, columns in enumerate(vectors) if len(columns) == 1]
    if not usable:
        raise ValueError("second_stage needs a saliency map that does not depend on the class")
    used = [channel for channel in usable if weights[channel] > 0]
    shares = {channel: float(weights[channel] / weights[used].sum()) for channel in used}
    shares = shares or dict.fromkeys(usable, 1 / len(usable))
    exemplars, kernel = {}, np.zeros((len(data), len(data)), np.float32)
    for channel, share in shares.items():
        exemplars[channel], cosines = _exemplars_of(vectors[channel][0], threads)
        kernel += share * cosines
    refined = stage.cross_fit(kernel, data.labels, fused, folds)
    if not stage.active_:
        return SecondStage(stage, {}, {}, []), refined
    names = [
        str(Path(sample.name).absolute()) if image_path(sample) else sample.name
        for sample in data.samples
    ]
    return SecondStage(stage, exemplars, shares, names), refined


def _inverse(lengths: Array) -> Array:
    return np.divide(1, lengths, out=np.zeros_like(lengths), where=lengths > 0)
