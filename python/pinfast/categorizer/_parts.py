"""How the parts of a `Categorizer` take on its settings."""

import copy
from typing import Any

from sklearn.base import clone


def fresh(part: Any, **settings: Any) -> Any:
    """An unfitted copy, given each of the settings that it has and has left at None."""
    part = clone(part, safe=False)
    own = part.get_params(deep=False) if hasattr(part, "get_params") else {}
    unset = {name: value for name, value in settings.items() if own.get(name, ...) is None}
    return part.set_params(**unset) if unset else part


def with_threads(part: Any, threads: int) -> Any:
    """A fitted part that runs on ``threads``; the original, which others may be using, is kept."""
    if not hasattr(part, "n_jobs"):
        return part
    part = copy.copy(part)
    part.n_jobs = threads
    return part
