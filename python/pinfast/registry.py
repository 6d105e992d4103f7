"""The classes that a model file may hold. Loading builds these and nothing else."""

from typing import TypeVar

T = TypeVar("T")

CLASSES: dict[str, type] = {}


def stored_name(cls: type) -> str:
    """The name in a file, such as ``classifiers.SVM``: it survives moves inside a subpackage."""
    return f"{cls.__module__.split('.')[1]}.{cls.__name__}"


def saveable(cls: type[T]) -> type[T]:
    """Let instances be saved.

    Their state (``__getstate__``) may hold arrays, numbers, text, ``None``, lists, tuples, dicts
    and other saveable objects. If the class has a ``_check_state`` method, loading calls it, and it
    raises ``ValueError`` when the parts do not fit together.
    """
    CLASSES[stored_name(cls)] = cls
    return cls
