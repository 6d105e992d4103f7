"""The tokens of a pretrained vision transformer, as descriptors."""

import os
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from typing import TypeAlias
from weakref import WeakKeyDictionary

import numpy as np
import xxhash

from pinfast._utils.arrays import Array, whole_number
from pinfast._utils.registry import saveable
from pinfast.descriptors._backbone import backbone
from pinfast.descriptors._extractor import Extractor
from pinfast.descriptors._patches import Patches
from pinfast.images import ImageLike, PathLike, Picture, Shape, load_picture

# The time of attention grows with the fourth power of the side.
MAX_SIZE = 2048

_CHOICES = {"tokens": ("patches", "global"), "precision": ("float32", "bfloat16", "auto")}
_Tokens: TypeAlias = tuple[Array, Array]
# All sources are handed the same decoded picture, so its tokens are kept for as long as it lives.
_BY_PICTURE: WeakKeyDictionary[Picture, dict[Hashable, _Tokens]] = WeakKeyDictionary()
# For each open `remembering_tokens`, tokens by the hash of their pixels.
_MEMORIES: dict[object, dict[Hashable, _Tokens]] = {}
# Enough for the 500 images of a vocabulary, with DINOv2-small.
_MEMORY_BYTES = 1 << 28


@contextmanager
def remembering_tokens() -> Iterator[None]:
    """Meanwhile, keep the first images' tokens even if an image is decoded anew.

    Training reads an image once for each vocabulary, and again to encode it.
    """
    _MEMORIES[key := object()] = {}
    try:
        yield
    finally:
        del _MEMORIES[key]


@saveable("descriptors.NeuralPatches")
class NeuralPatches(Extractor):
    """The last layer of a pretrained vision transformer. It needs the ``neural`` extra.

    The backbone is loaded when the first image is described. Sources with the same ``model``,
    ``size`` and ``precision`` share one forward pass an image.

    Parameters
    ----------
    model : str or path
        A DINOv2 or ViT model: its name on the Hugging Face hub, or a folder with its
        ``config.json``, ``preprocessor_config.json`` and ``model.safetensors``.
    tokens : {"patches", "global"}
        One descriptor for each patch, row by row; or the class token, as a set of one whose box
        is the whole image.
    size : int
        The whole image is resized to a square of this side, rounded to whole patches. Boxes stay
        in the original's pixels.
    precision : {"float32", "bfloat16", "auto"}
        Of the linear layers. "bfloat16" gives nearly the same tokens, and is twice as fast on
        processors with AVX-512 BF16 but slow on others; "auto" uses it only on the former.
    n_jobs : int, optional
    """

    def __init__(
        self,
        model: PathLike = "facebook/dinov2-small",
        *,
        tokens: str = "patches",
        size: int = 224,
        precision: str = "float32",
        n_jobs: int | None = None,
    ) -> None:
        self.model = model
        self.tokens = tokens
        self.size = size
        self.precision = precision
        self.n_jobs = n_jobs

    @property
    def max_pixels(self) -> int:  # type: ignore[override]
        """Enough that the shorter side of an oblong image is not enlarged."""
        return 4 * whole_number(self.size, "size") ** 2

    def stream(self, image: ImageLike, threads: int = 1) -> Patches:
        self.check_parameters()
        picture = load_picture(image, self.max_pixels)
        known = _BY_PICTURE.setdefault(picture, {})
        settings = os.fspath(self.model), self.size, self.precision
        if settings not in known:
            known[settings] = self._tokens(picture.pixels, settings, threads)
        whole, grid = known[settings]
        if self.tokens == "global":
            grid = whole[None]
        descriptors = grid.reshape(-1, grid.shape[2]).copy()  # the caller may change them
        return Patches(descriptors, _tiles(len(grid), picture.shape), picture.shape)

    def _tokens(self, pixels: Array, settings: Hashable, threads: int) -> _Tokens:
        memory = next(iter(_MEMORIES.copy().values()), {})
        key = settings, pixels.shape, xxhash.xxh3_128_digest(pixels.data)
        if key in memory:
            return memory[key]
        tokens = backbone(os.fspath(self.model), self.precision).tokens(pixels, self.size, threads)
        if (len(memory) + 1) * tokens[1].nbytes <= _MEMORY_BYTES:
            memory[key] = tokens
        return tokens

    def check_parameters(self) -> None:
        super().check_parameters()
        if not isinstance(self.model, str | os.PathLike):
            raise ValueError(
                f"model must be a name on the hub or a folder, not a {type(self.model).__name__}"
            )
        if whole_number(self.size, "size") > MAX_SIZE:
            raise ValueError(f"size must be at most {MAX_SIZE}, not {self.size}")
        for name, choices in _CHOICES.items():
            if getattr(self, name) not in choices:
                raise ValueError(f"{name} must be one of {choices}, not {getattr(self, name)!r}")


def _tiles(side: int, shape: Shape) -> Array:
    """The boxes that cut an image into side x side equal parts, row by row."""
    rows, columns = np.divmod(np.arange(side * side), side)
    corners = np.column_stack([columns, rows, columns + 1, rows + 1])
    return corners * np.tile(shape[::-1], 2) / side
