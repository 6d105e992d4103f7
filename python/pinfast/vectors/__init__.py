"""Long vectors in bulk: packed as float16, and held in memory or in a ``.npy`` file.

`Vectors` is the matrix that classifiers train on, and `ResumableFile` the one that
``pinfast encode`` writes. On disk, both are a `_row_file.RowFile`.
"""

from pinfast.vectors._float16 import apply_weights, scaled_float16, to_float16, to_float32
from pinfast.vectors._matrix import DEFAULT_MEMORY_LIMIT, Vectors, passing_spans, spans
from pinfast.vectors._resumable import OtherJobError, ResumableFile, working_files
from pinfast.vectors._row_file import check_free_space

__all__ = [
    "DEFAULT_MEMORY_LIMIT",
    "OtherJobError",
    "ResumableFile",
    "Vectors",
    "apply_weights",
    "check_free_space",
    "passing_spans",
    "scaled_float16",
    "spans",
    "to_float16",
    "to_float32",
    "working_files",
]
