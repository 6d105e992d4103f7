"""Uniform samples from streams of any length, in bounded memory."""

from collections.abc import Iterable, Iterator
from typing import TypeVar

import numpy as np

from pinfast._utils.arrays import Array
from pinfast.descriptors import Patches, SetLike, as_patches
from pinfast.encoding._statistics import CHUNK_ROWS

Item = TypeVar("Item")

# Room that is never written takes no memory, so a sample grows in few, large steps.
_GROWTH = 16


def sample_items(items: Iterable[Item], size: int, rng: np.random.Generator) -> list[Item]:
    """At most ``size`` of the items, by reservoir sampling."""
    kept: list[Item] = []
    for seen, item in enumerate(items):
        if seen < size:
            kept.append(item)
        elif (place := rng.integers(seen + 1)) < size:
            kept[place] = item
    return kept


def sample_descriptors(
    sets: Iterable[SetLike], size: int, with_centres: bool, rng: np.random.Generator
) -> tuple[Array, Array]:
    """At most ``size`` descriptors, and their centres or else an array with no columns.

    This is reservoir sampling, set by set, so only descriptors that enter the sample are read.
    """
    descriptors, centres, seen = None, np.empty((0, 2 * with_centres), np.float32), 0
    for patches in _in_chunks(sets):
        if descriptors is None:
            descriptors = np.empty((0, patches.width), np.float32)
        if len(descriptors) < (needed := min(size, seen + len(patches))):
            room = min(size, _GROWTH * needed)
            descriptors, centres = _with_room(descriptors, room), _with_room(centres, room)
        places = np.arange(seen, seen + len(patches))
        places = np.where(
            places < size, places, (rng.random(len(places)) * (places + 1)).astype(int)
        )
        entering = np.flatnonzero(places < size)
        descriptors[places[entering]] = patches.rows.read(entering, 1)
        if with_centres:
            centres[places[entering]] = patches.centres[entering]
        seen += len(patches)
    if descriptors is None:
        raise ValueError("sets holds no descriptors to learn from")
    return descriptors[:seen], centres[:seen]


def _with_room(rows: Array, count: int) -> Array:
    larger = np.empty((count, rows.shape[1]), rows.dtype)
    larger[: len(rows)] = rows
    return larger


def _in_chunks(sets: Iterable[SetLike]) -> Iterator[Patches]:
    """The sets that are not empty, with long arrays cut up so that none is converted whole."""
    width = None
    for index, descriptors in enumerate(sets):
        chunks = [descriptors]
        if isinstance(descriptors, np.ndarray) and descriptors.ndim == 2:
            chunks = [
                descriptors[i : i + CHUNK_ROWS] for i in range(0, len(descriptors), CHUNK_ROWS)
            ]
        for chunk in chunks:
            if len(chunk) if isinstance(chunk, Patches) else np.size(chunk):
                patches = as_patches(chunk, f"sets[{index}]", width)
                width = patches.width
                yield patches
