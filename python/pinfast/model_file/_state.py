"""Between objects and their stored form: a table of JSON entries, and named tensors.

Whatever has an identity (an array, an object, a random generator, a slot) is one entry, written
after the entries that it refers to; the model is the last. Inside an entry, JSON's own types stand
for themselves and any other value is ``{tag: content}``.
"""

import datetime
import importlib
import math
import pkgutil
from collections.abc import Callable, Collection, Mapping
from pathlib import Path, PurePath
from typing import Any

import numpy as np

from pinfast._utils.arrays import Array
from pinfast._utils.registry import CLASSES, STORED_NAMES, stored_fields
from pinfast.model_file._migration import migrate

_COLLECTIONS = {kind.__name__: kind for kind in (tuple, set, frozenset)}
_NUMBER_TYPES = {np.dtype(code).name: np.dtype(code).type for code in "?bhiqBHIQefd"}
_KEPT_AS_BYTES = "USMmc"  # kinds of array that safetensors has no type for
_FROM_TEXT: dict[str, Callable[[str], Any]] = {
    "float": float,
    "bytes": bytes.fromhex,
    "path": Path,
    "date": datetime.date.fromisoformat,
    "datetime": datetime.datetime.fromisoformat,
    "dtype": lambda name: np.dtype(_NUMBER_TYPES[name]),
    "type": _NUMBER_TYPES.__getitem__,
}
_BIT_GENERATORS = {"MT19937": np.random.MT19937, "PCG64": np.random.PCG64}


class Writer:
    """Takes an object apart. Each ``where`` is the way to a value, and names its tensor or slot."""

    def __init__(self, model: object, ignore: Collection[str] = ()) -> None:
        if type(model) not in STORED_NAMES:
            raise TypeError(f"only pinfast's own classes can be saved, not {type(model).__name__}")
        self._ignore = ignore
        self.entries: list[Any] = []
        self.tensors: dict[str, Array] = {}
        self.parts: dict[str, object] = {}
        # By id; holding the object keeps its id from being reused.
        self._seen: dict[int, tuple[object, int | None]] = {}
        self._reference(model, "")

    def _value(self, value: Any, where: str) -> Any:
        kind = type(value)
        if value is None or kind in (bool, int, str) or (kind is float and math.isfinite(value)):
            return value
        if kind is list or kind in _COLLECTIONS.values():
            items = [self._value(item, f"{where}[{i}]") for i, item in enumerate(value)]
            return items if kind is list else {kind.__name__: items}
        if kind is dict:
            return {"dict": [self._pair(key, item, where) for key, item in value.items()]}
        if kind in (np.str_, np.bytes_):
            return self._value(value.item(), where)
        if isinstance(value, np.generic) and value.dtype.name in _NUMBER_TYPES:
            return {"scalar": [value.dtype.name, self._value(value.item(), where)]}
        return _as_text(value) or self._reference(value, where)

    def _pair(self, key: Any, item: Any, where: str) -> list[Any]:
        inside = f"{where}.{key}".lstrip(".") if isinstance(key, str) else f"{where}[{key}]"
        return [self._value(key, f"{where}.key"), self._value(item, inside)]

    def _reference(self, value: object, where: str) -> dict[str, int]:
        if id(value) not in self._seen:
            self._seen[id(value)] = value, None
            self.entries.append(self._entry(value, where))
            self._seen[id(value)] = value, len(self.entries) - 1
        index = self._seen[id(value)][1]
        if index is None:
            raise ValueError(f"cannot save a model that contains itself, at {where}")
        return {"entry": index}

    def _entry(self, value: Any, where: str) -> Any:
        kind = type(value)
        if kind in STORED_NAMES:
            present = vars(value)
            fields = {
                field: present[attribute]
                for field, attribute in stored_fields(kind).items()
                if attribute in present and field not in self._ignore
            }
            return {"object": [STORED_NAMES[kind], self._value(fields, where)]}
        if kind in (np.ndarray, np.memmap):
            if value.dtype == object:
                return {"objects": [value.shape, self._value(list(value.flat), where)]}
            if value.dtype.name in _NUMBER_TYPES or value.dtype.kind in _KEPT_AS_BYTES:
                return {"array": self._array(value, where)}
        if kind in (np.random.RandomState, np.random.Generator):
            legacy = kind is np.random.RandomState
            state = value.get_state(legacy=False) if legacy else value.bit_generator.state
            if state["bit_generator"] in _BIT_GENERATORS:
                return {"random": [legacy, self._value(state, where)]}
        return {"slot": _add(self.parts, where, value)}

    def _array(self, array: Array, where: str) -> dict[str, Any]:
        transposed = bool(np.isfortran(array))
        dtype = array.dtype.newbyteorder("<")
        tensor = np.asarray(array.T if transposed else array, dtype, order="C")
        details: dict[str, Any] = {"transposed": True} if transposed else {}
        if dtype.kind in _KEPT_AS_BYTES:
            tensor, details["dtype"] = tensor[..., None].view(np.uint8), dtype.str
        return {"tensor": _add(self.tensors, f"model.{where}", tensor), **details}


