"""Pictures of a model's results. They need Matplotlib, from the ``plot`` extra.

Every curve draws on ``ax``, or on a new figure, and returns the axes. Draw twice on the same
axes, with a ``label`` each time, to compare two models. `explanation` fills a whole figure.
"""

from pinfast.plot._curves import coverage, precision_recall, rejection, reliability
from pinfast.plot._explanation import explanation

__all__ = ["coverage", "explanation", "precision_recall", "rejection", "reliability"]
