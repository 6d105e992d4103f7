"""What a topic's file is made of: jobs, which set up races at a given shape."""

from collections.abc import Callable
from typing import NamedTuple

JOBS = []


class Race(NamedTuple):
    """One call of pinfast, and the peers that do the same, by name.

    ``growth`` is how much more work the tenfold shape is than the usual one.
    """

    name: str
    ours: Callable
    peers: dict[str, Callable] = {}  # noqa: RUF012
    growth: float = 10


class Job(NamedTuple):
    races: Callable
    covers: tuple
    shapes: list[tuple]


def job(shapes, *covers):
    """Register a generator of races, which times the public objects in ``covers``.

    It is called with each of ``shapes``: the usual one, the tenfold one, then any others.
    Each race is run before the generator goes on.
    """

    def register(races):
        JOBS.append(Job(races, covers, shapes))
        return races

    return register
