"""How far a prediction can be trusted.

Conformal prediction ranks the *strangeness* of a label, large when it fits badly, among that of
held-out examples. `p_values` does the ranking, `InductiveConformal` derives strangeness from any
classifier's scores, and the other estimators bring a classifier of their own. Sets, confidence and
rejection all follow from a matrix of p-values, whatever made it.

`PrecisionControl` accepts only answers of which a chosen share is right.

`DensityConfidence` needs no labels: it asks whether a vector lies where the training vectors do.
"""

from pinfast.confidence._decisions import (
    confidence_and_credibility,
    prediction_sets,
    reject_examples,
)
from pinfast.confidence._density import DensityConfidence
from pinfast.confidence._inductive import InductiveConformal
from pinfast.confidence._ranks import p_values
from pinfast.confidence._report import CoverageReport, coverage_report
from pinfast.confidence._selection import NonconformitySelection, select_by_nonconformity
from pinfast.confidence._selective import PrecisionControl
from pinfast.confidence._transductive import TransductiveSVM
from pinfast.confidence._wrapper import ConformalClassifier

__all__ = [
    "ConformalClassifier",
    "CoverageReport",
    "DensityConfidence",
    "InductiveConformal",
    "NonconformitySelection",
    "PrecisionControl",
    "TransductiveSVM",
    "confidence_and_credibility",
    "coverage_report",
    "p_values",
    "prediction_sets",
    "reject_examples",
    "select_by_nonconformity",
]
