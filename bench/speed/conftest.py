"""The `race` fixture times pinfast beside its peers, and the run ends in a table of ratios."""

import os
import pkgutil
import time
from pathlib import Path

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from pinfast import _core

ROWS = pytest.StashKey[list]()
WARM_UP_UNDER = 0.25  # seconds; a longer call warms its own caches


def seconds(call, clock=time.perf_counter):
    start = clock()
    call()
    return clock() - start


def warm_seconds(call, clock):
    first = seconds(call, clock)
    return min(first, seconds(call, clock)) if first < WARM_UP_UNDER else first


def clock_of(config):
    """The peers share pinfast's clock, which ``--benchmark-timer`` chooses."""
    return pkgutil.resolve_name(config.getoption("benchmark_timer"))


def peak_flops(clock):
    """What one thread reaches on a large float32 product in BLAS."""
    square = np.ones((2048, 2048), np.float32)
    with threadpool_limits(1):
        return 2 * len(square) ** 3 / min(seconds(lambda: square @ square, clock) for _ in range(5))


def pytest_configure(config):
    config.stash[ROWS] = []


@pytest.fixture(scope="session")
def data():
    if "PINFAST_DATA" not in os.environ:
        pytest.skip("PINFAST_DATA is not set")
    return Path(os.environ["PINFAST_DATA"])


@pytest.fixture
def race(benchmark, request):
    """``race(work, ours, {peer: call}, targets={peer: ratio}, rounds=5, threads=1, flops=None)``.

    Each round runs every peer and then pinfast, under one thread limit; the best times are
    compared. A peer that imports a missing package inside its call is skipped by name. ``flops``
    counts the float32 operations of the plain algorithm.
    """
    clock = clock_of(request.config)

    def run(work, ours, peers, targets=None, rounds=5, threads=1, flops=None):
        times = {name: [] for name in peers}

        def run_peers():
            for name, call in peers.items():
                try:
                    with threadpool_limits(threads):
                        times[name].append(warm_seconds(call, clock))
                except ImportError:
                    continue
            if first_call < WARM_UP_UNDER:
                ours()

        with threadpool_limits(threads):
            first_call = seconds(ours, clock)
            benchmark.pedantic(ours, setup=run_peers, rounds=rounds)
        best = benchmark.stats.stats.min
        peer_best = {name: min(values, default=None) for name, values in times.items()}
        benchmark.extra_info.update(work=work, peers=peer_best, isa=_core.isa, flops=flops)
        for name, theirs in peer_best.items():
            target = (targets or {}).get(name)
            request.config.stash[ROWS].append((work, best, flops, name, theirs, target))

    return run


def pytest_terminal_summary(terminalreporter, config):
    write = terminalreporter.write_line
    peak = peak_flops(clock_of(config))
    terminalreporter.section(f"ratios on {_core.isa}, with a peak of {peak / 1e9:.0f} GFLOP/s")
    write("| Work | pinfast | Share of peak | Peer | Peer's time | Ratio | Target |")
    write("|---|--:|--:|---|--:|--:|--:|")
    for work, ours, flops, peer, theirs, target in config.stash[ROWS]:
        rate = f"{flops / ours / peak:.0%}" if flops else ""
        cells = [work, f"{ours * 1e3:,.2f} ms", rate, peer]
        if theirs is None:
            cells += ["not installed", "skipped", ""]
        else:
            missed = " (missed)" if target and theirs / ours < target else ""
            goal = f"{target:g}x{missed}" if target else ""
            cells += [f"{theirs * 1e3:,.2f} ms", f"{theirs / ours:.2f}x", goal]
        write(f"| {' | '.join(cells)} |")
