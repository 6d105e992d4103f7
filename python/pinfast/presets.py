"""Named settings for `Categorizer`. One preset serves all kinds of photographs."""

from collections.abc import Callable
from typing import Any

from pinfast.classifiers import SVM, KernelRidge
from pinfast.descriptors import COL, ORH
from pinfast.encoding import FisherEncoder, ImageEncoder

DEFAULT = "balanced"


def _balanced() -> dict[str, Any]:
    orh = ORH(16, 4, 6, root=True, smoothing=1 / 24, min_pixels=160_000, max_pixels=160_000)
    col = COL(16, 4, 4, min_pixels=50_000, max_pixels=50_000)
    common: dict[str, Any] = {
        "position": 1.0,
        "normalize": "component",
        "cutoff": 1e-4,
        "max_iter": 20,
    }
    return {
        "sources": {
            "orh": ImageEncoder(orh, FisherEncoder(256, 62, pyramid=(1, 2, (3, 1)), **common)),
            "col": ImageEncoder(col, FisherEncoder(128, 46, **common)),
        },
        "classifier": KernelRidge(),
    }


def _fast() -> dict[str, Any]:
    orh = ORH(16, 4, 4, root=True, smoothing=1 / 24, min_pixels=70_000, max_pixels=70_000)
    col = COL(16, 4, 3, min_pixels=20_000, max_pixels=20_000)
    common: dict[str, Any] = {
        "position": 1.0,
        "normalize": "component",
        "cutoff": 1e-3,
        "max_iter": 15,
    }
    return {
        "sources": {
            "orh": ImageEncoder(orh, FisherEncoder(96, 46, pyramid=(2,), **common)),
            "col": ImageEncoder(col, FisherEncoder(48, 30, **common)),
        },
        "classifier": KernelRidge(),
    }


def _pinview() -> dict[str, Any]:
    """The report's settings for VOC: five patch sizes at half overlap, and the cosL1 kernel."""
    sizes = (32, 44, 64, 92, 128)
    return {
        "sources": {
            name: ImageEncoder(
                extractor(sizes, 16, max_pixels=250_000), FisherEncoder(128, 64, normalize="l1")
            )
            for name, extractor in (("orh", ORH), ("col", COL))
        },
        "classifier": SVM(kernel="cos_l1"),
        "n_folds": 5,
    }


_PRESETS: dict[str, Callable[[], dict[str, Any]]] = {
    "fast": _fast,
    "balanced": _balanced,
    "pinview": _pinview,
}
NAMES = tuple(_PRESETS)


def preset(name: str) -> dict[str, Any]:
    """The parameters of `Categorizer` that make up a preset."""
    if name not in _PRESETS:
        raise ValueError(f"there is no preset {name!r}; choose one of {', '.join(NAMES)}")
    return _PRESETS[name]()
