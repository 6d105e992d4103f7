"""Runs the jobs on one thread, and prints a table of CPU times."""

import argparse
import inspect
import os
import re
import time
import warnings

from bench.speed.sweep import all_jobs

THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM")
LEAST_SECONDS = 0.001  # nobody waits for a shorter call, so it gets no row
RACE_SECONDS = 0.08  # for each runner
MOST_ROUNDS = 7
# Ten times the data leaves the caches, and sorting it takes a logarithm more.
GROWTH_ALLOWED = 2


def seconds(call):
    start = time.process_time()
    call()
    return time.process_time() - start


def best_seconds(calls, warm_up):
    """The best time of each call that can import what it needs. The calls take turns."""
    first = {}
    for name, call in calls.items():
        try:
            if warm_up:
                call()
            first[name] = seconds(call)
        except ImportError:
            continue
    best = dict(first)
    for turn in range(1, MOST_ROUNDS):
        for name in (name for name in best if turn * best[name] < RACE_SECONDS):
            best[name] = min(best[name], seconds(calls[name]))
    return best


def milliseconds(value):
    return f"{value * 1e3:,.0f}" if value >= 0.1 else f"{value * 1e3:.3g}"


def rows_of(job):
    """Yield the cells of each race at each shape."""
    usual = {}
    for place, shape in enumerate(job.shapes):
        sizes = zip(inspect.signature(job.races).parameters, shape, strict=True)
        described = ", ".join(f"{size:,} {name}" for name, size in sizes)
        for race in job.races(*shape):
            times = best_seconds({"pinfast": race.ours, **race.peers}, warm_up=place == 0)
            if "pinfast" not in times:
                yield race.name, described, "not installed", "", "", "", ""
                continue
            ours, versus, growth = times.pop("pinfast"), ["", "", ""], ""
            if times:
                peer = min(times, key=times.get)
                ratio = f"{times[peer] / ours:.2f}x" + " (slower)" * (times[peer] < ours)
                versus = [peer, milliseconds(times[peer]), ratio]
            if missing := [name for name in race.peers if name not in times]:
                versus[0] += f" (not installed: {', '.join(missing)})"
            if place == 0:
                usual[race.name] = ours
            elif place == 1 and race.name in usual:
                grown = ours / usual[race.name]
                growth = f"{grown:.1f}x for {race.growth:g}x"
                growth += " (steep)" * (grown > GROWTH_ALLOWED * race.growth)
            if ours >= LEAST_SECONDS:
                yield race.name, described, milliseconds(ours), *versus, growth


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="picks jobs, such as 'fusion|.svm'")
    pattern = parser.parse_args().pattern
    os.environ.update(dict.fromkeys(THREAD_LIMITS, "1"))  # before the jobs import anything
    warnings.showwarning = lambda *_: None  # a filter would not last: a peer resets the filters
    print("| Work | Shape | pinfast, ms | Fastest peer | Its ms | Ratio | Growth |")
    print("|---|---|--:|---|--:|--:|--:|")
    lines = []
    for job in all_jobs():
        if re.search(pattern, f"{job.races.__module__.rpartition('.')[2]}.{job.races.__name__}"):
            rows = list(rows_of(job))
            names = [row[0] for row in rows]
            for row in sorted(rows, key=lambda row: names.index(row[0])):
                lines.append(f"| {' | '.join(row)} |")
                print(lines[-1], flush=True)
    slower, steep = (sum(mark in line for line in lines) for mark in ("(slower)", "(steep)"))
    print(f"\n{len(lines)} timings in {time.process_time():.0f} s: {slower} slower than a peer,")
    print(f"{steep} growing over {GROWTH_ALLOWED} times as fast as their work.")


main()
