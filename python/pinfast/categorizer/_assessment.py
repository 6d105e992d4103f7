"""Everything that a model says about some images, from one encoding of them."""

from dataclasses import dataclass
from functools import cached_property

from pinfast._utils.arrays import Array
from pinfast._utils.registry import saveable
from pinfast.confidence import InductiveConformal, confidence_and_credibility
from pinfast.fusion import ScoreCalibrator


@saveable("categorizer.Assessment", "rows", "fused", "calibrator", "conformal", "exemplars")
@dataclass(frozen=True, eq=False)
class Assessment:
    """What `Categorizer.assess` returns.

    Attributes
    ----------
    rows : array of shape (n,)
        Which of the given images each row belongs to; all of them, unless some were skipped.
    fused : array of shape (n, C)
        The sources' combined scores, after the second stage if there is one.
    exemplars : array of shape (n,)
        The number of the training image that won the second stage, or -1 where the first stage
        answered. The out-of-fold assessment has None here.
    """

    rows: Array
    fused: Array
    calibrator: ScoreCalibrator
    conformal: InductiveConformal
    exemplars: Array | None = None

    @property
    def classes(self) -> Array:
        """The class of each column."""
        return self.calibrator.classes_

    @cached_property
    def scores(self) -> Array:
        """n x C; larger is likelier. With several labels an image, above 0 means present."""
        if self.calibrator.multilabel_:
            return self.calibrator.decision_function(self.fused)
        return self.fused

    @cached_property
    def labels(self) -> Array:
        """Each image's best class or, with several labels an image, an indicator of 0 and 1."""
        if self.calibrator.multilabel_:
            return (self.scores > 0).astype(int)
        return self.classes[self.scores.argmax(axis=1)]

    @cached_property
    def probabilities(self) -> Array:
        """n x C, calibrated."""
        return self.calibrator.predict_proba(self.fused)

    @cached_property
    def p_values(self) -> Array:
        """n x C conformal p-values; a small one rules the label out."""
        return self.conformal.p_values(self.probabilities)

    @property
    def confidence(self) -> Array:
        """By image, 1 minus the second largest p-value: how firmly the others are ruled out."""
        return confidence_and_credibility(self.p_values)[0]

    @property
    def credibility(self) -> Array:
        """By image, the largest p-value: a small one says that no class fits."""
        return confidence_and_credibility(self.p_values)[1]

    def sets(self, alpha: float = 0.1) -> Array:
        """n x C booleans that miss a true label with probability at most ``alpha``."""
        return self.conformal.predict_set(self.probabilities, alpha)

    def __len__(self) -> int:
        return len(self.rows)

    def __repr__(self) -> str:
        return f"<Assessment of {len(self)} images in {len(self.classes)} classes>"
