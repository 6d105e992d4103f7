"""Exemplar models: one classifier for each training row, with that row as its only positive.

They work on a centred kernel, with rows' classes as numbers; a class of -1 leaves a row out.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from pinfast import _core
from pinfast._utils.arrays import Array
from pinfast._utils.kernels import centred_kernel, kernel_means
from pinfast._utils.registry import saveable
from pinfast.classifiers._solvers._inverse import Inverse, solve_definite
from pinfast.classifiers._two_stage._candidates import candidate_sets

_CACHE_VALUES = 2**25  # 128 MB of coefficients
_SETS_AT_ONCE = 64

# Queries, the candidate's place in each, that class's rows, and their scores (queries x rows).
Part = tuple[Array, Array, Array, Array]


class Pooled(NamedTuple):
    """What the exemplars of each candidate class say, as queries x candidates.

    A class without exemplars has the negatives' score of -1, a norm of 0 and the row -1.
    """

    highest: Array
    norm: Array  # the L2 norm of the scores' excess over -1
    best_row: Array


def pooled(parts: Iterable[Part], shape: tuple[int, ...]) -> Pooled:
    """The parts' scores reduced over each class's exemplars, for queries x candidates."""
    result = Pooled(np.full(shape, -1.0), np.zeros(shape), np.full(shape, -1))
    for queries, places, rows, scores in parts:
        if len(rows):
            excess = np.maximum(scores + 1, 0)
            result.highest[queries, places] = scores.max(axis=1)
            result.norm[queries, places] = np.sqrt(np.einsum("ij,ij->i", excess, excess))
            result.best_row[queries, places] = rows[scores.argmax(axis=1)]
    return result


def _by_class(candidates: Array, classes: Array) -> Iterator[tuple[Array, Array, Array]]:
    """For each candidate class, the first three fields of its `Part`."""
    order = np.argsort(candidates, axis=None, kind="stable")
    numbers, starts = np.unique(candidates.ravel()[order], return_index=True)
    for number, cells in zip(numbers, np.split(order, starts)[1:], strict=True):
        queries, places = np.divmod(cells, candidates.shape[1])
        yield queries, places, np.flatnonzero(classes == number)


@saveable("classifiers.FixedExemplars", "classes", "coefficients", "biases")
@dataclass(eq=False)
class FixedExemplars:
    """Models whose negatives do not depend on the query, so they are trained once."""

    classes: Array
    coefficients: Array  # exemplars x rows
    biases: Array

    def score(self, kernel_rows: Array, candidates: Array, threads: int) -> Pooled:
        def parts() -> Iterator[Part]:
            for queries, places, rows in _by_class(candidates, self.classes):
                scores = kernel_rows[queries] @ self.coefficients[rows].T + self.biases[rows]
                yield queries, places, rows, scores

        return pooled(parts(), candidates.shape)

    def _check_state(self) -> None:
        count = len(self.classes)
        if self.coefficients.shape != (count, count) or self.biases.shape != (count,):
            raise ValueError("each exemplar needs a bias and a coefficient for every row")


def against_other_classes(
    kernel: Array, classes: Array, costs: tuple[float, float], threads: int
) -> FixedExemplars:
    """Hinge-loss exemplars against the rows of every other class."""
    members = np.argsort(classes, kind="stable")[np.count_nonzero(classes < 0) :]
    models = FixedExemplars(classes, np.zeros_like(kernel), np.full(len(kernel), -1, np.float32))
    if np.ptp(classes[members]):
        [(coefficients, biases)] = _core.exemplars.train(
            kernel, classes, [members], *costs, threads
        )
        models.coefficients[np.ix_(members, members)], models.biases[members] = coefficients, biases
    return models


class AgainstAllRows:
    """Least-squares exemplars against every other row, their classmates included.

    With H the inverse of K + I / (2 C) under sum(a) = 0, and targets of +1 and -1, exemplar e has
    the coefficients 2 H[e]. Holding rows S out, its scores on them are -2 H[S, S]^-1 H[S, e] - 1.
    So one inverse gives every exemplar in every fold.
    """

    def __init__(self, kernel: Array, classes: Array, cost: float) -> None:
        self.classes, self.everyone = classes, np.arange(len(kernel))
        self.inverse = Inverse(kernel, np.full(len(kernel), 0.5 / cost))

    def models(self) -> FixedExemplars:
        coefficients = self.inverse.block(self.everyone, self.everyone).astype(
            np.float32, copy=False
        )
        coefficients *= 2
        biases = 2 * self.inverse.bias_weights - 1
        return FixedExemplars(self.classes, coefficients, biases.astype(np.float32))

    def score_held_out(self, held: Array, asked: Array, candidates: Array) -> Pooled:
        """For the rows ``held[asked]``, by the models that saw none of ``held``."""
        block = self.inverse.block(held, self.everyone)
        picked = np.eye(len(held), dtype=block.dtype)[:, asked]
        scores = -2 * solve_definite(block[:, held], picked).T @ block - 1
        parts = (
            (queries, places, rows, scores[np.ix_(queries, rows)])
            for queries, places, rows in _by_class(candidates, without(self.classes, held))
        )
        return pooled(parts, candidates.shape)


@saveable("classifiers.CandidateExemplars", "kernel", "classes", "costs")
class CandidateExemplars:
    """Hinge-loss exemplars against the other candidate classes, trained on demand and cached."""

    def __init__(self, kernel: Array, classes: Array, costs: tuple[float, float]) -> None:
        self.kernel, self.classes, self.costs = kernel, classes, costs

    @cached_property
    def _cache(self) -> dict[tuple[int, ...], tuple[Array, Array]]:
        return {}

    def score(self, kernel_rows: Array, candidates: Array, threads: int) -> Pooled:
        rows_of = {c: np.flatnonzero(self.classes == c) for c in np.unique(candidates).tolist()}
        queries_of = candidate_sets(candidates)
        members = {
            numbers: np.concatenate([rows_of[number] for number in numbers])
            for numbers in queries_of
            if sum(len(rows_of[number]) > 0 for number in numbers) > 1
        }

        def parts() -> Iterator[Part]:
            for numbers, (coefficients, biases) in self._models(members, threads):
                queries, first = queries_of[numbers], 0
                scores = kernel_rows[queries[:, None], members[numbers]] @ coefficients.T + biases
                for number, places in zip(numbers, candidates[queries].argsort().T, strict=True):
                    rows = rows_of[number]
                    yield queries, places, rows, scores[:, first : first + len(rows)]
                    first += len(rows)

        return pooled(parts(), candidates.shape)

    def _models(
        self, members: dict[tuple[int, ...], Array], threads: int
    ) -> Iterator[tuple[tuple[int, ...], tuple[Array, Array]]]:
        """A full cache is replaced, never emptied, so several threads need no lock."""
        cache = self._cache
        missing = [numbers for numbers in members if numbers not in cache]
        yield from ((numbers, cache[numbers]) for numbers in members.keys() - missing)
        room = _CACHE_VALUES // max((len(rows) for rows in members.values()), default=1) ** 2
        step = min(max(room, 1), _SETS_AT_ONCE * threads)
        for first in range(0, len(missing), step):
            sets = missing[first : first + step]
            rows = [members[numbers] for numbers in sets]
            models = _core.exemplars.train(self.kernel, self.classes, rows, *self.costs, threads)
            if len(self._cache) + len(sets) > room:
                self._cache = {}
            self._cache.update(zip(sets, models, strict=True))
            yield from zip(sets, models, strict=True)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_cache": {}}

    def _check_state(self) -> None:
        if self.kernel.shape != 2 * self.classes.shape:
            raise ValueError("the kernel matrix must have a row and a column for each exemplar")


def without(classes: Array, rows: Array) -> Array:
    """``classes`` with some rows left out."""
    remaining = classes.copy()
    remaining[rows] = -1
    return remaining


def centred_gram(gram: Array) -> tuple[Array, Array]:
    """The centred kernel as the exemplars need it, and the means that centre new rows."""
    means = kernel_means(gram)
    return centred_kernel(gram, means).astype(np.float32, copy=False), means
