"""How many threads a call may use, and a map over them."""

import functools
import importlib
import numbers
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import chain, islice
from typing import TypeVar

import joblib
from threadpoolctl import LibController, OpenBLASController, ThreadpoolController

from pinfast import _core

Item = TypeVar("Item")
Result = TypeVar("Result")

# Counts affinity and the container's quota. Reading them takes longer than a small kernel.
_usable_cores = functools.cache(joblib.cpu_count)

# A larger n_jobs, such as one in a model file, would only exhaust the machine.
_MOST_THREADS = 1024

_BLAS_LOCK = threading.Lock()
# By library and, where its limit is per thread, by thread: the limit found, then those being held.
_BLAS_LIMITS: dict[tuple[LibController, int | None], list[int]] = {}


def thread_count(n_jobs: int | None) -> int:
    """The threads for ``n_jobs``.

    ``None`` and -1 mean all that affinity, the container's quota, ``OMP_NUM_THREADS`` and
    threadpoolctl allow; -2 means one fewer, and so on.
    """
    if n_jobs is not None and (not isinstance(n_jobs, numbers.Integral) or n_jobs == 0):
        raise ValueError(f"n_jobs must be None or a non-zero integer, not {n_jobs!r}")
    if n_jobs is not None and n_jobs > 0:
        return min(int(n_jobs), _MOST_THREADS)
    allowed = min(_usable_cores(), _core.openmp_threads() or _usable_cores())
    return max(1, allowed + 1 + (n_jobs or -1))


@contextmanager
def blas_limit(threads: int) -> Iterator[None]:
    """Hold BLAS to at most ``threads``.

    Its limit usually belongs to the process. So while calls overlap, the lowest limit holds, and
    the last call to leave restores what the first one found.
    """
    libraries, claims = _blas_libraries(), []
    try:
        with _BLAS_LOCK:
            for library in libraries:
                key = library, threading.get_ident() if _has_limit_per_thread(library) else None
                current = library.num_threads
                held = _BLAS_LIMITS.setdefault(key, [current])
                # The host program may have lowered it meanwhile.
                held.append(min(threads, current) if current < min(held) else threads)
                claims.append((key, held[-1]))
                _set_threads(library, current, min(held))
        yield
    finally:
        with _BLAS_LOCK:
            for key, claim in claims:
                library, held = key[0], _BLAS_LIMITS[key]
                held.remove(claim)
                _set_threads(library, library.num_threads, min(held))
                if len(held) == 1:
                    del _BLAS_LIMITS[key]


@functools.cache
def _blas_libraries() -> list[LibController]:
    """The BLAS libraries of NumPy and SciPy. Finding them takes milliseconds."""
    importlib.import_module("scipy.linalg")
    return ThreadpoolController().select(user_api="blas").lib_controllers


def _has_limit_per_thread(library: LibController) -> bool:
    return library.internal_api == "mkl" or (
        library.internal_api == "openblas" and library.threading_layer == "openmp"
    )


def _set_threads(library: LibController, current: int, threads: int) -> None:
    if current != threads:
        # threadpoolctl ignores all threads but the first that set OpenBLAS, until it is cleared.
        OpenBLASController.clear_controlling_thread(force=True)
        library.set_num_threads(threads)
        OpenBLASController.clear_controlling_thread()


def map_in_order(
    work: Callable[[Item, int], Result], items: Iterable[Item], n_jobs: int | None
) -> Iterator[Result]:
    """Yield ``work(item, threads)`` for each item, holding only a few items at a time.

    Several items get one thread each; a lone item gets all the threads.
    """
    threads = thread_count(n_jobs)
    remaining = iter(items)
    head = list(islice(remaining, 2))
    if threads == 1 or len(head) < 2:
        yield from (work(item, threads) for item in chain(head, remaining))
        return
    pool = ThreadPoolExecutor(threads)
    pending: deque[Callable[[], Result]] = deque()
    try:
        for item in chain(head, remaining):
            pending.append(_started(pool, functools.partial(work, item, 1)))
            if len(pending) > 4 * threads:
                yield pending.popleft()()
        while pending:
            yield pending.popleft()()
    finally:
        pool.shutdown(cancel_futures=True)


def _started(pool: ThreadPoolExecutor, job: Callable[[], Result]) -> Callable[[], Result]:
    """Start ``job``, and return a function that waits for its result."""
    try:
        return pool.submit(job).result
    except RuntimeError:  # Pools take no jobs once the main thread has ended, but others go on.
        return job
