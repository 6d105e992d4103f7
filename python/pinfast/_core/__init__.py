"""The compiled kernels, from the best build that this processor can run.

Use ``_core.<topic>.<kernel>(...)`` at the point of the call; ``<topic>.pyi`` lists the kernels.
"""

import importlib.util
import os
from types import ModuleType
from typing import TYPE_CHECKING, Any

_ISAS = ("baseline", "avx2", "avx512", "avx512vnni")


def _build(name: str) -> ModuleType:
    return importlib.import_module(f"{__name__}._{name}")


def supported_isas() -> list[str]:
    """The built instruction sets that this processor runs, from the narrowest to the widest."""
    # Only a build for this processor alone has no baseline.
    built = (name for name in _ISAS if importlib.util.find_spec(f"{__name__}._{name}"))
    return _build(next(built, "baseline")).supported_isas()


def _chosen_isa() -> str:
    supported = supported_isas()
    wanted = os.environ.get("PINFAST_ISA", "").strip().lower() or supported[-1]
    if wanted not in supported:
        raise ImportError(
            f"PINFAST_ISA is {wanted!r}, but this processor runs only {', '.join(supported)}"
        )
    return wanted


def openmp_threads() -> int:
    """OpenMP's thread limit for the calling thread, or 0 in a build without OpenMP."""
    return _active.openmp_threads()


isa = _chosen_isa()
_active = _build(isa)

if TYPE_CHECKING:
    from pinfast._core import classifiers as classifiers
    from pinfast._core import codebook as codebook
    from pinfast._core import confidence as confidence
    from pinfast._core import descriptors as descriptors
    from pinfast._core import encoding as encoding
    from pinfast._core import exemplars as exemplars
    from pinfast._core import fusion as fusion
    from pinfast._core import learned_saliency as learned_saliency
    from pinfast._core import pairwise as pairwise
    from pinfast._core import saliency as saliency
    from pinfast._core import vectors as vectors
else:

    def __getattr__(topic: str) -> Any:
        return getattr(_active, topic)
