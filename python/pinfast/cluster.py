"""Encoding and prediction on a Dask cluster, whose workers must see the images' paths."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

from pinfast._utils.extras import import_extra
from pinfast._utils.threads import map_in_order
from pinfast.images import Sample

Result = TypeVar("Result")

# A task is long enough to hide the scheduler's millisecond, and its vectors are tens of megabytes.
_BATCH = 32
_TASKS_PER_THREAD = 3

_client: ContextVar[Any] = ContextVar("client", default=None)


@contextmanager
def using(client: Any) -> Iterator[None]:
    """Within this block, images are encoded and predicted on a cluster.

    Parameters
    ----------
    client : distributed.Client, str or None
        A client, or the address of a scheduler, or None to stay on this machine. Workers that join
        during a call are put to work too.
    """
    with ExitStack() as cleanup:
        if isinstance(client, str):
            connect = import_extra("distributed", "dask").Client
            client = cleanup.enter_context(connect(client, set_as_default=False))
        cleanup.callback(_client.reset, _client.set(client))
        yield


def is_in_use() -> bool:
    """Whether the caller is inside `using` with a cluster."""
    return _client.get() is not None


def map_samples(
    work: Callable[[int, Sample, int], Result], samples: Iterable[Sample], n_jobs: int | None
) -> Iterator[Result]:
    """Yield ``work(position, sample, threads)`` in order, from the cluster or from threads."""
    if not is_in_use():
        return map_in_order(lambda pair, threads: work(*pair, threads), enumerate(samples), n_jobs)
    return (
        result for _, results in map_batches(partial(_each, work), samples) for result in results
    )


def map_batches(
    work: Callable[[int, list[Sample]], Result], samples: Iterable[Sample]
) -> Iterator[tuple[list[Sample], Result]]:
    """Yield each batch with ``work(first position, batch)`` from the cluster, in order.

    ``work`` travels once, as the result of a task rather than as scattered data, so that the
    scheduler can rebuild whatever a lost worker held.
    """
    return _run_batches(_client.get(), work, iter(samples))


def _run_batches(
    client: Any, work: Callable[[int, list[Sample]], Result], samples: Iterator[Sample]
) -> Iterator[tuple[list[Sample], Result]]:
    shared = _share(client, work)
    window = _window(client)
    pending: deque[tuple[list[Sample], Any]] = deque()
    position = 0
    while (batch := list(islice(samples, _BATCH))) or pending:
        if batch:
            task = partial(_call, position, [_with_absolute_paths(sample) for sample in batch])
            pending.append((batch, client.submit(task, shared, pure=False)))
            position += len(batch)
        if len(pending) > window and not pending[0][1].done():
            # Workers come and go. There is time to count them, since the next result is not ready.
            window = _window(client)
        if len(pending) > window or not batch:
            oldest, future = pending.popleft()
            yield oldest, future.result()


def _window(client: Any) -> int:
    """How many tasks to keep in flight for the workers that the cluster has now."""
    return _TASKS_PER_THREAD * max(1, sum(client.nthreads().values()))


def _share(client: Any, work: object) -> Any:
    import dask

    with dask.config.set({"distributed.admin.large-graph-warning-threshold": "16 GiB"}):
        return client.submit(partial(_identity, work), pure=False)


def _identity(value: Result) -> Result:
    return value


def _call(
    position: int, batch: list[Sample], work: Callable[[int, list[Sample]], Result]
) -> Result:
    return work(position, batch)


def _each(
    work: Callable[[int, Sample, int], Result], first: int, batch: list[Sample]
) -> list[Result]:
    return [work(position, sample, 1) for position, sample in enumerate(batch, first)]


def _with_absolute_paths(sample: Sample) -> Sample:
    """Workers have working directories of their own."""

    def absolute(value: Any) -> Any:
        return Path(value).absolute() if isinstance(value, str | os.PathLike) else value

    features = sample.features and {name: absolute(item) for name, item in sample.features.items()}
    regions = sample.regions and replace(sample.regions, mask=absolute(sample.regions.mask))
    return replace(
        sample,
        regions=regions,
        image=absolute(sample.image),
        saliency_map=absolute(sample.saliency_map),
        features=features,
    )
