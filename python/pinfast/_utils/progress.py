"""Progress reports from long calls, which print nothing unless they are asked to."""

from collections.abc import Callable, Iterable, Iterator, Sized
from typing import TypeAlias, TypeVar

Item = TypeVar("Item")

# Called as progress(stage, done, total), with total None when it is not known. True draws bars.
Progress: TypeAlias = Callable[[str, int, int | None], object] | bool

_BAR = "{desc}: {percentage:3.0f}% |{bar:30}| {n_fmt}/{total_fmt}, {remaining} left"


def length_of(items: object) -> int | None:
    return len(items) if isinstance(items, Sized) else None


def reported(
    items: Iterable[Item], stage: str, total: int | None, progress: Progress | None
) -> Iterator[Item]:
    """Yield the items, with a report at the start and after each has been dealt with."""
    if progress is None or progress is False:
        yield from items
    elif progress is True:
        from tqdm import tqdm  # its plain bar works on a terminal and in a notebook alike

        yield from tqdm(items, stage, total, leave=False, bar_format=_BAR if total else None)
    else:
        progress(stage, 0, total)
        for done, item in enumerate(items, 1):
            yield item
            progress(stage, done, total)
