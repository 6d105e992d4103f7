"""Image categorisation on a CPU, with a confidence for every answer."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pinfast.categorizer import Categorizer
    from pinfast.images import Sample
    from pinfast.model_file import load, save

__all__ = ["Categorizer", "Sample", "load", "save"]

# Names are imported on first use, so that `pinfast --help` does not wait for scikit-learn.
_HOMES = {
    "Categorizer": "categorizer",
    "Sample": "images",
    "load": "model_file",
    "save": "model_file",
}
_MODULES = (
    "classifiers",
    "cluster",
    "confidence",
    "curation",
    "datasets",
    "descriptors",
    "encoding",
    "explanation",
    "folds",
    "fusion",
    "images",
    "labels",
    "metrics",
    "model_file",
    "pairwise",
    "plot",
    "presets",
    "report",
    "saliency",
    "vectors",
)


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(importlib.import_module(f"pinfast.{_HOMES[name]}"), name)
    if name in _MODULES:
        return importlib.import_module(f"pinfast.{name}")
    if name == "__version__":
        return importlib.import_module("importlib.metadata").version("pinfast")
    raise AttributeError(f"module 'pinfast' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*_HOMES, *_MODULES, "__version__"]
