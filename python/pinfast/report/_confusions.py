"""Which classes are taken for which."""

from collections import Counter
from dataclasses import dataclass
from itertools import chain, product
from typing import Self

import numpy as np

from pinfast._utils.arrays import Array


@dataclass(frozen=True, eq=False)
class Confusions:
    """Counts of each pair of a class that was missed and one that was named in its place.

    Only pairs that occur are kept, so thousands of classes need no square matrix.
    """

    pairs: Counter[tuple[int, int]]
    found: Array
    sizes: Array

    @classmethod
    def of(cls, indicator: Array, predicted: Array) -> Self:
        true, pairs = indicator == 1, Counter[tuple[int, int]]()
        for missed, added in zip(true & ~predicted, (indicator == 0) & predicted, strict=True):
            pairs.update(product(np.flatnonzero(missed).tolist(), np.flatnonzero(added).tolist()))
        return cls(pairs, (true & predicted).sum(axis=0), true.sum(axis=0))

    def rivals(self) -> dict[int, int]:
        """For each class that was ever missed, the one most often named in its place."""
        return dict(pair for pair, _ in reversed(self.pairs.most_common()))

    def matrix(self, limit: int) -> tuple[list[int], Array]:
        """All classes, or else the ``limit`` most confused; and their counts, a row per true class.

        A last column counts the confusions with the classes that are left out.
        """
        shown = list(range(len(self.sizes)))
        if len(shown) > limit:
            confused = chain.from_iterable(pair for pair, _ in self.pairs.most_common())
            largest = np.argsort(-self.sizes, kind="stable").tolist()
            shown = list(dict.fromkeys(chain(confused, largest)))[:limit]
        place = {index: position for position, index in enumerate(shown)}
        counts = np.pad(np.diag(self.found[shown]), [(0, 0), (0, 1)])
        for (true, named), count in self.pairs.items():
            if true in place:
                counts[place[true], place.get(named, -1)] += count
        return shown, counts
