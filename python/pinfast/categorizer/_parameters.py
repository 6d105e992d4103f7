"""The parameters of a `Categorizer` as scikit-learn's tools see them, with the preset's parts."""

from collections.abc import Mapping
from typing import Any

from pinfast import presets
from pinfast.confidence import InductiveConformal
from pinfast.fusion import TunedFusion


def with_defaults(params: Mapping[str, Any]) -> dict[str, Any]:
    """The parameters of a `Categorizer`, in which the preset stands in for each None."""
    defaults = {
        "fusion": TunedFusion(),
        "conformal": InductiveConformal(),
        "mirror": False,
        "n_folds": 10,
        **presets.preset(params["preset"]),
    }
    return {name: defaults.get(name) if value is None else value for name, value in params.items()}


def nested_parameters(params: Mapping[str, Any]) -> dict[str, Any]:
    """The parameters of every part, by names such as ``sources__orh__encoder__n_components``."""
    nested = {}
    for name, part in _parts(params).items():
        if "__" in name:
            nested[name] = part
        nested |= {f"{name}__{key}": value for key, value in part.get_params().items()}
    return nested


def changed_parts(params: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """Apply changes to nested parameters, and return the top-level parameters that they touch."""
    if not changes:
        return {}
    params, changed = with_defaults(params), {}
    for key in sorted(changes, key=lambda key: key.count("__")):  # a part before its parameters
        parts, (root, _, rest) = _parts(params), key.partition("__")
        owner = next((name for name in parts if key.startswith(f"{name}__")), None)
        if key in parts:
            params[root] = {**params[root], rest: changes[key]}
        elif owner is not None:
            parts[owner].set_params(**{key.removeprefix(f"{owner}__"): changes[key]})
        else:
            raise ValueError(f"Invalid parameter {key!r}; the model's parts are {list(parts)}")
        changed[root] = params[root]
    return changed


def _parts(params: Mapping[str, Any]) -> dict[str, Any]:
    """The estimators among the parameters, and in the dicts among them."""
    # scikit-learn asks for parameters before they have been checked.
    filled = with_defaults(params) if str(params["preset"]) in presets.NAMES else params
    found = dict(filled)
    for name, value in filled.items():
        if isinstance(value, Mapping):
            found |= {f"{name}__{key}": item for key, item in value.items()}
    return {
        name: part
        for name, part in found.items()
        if hasattr(part, "get_params") and not isinstance(part, type)
    }
