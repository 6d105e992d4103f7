"""The whole pipeline as one estimator.

`_features` turns an image into one vector a *channel*: a source under one kind of weights.
`_channel` trains and applies each channel's classifier. `_estimator` fuses their out-of-fold
scores, which also serve the probabilities and the conformal calibration, and `_assessment` is
everything that then follows from the fused scores of some images.
"""

from pinfast.categorizer._assessment import Assessment
from pinfast.categorizer._estimator import Categorizer
from pinfast.categorizer._features import Features

__all__ = ["Assessment", "Categorizer", "Features"]
