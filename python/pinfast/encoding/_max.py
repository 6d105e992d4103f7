"""Max pooling, for descriptors whose values each detect something, as a network's do."""

import numpy as np

from pinfast._utils.arrays import Array
from pinfast._utils.registry import saveable
from pinfast.descriptors import Patches
from pinfast.encoding._codes import Entries
from pinfast.encoding._mean import MeanEncoder
from pinfast.encoding._pyramid import Pyramid


@saveable("encoding.MaxEncoder")
class MaxEncoder(MeanEncoder):
    """The largest value in each column of a set, which a small object moves as much as a large one.

    Patch weights are divided by their largest and multiply the descriptors before the maximum.
    Patches of weight 0 are left out, so weights of 0 and 1 select patches. A region without patches
    gives zeros. The parameters are those of `MeanEncoder`.

    Examples
    --------
    >>> MaxEncoder(normalize=None).fit_transform([[[1, 6], [3, 2]]])
    array([[3., 6.]], dtype=float32)
    """

    def _pool(
        self,
        patches: Patches,
        codes: Entries | None,
        weights: Array | None,
        pyramid: Pyramid,
        threads: int,
    ) -> Array:
        columns = np.ones((len(patches), 1), np.float32) if weights is None else weights
        members = pyramid.members(patches)
        peaks = np.zeros((columns.shape[1], len(members), patches.width), np.float32)
        for regions, column in zip(peaks, columns.T, strict=True):
            values = (
                patches.descriptors if weights is None else patches.descriptors * column[:, None]
            )
            for peak, inside in zip(regions, members & (column > 0), strict=True):
                if inside.any():
                    (values if inside.all() else values[inside]).max(axis=0, out=peak)
        return peaks
