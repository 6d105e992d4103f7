"""Assessing any number of images, a block at a time."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import NamedTuple

from pinfast._utils.arrays import Array
from pinfast._utils.progress import Progress, length_of, reported
from pinfast.categorizer import Assessment, Categorizer, ErrorHandler
from pinfast.images import ImageLike, Sample, as_samples, image_path

_IMAGES_PER_BLOCK = 1024


class Block(NamedTuple):
    """Of the images in a block that could be read: their positions among all, names and answers."""

    rows: Array
    names: list[str]
    embeddings: Array
    assessment: Assessment


def assessed_blocks(
    model: Categorizer,
    images: Iterable[ImageLike],
    progress: Progress | None,
    on_error: ErrorHandler | None,
    copies: bool = False,
) -> Iterator[Block]:
    """The images may be lazy, and none is held once it has been encoded."""
    samples = enumerate(reported(as_samples(images), "embedding", length_of(images), progress))
    names: list[str] = []

    def noted(position: int, sample: Sample) -> Sample:
        names.append(name_of(sample, position))
        return sample

    for start, first in samples:
        names.clear()
        block = chain([(start, first)], islice(samples, _IMAGES_PER_BLOCK - 1))
        result = model.assess(
            (noted(*pair) for pair in block), on_error=on_error, embeddings=True, copies=copies
        )
        assert result.embeddings is not None
        if len(result):
            kept = [names[row] for row in result.rows]
            yield Block(start + result.rows, kept, result.embeddings, result)


def name_of(sample: Sample, position: int) -> str:
    """An image's path, or "image 7" for one in memory."""
    return sample.name if image_path(sample) else f"image {position}"
