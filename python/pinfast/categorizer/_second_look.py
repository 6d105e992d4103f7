"""Costlier sources for the images that the first ones doubt, after Yamasaki and Chen."""

from dataclasses import dataclass

import numpy as np

from pinfast._utils.arrays import Array
from pinfast._utils.estimators import margins
from pinfast._utils.progress import Progress
from pinfast._utils.registry import saveable
from pinfast.categorizer._channel import Channel, ChannelScores, train_channels
from pinfast.categorizer._encoding import TrainingVectors
from pinfast.categorizer._features import Features
from pinfast.categorizer._fusing import fuse_channels
from pinfast.categorizer._settings import Settings
from pinfast.categorizer._training_set import TrainingSet
from pinfast.fusion import FusionRule
from pinfast.images import Sample
from pinfast.labels import Labels
from pinfast.metrics import mean_average_precision

# The second look's part in the scores of an image that gets one.
_WEIGHTS = (0.6, 0.75, 0.9)
# The shares of the images for which the gate may open. A narrower gate loses accuracy, by too
# little for a few hundred training images to show it. A wider one saves too little time to be
# worth any loss, so it opens for all images instead.
_SHARES = np.linspace(0.3, 0.7, 9)
# The gate is the narrowest that loses no more accuracy, or mean AP, than this to an open one.
_TOLERANCE = 0.002


@saveable(
    "categorizer.SecondLook", "features", "channels", "fusion", "multilabel", "weight", "threshold"
)
@dataclass(frozen=True, eq=False)
class SecondLook:
    """A second set of channels, and the gate that decides which images they see.

    Attributes
    ----------
    features : Features
    channels : list of Channel
    fusion : FusionRule
    multilabel : bool
    weight : float
        The part that their fused scores have in those of a doubtful image.
    threshold : float
        An image is doubtful if its best class leads by less than this or, with several labels, if
        any of its scores is this close to 0.
    """

    features: Features
    channels: list[Channel]
    fusion: FusionRule
    multilabel: bool
    weight: float
    threshold: float

    def doubtful(self, first: Array) -> Array:
        return margins(first, self.multilabel) < self.threshold

    def channel_scores(self, sample: Sample, threads: int) -> ChannelScores:
        """What the fusion rule is given for one image."""
        pairs = zip(self.channels, self.features.encode(sample, threads), strict=True)
        return ChannelScores.stack([channel.score(own[None], threads) for channel, own in pairs])

    def blend(self, first: Array, second: Array) -> Array:
        return (1 - self.weight) * first + self.weight * second


def train_second_look(
    features: Features,
    vectors: TrainingVectors,
    first: Array,
    data: TrainingSet,
    folds: Array,
    settings: Settings,
    progress: Progress | None,
) -> tuple[SecondLook, Array, Array]:
    """The second look, the out-of-fold scores of both stages, and which images it answered."""
    channels, held_out = train_channels(features, vectors, data, folds, settings, progress)
    fusion, second = fuse_channels(held_out, data, folds, settings)
    rows = np.flatnonzero(np.isfinite(first + second).all(axis=1))
    gate = _choose_gate(first[rows], second[rows], data.labels.take(rows))
    look = SecondLook(features, channels, fusion, data.labels.multilabel, *gate)
    doubtful = look.doubtful(first)
    return look, np.where(doubtful[:, None], look.blend(first, second), first), doubtful


def _choose_gate(first: Array, second: Array, labels: Labels) -> tuple[float, float]:
    """The weight and the threshold of a `SecondLook`, from both stages' out-of-fold scores."""
    blends = {weight: (1 - weight) * first + weight * second for weight in _WEIGHTS}
    weight = max(blends, key=lambda weight: _merit(blends[weight], labels))
    clearness = margins(first, labels.multilabel)
    enough = _merit(blends[weight], labels) - _TOLERANCE
    for threshold in np.quantile(clearness, _SHARES).tolist():
        gated = np.where((clearness < threshold)[:, None], blends[weight], first)
        if _merit(gated, labels) >= enough:
            return weight, threshold
    return weight, np.inf


def _merit(scores: Array, labels: Labels) -> float:
    if labels.indices is None:
        return mean_average_precision(labels.indicator, scores)
    return float(np.mean(scores.argmax(axis=1) == labels.indices))
