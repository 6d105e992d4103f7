"""Arithmetic on kernel matrices."""

import numpy as np

from pinfast._utils.arrays import Array


def unit_range(similarities: Array) -> Array:
    """cosL1 moved from [-2, 0] to [0, 1], where it is positive semi-definite."""
    kernel = similarities / 2
    kernel += 1
    return kernel


def kernel_means(kernel_rows: Array) -> Array:
    """Each row's kernel value against the mean of the training rows."""
    return kernel_rows.mean(axis=1, dtype=np.float64)


def centred_kernel(kernel_rows: Array, means: Array, out: Array | None = None) -> Array:
    """Kernel values against the training rows, as if every row were taken about their mean.

    Under dual coefficients that sum to zero this changes only the bias, and it spares float32 the
    large constant part. ``kernel_rows`` may be the training rows' own matrix, or that of new rows;
    ``means`` are always the `kernel_means` of the former.
    """
    dtype, half = np.result_type(kernel_rows, np.float32), means.mean() / 2
    own_means = kernel_means(kernel_rows)
    rows = np.subtract(kernel_rows, (means - half).astype(dtype), out=out)
    rows -= (own_means - half).astype(dtype)[:, None]
    return rows
