"""A model's answers, compared with the truth."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np

from pinfast import metrics
from pinfast._utils.arrays import Array
from pinfast._utils.tables import Row, Share, Table, Value
from pinfast.categorizer import Assessment
from pinfast.confidence import CoverageReport, coverage_report
from pinfast.images import Sample, image_name
from pinfast.labels import read_held_out_labels, read_labels

_REJECTED_PERCENTAGES = (0, 5, 10, 20, 30, 50)


class Evaluation:
    """The figures and tables of an assessment.

    Parameters
    ----------
    assessment : Assessment
    y : one label an image, or an indicator matrix
    paths : sequence of str or Sample
        These two cover all the images that were given, including any that the assessment skipped.
        A sample is shown with its crop and its reading, and names the columns of ``y``.
    alpha : float
        The error rate allowed to the prediction sets.
    """

    def __init__(
        self, assessment: Assessment, y: Any, paths: Sequence[str | Sample], alpha: float = 0.1
    ) -> None:
        self.assessment, self.alpha = assessment, alpha
        truth = read_held_out_labels(y, paths, assessment.classes, assessment.labels.ndim == 2)
        self.truth = truth.take(assessment.rows)
        self.images = [paths[row] for row in assessment.rows]
        self.paths = [image_name(image) for image in self.images]
        self.names = [str(label) for label in assessment.classes.tolist()]

    def accuracy(self) -> dict[str, Value]:
        """Accuracy and mean class accuracy or, with several labels an image, 11-point mAP."""
        if self.truth.multilabel:
            mean = metrics.mean_average_precision(self.truth.indicator, self.assessment.scores)
            return {"mean_average_precision": Share(mean)}
        return {
            "accuracy": Share(self._correct.mean()),
            "mean_class_accuracy": Share(np.nanmean(self._class_accuracy)),
        }

    def summary(self) -> dict[str, Value]:
        """`accuracy`, and how far the sets and the probabilities can be trusted."""
        error = metrics.expected_calibration_error(
            self._y, self.assessment.probabilities, self.truth.classes
        )
        return {
            "images": len(self.paths),
            **self.accuracy(),
            "promised_coverage": Share(1 - self.alpha),
            "coverage": Share(self._coverage.coverage),
            "mean_set_size": self._coverage.mean_size,
            "empty_sets": Share(self._coverage.empty_share),
            "calibration_error": error,
        }

    def per_class(self) -> Table:
        """The classes that have any images."""
        if self.truth.multilabel:
            measure = "average_precision"
            values = metrics.average_precision(self.truth.indicator, self.assessment.scores)
        else:
            measure, values = "accuracy", self._class_accuracy
        report, values = self._coverage, np.asarray(values)
        rows: list[Row] = [
            {
                "class": self.names[index],
                "images": int(report.class_counts[index]),
                measure: Share(values[index]),
                "coverage": Share(report.class_coverage[index]),
                "mean_set_size": float(report.class_mean_size[index]),
            }
            for index in np.flatnonzero(report.class_counts)
        ]
        return Table("per_class", "Per class", rows)

    def rejection(self) -> Table:
        """Empty with several labels an image, where there is no one answer to withhold."""
        rows: list[Row] = []
        if not self.truth.multilabel:
            surety = self.assessment.probabilities.max(axis=1)
            accuracy = metrics.rejection_curve(self._correct, surety).accuracy
            rows = [
                {
                    "rejected": Share(percentage / 100),
                    "accuracy": Share(accuracy[percentage * len(accuracy) // 100]),
                }
                for percentage in _REJECTED_PERCENTAGES
            ]
        return Table("rejection", "Accuracy after rejecting the least probable answers", rows)

    def coverage(self, alphas: Sequence[float]) -> Table:
        reports = {alpha: self._coverage_at(alpha) for alpha in alphas}
        rows: list[Row] = [
            {
                "promised": Share(1 - alpha),
                "coverage": Share(report.coverage),
                "mean_set_size": report.mean_size,
                "empty_sets": Share(report.empty_share),
            }
            for alpha, report in reports.items()
        ]
        return Table("coverage", "How often the sets hold the true label", rows)

    def confusions(self, limit: int) -> Table:
        """The commonest pairs of a class that was missed and one wrongly named in its place."""
        pairs: Counter[tuple[int, int]] = Counter()
        for missed, added in zip(self._missed, self._added, strict=True):
            pairs.update(product(np.flatnonzero(missed).tolist(), np.flatnonzero(added).tolist()))
        sizes = (self.truth.indicator == 1).sum(axis=0)
        rows: list[Row] = [
            {
                "class": self.names[true],
                "taken_for": self.names[named],
                "images": count,
                "share_of_class": Share(count / sizes[true]),
            }
            for (true, named), count in pairs.most_common(limit)
        ]
        return Table("confusions", "Commonest confusions", rows)

    def mistakes(self, limit: int) -> Table:
        """The wrong answers of which the model is surest. Often it is the label that is wrong.

        With several labels an image, ``disputed`` is the class of the surest wrong decision, be it
        to name that class or to leave it out, and the probability is that decision's.
        """
        probabilities = self.assessment.probabilities
        surety = np.where(self._added, probabilities, 0)
        if self.truth.multilabel:
            surety = np.where(self._missed, 1 - probabilities, surety)
        disputed, surety = surety.argmax(axis=1), surety.max(axis=1)
        wrong = np.flatnonzero((self._added | self._missed).any(axis=1))
        rows: list[Row] = [
            {
                "path": self.paths[row],
                "labelled": self._named(self.truth.indicator[row] == 1),
                "predicted": self._named(self._predicted[row]),
                **({"disputed": self.names[disputed[row]]} if self.truth.multilabel else {}),
                "probability": float(surety[row]),
            }
            for row in wrong[np.argsort(-surety[wrong], kind="stable")[:limit]]
        ]
        return Table("mistakes", "Most confident mistakes", rows)

    def _named(self, members: Array) -> Value:
        names = [self.names[index] for index in np.flatnonzero(members)]
        return names if self.truth.multilabel else names[0]

    def _coverage_at(self, alpha: float) -> CoverageReport:
        return coverage_report(self.truth, self.assessment.sets(alpha))

    @property
    def _y(self) -> Array:
        indices = self.truth.indices
        return self.truth.indicator if indices is None else self.truth.classes[indices]

    @cached_property
    def _coverage(self) -> CoverageReport:
        return self._coverage_at(self.alpha)

    @cached_property
    def _predicted(self) -> Array:
        return read_labels(self.assessment.labels, self.truth.classes).indicator == 1

    @cached_property
    def _missed(self) -> Array:
        return (self.truth.indicator == 1) & ~self._predicted

    @cached_property
    def _added(self) -> Array:
        return (self.truth.indicator == 0) & self._predicted

    @cached_property
    def _correct(self) -> Array:
        return self._missed.sum(axis=1) == 0

    @cached_property
    def _class_accuracy(self) -> Array:
        """NaN for a class without images."""
        with np.errstate(invalid="ignore"):
            return 1 - self._missed.sum(axis=0) / self.truth.indicator.sum(axis=0, dtype=float)
