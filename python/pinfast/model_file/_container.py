"""The file around a model's stored form."""

import json
import os
import re
import secrets
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import xxhash
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from pinfast._utils.arrays import Array
from pinfast.model_file._migration import FORMAT_VERSION
from pinfast.model_file._state import Reader, Writer

MAX_MODEL_BYTES = 16 * 2**30

_METADATA = "pinfast"
_CHECKSUMS = "checksums"  # a tensor of two: that of the metadata, and that of the other tensors


class ModelFileError(ValueError):
    """A model file that cannot be used. The message names it and says why."""


@dataclass(frozen=True)
class ModelInfo:
    """What a model file says of itself.

    Attributes
    ----------
    format_version : int
    size : int
        Of the file, in bytes.
    class_name : str
        Such as ``classifiers.SVM``.
    summary : str
        The model's ``repr``, which shows its settings.
    classes : list of str
        The labels that it predicts, if any.
    slots : dict
        The type of each part that `load` must be given, by the name of its slot.
    tensors : dict
        The shape of each tensor, by name.
    """

    format_version: int
    size: int
    class_name: str
    summary: str
    classes: list[str]
    slots: dict[str, str]
    tensors: dict[str, tuple[int, ...]]


def save(
    estimator: object, path: str | os.PathLike[str], *, sync: bool = True
) -> dict[str, object]:
    """Write an estimator to ``path``. An older file stays whole until the new one is complete.

    Parameters
    ----------
    estimator : any of pinfast's estimators
    path : path
    sync : bool
        Wait until the file is on the disk. Without this, a power cut may leave a damaged file,
        which `load` then refuses.

    Returns
    -------
    parts : dict
        What the file cannot hold, such as your own function or classifier, by the name of its
        slot. `load` needs these back. It is empty for a model made of pinfast's classes alone.
    """
    stored = Writer(estimator)
    classes = getattr(estimator, "classes_", None)
    document = {
        "format": FORMAT_VERSION,
        "summary": re.sub(r" at 0x\w+", "", repr(estimator)),  # equal models, equal bytes
        "classes": [] if classes is None else [str(label) for label in classes],
        "slots": {name: type(part).__qualname__ for name, part in stored.parts.items()},
        "entries": stored.entries,
    }
    text = json.dumps(document, allow_nan=False, separators=(",", ":"))
    _check_size(2 * len(text) + sum(tensor.nbytes for tensor in stored.tensors.values()))
    checksums = np.array([_text_checksum(text), _tensor_checksum(stored.tensors)], np.uint64)
    try:
        with _replacing(Path(path).resolve(), sync) as draft:
            save_file({**stored.tensors, _CHECKSUMS: checksums}, draft, {_METADATA: text})
    except SafetensorError as error:
        raise OSError(f"cannot write {path}: {error}") from error
    except OSError as error:  # it would name the draft
        raise OSError(error.errno, error.strerror, os.fspath(path)) from error
    return stored.parts


def fingerprint(estimator: object, ignore: Collection[str] = ()) -> str | None:
    """A digest of all that `save` would store.

    Parameters
    ----------
    estimator : any of pinfast's estimators
    ignore : collection of str
        Fields to leave out wherever they occur, such as ``"n_jobs"``.

    Returns
    -------
    str or None
        None if there are parts that a file cannot hold.
    """
    stored = Writer(estimator, ignore)
    if stored.parts:
        return None
    return f"{_text_checksum(json.dumps(stored.entries)):x}-{_tensor_checksum(stored.tensors):x}"


def load(path: str | os.PathLike[str], parts: Mapping[str, object] | None = None) -> Any:
    """Read an estimator that `save` wrote. Nothing in the file is run.

    Parameters
    ----------
    path : path
    parts : dict, optional
        By slot name, the objects that the file could not hold.

    Returns
    -------
    estimator

    Raises
    ------
    ModelFileError
        If the file is missing, damaged, not pinfast's, too new or too large, or a slot is unfilled.
    """
    with _opened(path) as (file, document):
        _check_slots(document["slots"], parts or {})
        tensors = {name: file.get_tensor(name) for name in _tensor_names(file)}
        _verify(_tensor_checksum(tensors), file.get_tensor(_CHECKSUMS)[1])
        return Reader(tensors, parts or {}, document["format"]).model(document["entries"])


