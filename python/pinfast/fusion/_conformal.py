"""Sums weighted by conformal p-values (eq. 22 to 24)."""

import numpy as np

from pinfast._utils.arrays import Array
from pinfast._utils.registry import saveable
from pinfast.confidence import InductiveConformal
from pinfast.fusion._base import FusionRule, sum_of_sources
from pinfast.labels import Labels


def _credibility(p_values: Array) -> Array:
    return p_values.max(axis=2, keepdims=True)


def _confidence(p_values: Array) -> Array:
    best = _credibility(p_values)
    is_best = np.arange(p_values.shape[2]) == p_values.argmax(axis=2, keepdims=True)
    runner_up = p_values.max(axis=2, keepdims=True, where=~is_best, initial=0)
    return 1 - np.where(is_best, runner_up, best)


def _own(p_values: Array) -> Array:
    return p_values


_WEIGHTINGS = {"p_value": _own, "credibility": _credibility, "confidence": _confidence}


@saveable("fusion.ConformalWeightedSum", "references_")
class ConformalWeightedSum(FusionRule):
    """``sum_j c_j S_j``, with confidences made from each source's conformal p-values.

    Parameters
    ----------
    weighting : {"credibility", "p_value", "confidence"}
        The confidence in a class's score is the largest p-value of any class (eq. 23), the class's
        own p-value (eq. 22), or 1 minus the largest among the other classes (eq. 24). "p_value"
        lifts clear negatives to 0, above doubtful cases, and so tends to rank badly.
    precomputed : bool
        Whether ``confidences`` brings the p-values, in shape (sources, n, C). Otherwise a score is
        ranked among the scores that its class's positives had in `fit` (eq. 7).

    Attributes
    ----------
    references_ : list of InductiveConformal
        One per source; empty if ``precomputed``.
    """

    def __init__(self, weighting: str = "credibility", precomputed: bool = False) -> None:
        self.weighting = weighting
        self.precomputed = precomputed

    @property
    def needs_confidences(self) -> bool:
        return self.precomputed

    def check_parameters(self, n_sources: int, n_classes: int) -> None:
        if self.weighting not in _WEIGHTINGS:
            raise ValueError(
                f"weighting must be one of {tuple(_WEIGHTINGS)}, not {self.weighting!r}"
            )

    def _fit(self, scores: Array, labels: Labels, confidences: Array | None) -> None:
        sources = [] if self.precomputed else list(scores)
        self.references_ = [InductiveConformal("margin", "class").fit(s, labels) for s in sources]

    def _fuse(self, scores: Array, confidences: Array | None) -> Array:
        if not self.precomputed:
            pairs = zip(self.references_, scores, strict=True)
            p_values = np.stack([reference.p_values(source) for reference, source in pairs])
        elif confidences is None or confidences.shape != scores.shape or (confidences > 1).any():
            raise ValueError(f"confidences must be p-values in [0, 1], of shape {scores.shape}")
        else:
            p_values = confidences
        return sum_of_sources(scores, _WEIGHTINGS[self.weighting](p_values))
