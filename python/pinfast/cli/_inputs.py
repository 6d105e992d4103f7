"""The models and images that commands read, and the care that outputs leave them alone."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pinfast.categorizer import Categorizer
    from pinfast.images import Sample


def load_categorizer(path: Path, jobs: int | None) -> Categorizer:
    from pinfast.categorizer import Categorizer
    from pinfast.model_file import load

    model = load(path)
    if not isinstance(model, Categorizer):
        raise ValueError(f"{path} holds {type(model).__name__}, not a model from `pinfast train`")
    if not hasattr(model, "classes_"):
        raise ValueError(f"{path} holds a model that was never trained")
    model.n_jobs = jobs
    return model


def with_maps(samples: list[Sample], maps: Path | None, needed: bool) -> list[Sample]:
    """The samples with their saliency maps, for a model that has or has not been trained on any."""
    from pinfast.datasets import with_saliency_maps

    if maps is not None:
        if not needed:
            raise ValueError("this model was trained without --maps, so it cannot use them")
        return with_saliency_maps(samples, maps)
    if needed and all(sample.saliency_map is None for sample in samples):
        raise ValueError("this model was trained with saliency maps, so it needs --maps")
    return samples


def holds_descriptors(sample: Sample) -> bool:
    """Whether the file is one of the user's own descriptors, rather than an image."""
    return sample.name.lower().endswith(".npy")


def files_of(samples: Iterable[Sample]) -> Iterator[Path]:
    """The images' files, and their maps'."""
    from pinfast.images import image_name

    for sample in samples:
        yield Path(image_name(sample.image))
        if isinstance(sample.saliency_map, str | os.PathLike):
            yield Path(sample.saliency_map)


def check_output(path: Path, *inputs: Path | None, samples: Iterable[Sample] = ()) -> None:
    """Refuse, before any long work, an output that cannot be written or is one of the inputs."""
    if path.exists():
        if not path.is_file():
            raise ValueError(f"cannot write {path}: it is not an ordinary file; name a file")
        for other in (*inputs, *files_of(samples)):
            if other is not None and other.exists() and path.samefile(other):
                raise ValueError(f"{path} is one of the inputs; choose another name for the output")
        if not os.access(path, os.W_OK):
            raise ValueError(f"cannot write {path}: it is read-only")
    if not path.parent.is_dir():
        raise ValueError(f"cannot write {path}: there is no folder {path.parent}")
    try:
        tempfile.TemporaryFile(dir=path.resolve().parent).close()
    except OSError as error:
        raise ValueError(f"cannot write {path}: {error.strerror}") from error
