"""Saving and loading: one safetensors file with JSON metadata, and no pickle.

`_state` turns an estimator into JSON and tensors, and back, building only registered classes.
`_container` puts those in a file that is versioned, checksummed and replaced atomically.
`_migration` brings objects from files of older formats up to date.
"""

from pinfast.model_file._container import (
    MAX_MODEL_BYTES,
    ModelFileError,
    ModelInfo,
    describe,
    fingerprint,
    load,
    save,
)
from pinfast.model_file._migration import FORMAT_VERSION

__all__ = [
    "FORMAT_VERSION",
    "MAX_MODEL_BYTES",
    "ModelFileError",
    "ModelInfo",
    "describe",
    "fingerprint",
    "load",
    "save",
]
