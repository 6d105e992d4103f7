"""From images to fused scores, in batches of bounded size, here or on a cluster."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pinfast import cluster
from pinfast._utils.arrays import Array
from pinfast._utils.threads import map_in_order, thread_count
from pinfast.categorizer._channel import Channel, ChannelScores
from pinfast.categorizer._features import Features
from pinfast.categorizer._second_stage import SecondStage
from pinfast.categorizer._training_set import ErrorHandler
from pinfast.fusion import FusionRule
from pinfast.images import Sample

# A batch shares one pass over the classifiers' weights.
_BATCH_BYTES = 1 << 25


class Scored(NamedTuple):
    """Some images' positions, fused scores, and winning exemplars or else -1."""

    rows: Array
    fused: Array
    exemplars: Array


@dataclass(frozen=True, eq=False)
class Scorer:
    """The parts of a model that see images and vectors. Only these travel to a cluster."""

    features: Features
    channels: list[Channel]
    fusion: FusionRule
    second_stage: SecondStage | None

    def score(
        self, samples: Iterable[Sample], n_jobs: int | None, on_error: ErrorHandler | None
    ) -> Scored:
        """The scores of the samples that can be encoded."""
        if cluster.is_in_use():
            batches = self._score_on_cluster(samples, on_error)
        else:
            batches = self._score_here(samples, n_jobs, on_error)
        nothing = Scored(
            np.empty(0, int), np.empty((0, len(self.fusion.classes_))), np.empty(0, int)
        )
        return Scored(*map(np.concatenate, zip(nothing, *batches, strict=True)))

    def channel_scores(self, samples: Iterable[Sample], n_jobs: int | None) -> ChannelScores:
        """What the fusion rule is given for some samples."""
        threads = thread_count(n_jobs)
        parts = [
            self._score_channels(vectors, threads)
            for _, vectors in self._batches(samples, n_jobs, None)
        ]
        scores, confidences = zip(*parts, strict=True)
        return ChannelScores(
            np.hstack(scores), None if confidences[0] is None else np.hstack(confidences)
        )

    def _score_here(
        self, samples: Iterable[Sample], n_jobs: int | None, on_error: ErrorHandler | None
    ) -> Iterator[Scored]:
        threads = thread_count(n_jobs)
        for rows, vectors in self._batches(samples, n_jobs, on_error):
            fused = self.fusion.fuse(*self._score_channels(vectors, threads))
            if self.second_stage is None:
                yield Scored(rows, fused, np.full(len(rows), -1))
            else:
                refined = self.second_stage.refine(fused, [own[:, 0] for own in vectors], threads)
                yield Scored(rows, refined.scores, refined.exemplar)

    def _score_channels(self, vectors: list[Array], threads: int) -> ChannelScores:
        pairs = zip(self.channels, vectors, strict=True)
        return ChannelScores.stack([channel.score(own, threads) for channel, own in pairs])

    def _batches(
        self, samples: Iterable[Sample], n_jobs: int | None, on_error: ErrorHandler | None
    ) -> Iterator[tuple[Array, list[Array]]]:
        """The positions of some images, and each channel's vectors as (n, columns, length)."""

        def encode(sample: Sample, threads: int) -> tuple[Sample, list[Array] | ValueError]:
            try:
                return sample, self.features.encode(sample, threads)
            except ValueError as error:
                return sample, error

        def stacked(batch: dict[int, list[Array]]) -> tuple[Array, list[Array]]:
            return np.array(list(batch)), list(map(np.stack, zip(*batch.values(), strict=True)))

        batch: dict[int, list[Array]] = {}
        for row, (sample, result) in enumerate(map_in_order(encode, samples, n_jobs)):
            if isinstance(result, ValueError):
                _report(sample, result, on_error)
                continue
            batch[row] = result
            if len(batch) * sum(vectors.nbytes for vectors in result) >= _BATCH_BYTES:
                yield stacked(batch)
                batch = {}
        if batch:
            yield stacked(batch)

    def _score_on_cluster(
        self, samples: Iterable[Sample], on_error: ErrorHandler | None
    ) -> Iterator[Scored]:
        for batch, (parts, errors) in cluster.map_batches(self._score_on_worker, samples):
            for position, error in errors:
                _report(batch[position], error, on_error)
            yield from parts

    def _score_on_worker(
        self, first: int, batch: list[Sample]
    ) -> tuple[list[Scored], list[tuple[int, ValueError]]]:
        errors: list[tuple[int, ValueError]] = []
        parts = self._score_here(
            batch, 1, lambda sample, error: errors.append((batch.index(sample), error))
        )
        return [part._replace(rows=part.rows + first) for part in parts], errors


def _report(sample: Sample, error: ValueError, on_error: ErrorHandler | None) -> None:
    if on_error is None:
        raise error
    on_error(sample, error)
