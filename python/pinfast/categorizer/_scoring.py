"""From images to each channel's scores, in batches of bounded size."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from pinfast._utils.arrays import Array
from pinfast._utils.threads import map_in_order, thread_count
from pinfast.categorizer._channel import Channel
from pinfast.categorizer._features import Features
from pinfast.images import Sample

# Called with the sample that could not be encoded, and the reason.
ErrorHandler: TypeAlias = Callable[[Sample, ValueError], object]

# A batch shares one pass over the classifiers' weights.
_BATCH_BYTES = 1 << 25


class Scored(NamedTuple):
    """Some images' scores (channels x n x C), and confidences if the model has them."""

    rows: Array
    scores: Array
    confidences: Array | None
    vectors: Sequence[Array] = ()  # by channel, under the first or only map


def score_images(
    features: Features,
    channels: list[Channel],
    samples: Iterable[Sample],
    n_jobs: int | None,
    on_error: ErrorHandler | None,
) -> Iterator[Scored]:
    def encode(sample: Sample, threads: int) -> tuple[Sample, list[Array] | ValueError]:
        try:
            return sample, features.encode(sample, threads)
        except ValueError as error:
            if on_error is None:
                raise
            return sample, error

    batch: dict[int, list[Array]] = {}
    for row, (sample, vectors) in enumerate(map_in_order(encode, samples, n_jobs)):
        if not isinstance(vectors, ValueError):
            batch[row] = vectors
            if len(batch) * sum(part.nbytes for part in vectors) >= _BATCH_BYTES:
                yield _score(channels, batch, thread_count(n_jobs))
                batch = {}
        elif on_error is not None:
            on_error(sample, vectors)
    if batch:
        yield _score(channels, batch, thread_count(n_jobs))


def _score(channels: list[Channel], batch: dict[int, list[Array]], threads: int) -> Scored:
    stacks = [np.stack(parts) for parts in zip(*batch.values(), strict=True)]
    pairs = list(zip(channels, stacks, strict=True))
    scores = np.array([channel.scores(vectors, threads) for channel, vectors in pairs])
    confidences = [
        channel.confidence(vectors, threads) for channel, vectors in pairs if channel.confidences
    ]
    firsts = [vectors[:, 0] for vectors in stacks]
    return Scored(np.array(list(batch)), scores, by_class(confidences, scores.shape[1:]), firsts)


def by_class(confidences: list[Array], shape: tuple[int, ...]) -> Array | None:
    """The channels' confidences as channels x n x C, or None if there are none."""
    return np.array([np.broadcast_to(part, shape) for part in confidences]) if confidences else None
