"""A pretrained vision transformer, from three files of plain data. All use of PyTorch is here.

A model file from anyone may name a backbone, so nothing of a backbone may run as code. Transformers
is therefore never handed a name or a folder, from which it would follow references to modules,
pickles, adapters and kernels. It gets one of its own classes, some numbers, and the tensors.
"""

import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from pinfast._utils.arrays import Array
from pinfast._utils.extras import import_extra
from pinfast.images import to_pillow

# By model_type: the class in Transformers, and its arguments when built and when called.
_ARCHITECTURES: dict[str, tuple[str, dict[str, bool], dict[str, bool]]] = {
    "dinov2": ("Dinov2Model", {}, {}),
    "dinov2_with_registers": ("Dinov2WithRegistersModel", {}, {}),
    "vit": ("ViTModel", {"add_pooling_layer": False}, {"interpolate_pos_encoding": True}),
}
_SETTINGS = (
    "hidden_act",
    "hidden_size",
    "image_size",
    "intermediate_size",
    "layer_norm_eps",
    "mlp_ratio",
    "num_attention_heads",
    "num_hidden_layers",
    "num_register_tokens",
    "patch_size",
    "qkv_bias",
    "use_mask_token",
    "use_swiglu_ffn",
)


class Backbone:
    """A network and its preprocessing. Several threads may call `tokens` at once."""

    def __init__(self, model: str, precision: str) -> None:
        self._torch = import_extra("torch", "neural")
        transformers = import_extra("transformers", "neural")
        try:
            self._read(transformers, model)
        except MemoryError:
            raise
        except Exception as error:  # not a ValueError, which callers blame on the image
            reason = str(error).strip().partition("\n")[0]
            raise OSError(f"cannot load the backbone {model!r}: {reason}") from error
        if precision == "auto":
            native = self._torch.cpu.get_capabilities().get("avx512_bf16")
            precision = "bfloat16" if native else "float32"
        if precision == "bfloat16":
            self._multiply_in_bfloat16()

    def tokens(self, pixels: Array, size: int, threads: int) -> tuple[Array, Array]:
        """The class token (1 x D), and the patch tokens (rows x columns x D)."""
        side = max(1, round(size / self._patch_size))
        batch = self._torch.from_numpy(self._prepared(pixels, side * self._patch_size))
        with _THREADS.limited(self._torch, threads), self._torch.inference_mode():
            tokens = self._network(batch, **self._call_arguments).last_hidden_state[0]
        values = tokens.float().numpy()
        return values[:1], values[-side * side :].reshape(side, side, -1)  # registers lie between

    def _prepared(self, pixels: Array, size: int) -> Array:
        """1 x 3 x size x size. The whole image is kept, where a central crop would lose objects."""
        resized = np.asarray(to_pillow(pixels).resize((size, size), self._resample).convert("RGB"))
        standard = (resized / self._white - self._mean) / self._deviation
        return np.ascontiguousarray(standard.transpose(2, 0, 1)[None])

    def _read(self, transformers: Any, model: str) -> None:
        from safetensors.torch import load_file

        def file(name: str) -> Path:
            if Path(model).is_dir() or Path(model).is_absolute():
                return Path(model, name)
            return Path(transformers.utils.cached_file(model, name) or Path(model, name))

        settings = json.loads(file("config.json").read_bytes())
        if (kind := settings.get("model_type")) not in _ARCHITECTURES:
            raise ValueError(
                f"its model_type is {kind!r}, not one of {', '.join(_ARCHITECTURES)}; "
                "wrap other networks in a function"
            )
        self._read_preprocessing(json.loads(file("preprocessor_config.json").read_bytes()))
        class_name, build_arguments, self._call_arguments = _ARCHITECTURES[kind]
        network_class = getattr(transformers, class_name)
        config = network_class.config_class(
            **{name: settings[name] for name in _SETTINGS if name in settings}
        )
        weights = load_file(file("model.safetensors"))
        with _quiet(transformers.utils.logging):
            self._network, outcome = network_class.from_pretrained(
                None,
                config=config,
                state_dict=weights,
                dtype=self._torch.float32,
                output_loading_info=True,
                **build_arguments,
            )
        if outcome["missing_keys"]:
            raise ValueError(f"its weights lack {min(outcome['missing_keys'])}")
        self._patch_size = int(config.patch_size)

    def _read_preprocessing(self, settings: dict[str, Any]) -> None:
        """The defaults are those of ViT's preprocessor, whose files leave them out."""
        rescales, normalizes = settings.get("do_rescale", True), settings.get("do_normalize", True)
        self._resample = Image.Resampling(settings.get("resample", Image.Resampling.BILINEAR))
        self._white = np.float32(1 / settings.get("rescale_factor", 1 / 255) if rescales else 1)
        self._mean = np.float32(settings.get("image_mean", 0.5) if normalizes else 0)
        self._deviation = np.float32(settings.get("image_std", 0.5) if normalizes else 1)

    def _multiply_in_bfloat16(self) -> None:
        """Only the linear layers, which take most of the time; the rest would add only error."""
        for layer in self._network.modules():
            if isinstance(layer, self._torch.nn.Linear):
                layer.bfloat16()
                layer.register_forward_pre_hook(lambda _, inputs: inputs[0].bfloat16())
                layer.register_forward_hook(lambda _, inputs, output: output.float())


_LOADED: dict[tuple[str, str], Backbone] = {}
_LOADING = threading.Lock()


def backbone(model: str, precision: str) -> Backbone:
    """The process's one copy of a backbone, loaded by the first thread that needs it."""
    key = str(Path(model).resolve()) if Path(model).is_dir() else model, precision
    with _LOADING:
        if key not in _LOADED:
            _LOADED[key] = Backbone(model, precision)
        return _LOADED[key]


@contextmanager
def _quiet(logging: Any) -> Iterator[None]:
    """No progress bar, and no report of the classification head that goes unused."""
    verbosity = logging.get_verbosity()
    hook = logging.set_tqdm_hook(lambda bar, args, kwargs: bar(*args, **kwargs | {"disable": True}))
    logging.set_verbosity_error()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        logging.set_tqdm_hook(hook)


class _TorchThreads:
    """Sets PyTorch's thread count for one call.

    Setting it for a thread also sets what new threads start with. So while calls overlap, the count
    to go back to is the one that the first of them found, not what each thread finds.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._calls = 0
        self._usual = 0

    @contextmanager
    def limited(self, torch: Any, threads: int) -> Iterator[None]:
        with self._lock:
            found = torch.get_num_threads()
            changes = self._calls > 0 or found != threads
            if changes:
                self._usual = self._usual if self._calls else found
                self._calls += 1
                torch.set_num_threads(threads)
        try:
            yield
        finally:
            if changes:
                with self._lock:
                    self._calls -= 1
                    torch.set_num_threads(self._usual)


_THREADS = _TorchThreads()