def describe(path: str | os.PathLike[str]) -> ModelInfo:
    """What a model file holds, without reading or checking its tensors.

    Parameters
    ----------
    path : path

    Returns
    -------
    ModelInfo
    """
    with _opened(path) as (file, document):
        return ModelInfo(
            format_version=document["format"],
            size=Path(path).stat().st_size,
            class_name=str(document["entries"][-1]["object"][0]),
            summary=str(document["summary"]),
            classes=[str(label) for label in document["classes"]],
            slots={name: str(kind) for name, kind in document["slots"].items()},
            tensors={name: tuple(file.get_slice(name).get_shape()) for name in _tensor_names(file)},
        )


@contextmanager
def _replacing(path: Path, sync: bool) -> Iterator[Path]:
    """A draft beside ``path`` that takes its place once it is complete."""
    if path.exists() and not path.is_file():
        raise OSError(None, "A model can replace only an ordinary file")
    draft = path.with_name(f".pinfast-{secrets.token_hex(8)}.part")
    draft.touch(exist_ok=False)
    try:
        mode = (path if path.exists() else draft).stat().st_mode
        yield draft
        if sync:
            with draft.open("rb+") as written:
                os.fsync(written.fileno())
        draft.chmod(mode)  # safetensors leaves its files private
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def _opened(path: str | os.PathLike[str]) -> Iterator[tuple[Any, dict[str, Any]]]:
    """The open file and its checked metadata. Any failure inside becomes a `ModelFileError`."""
    try:
        _check_size(Path(path).stat().st_size)
        if not Path(path).is_file():
            raise ValueError("it is not a file")
        with safe_open(path, framework="numpy") as file:
            text = (file.metadata() or {}).get(_METADATA)
            if text is None:
                raise ValueError("it is a safetensors file, but not a pinfast model")
            document = json.loads(text)
            if document["format"] > FORMAT_VERSION:
                raise ValueError(
                    f"it has format {document['format']}, and this pinfast reads up to "
                    f"{FORMAT_VERSION}; upgrade pinfast"
                )
            _verify(_text_checksum(text), file.get_tensor(_CHECKSUMS)[0])
            yield file, document
    except MemoryError:
        raise
    except Exception as error:  # a forged state can make any step fail in any way
        raise ModelFileError(f"cannot load {path}: {_reason(error)}") from error


def _reason(error: Exception) -> str:
    if isinstance(error, SafetensorError):
        return f"it is truncated, damaged or not a pinfast model ({error})"
    if isinstance(error, OSError):
        return error.strerror or str(error)
    if type(error) is ValueError:
        return str(error)
    return f"its contents are damaged ({type(error).__name__}: {error})"


def _check_size(size: int) -> None:
    if size > MAX_MODEL_BYTES:
        raise ValueError(f"a model of {size:,} bytes is past the limit of {MAX_MODEL_BYTES:,}")


def _check_slots(slots: Mapping[str, str], parts: Mapping[str, object]) -> None:
    if missing := [f"{name!r}: <{kind}>" for name, kind in slots.items() if name not in parts]:
        raise ValueError(
            f"it needs parts that a file cannot hold; pass parts={{{', '.join(missing)}}}"
        )
    if unknown := [name for name in parts if name not in slots]:
        raise ValueError(f"it has no slots named {unknown}; its slots are {list(slots)}")


def _tensor_names(file: Any) -> list[str]:
    return sorted(set(file.keys()) - {_CHECKSUMS})


def _text_checksum(text: str) -> int:
    return xxhash.xxh3_64_intdigest(text.encode())


def _tensor_checksum(tensors: Mapping[str, Array]) -> int:
    digest = xxhash.xxh3_64()
    for name, tensor in sorted(tensors.items()):
        digest.update(json.dumps([name, tensor.dtype.name, tensor.shape]).encode())
        digest.update(tensor.reshape(-1).data)
    return digest.intdigest()


def _verify(computed: int, stored: np.uint64) -> None:
    if computed != int(stored):
        raise ValueError("it was altered or damaged after saving (its checksum is wrong)")
