"""How many threads a call may use, and a map over them."""

import functools
import importlib
import numbers
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from itertools import chain, islice
from typing import TypeVar

import joblib
from threadpoolctl import ThreadpoolController

from pinfast import _core

Item = TypeVar("Item")
Result = TypeVar("Result")

# Counts affinity and the container's quota. Reading them takes longer than a small kernel.
_usable_cores = functools.cache(joblib.cpu_count)

_BLAS_LOCK = threading.Lock()
_BLAS_LIMITS: list[int] = []
_BLAS_RESTORER = ExitStack()


def thread_count(n_jobs: int | None) -> int:
    """The threads for ``n_jobs``.

    ``None`` and -1 mean all that affinity, the container's quota, ``OMP_NUM_THREADS`` and
    threadpoolctl allow; -2 means one fewer, and so on.
    """
    if n_jobs is not None and (not isinstance(n_jobs, numbers.Integral) or n_jobs == 0):
        raise ValueError(f"n_jobs must be None or a non-zero integer, not {n_jobs!r}")
    if n_jobs is not None and n_jobs > 0:
        return int(n_jobs)
    allowed = min(_usable_cores(), _core.openmp_threads() or _usable_cores())
    return max(1, allowed + 1 + (n_jobs or -1))


@functools.cache
def _blas_libraries() -> ThreadpoolController:
    """NumPy's and SciPy's. Finding them takes milliseconds."""
    importlib.import_module("scipy.linalg")
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def blas_limit(threads: int) -> Iterator[None]:
    """Hold BLAS to at most ``threads``.

    Its limit belongs to the process. So while calls overlap, the lowest holds, and the last to
    leave restores what the first one found.
    """
    blas = _blas_libraries()
    with _BLAS_LOCK:
        threads = min([threads, *(library.num_threads for library in blas.lib_controllers)])
        _BLAS_LIMITS.append(threads)
        limit = blas.limit(limits=min(_BLAS_LIMITS))
        if len(_BLAS_LIMITS) == 1:
            _BLAS_RESTORER.enter_context(limit)
    try:
        yield
    finally:
        with _BLAS_LOCK:
            _BLAS_LIMITS.remove(threads)
            if _BLAS_LIMITS:
                blas.limit(limits=min(_BLAS_LIMITS))
            else:
                _BLAS_RESTORER.close()


def map_in_order(
    work: Callable[[Item, int], Result], items: Iterable[Item], n_jobs: int | None
) -> Iterator[Result]:
    """Yield ``work(item, threads)`` for each item, holding only a few items at a time.

    Several items get a thread each; a lone item gets them all.
    """
    threads = thread_count(n_jobs)
    remaining = iter(items)
    head = list(islice(remaining, 2))
    if threads == 1 or len(head) < 2:
        yield from (work(item, threads) for item in chain(head, remaining))
        return
    pool = ThreadPoolExecutor(threads)
    pending: deque[Future[Result]] = deque()
    try:
        for item in chain(head, remaining):
            pending.append(pool.submit(work, item, 1))
            if len(pending) > 4 * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
