"""Accuracy or mean AP as a sum over the positives, so that two rules compare item by item."""

import numpy as np

from pinfast._utils.arrays import Array
from pinfast.fusion._precision import precisions_at_positives
from pinfast.labels import ClassWeight, Labels, label_weights

# The AP of a class with fewer positives is mostly luck, which would choose the rule for all.
POSITIVES_TO_VOTE = 5
CLEAR_LEAD = 3  # standard errors


class Merit:
    """Judges fused scores. Each positive earns a credit from 0 to 1, and the merit is their mean.

    With one label per row, the credit says whether the row is right, and ``class_weight`` weights
    the mean. For an indicator it is the precision at that positive, and classes count equally.
    """

    def __init__(self, labels: Labels, class_weight: ClassWeight) -> None:
        self.labels = labels
        if labels.indices is not None:
            self.weights = label_weights(labels, class_weight)[:, 0].astype(np.float64)
        else:
            counts = (labels.indicator == 1).sum(axis=0)
            least = POSITIVES_TO_VOTE if counts.max() >= POSITIVES_TO_VOTE else 1
            self.voters = np.flatnonzero(counts >= least)
            self.weights = 1 / np.repeat(counts[self.voters], counts[self.voters])

    def credits(self, fused: Array) -> Array:
        """The credit of each positive, for scores of shape (n, C)."""
        if self.labels.indices is not None:
            return (fused.argmax(axis=1) == self.labels.indices).astype(np.float64)
        columns = zip(fused.T[self.voters], self.labels.indicator.T[self.voters], strict=True)
        precisions = [
            precisions_at_positives(scores[truth == 1], scores[truth == 0])
            for scores, truth in columns
        ]
        return np.concatenate([[], *precisions])

    def mean(self, credits: Array) -> float:
        """The accuracy or mean AP."""
        return float((self.weights * credits).sum() / (self.weights.sum() or 1))

    def clearly_leads(self, credits: Array, other: Array) -> bool:
        """McNemar's test, in which a difference of d in a credit counts as |d| disagreements.

        Summing d^2 would understate the noise of AP, where one negative lowers many credits.
        """
        differences = credits - other
        error = np.sqrt(np.square(self.weights) @ np.abs(differences))
        return bool(self.weights @ differences > CLEAR_LEAD * error)
