"""A network as a model file holds it."""

from __future__ import annotations

import importlib.util
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
import xxhash
from PIL import Image

from pinfast._utils.arrays import Array
from pinfast._utils.registry import saveable
from pinfast.descriptors._networks._sessions import session
from pinfast.descriptors._networks._vetting import vet
from pinfast.images import to_pillow

_LIVING: WeakValueDictionary[bytes, Network] = WeakValueDictionary()
_LARGEST_PATCH = 2048
_SETTINGS = ("layers", "mean", "std", "resample", "patch_size", "channels_last")


@saveable("descriptors.Network", "graph", *_SETTINGS)
@dataclass(frozen=True, eq=False, repr=False)
class Network:
    """An ONNX graph with its weights, and how an image becomes its input.

    Attributes
    ----------
    graph : array of uint8
        The bytes of an ``.onnx`` file that takes 1 x 3 x side x side.
    layers : tuple of str
        The names of its outputs.
    mean, std : tuple of 3 floats
        The input is (level - mean) / std, for red, green and blue levels from 0 to 1.
    resample : int
        Pillow's filter for resizing.
    patch_size : int or None
        Of a transformer, whose input must consist of whole patches.
    channels_last : bool
        Whether its maps are 1 x H x W x D, which encoders read fastest, and not 1 x D x H x W.
    """

    graph: Array
    layers: tuple[str, ...]
    mean: tuple[float, ...]
    std: tuple[float, ...]
    resample: int
    patch_size: int | None = None
    channels_last: bool = False

    @cached_property
    def digest(self) -> bytes:
        """The same for networks that give the same results."""
        digest = xxhash.xxh3_128(self.graph.data)
        digest.update(repr(self._settings).encode())
        return digest.digest()

    @cached_property
    def wanted(self) -> set[str | None]:
        """The layers that anyone has asked for so far. Callers add to it."""
        return set()

    def shared(self) -> Network:
        """The process's one copy, so that equal networks are run, and saved, only once."""
        return _LIVING.setdefault(self.digest, self)

    def side(self, size: int) -> int:
        """The side nearest to ``size`` that the network can take."""
        step = self.patch_size or 1
        return max(1, round(size / step)) * step

    def run(self, pixels: Array, side: int, threads: int) -> dict[str, Array]:
        """At least the `wanted` layers and the last two for one image, with maps as 1 x H x W x D.

        Images are never batched, so none affects another.
        """
        image, layers = self._prepared(pixels, side), self.layers
        if self.channels_last:  # each map is then a copy, and all of them take a tenth of the pass
            layers = (*(name for name in layers[:-2] if name in self.wanted), *layers[-2:])
        try:
            runner = session(self, self.graph, layers, side, threads)
            outputs = runner.run(layers, {runner.get_inputs()[0].name: image})
        except (ImportError, MemoryError):
            raise
        except Exception as error:  # not a ValueError, which callers blame on the image
            reason = " ".join(str(error).split())
            raise OSError(f"cannot run the network with size={side}: {reason}") from error
        if not self.channels_last:
            outputs = [np.moveaxis(item, 1, 3) if item.ndim == 4 else item for item in outputs]
        return dict(zip(layers, outputs, strict=True))

    def _prepared(self, pixels: Array, side: int) -> Array:
        """The whole image is kept, where a central crop would lose objects."""
        resized = np.atleast_3d(np.asarray(to_pillow(pixels).resize((side, side), self.resample)))
        mean, std = np.array([self.mean, self.std], np.float32)[..., None, None]
        image = np.empty((1, 3, side, side), np.float32)
        image[0] = resized.transpose(2, 0, 1)
        image -= 255 * mean
        image *= 1 / (255 * std)
        return image

    @property
    def _settings(self) -> tuple[Any, ...]:
        return tuple(getattr(self, name) for name in _SETTINGS)

    def _check_state(self) -> None:
        Image.Resampling(self.resample)
        levels = np.array([self.mean, self.std], float)
        if not (
            self.graph.dtype == np.uint8
            and self.layers
            and levels.shape == (2, 3)
            and np.isfinite(levels).all()
            and levels[1].min() > 0
            and self.patch_size in (None, *range(1, _LARGEST_PATCH + 1))
        ):
            raise ValueError("the network's settings are impossible")
        # A model opens without the extra. Its graph is vetted again before it is run.
        if importlib.util.find_spec("onnx"):
            vet(self.graph.tobytes())

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickled, (self.graph, *self._settings)

    def __repr__(self) -> str:
        return f"<Network: {self.graph.nbytes / 1e6:.1f} MB, {len(self.layers)} layers>"


def _unpickled(*fields: Any) -> Network:
    return Network(*fields).shared()
