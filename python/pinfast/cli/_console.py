"""What goes to standard error: warnings, errors and progress."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from pinfast._utils.progress import Progress
from pinfast._utils.tables import printable

_SECONDS_BETWEEN_LINES = 10


def tell(kind: str, message: str) -> None:
    """Print one line, such as ``warning: ...``."""
    line = " ".join(part.strip() for part in message.split("\n"))
    print(f"{kind}: {printable(line)}", file=sys.stderr)


@contextmanager
def progress_display() -> Iterator[Progress]:
    """A bar on a terminal; in a log, a line now and then."""
    if not sys.stderr.isatty():
        yield _occasional_lines()
        return
    from rich import progress as rich
    from rich.console import Console

    columns = (
        rich.TextColumn("{task.description}", markup=False),
        rich.BarColumn(),
        rich.MofNCompleteColumn(),
        rich.TimeRemainingColumn(),
    )
    console = Console(stderr=True, soft_wrap=True)
    with rich.Progress(*columns, console=console, transient=True, redirect_stdout=False) as bars:

        def show(stage: str, done: int, total: int | None) -> None:
            if bars.tasks and (done == 0 or bars.tasks[0].description != stage):
                bars.remove_task(bars.tasks[0].id)
            if not bars.tasks:
                bars.add_task(stage, total=total, completed=done)
            bars.update(bars.tasks[0].id, completed=done)

        yield show


def _occasional_lines() -> Progress:
    last = time.monotonic()

    def show(stage: str, done: int, total: int | None) -> None:
        nonlocal last
        if time.monotonic() - last >= _SECONDS_BETWEEN_LINES:
            last = time.monotonic()
            tell(stage, f"{done:,}" if total is None else f"{done:,} of {total:,}")

    return show
