"""Training vectors kept between fits, so that new labels do not mean encoding again.

An entry belongs to one set of settings and one set of images, known by their content, so images may
be renamed, reordered or moved between class folders. It holds the vocabularies and every vector.
"""

import hashlib
import os
import tempfile
from collections.abc import Generator, Iterable, Iterator
from pathlib import Path
from typing import Any, Self

import joblib
import numpy as np

from pinfast import model_file
from pinfast._utils.arrays import Array
from pinfast._utils.threads import map_in_order
from pinfast.categorizer._features import Features
from pinfast.images import Sample
from pinfast.vectors import check_free_space, scaled_float16, to_float32

# Raise it whenever the same settings come to give other vectors.
_ENCODING_VERSION = 1


class EncodingCache:
    def __init__(self, folder: Path, places: Array) -> None:
        self.folder, self.places = folder, places  # places[i] is where image i's record lies
        # Asked once: an entry that another process adds meanwhile has vocabularies of its own.
        self.is_filled = folder.exists()

    @classmethod
    def find(
        cls,
        cache_dir: str | os.PathLike[str],
        unfitted: Features,
        random_state: object,
        samples: list[Sample],
        n_jobs: int | None,
    ) -> Self | None:
        """The entry, or None if the vectors depend on labels or on code that may have changed."""
        settings = model_file.fingerprint(unfitted)
        drawn_by_code = any(callable(sample.saliency_map) for sample in samples)
        if settings is None or unfitted.learned_maps or drawn_by_code:
            return None
        digests = np.array(list(map_in_order(lambda sample, _: _digest(sample), samples, n_jobs)))
        order = np.argsort(digests, kind="stable")
        key = joblib.hash((_ENCODING_VERSION, settings, random_state, digests[order]), "sha1")
        return cls(Path(cache_dir).expanduser() / f"vectors-{key}", np.argsort(order))

    def features(self) -> Features:
        return model_file.load(self.folder / "features.pinfast")

    def read(self) -> Iterator[list[Array]]:
        record = np.load(self.folder / "layout.npy").dtype
        with (self.folder / "records").open("rb") as file:
            for place in self.places.tolist():
                file.seek(place * record.itemsize)
                fields = np.frombuffer(file.read(record.itemsize), record, 1)[0].item()
                pairs = zip(fields[::2], fields[1::2], strict=True)
                yield [to_float32(values) * scales[:, None] for values, scales in pairs]

    def fill(self, features: Features, encodings: Iterable[list[Array]]) -> Generator[list[Array]]:
        """Pass the encodings on, keeping each. The entry appears only once it is whole."""
        self.folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".draft-", dir=self.folder.parent) as drafts:
            draft = Path(drafts) / "entry"
            draft.mkdir()
            model_file.save(features, draft / "features.pinfast")
            with (draft / "records").open("wb") as file:
                for image, (place, channels) in enumerate(
                    zip(self.places.tolist(), encodings, strict=True)
                ):
                    fields = [field for vectors in channels for field in scaled_float16(vectors)]
                    record = np.dtype([("", field.dtype, field.shape) for field in fields])
                    if image == 0:
                        check_free_space(draft, len(self.places) * record.itemsize)
                        np.save(draft / "layout.npy", np.empty(0, record))
                    file.seek(place * record.itemsize)
                    file.writelines(field.tobytes() for field in fields)
                    yield channels
                file.flush()
                os.fsync(file.fileno())
            if not self.folder.exists():  # another process may have been quicker
                draft.rename(self.folder)


def _digest(sample: Sample) -> str:
    def content(value: Any) -> Any:
        if not isinstance(value, str | os.PathLike) or not Path(value).is_file():
            return value
        with Path(value).open("rb") as file:
            return hashlib.file_digest(file, "sha256").digest()

    features = {name: content(value) for name, value in (sample.features or {}).items()}
    places = sample.regions and (sample.regions.boxes, content(sample.regions.mask))
    parts = content(sample.image), content(sample.saliency_map), features, places
    return joblib.hash(parts, "sha1")
