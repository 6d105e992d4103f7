"""How much each label is in doubt.

A label is taken to be the image's true class, except that a share r of all labels is any of the k
other classes with equal chance. The true class has the held-out probabilities, sharpened by some
power, since they were calibrated on the wrong labels too. The power and r are those that explain
the labels best. A label whose class then has the probability p is wrong at odds of

    r (1 - p) / (k (1 - r) p).

So clean data accuses hardly any label, however hard its images are. With several labels per image,
each is a choice of two, and an image is as doubtful as its worst.
"""

from typing import NamedTuple

import numpy as np
from scipy import optimize
from scipy.special import log_expit

from pinfast._utils.arrays import Array
from pinfast.categorizer import Assessment
from pinfast.labels import Labels
from pinfast.vectors import spans

# A label is likely wrong at these odds, if its class has this many distinct images.
_LIKELY_ODDS, _ENOUGH_PER_CLASS = 2, 8
# The share r is estimated as if so many wrong and right labels had been seen before.
_PRIOR_COUNTS = 1, 20
_POWERS, _MOST_VALUES_FITTED = (0.5, 4), 200_000
# The labels of an image's nearest neighbours count too, as votes raised to this power.
_NEIGHBOURS, _VOTE_POWER, _MOST_VOTERS = 20, 0.3, 4096
_LEAST_PROBABILITY = 1e-30


class Verdicts(NamedTuple):
    """For each held-out image. ``likelier`` is an indicator, which equals the label if it holds."""

    likelier: Array
    probabilities: Array
    log_odds: Array  # that the label is wrong
    is_likely_wrong: Array


def judge(held_out: Assessment, labels: Labels) -> Verdicts:
    """Weigh each label against what its image looks like to classifiers that did not see it."""
    assert held_out.groups is not None
    assert held_out.embeddings is not None
    probabilities, given = held_out.unflagged_probabilities, labels.indicator == 1
    sizes = np.array([len(np.unique(held_out.groups[column])) for column in given.T])
    # A class of one image cannot be recognised while that image is held out.
    is_judged = (~np.isnan(labels.indicator) if labels.multilabel else given) & (sizes > 1)
    log_odds = np.full(given.shape, -np.inf)
    if labels.multilabel:
        against = np.where(is_judged, np.abs(given - probabilities), 0)
        likelier, surety = given ^ (against > 0.5), against.max(axis=1)
        choices = _log(np.column_stack([1 - against[is_judged], against[is_judged]]))
        log_odds[is_judged] = _log_odds(choices, np.zeros(len(choices), int))
    else:
        votes = _votes(held_out.embeddings, given, held_out.groups)
        logits = _log(probabilities) + _VOTE_POWER * np.log(votes)
        rows = np.asarray(is_judged.any(axis=1))
        best = np.arange(len(sizes)) == logits.argmax(axis=1)[:, None]
        likelier, surety = np.where(rows[:, None], best, given), probabilities[best]
        log_odds[is_judged] = _log_odds(logits[rows], given[rows].argmax(axis=1))
    is_likely = (log_odds > np.log(_LIKELY_ODDS)) & (sizes >= _ENOUGH_PER_CLASS)
    return Verdicts(likelier, surety, log_odds.max(axis=1), np.asarray(is_likely.any(axis=1)))


def _log_odds(logits: Array, given: Array) -> Array:
    """That each given column is wrong, from logits of shape (n, choices)."""
    some = slice(None, None, 1 + logits.size // _MOST_VALUES_FITTED)

    def cost(values: Array) -> float:
        right, wrong = _joint(logits[some], given[some], *values)
        prior = np.dot(_PRIOR_COUNTS, log_expit([values[1], -values[1]]))
        return -np.logaddexp(right, wrong).sum() - prior

    best = optimize.minimize(cost, [1, -3], bounds=[_POWERS, (-20, 0)]).x
    right, wrong = _joint(logits, given, *best)
    return wrong - right


def _joint(logits: Array, given: Array, power: float, rate_logit: float) -> tuple[Array, Array]:
    """The logarithm of the chance of seeing each label as a right one, and as a wrong one."""
    sharp, is_given = power * logits, np.arange(logits.shape[1]) == given[:, None]
    own, others = sharp[is_given], np.logaddexp.reduce(np.where(is_given, -np.inf, sharp), axis=1)
    right = log_expit(-rate_logit) + log_expit(own - others)
    return right, log_expit(rate_logit) + log_expit(others - own) - np.log(logits.shape[1] - 1)


def _votes(embeddings: Array, given: Array, groups: Array) -> Array:
    """How many of each image's nearest others have each class; a small class's count for more."""
    voters = np.unique(groups, return_index=True)[1]
    voters = voters[:: 1 + len(voters) // _MOST_VOTERS]
    count, votes = min(_NEIGHBOURS, len(voters) - 1), np.zeros(given.shape)
    among, ballots = embeddings[voters], given[voters]
    for rows in spans(len(given), len(voters)):
        cosines = np.where(groups[rows, None] == groups[voters], -2, embeddings[rows] @ among.T)
        votes[rows] = ballots[np.argpartition(-cosines, count, axis=1)[:, :count]].sum(axis=1)
    return 0.5 + votes * count / np.clip(ballots.sum(axis=0), 1, max(count, 1))


def _log(probabilities: Array) -> Array:
    return np.log(np.maximum(probabilities, _LEAST_PROBABILITY), dtype=np.float64)
