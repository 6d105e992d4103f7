"""One forward pass per image, however many sources read its layers."""

import threading
from collections.abc import Collection, Hashable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

import xxhash

from pinfast._utils.arrays import Array
from pinfast.descriptors._networks._network import Network
from pinfast.images import Picture

# Enough for the images from which the presets learn their vocabularies.
_MEMORY_BYTES = 1 << 29


@dataclass(eq=False)
class _Memory:
    """The wanted layers of the first images, by the hash of their pixels."""

    wanted: Collection[str | None]
    passes: dict[Hashable, dict[str, Array]] = field(default_factory=dict)
    size: int = 0


class _Latest(threading.local):
    """The layers of a thread's last two pictures: sources take turns on an image and its mirror."""

    def __init__(self) -> None:
        self.passes: WeakKeyDictionary[Picture, dict[Hashable, dict[str, Array]]]
        self.passes = WeakKeyDictionary()


_LATEST = _Latest()
_MEMORIES: list[_Memory] = []


@contextmanager
def remembering(layers: Collection[str | None]) -> Iterator[None]:
    """Meanwhile, keep these layers and the default ones, even if an image is decoded anew."""
    _MEMORIES.append(memory := _Memory(layers))
    try:
        yield
    finally:
        _MEMORIES.remove(memory)


def layer_of(
    network: Network, picture: Picture, side: int, layer: str | None, spatial: bool, threads: int
) -> Array:
    """One layer's output, which the caller must not change.

    The default layer is the last one or, if ``spatial``, the last one that has positions.
    """
    if picture not in _LATEST.passes:
        _LATEST.passes = WeakKeyDictionary([*list(_LATEST.passes.items())[-1:], (picture, {})])
    known, key = _LATEST.passes[picture], (network.digest, side)
    if key not in known or not _has(known[key], layer):
        known[key] = _recalled_or_run(network, picture.pixels, side, layer, threads)
    return known[key][layer or _default(known[key], spatial)]


def _recalled_or_run(
    network: Network, pixels: Array, side: int, layer: str | None, threads: int
) -> dict[str, Array]:
    if not (memories := _MEMORIES.copy()):
        return network.run(pixels, side, threads)
    memory = memories[0]  # fits that overlap share it, and so share its limit
    key = network.digest, side, pixels.shape, xxhash.xxh3_128_digest(pixels.data)
    earlier = memory.passes.get(key, {})
    if earlier and _has(earlier, layer):
        return earlier
    wanted = {layer, *earlier}.union(*(memory.wanted for memory in memories))
    network.wanted.update(wanted)
    outputs = network.run(pixels, side, threads)
    wanted |= {_default(outputs, True), _default(outputs, False)}
    kept = {name: values for name, values in outputs.items() if name in wanted}
    growth = sum(values.nbytes for name, values in kept.items() if name not in earlier)
    if memory.size + growth <= _MEMORY_BYTES:
        memory.size += growth
        # Copies, since the runtime never gives back the memory that its outputs took.
        memory.passes[key] = {name: values.copy() for name, values in kept.items()}
    return outputs


def _has(outputs: Mapping[str, Array], layer: str | None) -> bool:
    return layer is None or layer in outputs


def _default(outputs: Mapping[str, Array], spatial: bool) -> str:
    maps = [name for name, values in outputs.items() if spatial and _has_positions(values)]
    return (maps or list(outputs))[-1]


def _has_positions(values: Array) -> bool:
    return values.ndim == 3 or (values.ndim == 4 and values.shape[1:3] != (1, 1))
