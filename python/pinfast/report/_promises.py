"""Whether a model keeps its promises on labelled images, and which it can make at all."""

import warnings
from dataclasses import dataclass

import numpy as np
from scipy.stats import betabinom, binom

from pinfast._utils.arrays import Array
from pinfast._utils.tables import Interval, Row, Share, Table
from pinfast.categorizer import Assessment
from pinfast.confidence import PrecisionControl
from pinfast.labels import Labels

# A promise is broken if chance alone would give so many failures less often than this.
_CHANCE = 0.01
_MOST_UNFAMILIAR = 0.02
_PRECISIONS = (0.8, 0.9, 0.95, 0.99)
_Z_95 = 1.96
_REMEDY = "Calibrate the model on images like these, or add some to its training."


@dataclass(frozen=True)
class Promise:
    """A share that a model promises, beside the one that was measured.

    Attributes
    ----------
    name : str
    promised, measured : float
    images : int
        How many distinct images it was measured on.
    alarm : str or None
        What to tell the user, if the measured share falls short beyond chance.
    """

    name: str
    promised: float
    measured: float
    images: int
    alarm: str | None

    @property
    def verdict(self) -> str:
        """One of "kept", "short, within chance" and "BROKEN"."""
        if self.alarm:
            return "BROKEN"
        return "kept" if self.measured >= self.promised else "short, within chance"


def check_promises(
    assessment: Assessment, truth: Labels, alpha: float, precision: float
) -> list[Promise]:
    """Test each promise that applies, on one image of each group that training never saw."""
    rows = np.arange(len(truth)) if assessment.seen is None else np.flatnonzero(~assessment.seen)
    if assessment.groups is not None:
        rows = rows[np.unique(assessment.groups[rows], return_index=True)[1]]
    indicator = truth.indicator[rows]
    return [
        *_coverage(assessment, assessment.sets(alpha)[rows], indicator == 1, alpha),
        *_precision(
            assessment, _accepted_labels(assessment, precision)[rows], indicator, precision
        ),
        *_familiarity(assessment, rows),
    ]


def _accepted_labels(assessment: Assessment, precision: float) -> Array:
    """Of shape (n, C): the labels that are named and accepted. It gives no advice."""
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        accepted = assessment.accepted(precision)
    if assessment.multilabel:
        return accepted
    return accepted[:, None] & (assessment.labels[:, None] == assessment.classes)


def supported_precisions(control: PrecisionControl) -> Table:
    """Say which precisions the labels so far can support.

    Parameters
    ----------
    control : confidence.PrecisionControl
        Such as a model's ``safeguards_.precision``.

    Returns
    -------
    Table
        For each of some precisions: the share of its own answers that the control accepts, a
        verdict, and the fewest further labels that could support it. With several labels per image,
        they would support it for one more label.
    """
    sureties = control.sureties_
    answers = sum(map(len, sureties)) if control.multilabel_ else control.n_examples_
    rows: list[Row] = []
    for precision in _PRECISIONS:
        pairs = zip(sureties, control.thresholds(precision), strict=True)
        accepted = sum((own > threshold).sum() for own, threshold in pairs)
        needed = control.labels_needed(precision)
        within_reach, supported = needed[(needed > 0) & (needed < np.inf)], (needed == 0).sum()
        verdict = "needs more labels" if len(within_reach) else "the model is too weak"
        if supported:
            some = f" for {supported} of {len(needed)} labels" * int(supported < len(needed))
            verdict = f"supported{some}"
        rows.append(
            {
                "precision": Share(precision),
                "accepted": Share(accepted / max(answers, 1)),
                "verdict": verdict,
                "more_labels_needed": int(within_reach.min()) if len(within_reach) else None,
            }
        )
    return Table("precisions", "Answers that can be accepted without review", rows)


def wilson_interval(share: float, count: float) -> Interval:
    """Where the true share lies, with 95% confidence, after ``count`` independent trials."""
    pull = _Z_95**2 / count
    centre = (share + pull / 2) / (1 + pull)
    reach = np.sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull)
    return Interval(Share(np.clip(end, 0, 1)) for end in (centre - reach, centre + reach))


def _coverage(assessment: Assessment, sets: Array, true: Array, alpha: float) -> list[Promise]:
    labelled = true.any(axis=1)
    missed = (true & ~sets)[labelled].sum(axis=1) / true[labelled].sum(axis=1)
    if not len(missed):
        return []
    # The promise is a mean over calibrations, and the rate of misses after one is Beta distributed.
    misses = binom(len(missed), alpha)
    if (control := assessment.safeguards.precision) is not None:
        size = control.n_examples_ + 1
        misses = betabinom(len(missed), alpha * size, (1 - alpha) * size)
    measured, alarm = 1 - missed.mean(), None
    if misses.sf(int(missed.sum()) - 1) < _CHANCE:
        alarm = (
            f"The sets hold {measured:.1%} of the true labels, where {1 - alpha:.1%} was promised. "
            + _REMEDY
        )
    return [Promise("coverage", 1 - alpha, measured, len(missed), alarm)]


def _precision(
    assessment: Assessment, accepted: Array, indicator: Array, precision: float
) -> list[Promise]:
    right, wrong = ((accepted & (indicator == value)).sum(axis=0) for value in (1, 0))
    subjects = [f" of {name!r}" for name in assessment.classes.tolist()]
    if not assessment.multilabel:
        right, wrong, subjects = right.sum(keepdims=True), wrong.sum(keepdims=True), [""]
    counts, promises = right + wrong, []
    for index in np.flatnonzero(counts):
        count, subject, alarm = int(counts[index]), subjects[index], None
        measured = right[index] / count
        if binom.cdf(right[index], count, precision) < _CHANCE / np.count_nonzero(counts):
            alarm = (
                f"Only {measured:.1%} of the {count:,} accepted answers{subject} are right, where "
                f"{precision:.1%} was promised. {_REMEDY}"
            )
        promises.append(Promise(f"precision{subject}", precision, measured, count, alarm))
    return promises


def _familiarity(assessment: Assessment, rows: Array) -> list[Promise]:
    if not (assessment.judges_familiarity and len(rows)):
        return []
    unfamiliar, alarm = assessment.unfamiliar[rows], None
    if binom.sf(unfamiliar.sum() - 1, len(rows), _MOST_UNFAMILIAR) < _CHANCE:
        alarm = (
            f"{unfamiliar.mean():.1%} of the images are unfamiliar, where at most "
            f"{_MOST_UNFAMILIAR:.0%} should be. They differ from the training images; train again "
            "with some of them."
        )
    return [Promise("familiarity", 1 - _MOST_UNFAMILIAR, 1 - unfamiliar.mean(), len(rows), alarm)]
