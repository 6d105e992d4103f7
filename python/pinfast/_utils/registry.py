"""The classes that a model file may hold, and the fields that it holds of each.

Loading builds these classes and nothing else. A file knows a class and its fields only by the names
that are declared here, so modules, classes and attributes can be renamed without breaking it. Any
other change to what is stored needs a step in `pinfast.model_file._migration`.
"""

import inspect
from collections.abc import Callable
from typing import TypeVar

Class = TypeVar("Class", bound=type)

CLASSES: dict[str, type] = {}
STORED_NAMES: dict[type, str] = {}

_OWN_FIELDS: dict[type, dict[str, str]] = {}
# What scikit-learn itself notes on an estimator: the shape of its input, and `set_output`.
_ESTIMATOR_FIELDS = ("n_features_in_", "feature_names_in_", "_sklearn_output_config")


def stores(*fields: str, **renamed: str) -> Callable[[Class], Class]:
    """Declare the attributes that a model file holds of a class and of its subclasses.

    An estimator's parameters are stored without being listed. A field may hold arrays, numbers,
    text, ``None``, lists, tuples, dicts and saveable objects, or be absent, as before ``fit``.

    Parameters
    ----------
    *fields : str
        Attributes that are stored under their own names.
    **renamed : str
        Attributes that are stored under another name, each as ``stored_name="attribute"``.
    """

    def declare(cls: Class) -> Class:
        _OWN_FIELDS[cls] = {field: field for field in fields} | renamed
        return cls

    return declare


def saveable(name: str, /, *fields: str, **renamed: str) -> Callable[[Class], Class]:
    """Let instances be saved under ``name``, with the fields that `stores` describes.

    The name, such as ``"classifiers.SVM"``, starts with the package whose import registers the
    class. If the class has a ``_check_state`` method, loading calls it, and it raises
    ``ValueError`` when the fields do not fit together.
    """

    def register(cls: Class) -> Class:
        CLASSES[name], STORED_NAMES[cls] = cls, name
        return stores(*fields, **renamed)(cls)

    return register


def stored_fields(cls: type) -> dict[str, str]:
    """The attribute behind each field that is stored of ``cls``."""
    fields: dict[str, str] = {}
    if hasattr(cls, "get_params"):
        fields = {name: name for name in (*inspect.signature(cls).parameters, *_ESTIMATOR_FIELDS)}
    for base in reversed(cls.__mro__):
        fields |= _OWN_FIELDS.get(base, {})
    return fields
