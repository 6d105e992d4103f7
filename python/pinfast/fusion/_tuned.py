"""The default rule: learned weights, checked against other weighted sums on held-out rows."""

from collections.abc import Iterator
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state

from pinfast._utils.arrays import Array
from pinfast._utils.estimators import check_class_weight, forget_fit
from pinfast._utils.registry import saveable
from pinfast._utils.threads import thread_count
from pinfast.folds import assign_folds, read_folds, splits
from pinfast.fusion._base import FusionRule, check_shapes, spreads, weighted_sum
from pinfast.fusion._likelihood import Blend, Likelihood
from pinfast.fusion._merit import Merit
from pinfast.labels import ClassWeight, Labels

N_FOLDS = 5
PLAIN, STEADY = "plain sum", "stiff per-class weights"
# Ridge penalties that hold per-class weights to the shared ones, and the offsets' share of them.
STIFFNESSES = {STEADY: 100.0, "per-class weights": 10.0}
OFFSET_STIFFNESS = 0.01
# Confidences are raised to these powers; small ones temper them.
POWERS = (0.25, 1.0)
# The log-likelihood that scores must gain over chance. Weights learned from less are mostly noise.
LEAST_EVIDENCE = 10.0


class Candidate(NamedTuple):
    """A rule, with its scores on rows that it was not fitted to."""

    name: str
    blend: Blend
    held_out: Array  # on the scale of the blend
    power: float = 0


@saveable(
    "fusion.TunedFusion",
    "choice_",
    "merits_",
    "power_",
    "centres_",
    "typical_confidences_",
    "out_of_fold_scores_",
    mixture_="blend_",
)
class TunedFusion(FusionRule):
    """A weighted sum learned from held-out scores.

    By default it has a weight and an offset for each class, shrunk towards one weight per source.
    They maximise the likelihood, which is far steadier than accuracy. If the scores are too few or
    too poor to learn from, the default is the plain sum.

    The other candidates are the plain sum, each source alone, one weight per source, and per-class
    weights that are shrunk less. One of them wins only if its cross-validated accuracy, or mean AP
    for an indicator, leads the default's by more than three standard errors. That mean leaves out
    classes with fewer than five positives, unless all are that rare.

    Given confidences, it also tries weights on centred scores times a power of the confidence.
    Only if one of those wins are ``weights_`` and ``offsets_`` absent.

    Parameters
    ----------
    class_weight : "balanced" or dict, optional
        As for the classifiers. Give the same one, or the offsets will undo theirs.
    random_state : int, RandomState or None
        Draws the folds.
    n_jobs : int, optional
        The number of threads.

    Attributes
    ----------
    choice_ : str
        The name of the winner.
    merits_ : dict of str to float
        The held-out accuracy or mean AP of each candidate.
    power_ : float
        The power of the confidences; 0 if they are not used.
    out_of_fold_scores_ : ndarray of shape (n, C)
        Each row fused by weights that were fitted without it: the ones to calibrate on.
        `cross_fit` returns them instead of keeping them.

    Examples
    --------
    >>> y = np.arange(60) % 3
    >>> noise = np.random.default_rng(0).normal(scale=5, size=(60, 3))
    >>> rule = TunedFusion().fit([np.eye(3)[y], noise], y)
    >>> rule.choice_, rule.source_weights().round(2)
    ('stiff per-class weights', array([1., 0.]))
    """

    def __init__(
        self, class_weight: ClassWeight = None, random_state: Any = 0, n_jobs: int | None = None
    ) -> None:
        self.class_weight = class_weight
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(
        self,
        scores: ArrayLike,
        y: Any,
        confidences: ArrayLike | None = None,
        folds: ArrayLike | None = None,
    ) -> Self:
        """Compare the candidates, and fit the winner to all rows.

        Parameters
        ----------
        scores, y, confidences
            As for `FusionRule.fit`.
        folds : array-like of shape (n,), optional
            The fold of each row; more than five are merged. By default they are drawn.

        Returns
        -------
        self
        """
        stack, labels, checked = self._read(scores, y, confidences)
        if folds is None:
            folds = assign_folds(labels, N_FOLDS, random_state=self.random_state)
        self._choose(stack, labels, checked, list(splits(read_folds(folds, len(labels)) % N_FOLDS)))
        self.classes_, self.n_sources_ = labels.classes, len(stack)
        return self

    def cross_fit(
        self,
        scores: ArrayLike,
        y: Any,
        confidences: ArrayLike | None = None,
        folds: ArrayLike | None = None,
    ) -> Array:
        fused = self.fit(scores, y, confidences, folds).out_of_fold_scores_
        del self.out_of_fold_scores_
        return fused

    @property
    def needs_confidences(self) -> bool:
        return bool(getattr(self, "power_", 0))

    def check_parameters(self, n_sources: int, n_classes: int) -> None:
        check_class_weight(self.class_weight)
        check_random_state(self.random_state)
        thread_count(self.n_jobs)

    def _choose(
        self,
        scores: Array,
        labels: Labels,
        confidences: Array | None,
        folds: list[tuple[Array, Array]],
    ) -> None:
        forget_fit(self)
        candidates = [*_fixed_candidates(scores), *self._learned_candidates(scores, labels, folds)]
        if confidences is not None:
            centres = scores.mean(axis=(1, 2), dtype=np.float64)
            typical = confidences.mean(axis=(1, 2))
            for power in POWERS:
                damped = _damp(scores, centres, confidences, typical, power)
                candidates += [
                    found._replace(name=f"{found.name}, confidence ** {power:g}", power=power)
                    for found in self._learned_candidates(damped, labels, folds)
                ]

        winner, self.merits_ = _judge(candidates, Merit(labels, self.class_weight))
        self.choice_, self.power_ = winner.name, winner.power
        self.out_of_fold_scores_ = winner.held_out.astype(np.float64)
        weights, offsets = (part * np.ones(scores.shape[2]) for part in winner.blend)
        if winner.power:
            self.blend_ = np.vstack([weights, offsets])
            self.centres_, self.typical_confidences_ = centres, typical
        else:
            self.weights_, self.offsets_ = weights, offsets

    def _fuse(self, scores: Array, confidences: Array | None) -> Array:
        if not self.power_:
            return super()._fuse(scores, confidences)
        confidences = self._required(confidences)
        damped = _damp(scores, self.centres_, confidences, self.typical_confidences_, self.power_)
        return weighted_sum(damped, self.blend_[:-1], self.blend_[-1])

    def _check_state(self) -> None:
        super()._check_state()
        if getattr(self, "power_", 0):
            sources, n_classes = self._shape()
            check_shapes(self, centres_=(sources,), typical_confidences_=(sources,))
            check_shapes(self, blend_=(sources + 1, n_classes))

    def _learned_candidates(
        self, scores: Array, labels: Labels, folds: list[tuple[Array, Array]]
    ) -> Iterator[Candidate]:
        """Shared weights, then per-class ones at each stiffness; none without enough evidence."""
        # Centred on the positives, where the loss is decided, weights and offsets hardly interact.
        positive = labels.indicator == 1
        centres = scores[:, positive].sum(axis=1, dtype=np.float64) / max(1, positive.sum())
        units = spreads(scores)
        standard = np.empty(scores.shape, np.float32)
        for source, values in enumerate(scores):
            standard[source] = (values - centres[source]) / units[source]
        likelihood = Likelihood(standard, labels, self.class_weight, self.n_jobs)

        def candidate(name: str, blends: list[Blend]) -> Candidate:
            """From a blend for each fold, followed by the one for all rows."""
            fused = np.empty(scores.shape[1:])
            for blend, (_, held) in zip(blends[:-1], folds, strict=True):
                fused[held] = weighted_sum(standard[:, held], *blend)
            final, shift, scale = _on_raw_scores(blends[-1], centres, units, labels.multilabel)
            return Candidate(name, final, (fused - shift) / scale)

        row_sets = [*(train for train, _ in folds), likelihood.all_rows]
        shared = [likelihood.fit_shared(rows) for rows in row_sets]
        if likelihood.evidence(shared[-1]) < LEAST_EVIDENCE:
            return
        yield candidate("shared weights", shared)
        for name, stiffness in STIFFNESSES.items():
            penalties = stiffness, 0 if labels.multilabel else stiffness * OFFSET_STIFFNESS
            pairs = zip(shared, row_sets, strict=True)
            blends = [likelihood.fit_per_class(start, penalties, rows) for start, rows in pairs]
            yield candidate(name, blends)


