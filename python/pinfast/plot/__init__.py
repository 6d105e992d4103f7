"""Pictures of a model's results. They need Matplotlib, from the ``plot`` extra.

Every function draws on ``ax``, or on a new figure, and returns the axes. Draw twice on the same
axes, with a ``label`` each time, to compare two models.
"""

from pinfast.plot._curves import coverage, precision_recall, rejection, reliability

__all__ = ["coverage", "precision_recall", "rejection", "reliability"]
