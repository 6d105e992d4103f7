"""A model's answers, compared with the truth."""

import warnings
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from pinfast import metrics
from pinfast._utils.arrays import Array
from pinfast._utils.tables import Row, Share, Table, Value
from pinfast.categorizer import Assessment
from pinfast.confidence import CoverageReport, coverage_report
from pinfast.images import Sample, image_name
from pinfast.labels import read_held_out_labels, read_labels
from pinfast.report._confusions import Confusions
from pinfast.report._promises import Promise, check_promises, wilson_interval

_REJECTED_PERCENTAGES = (0, 5, 10, 20, 30, 50)
# A class is weak if it lies this far below the mean of the classes, or below the floor.
_WEAK_GAP, _WEAK_FLOOR = 0.1, 0.5


class Evaluation:
    """The figures and tables of an assessment.

    Parameters
    ----------
    assessment : Assessment
        If it was made with ``copies=True``, copies count once in intervals and promises.
    y : one label per image, or an indicator matrix
    paths : sequence of str or Sample
        These two cover all the images that were given, including any that the assessment skipped.
        A sample is shown with its crop and its reading, and names the columns of ``y``.
    alpha : float
        The error rate allowed to the prediction sets.
    precision : float
        The share of the accepted answers that must be right.

    Attributes
    ----------
    measure : str
        What classes are judged by: "accuracy" or, with several labels, "average_precision".
    n_groups : int
        The number of images, if copies count once.

    Notes
    -----
    A table has a ``name``, a ``title``, and ``rows`` that are dictionaries with the same keys.
    """

    def __init__(
        self,
        assessment: Assessment,
        y: Any,
        paths: Sequence[str | Sample],
        alpha: float = 0.1,
        precision: float = 0.95,
    ) -> None:
        self.assessment, self.alpha, self.precision = assessment, alpha, precision
        truth = read_held_out_labels(y, paths, assessment.classes, assessment.multilabel)
        self.truth = truth.take(assessment.rows)
        self.images = [paths[row] for row in assessment.rows]
        self.paths = [image_name(image) for image in self.images]
        self.names = [str(label) for label in assessment.classes.tolist()]
        self.measure = "average_precision" if assessment.multilabel else "accuracy"
        self._groups = assessment.rows if assessment.groups is None else assessment.groups
        self.n_groups = len(np.unique(self._groups))

    def accuracy(self, interval: bool = False) -> dict[str, Value]:
        """Accuracy and mean class accuracy or, with several labels per image, 11-point mAP.

        Parameters
        ----------
        interval : bool
            Whether the first figure is followed by its 95% interval.

        Returns
        -------
        dict
            Each figure by its name, from 0 to 1.
        """
        # A group is right or wrong as a whole, so uneven groups are worth fewer trials (Kish).
        sizes = np.unique(self._groups, return_counts=True)[1]
        trials, mean = sizes.sum() ** 2 / (sizes**2).sum(), Share(np.nanmean(self.class_accuracy))
        name, share, others = "accuracy", Share(self._correct.mean()), {"mean_class_accuracy": mean}
        if self.truth.multilabel:
            name, share, others = "mean_average_precision", mean, {}
            # Each class's average precision varies about as a share of its positives does.
            positives = self.confused.sizes[self.confused.sizes > 0]
            trials *= min(1, len(positives) ** 2 / (1 / positives).sum() / len(self.paths))
        bounds = {f"{name}_interval": wilson_interval(share, trials)} if interval else {}
        return {name: share, **bounds, **others}

    def summary(self) -> dict[str, Value]:
        """`accuracy`, the shares of the decisions, and how far the model can be trusted.

        Returns
        -------
        dict
            Each figure by its name, as `pinfast evaluate` prints them.
        """
        error = metrics.expected_calibration_error(
            self._y, self.assessment.probabilities, self.truth.classes
        )
        shares = {row["decision"]: row["share"] for row in self.decisions().rows}
        return {
            "images": len(self.paths),
            "independent_images": self.n_groups,
            **self.accuracy(interval=True),
            "accepted": shares["accept"],
            "to_review": shares["review"],
            "unfamiliar": shares.get("unfamiliar"),
            "promised_coverage": Share(1 - self.alpha),
            "coverage": Share(self._coverage.coverage),
            "mean_set_size": self._coverage.mean_size,
            "empty_sets": Share(self._coverage.empty_share),
            "calibration_error": error,
        }

    @cached_property
    def promises(self) -> list[Promise]:
        """Each promise that these images can test. Copies of training images test none."""
        return check_promises(self.assessment, self.truth, self.alpha, self.precision)

    def flattery(self) -> str | None:
        """Warn of images that are known from training.

        Returns
        -------
        str or None
            None if there are no such images.
        """
        seen = 0 if self.assessment.seen is None else self.assessment.seen.sum()
        known = f"the model was trained on {seen:,} of these {len(self.paths):,} images"
        return f"{known}, or on near-copies of them, which flatters its figures" if seen else None

    def verdicts(self) -> Table:
        """Each of the `promises`, with the share that was measured and a verdict.

        Returns
        -------
        Table
        """
        rows: list[Row] = [
            {
                "promise": promise.name,
                "at_least": Share(promise.promised),
                "measured": Share(promise.measured),
                "images": promise.images,
                "verdict": promise.verdict,
            }
            for promise in self.promises
        ]
        return Table("promises", "Promises", rows)

    def decisions(self) -> Table:
        """How many images get each decision, and how many of those have all their labels right.

        Returns
        -------
        Table
        """
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            decisions = self.assessment.decisions(self.precision)
        names = ["accept", "review", *["unfamiliar"] * self.assessment.judges_familiarity]
        rows: list[Row] = [
            {
                "decision": name,
                "images": int(chosen.sum()),
                "share": Share(chosen.mean()),
                "right": Share(self._correct[chosen].mean()) if chosen.any() else None,
            }
            for name, chosen in ((name, decisions == name) for name in names)
        ]
        return Table("decisions", f"Decisions at a precision of {100 * self.precision:.10g}%", rows)

    def reliability(self, n_bins: int = 10) -> metrics.Reliability:
        """How often the probabilities came true.

        Parameters
        ----------
        n_bins : int

        Returns
        -------
        metrics.Reliability
        """
        probabilities = self.assessment.probabilities
        return metrics.reliability_curve(self._y, probabilities, self.truth.classes, n_bins)

    def per_class(self) -> Table:
        """The figures of each class that has any images.

        Returns
        -------
        Table
            Its precision is how often a class is right when it is named.
        """
        report, found = self._coverage, self.confused.found
        with np.errstate(invalid="ignore"):
            precision = found / (found + self._added.sum(axis=0))
        rows: list[Row] = [
            {
                "class": self.names[index],
                "images": int(report.class_counts[index]),
                self.measure: Share(self.class_accuracy[index]),
                "precision": Share(precision[index]),
                "coverage": Share(report.class_coverage[index]),
                "mean_set_size": float(report.class_mean_size[index]),
            }
            for index in np.flatnonzero(report.class_counts)
        ]
        return Table("per_class", "Per class", rows)

    def weak_classes(self, limit: int) -> Table:
        """The classes that do badly, or far worse than the others, from the weakest up.

        Parameters
        ----------
        limit : int
            The most rows to give.

        Returns
        -------
        Table
        """
        values, rivals = self.class_accuracy, self.confused.rivals()
        missed_often = self.confused.sizes - self.confused.found > 1
        weak = (values < _WEAK_FLOOR) | (missed_often & (values < np.nanmean(values) - _WEAK_GAP))
        rows: list[Row] = [
            {
                "class": self.names[index],
                "images": int(self.confused.sizes[index]),
                self.measure: Share(values[index]),
                "often_taken_for": self.names[rivals[index]] if index in rivals else None,
            }
            for index in sorted(np.flatnonzero(weak).tolist(), key=values.__getitem__)[:limit]
        ]
        return Table("weak_classes", "Weak classes", rows)

    def rejection(self) -> Table:
        """The accuracy that remains after the least probable answers are rejected.

        Returns
        -------
        Table
            Empty with several labels per image, where there is no one answer to withhold.
        """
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
        """How often the sets hold the true label, and how large they are.

        Parameters
        ----------
        alphas : sequence of float
            The error rates, which get one row each.

        Returns
        -------
        Table
        """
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
        """The commonest pairs of a class that was missed and one wrongly named in its place.

        Parameters
        ----------
        limit : int
            The most rows to give.

        Returns
        -------
        Table
        """
        rows: list[Row] = [
            {
                "class": self.names[true],
                "taken_for": self.names[named],
                "images": count,
                "share_of_class": Share(count / self.confused.sizes[true]),
            }
            for (true, named), count in self.confused.pairs.most_common(limit)
        ]
        return Table("confusions", "Commonest confusions", rows)

    def mistakes(self, limit: int) -> Table:
        """The wrong answers of which the model is surest. Often it is the label that is wrong.

        With several labels per image, ``disputed`` is the class of the surest wrong decision, be it
        to name that class or to leave it out, and the probability is that decision's.

        Parameters
        ----------
        limit : int
            The most rows to give.

        Returns
        -------
        Table
        """
        probabilities = self.assessment.probabilities
        surety = np.where(self._added, probabilities, 0)
        if self.truth.multilabel:
            surety = np.where(self._missed, 1 - probabilities, surety)
        disputed, surety = surety.argmax(axis=1), surety.max(axis=1)
        wrong = np.flatnonzero(~self._correct)
        rows: list[Row] = [
            {
                "path": self.paths[row],
                "labelled": self._named(self.truth.indicator[row] == 1),
                "predicted": self._named(self._predicted[row]),
                **({"disputed": self.names[disputed[row]]} if self.truth.multilabel else {}),
                "probability": Share(surety[row]),
            }
            for row in wrong[np.argsort(-surety[wrong], kind="stable")[:limit]]
        ]
        return Table("mistakes", "Most confident mistakes", rows)

    @cached_property
    def confused(self) -> Confusions:
        """The counts behind `confusions`."""
        return Confusions.of(self.truth.indicator, self._predicted)

    @cached_property
    def class_accuracy(self) -> Array:
        """Each class's `measure`; NaN for a class without images."""
        if self.truth.multilabel:
            scores = self.assessment.scores
            return np.asarray(metrics.average_precision(self.truth.indicator, scores))
        with np.errstate(invalid="ignore"):
            return self.confused.found / self.confused.sizes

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
        return (self._missed | self._added).sum(axis=1) == 0
