"""The one reading of ``y``: a label per row, lists of label names, or an indicator matrix."""

from pinfast.labels._for_models import read_held_out_labels, read_training_labels
from pinfast.labels._reading import Labels, distinct_values, read_labels
from pinfast.labels._weights import ClassWeight, label_weights

__all__ = [
    "ClassWeight",
    "Labels",
    "distinct_values",
    "label_weights",
    "read_held_out_labels",
    "read_labels",
    "read_training_labels",
]
