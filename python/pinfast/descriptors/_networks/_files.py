"""Finding a network, in a folder, an ``.onnx`` file or on the hub, and reading it.

Only plain data is read: JSON, safetensors and ONNX.
"""

import functools
import json
import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
from numpy.typing import ArrayLike
from PIL import Image

from pinfast._utils.arrays import Array
from pinfast._utils.extras import import_extra
from pinfast.descriptors._networks._convolutional import FAMILIES, convolutional_graph
from pinfast.descriptors._networks._network import Network
from pinfast.descriptors._networks._transformer import MODEL_TYPES, transformer_graph
from pinfast.descriptors._networks._vetting import vet
from pinfast.images import PathLike

_HUB_PREFIX = "hf://"
# Any other "a/b" may as well be a folder that is missing, which anyone could publish on the hub.
_BARE_HUB_NAME = re.compile(r"(facebook|google|timm)/[\w.-]+(?<!\.onnx)")
_CONFIG, _PREPROCESSOR, _WEIGHTS = "config.json", "preprocessor_config.json", "model.safetensors"
_IMAGENET_MEAN, _IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
_FLOAT_TYPES = {"F16": "<f2", "F32": "<f4", "F64": "<f8"}


def read_network(
    model: PathLike, int8: bool, mean: ArrayLike | None, std: ArrayLike | None
) -> Network:
    """The network that ``model`` names now. Recent ones are kept until their files change."""
    try:
        place = _locate(model)
        return _read(place, _stamps(place), int8, _triple(mean), _triple(std))
    except (ImportError, MemoryError):
        raise
    except Exception as error:  # not a ValueError, which callers blame on the image
        reason = str(error).strip().partition("\n")[0]
        raise OSError(f"cannot load the network {os.fspath(model)!r}: {reason}") from error


def _locate(model: PathLike) -> Path | str:
    """A path on this machine, or a name on the hub."""
    if isinstance(model, str) and model.startswith(_HUB_PREFIX):
        return model.removeprefix(_HUB_PREFIX)
    if (path := Path(model).expanduser().absolute()).exists():
        return path
    if isinstance(model, str) and _BARE_HUB_NAME.fullmatch(model):
        return model
    raise ValueError(
        f"there is no {path}; a model on the Hugging Face hub is written {_HUB_PREFIX}owner/name"
    )


def _stamps(place: Path | str) -> tuple[tuple[int, ...], ...]:
    """What changes when the files are rewritten."""
    if isinstance(place, str):
        return ()
    # A graph's external weights are usually named after it, as in "net.onnx.data".
    beside = [path for path in place.parent.glob("*.onnx*") if path.name.startswith(place.name)]
    files = [place / name for name in (_CONFIG, _PREPROCESSOR, _WEIGHTS)]
    found = [path.stat() for path in (place, *sorted(beside), *files) if path.is_file()]
    return tuple((stat.st_ino, stat.st_size, stat.st_mtime_ns) for stat in found)


@functools.lru_cache(maxsize=4)
def _read(
    place: Path | str,
    stamps: object,
    int8: bool,
    mean: tuple[float, ...] | None,
    std: tuple[float, ...] | None,
) -> Network:
    is_graph = isinstance(place, Path) and not place.is_dir()
    network = _own_graph(Path(place)) if is_graph else _checkpoint(place, int8)
    return replace(network, mean=mean or network.mean, std=std or network.std).shared()


def _checkpoint(place: Path | str, int8: bool) -> Network:
    config = json.loads(_file(place, _CONFIG).read_bytes())
    if config.get("model_type") in MODEL_TYPES:
        preprocessing = _preprocessing(json.loads(_file(place, _PREPROCESSOR).read_bytes()))
        graph, layers, patch_size = transformer_graph(config, _tensors(place), int8)
        return _network(graph, layers, *preprocessing, patch_size=patch_size)
    if config.get("architecture", "").startswith(tuple(FAMILIES)):
        settings = config["pretrained_cfg"]
        resample = Image.Resampling[settings["interpolation"].upper()]
        graph, layers = convolutional_graph(config["architecture"], _tensors(place))
        return _network(
            graph, layers, settings["mean"], settings["std"], resample, channels_last=True
        )
    known = ", ".join([*MODEL_TYPES, *(name.rstrip("_") for name in FAMILIES)])
    raise ValueError(
        f"it is a {config.get('architecture') or config.get('model_type')!r}, not one of {known}; "
        "export other networks to an .onnx file"
    )


def _preprocessing(settings: dict[str, Any]) -> tuple[Array, Array, int]:
    """Mean, std and filter. The defaults are those of ViT, whose files leave them out."""
    white = 255 * settings.get("rescale_factor", 1 / 255) if settings.get("do_rescale", 1) else 255
    mean, std = settings.get("image_mean", 0.5), settings.get("image_std", 0.5)
    if not settings.get("do_normalize", True):
        mean, std = 0, 1
    resample = settings.get("resample", Image.Resampling.BILINEAR)
    return np.divide(mean, white), np.divide(std, white), resample


def _file(place: Path | str, name: str) -> Path:
    if isinstance(place, Path):
        return place / name
    hub = import_extra("huggingface_hub", "neural")
    cached = hub.try_to_load_from_cache(place, name)  # so that only the first use needs the hub
    return Path(cached if isinstance(cached, str) else hub.hf_hub_download(place, name))


def _tensors(place: Path | str) -> dict[str, Array]:
    """The tensors of floats. NumPy has no bfloat16, which is the upper half of a float32."""
    tensors: dict[str, Array] = {}
    content = _file(place, _WEIGHTS).read_bytes()
    for name, entry in safetensors.deserialize(content):  # type: ignore[no-untyped-call]
        if entry["dtype"] == "BF16":
            bits = np.frombuffer(entry["data"], "<u2").astype(np.uint32) << 16
            tensors[name] = bits.view(np.float32).reshape(entry["shape"])
        elif dtype := _FLOAT_TYPES.get(entry["dtype"]):
            tensors[name] = np.frombuffer(entry["data"], dtype).reshape(entry["shape"])
    return tensors


def _own_graph(path: Path) -> Network:
    """The graph with any external weights and functions brought inside it."""
    model = import_extra("onnx", "neural").load(path, format="protobuf")
    if model.functions:
        model = import_extra("onnx.inliner", "neural").inline_local_functions(model)
    constants = {tensor.name for tensor in model.graph.initializer}
    shapes = [
        [dimension.dim_value or "any" for dimension in value.type.tensor_type.shape.dim]
        for value in model.graph.input
        if value.name not in constants
    ]
    if [(len(shape), *shape[1:2]) for shape in shapes] not in ([(4, 3)], [(4, "any")]):
        raise ValueError(f"it must take one input of 1 x 3 x size x size, but it takes {shapes}")
    vet(graph := model.SerializeToString())
    layers = [output.name for output in model.graph.output]
    return _network(graph, layers, _IMAGENET_MEAN, _IMAGENET_STD, Image.Resampling.BICUBIC)


def _network(
    graph: bytes,
    layers: Sequence[str],
    mean: Any,
    std: Any,
    resample: int,
    **layout: Any,
) -> Network:
    array = np.frombuffer(graph, np.uint8)
    return Network(array, tuple(layers), _triple(mean), _triple(std), int(resample), **layout)


def _triple(values: Any) -> Any:
    """One number per colour as a tuple, or else None."""
    return None if values is None else tuple(np.broadcast_to(np.asarray(values, float), 3).tolist())
