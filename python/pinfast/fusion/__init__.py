"""Rules that combine the scores of several sources, and probabilities from scores.

Every rule is fitted by ``fit(scores, y, confidences=None)`` on out-of-fold scores of shape
(sources, n, C), and ``fuse(scores, confidences=None)`` returns n x C. A fitted rule that has
``weights_`` and ``offsets_`` is nothing more than that weighted sum, so a caller may fold it into
linear classifiers. A new rule subclasses `FusionRule`, and overrides ``_fit``, ``_fuse`` or both.

Equation numbers are those of the PinView report.
"""

from pinfast.fusion._base import FusionRule
from pinfast.fusion._calibration import ScoreCalibrator
from pinfast.fusion._conformal import ConformalWeightedSum
from pinfast.fusion._fixed import (
    ConfidenceWeightedMean,
    ConfidenceWeightedSum,
    Product,
    WeightedSum,
)
from pinfast.fusion._kernels import KernelSum
from pinfast.fusion._precision import AveragePrecisionFusion
from pinfast.fusion._svm import SVMFusion
from pinfast.fusion._tuned import TunedFusion

__all__ = [
    "AveragePrecisionFusion",
    "ConfidenceWeightedMean",
    "ConfidenceWeightedSum",
    "ConformalWeightedSum",
    "FusionRule",
    "KernelSum",
    "Product",
    "SVMFusion",
    "ScoreCalibrator",
    "TunedFusion",
    "WeightedSum",
]
