"""Everything that a model says about some images, from one encoding of them."""

import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from pinfast._utils.arrays import Array
from pinfast._utils.frames import data_frame
from pinfast._utils.registry import saveable
from pinfast._utils.tables import tallied
from pinfast.categorizer._familiarity import Familiarity
from pinfast.categorizer._rare_classes import RareClasses
from pinfast.confidence import (
    InductiveConformal,
    PrecisionControl,
    confidence_and_credibility,
    prediction_sets,
)
from pinfast.fusion import ScoreCalibrator

# An unfamiliar image keeps this much of its probabilities, which is enough to keep their order.
_TRACE = 1e-6


@saveable("categorizer.Safeguards", "familiarity", "rare_classes", "precision")
@dataclass(frozen=True, eq=False)
class Safeguards:
    """What keeps a model from being falsely sure. A model of format 1 has none of them.

    Attributes
    ----------
    familiarity : Familiarity or None
    rare_classes : RareClasses or None
        None also if no class is rare.
    precision : confidence.PrecisionControl or None
    """

    familiarity: Familiarity | None = None
    rare_classes: RareClasses | None = None
    precision: PrecisionControl | None = None


@saveable(
    "categorizer.Assessment",
    "rows",
    "fused",
    "calibrator",
    "conformal",
    "exemplars",
    "evidence",
    "safeguards",
    "embeddings",
    "groups",
    "seen",
    "looked_again",
)
@dataclass(frozen=True, eq=False)
class Assessment:
    """What `Categorizer.assess` returns.

    Attributes
    ----------
    rows : ndarray of shape (n,)
        Which of the given images each row belongs to; all of them, unless some were skipped.
    fused : ndarray of shape (n, C)
        The sources' combined scores, after the second stage if there is one.
    exemplars : ndarray of shape (n,)
        The number of the training image that won the second stage, or -1 where the first stage
        answered. The out-of-fold assessment has None here.
    embeddings : ndarray of shape (n, width), or None
        As from `Categorizer.transform`, if they were asked for, and in the out-of-fold assessment.
    groups : ndarray of shape (n,), or None
        A number that an image shares with its copies, if those were looked for. In the out-of-fold
        assessment it also covers the ``groups`` of `Categorizer.fit`.
    seen : boolean ndarray of shape (n,), or None
        Whether an image is a copy of a training image, if copies were looked for.
    looked_again : boolean ndarray of shape (n,), or None
        Whether the sources of the second look helped to answer, if the model has any.
    """

    rows: Array
    fused: Array
    calibrator: ScoreCalibrator
    conformal: InductiveConformal
    exemplars: Array | None = None
    evidence: Array | None = None
    safeguards: Safeguards = Safeguards()
    embeddings: Array | None = None
    groups: Array | None = None
    seen: Array | None = None
    looked_again: Array | None = None

    @property
    def classes(self) -> Array:
        """The class of each column."""
        return self.calibrator.classes_

    @property
    def multilabel(self) -> bool:
        """Whether an image may have several labels."""
        return self.calibrator.multilabel_

    @cached_property
    def scores(self) -> Array:
        """Of shape (n, C); larger is likelier. With several labels, above 0 means present."""
        if self.multilabel:
            return self.calibrator.decision_function(self.fused)
        rare = self.safeguards.rare_classes
        return self.fused if rare is None else rare.raised(self.fused)

    @cached_property
    def labels(self) -> Array:
        """Each image's best class or, with several labels per image, an indicator of 0 and 1."""
        if self.multilabel:
            return (self.scores > 0).astype(int)
        return self.classes[self.scores.argmax(axis=1)]

    @cached_property
    def probabilities(self) -> Array:
        """Of shape (n, C), calibrated. Those of an unfamiliar image are even, and claim nothing.

        A rare class that is named against the odds is level with the likeliest other class.
        """
        probabilities = self.unflagged_probabilities.copy()
        if not self.multilabel:
            best = self.scores.argmax(axis=1)
            rows = np.flatnonzero(probabilities.argmax(axis=1) != best)
            probabilities[rows, best[rows]] = probabilities[rows].max(axis=1) * (1 + _TRACE)
            probabilities[rows] /= probabilities[rows].sum(axis=1, keepdims=True)
        even = 0.5 if self.multilabel else 1 / len(self.classes)
        flagged = self._flagged
        probabilities[flagged] = even + _TRACE * (probabilities[flagged] - even)
        return probabilities

    @cached_property
    def unflagged_probabilities(self) -> Array:
        """The probabilities from the fused scores alone, on which the p-values rest."""
        return self.calibrator.predict_proba(self.fused)

    @cached_property
    def p_values(self) -> Array:
        """Conformal p-values of shape (n, C); a small one rules the label out."""
        if self.multilabel:
            p_values = self.conformal.p_values(self.unflagged_probabilities)
            return np.where(self._flagged[:, None], 1, p_values)
        p_values = self.conformal.p_values(self.unflagged_probabilities, self._flagged)
        return np.maximum(p_values, self._rare_p_values)

    @property
    def confidence(self) -> Array:
        """The report's 1 minus the second largest p-value. It is no chance of being right."""
        return confidence_and_credibility(self.p_values)[0]

    @property
    def credibility(self) -> Array:
        """Each image's largest p-value. A small one says that no class fits."""
        return confidence_and_credibility(self.p_values)[1]

    @property
    def judges_familiarity(self) -> bool:
        """False for a model that was stored in format 1."""
        return self.safeguards.familiarity is not None and self.evidence is not None

    @property
    def familiarity(self) -> Array:
        """A conformal p-value per image; a small one says that training had nothing like it."""
        if self.safeguards.familiarity is None or self.evidence is None:
            _warn_of_age("judge familiarity; train it again")
            return np.full(len(self), np.nan)
        return self.safeguards.familiarity.p_values(self.evidence, self.fused)

    @property
    def unfamiliar(self) -> Array:
        """Whether each image is unlike the training images. About 1% of ordinary ones are."""
        if not self.judges_familiarity:
            _warn_of_age("judge familiarity; train it again")
        return self._flagged.copy()

    @property
    def withheld(self) -> Array:
        """What is never accepted: unfamiliar images and, with several labels, absent labels."""
        return self._flagged[:, None] | (self.labels == 0) if self.multilabel else self._flagged

    def sets(self, alpha: float = 0.1) -> Array:
        """Give each image a set of labels that misses a true one at a rate of at most ``alpha``.

        With one label per image, a familiar image's set holds its best class. An unfamiliar image's
        set is empty and counts as a miss, unless ``alpha`` is too small to afford that; it is then
        full. With several labels per image, an unfamiliar image's set rules out no label.

        Parameters
        ----------
        alpha : float in (0, 1)

        Returns
        -------
        boolean ndarray of shape (n, C)
        """
        probabilities, flagged = self.unflagged_probabilities, self._flagged
        if self.multilabel:
            return self.conformal.predict_set(probabilities, alpha) | flagged[:, None]
        sets = self.conformal.predict_set(probabilities, alpha, flagged)
        if self.judges_familiarity:
            sets[~flagged, self.scores[~flagged].argmax(axis=1)] = True
        return sets | prediction_sets(self._rare_p_values, alpha)

    def accepted(self, precision: float = 0.95) -> Array:
        """Decide which answers can be used without review.

        With 90% confidence, at least ``precision`` of the accepted answers are right, on images
        drawn like the training or calibration ones. If the labels so far cannot support that,
        nothing is accepted, and a warning says how many more could or that the model is too weak.

        Parameters
        ----------
        precision : float in (0, 1)

        Returns
        -------
        boolean ndarray of shape (n,) or, with several labels per image, (n, C)
            Never true of an unfamiliar image. Several labels each have a promise of their own, for
            the answer that the label is present.
        """
        if self.safeguards.precision is None:
            _warn_of_age("accept answers; calibrate it, or train it again")
            return np.zeros_like(self.withheld)
        return self.safeguards.precision.accepted(self.probabilities, precision) & ~self.withheld

    def decisions(self, precision: float = 0.95) -> Array:
        """Give each answer one decision.

        Parameters
        ----------
        precision : float in (0, 1)
            As for `accepted`.

        Returns
        -------
        ndarray of shape (n,)
            "accept", "review" or "unfamiliar". With several labels, an image is accepted if it has
            some and all of them are.
        """
        accepted = self.accepted(precision)
        if self.multilabel:
            accepted = accepted.any(axis=1) & (accepted == self.labels).all(axis=1)
        return np.select([self._flagged, accepted], ["unfamiliar", "accept"], "review")

    def to_frame(
        self,
        precision: float | None = None,
        alpha: float | None = None,
        library: str | None = None,
    ) -> Any:
        """Put the answers in a data frame, with one row per image.

        Parameters
        ----------
        precision : float in (0, 1), optional
            Adds the column ``decision``, as from `decisions`.
        alpha : float in (0, 1), optional
            Adds the column ``set``, which lists the classes of `sets`.
        library : {"pandas", "polars"}, optional
            By default, the first of them that is installed.

        Returns
        -------
        DataFrame
            It has ``row``; ``label`` and ``probability``, or a list of ``labels``; ``familiarity``
            and ``unfamiliar``; ``looked_again`` if the model has a second look; and
            ``probability_<class>`` for each class.
        """
        columns: dict[str, Any] = {"row": self.rows}
        if self.multilabel:
            columns["labels"] = [self.classes[row == 1].tolist() for row in self.labels]
        else:
            columns |= {"label": self.labels.tolist(), "probability": self.probabilities.max(1)}
        if precision is not None:
            columns["decision"] = self.decisions(precision)
        if alpha is not None:
            columns["set"] = [self.classes[row].tolist() for row in self.sets(alpha)]
        if self.judges_familiarity:
            columns |= {"familiarity": self.familiarity, "unfamiliar": self.unfamiliar}
        if self.looked_again is not None:
            columns["looked_again"] = self.looked_again
        names = (f"probability_{name}" for name in self.classes.tolist())
        return data_frame(columns | dict(zip(names, self.probabilities.T, strict=True)), library)

    @cached_property
    def _flagged(self) -> Array:
        if self.safeguards.familiarity is None or self.evidence is None:
            return np.zeros(len(self), bool)
        return self.safeguards.familiarity.unfamiliar(self.evidence)

    @cached_property
    def _rare_p_values(self) -> Array:
        p_values = np.zeros_like(self.fused)
        if (rare := self.safeguards.rare_classes) is not None:
            p_values[:, rare.columns] = rare.p_values(self.fused) * ~self._flagged[:, None]
        return p_values

    def __len__(self) -> int:
        return len(self.rows)

    def __repr__(self) -> str:
        if not len(self):
            return "<Assessment of 0 images>"
        best = self.scores.argmax(axis=1)[:, None] == np.arange(len(self.classes))
        counts = (self.labels if self.multilabel else best)[~self._flagged].sum(axis=0)
        parts = [tallied(self.classes.tolist(), counts.tolist())] if counts.any() else []
        if flagged := self._flagged.sum():
            parts.append(f"{flagged:,} unfamiliar")
        return f"<Assessment of {len(self):,} images: {'; '.join(parts) or 'no labels'}>"


def _warn_of_age(task: str) -> None:
    warnings.warn(f"this model was stored by pinfast 0.1.0, so it cannot {task}", stacklevel=3)
