"""The digest by which a file's content is recognised."""

import hashlib
import os
from pathlib import Path


def file_digest(path: str | os.PathLike[str]) -> bytes:
    """The SHA-256 of a file's bytes. Stored models hold its first 8 bytes, so it cannot change."""
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()
