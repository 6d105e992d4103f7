"""How the parts of a `Categorizer` take on its settings."""

import copy
from typing import Any

from sklearn.base import clone

from pinfast._utils.registry import STORED_NAMES
from pinfast.vectors import DEFAULT_MEMORY_LIMIT

# What a setting is while a part has no opinion on it, where that is not None.
_UNSET = {"memory_limit": DEFAULT_MEMORY_LIMIT}


def configured(part: Any, **settings: Any) -> Any:
    """An unfitted copy of ``part`` that has each of the settings which it had left unset.

    pinfast's estimators hand their settings on to their own parts. Others do not, so the estimators
    and splitters inside them, such as the steps of a pipeline, get the settings too.
    """
    part = clone(part, safe=False)
    for inner in layers_of(part):
        for name, value in settings.items():
            # Elsewhere n_jobs may mean processes, or be deprecated.
            is_meant = name != "n_jobs" or _is_ours(inner)
            if is_meant and _is_unset(inner, name):
                setattr(inner, name, value)
    return part


def layers_of(part: Any) -> list[Any]:
    """``part`` and, unless it is pinfast's own, every object among its parameters."""
    if _is_ours(part) or not hasattr(part, "get_params"):
        return [part]
    return [part, *(item for item in part.get_params().values() if hasattr(item, "__dict__"))]


def with_threads(part: Any, threads: int) -> Any:
    """A fitted part that runs on ``threads``; the original, which others may be using, is kept."""
    if not hasattr(part, "n_jobs"):
        return part
    part = copy.copy(part)
    part.n_jobs = threads
    return part


def _is_ours(part: Any) -> bool:
    return isinstance(part, tuple(STORED_NAMES))


def _is_unset(part: Any, name: str) -> bool:
    if not (hasattr(part, "get_params") or hasattr(part, "get_n_splits")):
        return False
    value, unset = getattr(part, name, ...), _UNSET.get(name)
    return value is unset or (isinstance(value, int | float) and value == unset)
