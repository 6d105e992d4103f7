"""A layer of a pretrained network, as descriptors."""

import functools
import math
import os
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from typing import Any, Self

import numpy as np

from pinfast._utils.arrays import Array, whole_number
from pinfast._utils.registry import saveable
from pinfast.descriptors._extractor import Extractor
from pinfast.descriptors._networks import Network, layer_of, read_network, remembering
from pinfast.descriptors._patches import Patches
from pinfast.images import ImageLike, PathLike, Shape, load_picture

# The time of attention grows with the fourth power of the side.
MAX_SIZE = 2048

_CHOICES = {"tokens": ("patches", "global"), "precision": ("float32", "int8")}
_NETWORK_PARAMETERS = ("model", "precision", "mean", "std")


def remembering_tokens(extractors: Iterable[Any] = ()) -> AbstractContextManager[None]:
    """Meanwhile, keep the layers of the first images, up to 512 MB, even if they are read anew.

    Training reads an image once per vocabulary, and again to encode it. Inside this context, a
    network still runs only once for it.

    Parameters
    ----------
    extractors : iterable
        All the extractors that will read the images. Their layers are kept from the first pass on;
        without them, only a network's last layer is.

    Returns
    -------
    context manager
    """
    return remembering({item.layer for item in extractors if isinstance(item, NeuralPatches)})


