"""Progress reports from long calls, which themselves print nothing."""

from collections.abc import Callable, Iterable, Iterator, Sized
from typing import TypeAlias, TypeVar

Item = TypeVar("Item")

# Called as progress(stage, done, total), with total None when it is not known.
Progress: TypeAlias = Callable[[str, int, int | None], object]


def length_of(items: object) -> int | None:
    return len(items) if isinstance(items, Sized) else None


def reported(
    items: Iterable[Item], stage: str, total: int | None, progress: Progress | None
) -> Iterator[Item]:
    """Yield the items, with a report at the start and after each has been dealt with."""
    if progress is not None:
        progress(stage, 0, total)
    for done, item in enumerate(items, 1):
        yield item
        if progress is not None:
            progress(stage, done, total)
