"""What goes to standard error: warnings, errors and progress."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from pinfast._utils.progress import Progress
from pinfast._utils.tables import printable

_SECONDS_BETWEEN_LINES = 10


def tell(kind: str, message: str) -> None:
    """Print one line, such as ``warning: ...``, above any bar."""
    from tqdm import tqdm

    line = " ".join(part.strip() for part in message.split("\n"))
    tqdm.write(f"{kind}: {printable(line)}", file=sys.stderr)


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
