"""Images that cannot be read: each is listed, the rest is finished, and the exit code tells."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING

import typer

from pinfast._utils.progress import Progress, reported
from pinfast.cli._console import tell
from pinfast.cli._inputs import holds_descriptors

if TYPE_CHECKING:
    from pinfast.images import Reading, Sample

_INCOMPLETE = 3


class Skipped:
    """Counts the images that are left out of ``total``."""

    def __init__(self, total: int) -> None:
        self.total, self.count = total, 0

    def add(self, sample: Sample, reason: ValueError | str) -> None:
        """List one image. When none remains, the command ends."""
        self.count += 1
        tell("error", str(reason) if sample.name in str(reason) else f"{sample.name}: {reason}")
        if self.count == self.total:
            raise typer.Exit(1)

    def readable(
        self, samples: Sequence[Sample], reading: Reading, jobs: int | None, progress: Progress
    ) -> list[int]:
        """The positions of the samples whose files can be read, for work that cannot skip any."""
        from pinfast._utils.threads import map_in_order
        from pinfast.images import with_reading

        problems = map_in_order(problem_with, (with_reading(s, reading) for s in samples), jobs)
        kept = []
        for row, problem in enumerate(reported(problems, "checking files", len(samples), progress)):
            if problem is None:
                kept.append(row)
            else:
                self.add(samples[row], problem)
        return kept

    def exit_if_any(self) -> None:
        if self.count:
            tell("error", f"finished without {self.count:,} of the {self.total:,} images")
            raise typer.Exit(_INCOMPLETE)


def problem_with(sample: Sample, threads: int) -> ValueError | None:
    from pinfast.descriptors import Precomputed
    from pinfast.images import image_shape
    from pinfast.saliency import supplied_map

    try:
        if holds_descriptors(sample):
            Precomputed().stream(sample)
        else:
            image_shape(sample)
        if isinstance(sample.saliency_map, str | os.PathLike):
            supplied_map(sample)
    except ValueError as error:
        return error
    return None
