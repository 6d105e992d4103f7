"""Results as data frames. Both libraries build one from a dictionary of columns."""

import importlib
from collections.abc import Mapping
from importlib.util import find_spec
from typing import Any

_LIBRARIES = ("pandas", "polars")


def data_frame(columns: Mapping[str, Any], library: str | None) -> Any:
    """A frame of the named library; by default, of the first that is installed."""
    if library is None and (library := next(filter(find_spec, _LIBRARIES), None)) is None:
        raise ModuleNotFoundError("a data frame needs pandas or Polars; run: pip install pandas")
    if library not in _LIBRARIES:
        raise ValueError(f'library must be "pandas" or "polars", not {library!r}')
    return importlib.import_module(library).DataFrame(columns)
