"""Whether a model keeps its promises on labelled images, and which it can make at all."""

import warnings
from dataclasses import dataclass
from typing import Any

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
        return "kept" if round(self.measured - self.promised, 9) >= 0 else "short, within chance"


def check_promises(
    assessment: Assessment, truth: Labels, alpha: float, precision: float
) -> list[Promise]:
    """Test each promise that applies. Copies count once, and training images not at all."""
    groups = np.arange(len(truth)) if assessment.groups is None else assessment.groups
    if assessment.seen is not None:
        groups = np.where(assessment.seen, -1, groups)
    return [
        *_coverage(assessment, truth.indicator == 1, groups, alpha),
        *_precision(assessment, truth.indicator, groups, precision),
        *_familiarity(assessment, groups),
    ]


def _failures(failed: Array, groups: Array, tested: Array | bool = True) -> Array:
    """For each group but -1, the share of failures among its images that were tested."""
    rows = tested & (groups >= 0)
    members = np.unique(groups[rows], return_inverse=True)[1]
    return np.bincount(members, failed[rows]) / np.bincount(members)


def _chance_of(failures: Array, distribution: Any) -> float:
    """That there are so many failures or more. Rounding down speaks for the model."""
    return float(distribution.sf(int(failures.sum()) - 1))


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


def _coverage(assessment: Assessment, true: Array, groups: Array, alpha: float) -> list[Promise]:
    sizes = true.sum(axis=1)
    missed = (true & ~assessment.sets(alpha)).sum(axis=1) / np.maximum(sizes, 1)
    if not len(missed := _failures(missed, groups, sizes > 0)):
        return []
    # The promise is a mean over calibrations, and the rate of misses after one is Beta distributed.
    by_chance = binom(len(missed), alpha)
    if (control := assessment.safeguards.precision) is not None:
        size = control.n_examples_ + 1
        by_chance = betabinom(len(missed), alpha * size, (1 - alpha) * size)
    measured, alarm = 1 - missed.mean(), None
    if _chance_of(missed, by_chance) < _CHANCE:
        alarm = (
            f"The sets hold {measured:.1%} of the true labels, where {1 - alpha:.1%} was promised. "
            + _REMEDY
        )
    return [Promise("coverage", 1 - alpha, measured, len(missed), alarm)]


def _precision(
    assessment: Assessment, indicator: Array, groups: Array, precision: float
) -> list[Promise]:
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        accepted = assessment.accepted(precision)
    if assessment.multilabel:
        columns = zip(assessment.classes.tolist(), indicator.T, accepted.T, strict=True)
        mistakes = {
            f" of {name!r}": _failures(true == 0, groups, chosen & ~np.isnan(true))
            for name, true, chosen in columns
        }
    else:
        true = assessment.classes[indicator.argmax(axis=1)]
        mistakes = {"": _failures(assessment.labels != true, groups, accepted)}
    mistakes, promises = {subject: wrong for subject, wrong in mistakes.items() if len(wrong)}, []
    for subject, wrong in mistakes.items():
        measured, alarm = 1 - wrong.mean(), None
        if _chance_of(wrong, binom(len(wrong), 1 - precision)) < _CHANCE / len(mistakes):
            alarm = (
                f"Only {measured:.1%} of the {len(wrong):,} accepted answers{subject} are right, "
                f"where {precision:.1%} was promised. {_REMEDY}"
            )
        promises.append(Promise(f"precision{subject}", precision, measured, len(wrong), alarm))
    return promises


def _familiarity(assessment: Assessment, groups: Array) -> list[Promise]:
    if not assessment.judges_familiarity or groups.max() < 0:
        return []
    unfamiliar, alarm = _failures(assessment.unfamiliar, groups), None
    share, count = unfamiliar.mean(), len(unfamiliar)
    if _chance_of(unfamiliar, binom(count, _MOST_UNFAMILIAR)) < _CHANCE:
        alarm = (
            f"{share:.1%} of the images are unfamiliar, where at most {_MOST_UNFAMILIAR:.0%} "
            "should be. They differ from the training images; train again with some of them."
        )
    return [Promise("familiarity", 1 - _MOST_UNFAMILIAR, 1 - share, count, alarm)]
