"""Linear models from rows that come in blocks, in time and memory linear in their number."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import check_random_state

from pinfast import _core
from pinfast._utils.arrays import Array
from pinfast._utils.progress import reported
from pinfast.classifiers._solvers._base import Solution, Solver, Training, kernel_pays, warn_unless
from pinfast.vectors import Vectors

# docs/classifiers.md says how these were chosen.
_BLOCK_ROWS = 256
_SWEEPS = 3  # over a block, each time it is read
_SAMPLE_ROWS = 3000  # on which the regularisation is chosen
_CALIBRATION_GROUPS = 4000  # held-out scores beyond these are not worth their passes
_THINNED_ROWS = 6000  # that stand in for large groups
# Between the primal and dual objectives, as a share of the primal. Each block's part is measured
# just before it moves, so the pass ends with a gap several times smaller.
_GAP = 0.05
_MOST_PASSES = 1000
# The highest cost that may be chosen, times the spread.
_MOST_COST = {"hinge": 4, "squared_hinge": 4, "squared_error": 1.5}


class _Thinned(NamedTuple):
    """A few rows of every group, and a solver in which they carry the whole group's weight."""

    rows: Array
    solver: Solver


class StreamingSolver(Solver):
    """Dual block coordinate descent over random blocks of rows.

    A block is scored under the current weights, its dual coefficients move on its small Gram
    matrix, and the weights follow. The final model and those of the held-out folds share their
    passes, as many at a time as fit in half the memory. Rows are centred implicitly, and the free
    bias comes from the method of multipliers: within a pass it is a constant feature, pulled
    towards its last value.

    ``solver_of_sample`` builds the solver that chooses the regularisation on a sample of rows. The
    loss is a sum and the penalty a prior, so the best value changes little with their number.

    Fusion and calibration learn from the held-out scores, and need those of many groups rather than
    of many rows. With large groups, that would take a streamed model for every fold. Instead, a
    solver of a few rows per group scores all folds, and only the final model is streamed.
    """

    def __init__(
        self,
        training: Training,
        loss: str,
        solver_of_sample: Callable[[Training], Solver],
        random_state: Any,
    ) -> None:
        super().__init__(training)
        self.loss = loss
        self.solver_of_sample = solver_of_sample
        self.random = check_random_state(random_state)
        self.results: dict[float, tuple[Solution, Array]] = {}

    def choose(self) -> float:
        count, width = self.training.vectors.shape
        if self._thinned is None:
            limit = self.training.memory_limit
            size = min(_SAMPLE_ROWS, count // 2, (limit / 24) ** 0.5, limit / (4 * width))
            sample = self.training.sample(int(max(size, _BLOCK_ROWS)), self.random)
            solver = self.solver_of_sample(sample)
            spread = solver.spread
        else:
            rows, solver = self._thinned
            spread = solver.spread * len(rows) / count  # without the weight that the rows took on
        # A sample with fewer rows than features is often content with next to no regularisation.
        # All the rows are not, and the passes needed grow in proportion to the cost.
        value, most = solver.choose(), _MOST_COST[self.loss] / spread
        return max(value, 0.5 / most) if self.loss == "squared_error" else min(value, most)

    def solve(self, value: float) -> Solution:
        return self._result(value)[0]

    def score_folds(self, value: float) -> Array:
        if self._thinned is None:
            return self._result(value)[1]
        rows, solver = self._thinned
        scores = np.full(self.training.signed_weights.shape, np.nan, np.float32)
        scores[:, rows] = solver.held_out_scores(value).T[-len(scores) :]
        return scores

    @cached_property
    def _thinned(self) -> _Thinned | None:
        """None unless the groups can do with half of their rows, on a kernel matrix."""
        training, groups = self.training, self.training.groups
        if groups is None or training.folds is None:
            return None
        sizes = np.bincount(groups)
        size = max(len(sizes), _THINNED_ROWS)
        if 2 * size > len(groups) or not kernel_pays(size, training.vectors.shape[1]):
            return None
        # Groups take turns to give a row. Classifiers that are to be fused must all pick the same.
        order = np.lexsort([np.random.default_rng(0).permutation(len(groups)), groups])
        turns = np.arange(len(groups)) - np.searchsorted(groups[order], groups[order])
        rows = np.sort(order[np.argsort(turns, kind="stable")[:size]])
        sample = training.take(rows, training.memory_limit / 2)
        factors = (sizes / np.bincount(groups[rows]))[groups[rows]].astype(np.float32)
        weighted = replace(sample, weights=sample.weights * factors[:, None])
        return _Thinned(rows, self.solver_of_sample(weighted))

    def _result(self, value: float) -> tuple[Solution, Array]:
        if value not in self.results:
            scores = np.full(self.training.signed_weights.shape, np.nan, np.float32)
            # The final model, which holds nothing out, comes last, so that it waits for no other.
            held_out = [*self._scored_folds(), np.arange(0)]
            model_bytes = 4 * len(scores) * self.training.vectors.shape[1]
            room = int(np.clip(self.training.memory_limit / (2 * model_bytes), 1, len(held_out)))
            for first in range(0, len(held_out), room):
                solution = self._train_together(value, held_out[first : first + room], scores)
            self.results[value] = solution, scores
        return self.results[value]

    def _train_together(self, value: float, held_out: list[Array], scores: Array) -> Solution:
        """A model without each set of rows fills in their scores. The last model is returned."""
        training = self.training
        costs = np.concatenate([training.without(rows) for rows in held_out])
        costs *= 0.5 / value if self.loss == "squared_error" else value
        models = _Descent(training, costs, self.loss).run(self.random)
        weights, intercepts = (np.split(part, len(held_out)) for part in models)
        for held, own, biases in zip(held_out, weights, intercepts, strict=True):
            for rows, block in _blocks(training.vectors, held) if len(held) else ():
                scores[:, rows] = (block.dot(own, training.threads) + biases).T
        return Solution(intercepts[-1], weights=weights[-1].copy())

    def _scored_folds(self) -> list[Array]:
        """The first folds, until they hold enough groups."""
        folds, groups = self.training.folds, self.training.groups
        if folds is None or self._thinned is not None:
            return []
        firsts = folds if groups is None else folds[np.unique(groups, return_index=True)[1]]
        enough = int(np.searchsorted(np.cumsum(np.bincount(firsts)), _CALIBRATION_GROUPS)) + 1
        return self.training.held_out_rows[:enough]


def _blocks(vectors: Vectors, order: Array) -> Iterator[tuple[Array, Vectors]]:
    """The rows in blocks, each read from the disk while the one before is in use."""
    parts = [np.sort(rows) for rows in np.array_split(order, -(-len(order) // _BLOCK_ROWS))]
    if not vectors.on_disk:
        yield from ((rows, vectors.take(rows)) for rows in parts)
        return
    with ThreadPoolExecutor(1) as reader:
        coming = reader.submit(vectors.take, parts[0])
        for rows, following in pairwise(parts):
            block, coming = coming.result(), reader.submit(vectors.take, following)
            yield rows, block
        yield parts[-1], coming.result()


class _Descent:
    """With m a central row and s = sum(a), the model is f(x) = (a X - s m) . (x - m) + bias.

    The bias is free, so any m gives the same model, and the mean of one block is central enough.
    """

    def __init__(self, training: Training, costs: Array, loss: str) -> None:
        self.vectors, self.threads = training.vectors, training.threads
        self.costs, self.loss, self.progress = costs, loss, training.progress
        count, width = self.vectors.shape
        sample = self.vectors.exact(np.linspace(0, count - 1, _BLOCK_ROWS).astype(int))
        self.mean = sample.mean(axis=0)
        self.mean_square = np.square(self.mean, dtype=float).sum()  # m . m
        self.pull = 0.1 * float(sample.var(axis=0).sum()) or 1.0
        self.dual = np.zeros(costs.shape)
        self.sums = np.zeros((len(costs), width), self.vectors.dtype)  # a X
        self.totals, self.along_mean, self.biases = np.zeros((3, len(costs)))  # s, a X . m, bias

    def run(self, random: np.random.RandomState) -> tuple[Array, Array]:
        """The weights and intercepts."""
        count = len(self.vectors)
        for number in range(1, _MOST_PASSES + 1):
            self.biases += self.pull * self.totals
            blocks = _blocks(self.vectors, random.permutation(count))
            blocks = reported(blocks, f"pass {number}", -(-count // _BLOCK_ROWS), self.progress)
            gap, objective = np.sum([self._update(*block) for block in blocks], axis=0)
            if converged := gap <= _GAP * objective:
                break
        warn_unless(converged)
        for row, total in zip(self.sums, self.totals, strict=True):
            row -= total * self.mean
        return self.sums, self._intercepts()

    def _intercepts(self) -> Array:
        return self.biases + self.totals * self.mean_square - self.along_mean

    def _update(self, rows: Array, block: Vectors) -> tuple[float, float]:
        """Move one block; return its shares of the duality gap and the primal objective before."""
        costs = self.costs[:, rows]
        offsets = block.dot(self.mean[None], self.threads)[:, 0].astype(float)  # x . m
        scores = block.dot(self.sums, self.threads, coarse=True).T - np.outer(self.totals, offsets)
        scores += self._intercepts()[:, None]
        gram = block.gram(self.threads) - offsets - offsets[:, None] + self.mean_square + self.pull
        before, dual = self.dual[:, rows], np.ascontiguousarray(self.dual[:, rows])
        gap, objective = _core.classifiers.descend_block(
            gram, costs, scores, dual, self.loss, _SWEEPS, self.threads
        ).sum(axis=0)
        change = dual - before
        self.dual[:, rows] = dual
        block.combine(change, self.threads, into=self.sums, coarse=True)
        self.totals += change.sum(axis=1)
        self.along_mean += change @ offsets
        self.biases += self.pull * change.sum(axis=1)
        return gap, objective
