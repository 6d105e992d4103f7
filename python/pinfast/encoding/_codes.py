"""What assigning gives and pooling takes: a few words and values for each patch."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from pinfast._utils.arrays import Array
from pinfast.descriptors import Patches

if TYPE_CHECKING:
    from scipy.sparse import csr_array


class Entries(NamedTuple):
    """Compressed rows, as the kernels have them: patch t owns ``starts[t]:starts[t + 1]``."""

    starts: Array
    words: Array
    values: Array

    def matrix(self, n_words: int) -> csr_array:
        from scipy.sparse import csr_array

        narrow = self.starts[-1] < 2**31  # or SciPy would widen the words too
        starts = self.starts.astype(np.int32) if narrow else self.starts
        return csr_array((self.values, self.words, starts), shape=(len(starts) - 1, n_words))


@dataclass(frozen=True)
class Codes:
    """A set after assignment, ready to be pooled under any weights.

    Attributes
    ----------
    patches : Patches
        With the descriptors as the vocabulary sees them: projected, and with positions appended.
    matrix : scipy.sparse.csr_array of shape (T, K)
        Each patch's posteriors or coefficients.
    """

    patches: Patches
    matrix: csr_array

    @property
    def entries(self) -> Entries:
        """The arrays of ``matrix``, as the kernels take them."""
        return Entries(self.matrix.indptr, self.matrix.indices, self.matrix.data)
