"""From images to each channel's scores, in batches of bounded size."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from pinfast.arrays import Array
from pinfast.categorizer._channel import Channel
from pinfast.categorizer._features import Features
from pinfast.images import Sample
from pinfast.threads import map_in_order, thread_count

# Called with the sample that could not be encoded, and the reason.
ErrorHandler: TypeAlias = Callable[[Sample, ValueError], object]

# A batch shares one pass over the classifiers' weights.
_BATCH_BYTES = 1 << 25


class Scored(NamedTuple):
    """Some images' scores (channels x n x C), and confidences if the model has them."""

    rows: Array
    scores: Array
    confidences: Array | None
    vectors: Sequence[Array] = ()  # by channel, each image's first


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
    scores, confidences, firsts = [], [], []
    for channel, parts in zip(channels, zip(*batch.values(), strict=True), strict=True):
        vectors = np.concatenate(parts)
        firsts.append(vectors[:: len(parts[0]), 0])
        scores.append(channel.scores(vectors, threads))
        if channel.confidences:
            confidences.append(channel.confidence(vectors, threads))
    return by_image(np.array(list(batch)), scores, confidences)._replace(vectors=firsts)


def by_image(rows: Array, scores: list[Array], confidences: list[Array]) -> Scored:
    """Stack the channels, and average over each image's views."""

    def averaged(parts: list[Array]) -> Array:
        stack = np.array([np.broadcast_to(part, scores[0].shape) for part in parts])
        return stack.reshape(len(parts), len(rows), -1, stack.shape[2]).mean(axis=2)

    return Scored(rows, averaged(scores), averaged(confidences) if confidences else None)