def _fixed_candidates(scores: Array) -> Iterator[Candidate]:
    names = [PLAIN, *(f"source {source}" for source in range(len(scores)))]
    for name, weights in zip(names, [np.ones(len(scores)), *np.eye(len(scores))], strict=True):
        blend = Blend(weights[:, None], np.zeros(1))
        yield Candidate(name, blend, weighted_sum(scores, *blend))


def _judge(candidates: list[Candidate], merit: Merit) -> tuple[Candidate, dict[str, float]]:
    """The best candidate that clearly leads the default, or else the default, and all merits."""
    credits = {found.name: merit.credits(found.held_out) for found in candidates}
    merits = {name: merit.mean(earned) for name, earned in credits.items()}
    default = STEADY if STEADY in credits else PLAIN
    contenders = [
        found
        for found in candidates
        if found.name == default or merit.clearly_leads(credits[found.name], credits[default])
    ]
    return max(contenders, key=lambda found: merits[found.name]), merits


def _damp(scores: Array, centres: Array, confidences: Array, typical: Array, power: float) -> Array:
    """Doubt moves a score towards its source's mean, where it says nothing, rather than to 0."""
    relative = confidences / np.where(typical > 0, typical, 1)[:, None, None]
    return (scores - centres[:, None, None]) * relative**power


def _on_raw_scores(
    blend: Blend, centres: Array, units: Array, multilabel: bool
) -> tuple[Blend, float, float]:
    """Undo the standardisation, and scale so that the leading source has a mean weight of 1.

    Also returns what was subtracted from the fused scores, and what they were then divided by.
    """
    weights = blend.weights / units
    offsets = blend.offsets - centres @ weights
    shift = 0 if multilabel else offsets.mean()  # a softmax leaves the common offset open
    scale = weights.mean(axis=1).max() or 1
    return Blend(weights / scale, (offsets - shift) / scale), shift, scale