def _as_text(value: Any) -> dict[str, str] | None:
    if type(value) in (float, datetime.date, datetime.datetime):
        return {type(value).__name__: str(value)}
    if type(value) is bytes:
        return {"bytes": value.hex()}
    if isinstance(value, PurePath):
        return {"path": value.as_posix()}
    if isinstance(value, np.dtype) and value.name in _NUMBER_TYPES:
        return {"dtype": value.name}
    if isinstance(value, type) and value in _NUMBER_TYPES.values():
        return {"type": np.dtype(value).name}
    return None


def _add(table: dict[str, Any], name: str, value: object) -> str:
    name = name.encode(errors="backslashreplace").decode()
    while name in table:
        name += "'"
    table[name] = value
    return name


class Reader:
    """Puts an object together again, from entries that may have come from anyone."""

    def __init__(
        self, tensors: Mapping[str, Array], parts: Mapping[str, object], version: int
    ) -> None:
        self._version = version
        self._unused_tensors = dict(tensors)
        self._parts = parts
        self._built: list[Any] = []

    def model(self, entries: list[Any]) -> Any:
        for entry in entries:
            self._built.append(self._entry(entry))
        if type(self._built[-1]) not in STORED_NAMES:
            raise ValueError("it holds no model")
        return self._built[-1]

    def _entry(self, entry: Any) -> Any:
        match entry:
            case {"object": [str(name), state]}:
                return self._instance(name, self._value(state) or {})
            case {"objects": [list(shape), list(items)]}:
                return np.fromiter(self._value(items), object, len(items)).reshape(shape)
            case {"array": {"tensor": str(name), **details}}:
                tensor = self._unused_tensors.pop(name)
                array = _from_bytes(tensor, str(details["dtype"])) if "dtype" in details else tensor
                return array.T if details.get("transposed") else array
            case {"random": [bool(legacy), state]}:
                return _random_generator(legacy, self._value(state))
            case {"slot": str(name)}:
                return self._parts[name]
        raise ValueError("it has an entry of an unknown kind")

    def _instance(self, name: str, fields: dict[str, Any]) -> object:
        cls: Any = _registered_class(name)
        migrate(name, fields, self._version)
        attributes = stored_fields(cls)
        # Format 1 held every attribute of an object, even those that a user had added.
        if self._version > 1 and (unknown := sorted(fields.keys() - attributes.keys())):
            raise ValueError(f"its {name} has fields that this pinfast does not know: {unknown}")
        instance: Any = object.__new__(cls)
        vars(instance).update({attributes.get(key, key): value for key, value in fields.items()})
        if hasattr(cls, "get_params"):
            cls.get_params(instance, deep=False)  # fails if a parameter is missing
        # Looked up on the class, so that an attribute in the file cannot stand in for the check.
        if hasattr(cls, "_check_state"):
            cls._check_state(instance)
        return instance

    def _value(self, node: Any) -> Any:
        if isinstance(node, list):
            return [self._value(item) for item in node]
        if not isinstance(node, dict):
            return node
        [(tag, content)] = node.items()
        match tag, content:
            case "entry", int(index):
                return self._built[index]
            case "dict", list(pairs):
                return dict(self._value(pairs))
            case "scalar", [str(name), number]:
                return _NUMBER_TYPES[name](self._value(number))
            case _, list(items) if tag in _COLLECTIONS:
                return _COLLECTIONS[tag](self._value(items))
            case _, str(text) if tag in _FROM_TEXT:
                return _FROM_TEXT[tag](text)
        raise ValueError(f"it has a value of the unknown kind {tag!r}")


def _registered_class(name: str) -> type:
    home = name.partition(".")[0]
    if name not in CLASSES and not home.startswith("_"):
        modules = {module.name for module in pkgutil.iter_modules([Path(__file__).parents[1]])}
        if home in modules:
            importlib.import_module(f"pinfast.{home}")
    if name not in CLASSES:
        raise ValueError(f"it holds a {name!r}, which this version of pinfast does not have")
    return CLASSES[name]


def _from_bytes(tensor: Array, dtype_name: str) -> Array:
    dtype = np.dtype(dtype_name)
    if dtype.kind not in _KEPT_AS_BYTES:
        raise ValueError(f"it has an array of the unknown type {dtype_name!r}")
    if dtype.kind == "U" and tensor.view(f"{dtype.byteorder}u4").max(initial=0) > 0x10FFFF:
        raise ValueError("it has text that is not Unicode")
    return tensor.view(dtype).squeeze(-1)


def _random_generator(legacy: bool, state: dict[str, Any]) -> object:
    if not 0 <= state["state"].get("pos", 0) <= 624:  # NumPy would read past the twister's words
        raise ValueError("it has a random generator in an impossible state")
    bits = _BIT_GENERATORS[state["bit_generator"]](0)
    if not legacy:
        bits.state = state
        return np.random.Generator(bits)
    generator = np.random.RandomState(bits)
    generator.set_state(state)
    return generator
