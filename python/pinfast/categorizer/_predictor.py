"""From images to fused scores, here or on a cluster."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from pinfast import cluster
from pinfast._utils.arrays import Array
from pinfast._utils.threads import thread_count
from pinfast.categorizer._channel import Channel
from pinfast.categorizer._features import Features
from pinfast.categorizer._scoring import ErrorHandler, score_images
from pinfast.categorizer._second_stage import SecondStage
from pinfast.images import Sample


class Fused(NamedTuple):
    """Some images' positions, scores and winning exemplars, which are -1 where there is none."""

    rows: Array
    scores: Array
    exemplars: Array


@dataclass(frozen=True, eq=False)
class Predictor:
    features: Features
    channels: list[Channel]
    fusion: Any
    second_stage: SecondStage | None

    def run(
        self, samples: Iterable[Sample], n_jobs: int | None, on_error: ErrorHandler | None
    ) -> Iterator[Fused]:
        if not cluster.is_in_use():
            yield from self._run_here(samples, n_jobs, on_error)
            return
        for batch, (parts, errors) in cluster.map_batches(self._run_batch, samples):
            for place, error in errors:
                if on_error is None:
                    raise error
                on_error(batch[place], error)
            yield from parts

    def _run_batch(
        self, first: int, batch: list[Sample]
    ) -> tuple[list[Fused], list[tuple[int, ValueError]]]:
        errors: list[tuple[int, ValueError]] = []
        parts = self._run_here(
            batch, 1, lambda sample, error: errors.append((batch.index(sample), error))
        )
        return [part._replace(rows=part.rows + first) for part in parts], errors

    def _run_here(
        self, samples: Iterable[Sample], n_jobs: int | None, on_error: ErrorHandler | None
    ) -> Iterator[Fused]:
        for batch in score_images(self.features, self.channels, samples, n_jobs, on_error):
            scores = self.fusion.fuse(batch.scores, batch.confidences)
            if self.second_stage is None:
                yield Fused(batch.rows, scores, np.full(len(scores), -1))
            else:
                refined = self.second_stage.refine(scores, batch.vectors, thread_count(n_jobs))
                yield Fused(batch.rows, refined.scores, refined.exemplar)
