"""From images to fused scores, in batches of bounded size, here or on a cluster."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import NamedTuple

import numpy as np

from pinfast import cluster
from pinfast._utils.arrays import Array
from pinfast._utils.threads import blas_limit, map_in_order, thread_count
from pinfast.categorizer._batch import Batch, Encoded
from pinfast.categorizer._channel import Channel, ChannelScores
from pinfast.categorizer._familiarity import N_EVIDENCE, gather_evidence
from pinfast.categorizer._features import Features
from pinfast.categorizer._second_look import SecondLook
from pinfast.categorizer._second_stage import SecondStage
from pinfast.categorizer._training_set import ErrorHandler, decoded_for_all
from pinfast.embedding import (
    CopyIndex,
    References,
    appearance_of,
    fingerprints,
    short_sketch,
    sketch,
)
from pinfast.fusion import FusionRule
from pinfast.images import Sample, with_reading


class Scored(NamedTuple):
    """What is known of some images before calibration. An array that is not wanted is empty."""

    rows: Array
    fused: Array
    exemplars: Array
    looked_again: Array
    evidence: Array
    embeddings: Array
    fingerprints: Array


@dataclass(frozen=True, eq=False)
class Scorer:
    """The parts of a model that see images and vectors. Only these travel to a cluster.

    With ``references`` it gathers the evidence for familiarity. It then also makes embeddings if it
    ``embeds``, and fingerprints if it has a ``copy_index``.
    """

    features: Features
    channels: list[Channel]
    fusion: FusionRule
    second_stage: SecondStage | None = None
    second_look: SecondLook | None = None
    references: References | None = None
    embeds: bool = False
    copy_index: CopyIndex | None = None

    def score(
        self, samples: Iterable[Sample], n_jobs: int | None, on_error: ErrorHandler | None
    ) -> Scored:
        """The scores of the samples that can be encoded."""
        if cluster.is_in_use():
            batches = list(self._score_on_cluster(samples, on_error))
        else:
            batches = list(self._score_here(samples, n_jobs, on_error))
        if not batches:
            return self._no_scores()
        return Scored(*map(np.concatenate, zip(*batches, strict=True)))

    def channel_scores(self, samples: Iterable[Sample], n_jobs: int | None) -> ChannelScores:
        """What the fusion rule is given for some samples."""
        batches, threads = self._batches(samples, n_jobs, None), thread_count(n_jobs)
        parts = [self._score_channels(batch.vectors, threads) for batch in batches]
        if not parts:
            return ChannelScores(np.empty((len(self.channels), 0, len(self.fusion.classes_))), None)
        scores, confidences = zip(*parts, strict=True)
        return ChannelScores(
            np.hstack(scores), None if confidences[0] is None else np.hstack(confidences)
        )

    def _no_scores(self) -> Scored:
        rows, fused = np.empty(0, int), np.empty((0, len(self.fusion.classes_)))
        embeddings = np.empty((0, len(self.references.sketches) if self.references else 0))
        if self.references is not None:
            embeddings = self.references.embed(embeddings, fused)
        evidence, prints = np.empty((0, N_EVIDENCE)), np.empty((0, 0), np.uint64)
        return Scored(rows, fused, rows, rows > 0, evidence, embeddings, prints)

    def _score_here(
        self, samples: Iterable[Sample], n_jobs: int | None, on_error: ErrorHandler | None
    ) -> Iterator[Scored]:
        threads = thread_count(n_jobs)
        for batch in self._batches(samples, n_jobs, on_error):
            # These products are small, and BLAS's idle threads would spin beside the encoding.
            with blas_limit(1):
                scored = self._score_batch(batch, threads)
            yield scored

    def _score_batch(self, batch: Batch, threads: int) -> Scored:
        rows = np.array(batch.rows)
        fused = self.fusion.fuse(*self._score_channels(batch.vectors, threads))
        firsts, exemplars = [own[:, 0] for own in batch.vectors], np.full(len(fused), -1)
        looked_again = self._look_again(batch.samples, fused, threads)
        if self.second_stage is not None:
            refined = self.second_stage.refine(fused, firsts, threads)
            fused, exemplars = refined.scores, refined.exemplar
        evidence = embeddings = prints = np.empty((0, 0))
        if self.references is None:
            return Scored(rows, fused, exemplars, looked_again, evidence, embeddings, prints)
        comparable = [self.features.comparable(own, channel) for channel, own in enumerate(firsts)]
        measures, coordinates = self.references.compare(sketch(comparable), threads)
        evidence = gather_evidence(measures, batch.appearances)
        if self.embeds:
            embeddings = self.references.embed(coordinates, fused)
        if self.copy_index is not None:
            centred = short_sketch(comparable[self.copy_index.channel]) - self.copy_index.centre
            prints = fingerprints(centred, batch.appearances)
        return Scored(rows, fused, exemplars, looked_again, evidence, embeddings, prints)

    def _look_again(self, samples: Sequence[Sample], fused: Array, threads: int) -> Array:
        """Blend a second look into the scores of the doubtful images, and say which those are."""
        if (look := self.second_look) is None:
            return np.zeros(len(fused), bool)
        if (doubtful := look.doubtful(fused)).any():
            scorer = Scorer(look.features, look.channels, look.fusion)
            second = scorer.channel_scores(compress(samples, doubtful), threads)
            fused[doubtful] = look.blend(fused[doubtful], look.fusion.fuse(*second))
        return doubtful

    def _score_channels(self, vectors: list[Array], threads: int) -> ChannelScores:
        pairs = zip(self.channels, vectors, strict=True)
        return ChannelScores.stack([channel.score(own, threads) for channel, own in pairs])

    def _batches(
        self, samples: Iterable[Sample], n_jobs: int | None, on_error: ErrorHandler | None
    ) -> Iterator[Batch]:
        """One `Batch`, which is filled anew each time."""
        batch = Batch()
        for row, (sample, result) in enumerate(map_in_order(self._encode, samples, n_jobs)):
            if isinstance(result, ValueError):
                _report(sample, result, on_error)
                continue
            batch.add(row, result)
            if batch.is_full:
                yield batch
                batch.clear()
        if batch.rows:
            yield batch

    def _encode(self, sample: Sample, threads: int) -> tuple[Sample, Encoded | ValueError]:
        try:
            decoded = self._decode(sample)
            vectors = self.features.encode(decoded, threads)
        except ValueError as error:
            return sample, error
        # Only a second look needs the image again.
        kept = None if self.second_look is None else decoded
        if self.references is None:
            return sample, Encoded(vectors, kept)
        appearance = appearance_of(decoded.image, with_thumbnail=self.copy_index is not None)
        return sample, Encoded(vectors, kept, appearance)

    def _decode(self, sample: Sample) -> Sample:
        """As in training, one picture serves both looks."""
        if self.second_look is None:
            return self.features.decode(sample)
        sources = self.features.sources | self.second_look.features.sources
        extractors = [source.extractor_ for source in sources.values()]
        return decoded_for_all(with_reading(sample, self.features.reading), extractors)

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
