"""What goes to standard error: warnings, errors and progress."""

from __future__ import annotations

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from pinfast._utils.progress import Progress
from pinfast._utils.tables import printable

if TYPE_CHECKING:
    from pinfast.categorizer import Assessment

_SECONDS_BETWEEN_LINES = 10


def tell(kind: str, message: str) -> None:
    """Print one line, such as ``warning: ...``, above any bar."""
    from tqdm import tqdm

    line = " ".join(part.strip() for part in message.split("\n"))
    tqdm.write(f"{kind}: {printable(line)}", file=sys.stderr)


def tell_of_limits(assessment: Assessment, precision: float) -> None:
    """Say what an old model cannot do, and why any model accepts no answer at ``precision``."""
    control = assessment.safeguards.precision
    if not assessment.judges_familiarity:
        more = "" if control else ", nor accept answers until calibrated"
        age = "this model was stored by pinfast 0.1.0"
        tell("warning", f"{age}, so it cannot judge familiarity{more}; train it again")
    if advice := control and control.advice(precision):
        tell("warning", advice)


@contextmanager
def progress_display() -> Iterator[Progress]:
    """A bar on a terminal; in a log, a line now and then."""
    yield sys.stderr.isatty() or _occasional_lines()


def _occasional_lines() -> Progress:
    last = time.monotonic()

    def show(stage: str, done: int, total: int | None) -> None:
        nonlocal last
        if time.monotonic() - last >= _SECONDS_BETWEEN_LINES:
            last = time.monotonic()
            tell(stage, f"{done:,}" if total is None else f"{done:,} of {total:,}")

    return show
