"""Recognising training images by their content, since they flatter any measurement.

`train` leaves a 64-bit digest of each file in the model, as ``training_digests_``. The model
itself recognises near-copies, but not if it has format 1, and only of a bounded number of images.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pinfast.categorizer import Categorizer
    from pinfast.images import Sample

_ATTRIBUTE = "training_digests_"


def remember_training_files(model: Categorizer, samples: Sequence[Sample]) -> None:
    import numpy as np

    digests = {_digest(sample) for sample in samples} - {None}
    setattr(model, _ATTRIBUTE, np.sort(np.array(list(digests), np.uint64)))


def seen_in_training(model: Categorizer, samples: Sequence[Sample]) -> list[bool]:
    """For each sample. A model that was trained in Python recognises none."""
    known = set(map(int, getattr(model, _ATTRIBUTE, ())))
    return [bool(known) and _digest(sample) in known for sample in samples]


def _digest(sample: Sample) -> int | None:
    """None for a file that cannot be read, which its decoder then reports."""
    from pinfast.images import content_digest

    try:
        return int.from_bytes(content_digest(sample)[:8])
    except OSError:
        return None