@saveable("descriptors.NeuralPatches", "network_")
class NeuralPatches(Extractor):
    """One layer of a pretrained network, run by ONNX Runtime. It needs the ``neural`` extra.

    Extractors with the same network and ``size`` share one forward pass per image, whichever layers
    they read. `fit` pins the weights, which a model file then holds once for all of them.

    Parameters
    ----------
    model : str or path
        A DINOv2 or ViT of Transformers, or a MobileNetV3, MobileNetV4-small or EfficientNet-B0 of
        timm, as a folder or as ``"hf://owner/name"`` on the Hugging Face hub. The models of
        ``facebook``, ``google`` and ``timm`` need no prefix. Or else an ``.onnx`` file that takes
        1 x 3 x size x size and gives maps (1 x D x H x W), tokens (1 x T x D) or vectors (1 x D).
    layer : str, optional
        One of `layer_names`, such as ``"blocks.7"`` of a transformer, ``"blocks.4.1"`` or
        ``"head"`` of a convolutional network, or an output of an ``.onnx`` file. By default it is
        the last layer; for ``tokens="patches"``, the last that has positions.
    tokens : {"patches", "global"}
        One descriptor per position, row by row; or a set of one whose box is the whole image: the
        class token if the layer has one, and otherwise the layer's mean.
    unit_length : bool
        Scale each descriptor to length 1, so that a few strong ones do not outweigh the rest.
    size : int
        The whole image is resized to a square of this side, rounded to a transformer's whole
        patches. Boxes stay in the original's pixels.
    precision : {"float32", "int8"}
        Of a transformer's linear layers. "int8" is up to twice as fast, and a third of the size.
        Other networks run as they are.
    mean, std : float or sequence of 3 floats, optional
        The network gets (level - mean) / std, for red, green and blue levels from 0 to 1. By
        default they are the checkpoint's own, and ImageNet's for an ``.onnx`` file.
    n_jobs : int, optional
        The number of threads.

    Attributes
    ----------
    network_ : object
        The graph and the weights, as `fit` found them.

    Examples
    --------
    >>> extractor = NeuralPatches("timm/mobilenetv3_large_100.ra_in1k", layer="blocks.4.1")
    >>> extractor.extract(np.zeros((300, 400, 3)))  # doctest: +SKIP
    <Patches: 196 descriptors of 112 values>
    """

    def __init__(
        self,
        model: PathLike = "facebook/dinov2-small",
        *,
        layer: str | None = None,
        tokens: str = "patches",
        unit_length: bool = False,
        size: int = 224,
        precision: str = "float32",
        mean: float | Sequence[float] | None = None,
        std: float | Sequence[float] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.model = model
        self.layer = layer
        self.tokens = tokens
        self.unit_length = unit_length
        self.size = size
        self.precision = precision
        self.mean = mean
        self.std = std
        self.n_jobs = n_jobs

    @property
    def max_pixels(self) -> int:  # type: ignore[override]
        """Enough that the shorter side of an oblong image is not enlarged."""
        return 4 * whole_number(self.size, "size") ** 2

    def check_parameters(self) -> None:
        super().check_parameters()
        if not isinstance(self.model, str | os.PathLike):
            raise ValueError(
                f"model must be a name on the hub or a path, not a {type(self.model).__name__}"
            )
        whole_number(self.size, "size", most=MAX_SIZE)
        for name, choices in _CHOICES.items():
            if getattr(self, name) not in choices:
                raise ValueError(f"{name} must be one of {choices}, not {getattr(self, name)!r}")
        _check_levels(self.mean, "mean", -np.inf, "")
        _check_levels(self.std, "std", 0, " above 0")

    def fit(self, images: Iterable[ImageLike] = (), y: object = None) -> Self:
        """Read the network and keep it, so that its files are never needed again.

        Parameters
        ----------
        images, y
            Ignored.

        Returns
        -------
        self

        Raises
        ------
        OSError
            If the network cannot be found or read.
        ValueError
            If it has no such ``layer``.
        """
        self.check_parameters()
        self.network_: Network | None = self._with_layer(self._read())
        return self

    def layer_names(self) -> tuple[str, ...]:
        """The values that ``layer`` may take, from the first layer to the last.

        Returns
        -------
        tuple of str
        """
        return self._network().layers

    def set_params(self, **params: Any) -> Self:
        """Change parameters. Naming another network lets go of the one that `fit` kept.

        Parameters
        ----------
        **params
            Any parameters of the class.

        Returns
        -------
        self
        """
        if any(name in params for name in _NETWORK_PARAMETERS):
            self.__dict__.pop("network_", None)
        return super().set_params(**params)

    def stream(self, image: ImageLike, threads: int = 1) -> Patches:
        network = self._with_layer(self._network())
        picture = load_picture(image, self.max_pixels)
        side, is_local = network.side(self.size), self.tokens == "patches"
        output = layer_of(network, picture, side, self.layer, is_local, threads)
        leading, grid = _split(output, network.patch_size and side // network.patch_size)
        if not is_local:
            grid = leading[None, :1] if len(leading) else grid.mean(axis=(0, 1), keepdims=True)
        descriptors = np.ascontiguousarray(grid, np.float32).reshape(-1, grid.shape[2])
        descriptors.flags.writeable = False  # other sources read the same values
        if self.unit_length:
            lengths = np.sqrt(np.vecdot(descriptors, descriptors))
            descriptors = descriptors / np.maximum(lengths, 1e-30)[:, None]
        return Patches(descriptors, _tiles(grid.shape[:2], picture.shape), picture.shape)

    def _extract(self, image: ImageLike, threads: int) -> Patches:
        """With arrays of their own, which the caller may change."""
        patches = self.stream(image, threads)
        return Patches(patches.descriptors.copy(), patches.boxes.copy(), patches.shape)

    def _network(self) -> Network:
        self.check_parameters()
        if not hasattr(self, "network_"):
            return self._read()
        if self.network_ is None:  # from a model file that only named its network
            self.network_ = self._read()
        return self.network_

    def _read(self) -> Network:
        return read_network(self.model, self.precision == "int8", self.mean, self.std)

    def _with_layer(self, network: Network) -> Network:
        """The network, which from now on gives this extractor's layer."""
        if self.layer is not None and self.layer not in network.layers:
            raise ValueError(
                f"layer must be one of {', '.join(network.layers)}, not {self.layer!r}"
            )
        network.wanted.add(self.layer)
        return network

    def _check_state(self) -> None:
        super()._check_state()
        if (network := getattr(self, "network_", None)) is not None:
            self.network_ = self._with_layer(network.shared())


def _check_levels(values: Any, name: str, floor: float, rule: str) -> None:
    if values is None:
        return
    array = np.asarray(values)
    if not (
        array.dtype.kind in "iuf"
        and array.shape in ((), (1,), (3,))
        and ((floor < array) & (array < np.inf)).all()
    ):
        raise ValueError(f"{name} must be one or three numbers{rule}, not {values!r}")


def _split(output: Array, side: int | None) -> tuple[Array, Array]:
    """The tokens without a position, the class token first, and the rest as rows x columns x D."""
    match output.shape:
        case 1, width:
            return np.empty((0, width)), output[None]
        case 1, count, width:
            side = side or math.isqrt(count)
            first = count - side**2
            return output[0, :first], output[0, first:].reshape(side, side, width)
        case 1, _, _, width:
            return np.empty((0, width)), output[0]
    raise OSError("the layer's shape must be 1 x D x H x W, 1 x T x D or 1 x D")


@functools.lru_cache(maxsize=16)
def _tiles(grid: tuple[int, ...], shape: Shape) -> Array:
    """The boxes that cut an image into rows x columns equal parts, row by row; read-only."""
    ys, xs = (
        (np.arange(count + 1) * side / count).astype(np.float32)
        for count, side in zip(grid, shape, strict=True)
    )
    boxes = np.empty((*grid, 4), np.float32)
    boxes[..., 0], boxes[..., 2] = xs[:-1], xs[1:]
    boxes[..., 1], boxes[..., 3] = ys[:-1, None], ys[1:, None]
    boxes.flags.writeable = False
    return boxes.reshape(-1, 4)
