"""Weighted sums of scores fitted by maximum likelihood: one solver for fusion and calibration."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import Bounds, minimize

from pinfast import _core
from pinfast._utils.arrays import Array
from pinfast._utils.threads import thread_count
from pinfast.labels import ClassWeight, Labels, label_weights

MAX_STEPS = 200


class Blend(NamedTuple):
    """A weighted sum of scores: weights of shape (sources, C), and offsets of shape (C,).

    Where either has a width of 1 instead of C, all classes share the value.
    """

    weights: Array
    offsets: Array


class Likelihood:
    """The cross-entropy of a blend of scores, which should have a spread of about 1.

    One label per row is modelled by a softmax, an indicator by a sigmoid for each class. Targets
    are softened by Laplace's rule, as in Platt (1999): m examples that are all right justify a
    probability of (m + 1) / (m + 2), so that separable scores still give finite weights.
    """

    def __init__(
        self,
        scores: Array,
        labels: Labels,
        class_weight: ClassWeight = None,
        n_jobs: int | None = 1,
    ) -> None:
        self.scores = np.ascontiguousarray(scores, np.float32)
        self.softmax = not labels.multilabel
        self.threads = thread_count(n_jobs)
        self.all_rows = np.arange(len(labels))
        costs = label_weights(labels, class_weight)
        positive = labels.indicator == 1
        # The curvature of the loss in a class's parameters grows with its positives.
        self.curvature = 0.25 * (1 + costs.sum(axis=0, where=positive, dtype=np.float64))
        if self.softmax:
            doubt = 1 / (len(labels) + 2)
            hit, miss = 1 - doubt, doubt / max(1, len(labels.classes) - 1)
            costs = costs[:, :1]
        else:
            hit = 1 - 1 / (positive.sum(axis=0) + 2)
            miss = 1 / ((labels.indicator == 0).sum(axis=0) + 2)
        self.targets = np.where(positive, np.float32(hit), np.float32(miss))
        self.costs = np.ascontiguousarray(costs)

    def loss(self, blend: Blend, rows: Array) -> tuple[float, Array]:
        """The summed loss, and its gradient of shape (sources + 1, C) with the offsets last."""
        parameters = np.empty((len(self.scores) + 1, len(self.curvature)), np.float32)
        parameters[:-1], parameters[-1] = blend
        return _core.fusion.loss(
            self.scores, self.targets, self.costs, self.softmax, rows, parameters, self.threads
        )

    def evidence(self, blend: Blend) -> float:
        """The log-likelihood that a blend gains over its offsets alone."""
        blind = blend._replace(weights=np.zeros_like(blend.weights))
        return self.loss(blind, self.all_rows)[0] - self.loss(blend, self.all_rows)[0]

    def fit_shared(self, rows: Array | None = None, lowest: float = 0) -> Blend:
        """One weight per source. Sigmoids get an offset each; a softmax gets none."""
        sources, _, n_classes = self.scores.shape
        offsets = np.zeros(1 if self.softmax else n_classes)
        start = Blend(np.full((sources, 1), 1 / sources), offsets)
        return self._minimise(start, rows, (0, 0), lowest)

    def fit_per_class(
        self,
        shared: Blend,
        stiffness: tuple[float, float],
        rows: Array | None = None,
        lowest: float = 0,
    ) -> Blend:
        """Weights and an offset for each class, tied to ``shared`` by a ridge penalty on each."""
        ones = np.ones_like(self.curvature)
        start = Blend(shared.weights * ones, shared.offsets * ones)
        return self._minimise(start, rows, stiffness, lowest)

    def _minimise(
        self, start: Blend, rows: Array | None, stiffness: tuple[float, float], lowest: float
    ) -> Blend:
        """L-BFGS over steps from ``start``, in units that give each a curvature of about 1."""
        rows = self.all_rows if rows is None else rows
        split = start.weights.size

        def gather(values: Array) -> Array:
            """Flatten a (sources + 1, C) matrix, adding up the entries of tied parameters."""
            parts = zip((values[:-1], values[-1]), start, strict=True)
            return np.concatenate(
                [part.sum(-1) if like.shape[-1] == 1 else part for part, like in parts], axis=None
            )

        def blend_at(step: Array) -> Blend:
            values = origin + step * unit
            return Blend(values[:split].reshape(start.weights.shape), values[split:])

        def objective(step: Array) -> tuple[float, Array]:
            loss, gradient = self.loss(blend_at(step), rows)
            pull = ridge * unit * step
            return loss + pull @ (unit * step) / 2, (gather(gradient) + pull) * unit

        origin = np.concatenate(start, axis=None)
        ridge = np.repeat(stiffness, (split, start.offsets.size))
        unit = (gather(np.tile(self.curvature, (len(self.scores) + 1, 1))) + ridge) ** -0.5
        floor = (lowest - origin) / unit
        floor[split:] = -np.inf
        # A gradient of 0.01 in these units is a hundredth of a standard error from the optimum.
        result = minimize(
            objective,
            np.zeros_like(origin),
            jac=True,
            method="L-BFGS-B",
            bounds=Bounds(floor),
            options={"maxiter": MAX_STEPS, "gtol": 0.01, "ftol": 1e-7},
        )
        weights, offsets = blend_at(result.x)
        return Blend(np.maximum(weights, lowest), offsets)
