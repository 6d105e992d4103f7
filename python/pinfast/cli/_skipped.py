"""Images that cannot be read: each is listed, the rest is finished, and the exit code tells."""

from __future__ import annotations

from typing import TYPE_CHECKING

import typer

from pinfast.cli._console import tell

if TYPE_CHECKING:
    from pinfast.images import Sample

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

    def exit_if_any(self) -> None:
        if self.count:
            tell("error", f"finished without {self.count:,} of the {self.total:,} images")
            raise typer.Exit(_INCOMPLETE)
