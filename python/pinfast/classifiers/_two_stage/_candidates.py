"""The best few classes of each row, and how one of them is moved to the front."""

from typing import NamedTuple

import numpy as np

from pinfast._utils.arrays import Array
from pinfast.labels import Labels


class Refinement(NamedTuple):
    """The answers of both stages together.

    Attributes
    ----------
    scores : ndarray of shape (m, C)
        The first stage's scores. Where it was overruled, the winner has taken the best of them and
        those it overtook have each moved down a place, so the scale is unchanged.
    stage : int ndarray of shape (m,)
        1 or 2: the stage that answered. The second may confirm the first.
    exemplar : int ndarray of shape (m,)
        The training row that won the second stage, or -1.
    """

    scores: Array
    stage: Array
    exemplar: Array


def unrefined(scores: Array) -> Refinement:
    """The first stage's answers, in new arrays."""
    return Refinement(scores.copy(), np.ones(len(scores), int), np.full(len(scores), -1))


def best_classes(scores: Array, count: int) -> Array:
    """Each row's ``count`` best classes, best first, and the lower class first on a tie."""
    return np.argsort(-scores, axis=1, kind="stable")[:, :count]


def promoted(scores: Array, candidates: Array, places: Array) -> Array:
    """``scores`` with the candidate at each row's place moved to the front of the ranking."""
    ranks = np.arange(candidates.shape[1])
    order = np.argsort(ranks != places[:, None], axis=1, kind="stable")
    values = np.take_along_axis(scores, candidates, axis=1)
    tied = (places > 0) & (values[:, 0] == values[:, min(1, len(ranks) - 1)])
    values[tied, 0] += np.spacing(np.maximum(np.abs(values[tied, 0]), 1))
    result = scores.copy()
    np.put_along_axis(result, np.take_along_axis(candidates, order, axis=1), values, axis=1)
    return result


def class_numbers(labels: Labels) -> Array:
    """The number of each row's class. An indicator is refused."""
    if labels.indices is None:
        raise ValueError(
            "a second stage picks one class among the best few, so y must hold one label per "
            "row, not a multi-label indicator; use SVM for that"
        )
    return labels.indices


def candidate_sets(candidates: Array) -> dict[tuple[int, ...], Array]:
    """The queries that have each set of candidates, in whatever order."""
    queries: dict[tuple[int, ...], list[int]] = {}
    for query, classes in enumerate(np.sort(candidates, axis=1).tolist()):
        queries.setdefault(tuple(classes), []).append(query)
    return {classes: np.array(found) for classes, found in queries.items()}
