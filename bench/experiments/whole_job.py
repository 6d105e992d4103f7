"""What a user waits for: training, auditing, predicting a batch, and assessing single frames.

    python -m bench.experiments.whole_job --against path/to/other/python

With ``--against``, an interpreter that holds another version of pinfast runs every job too, in
turns with this one. So this file uses nothing but pinfast's documented interface. Times are CPU
time on one thread, except that frames on two threads are timed by the clock. An audit is a fit and
the questions that are then put to it. ``predict`` gives labels alone; ``assess`` also gathers the
evidence for familiarity, so a frame is compared with a batch through ``assess``. The job
"20000-images" takes minutes, and runs only if it is named.
"""

import argparse
import json
import math
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image

FIELDS = ("steel", "blood-cells", "plankton", "coffee-leaves", "waste")
N_TRAINING, N_PREDICTED = 300, 100
# Jobs on VOC's photographs: the size they are brought to, training images, and made-up classes.
PHOTOGRAPHS = {
    "photographs": (None, N_TRAINING, 20),
    "64-pixels": ((64, 64), N_TRAINING, 20),
    "12-megapixels": ((4000, 3000), 40, 2),
    "2-classes": (None, N_TRAINING, 2),
    "100-classes": (None, N_TRAINING, 100),
    "1000-classes": (None, 2000, 1000),
    "20-images": (None, 20, 2),
    "20000-images": ((64, 64), 20_000, 20),
}
JOBS = (*FIELDS, *PHOTOGRAPHS)


def inputs(job, data, folder):
    """The paths and labels of the training images. The first of them are also predicted."""
    if job in FIELDS:
        paths = sorted((data / "fields" / job).glob("*/*"))
        paths = [paths[row] for row in np.random.default_rng(0).permutation(len(paths))]
        return paths[:N_TRAINING], [path.parent.name for path in paths[:N_TRAINING]]
    size, count, n_classes = PHOTOGRAPHS[job]
    paths = sorted((data / "voc2007" / "JPEGImages").iterdir())[:count]
    if size is not None:
        paths = resized(paths, size, count, folder)
    return paths, [number % n_classes for number in range(count)]


def resized(photographs, size, count, folder):
    """New files of this size. If the photographs are too few, each is cut into a grid of tiles."""
    side = math.ceil(math.sqrt(count / len(photographs)))
    paths = [folder / f"{number}.jpg" for number in range(count)]
    for number, path in enumerate(paths):
        photograph, tile = divmod(number, side**2)
        row, column = divmod(tile, side)
        with Image.open(photographs[photograph]) as image:
            box = np.array([column, row, column + 1, row + 1]) * (2 * image.size) // side
            image.resize(size, box=tuple(box.tolist())).save(path)
    return paths


def measure(preset, paths, y):
    import pinfast

    def seconds(call, clock=time.process_time):
        start = clock()
        call()
        return clock() - start

    def each(call, clock=time.process_time):
        return 1e3 * min(seconds(call, clock) for _ in range(2)) / len(batch)

    def frames():
        return [model.assess([path]).labels for path in batch]

    model = pinfast.Categorizer.from_preset(preset, random_state=0, n_jobs=1)
    batch, figures = paths[:N_PREDICTED], {"Fit, s": seconds(lambda: model.fit(paths, y))}
    if hasattr(pinfast, "curation"):  # version 0.1.0 has no audit
        questions = seconds(lambda: pinfast.curation.audit_model(model, paths, y))
        figures["Audit, s"] = figures["Fit, s"] + questions
    figures |= {
        "Predict, ms": each(lambda: model.predict(batch)),
        "Assess, ms": each(lambda: model.assess(batch).labels),
        "One frame, ms": each(frames),
    }
    model.set_params(n_jobs=2)
    return figures | {"One frame on two threads, ms": each(frames, time.perf_counter)}


def measured_by(python, preset, paths, y):
    task = json.dumps([preset, list(map(str, paths)), y])
    command = [python, "-P", __file__, "--measure"]
    done = subprocess.run(command, input=task, stdout=subprocess.PIPE, text=True, check=True)
    return json.loads(done.stdout)


def table_row(job, rounds):
    """From each round's figures: this version's, followed by any of the other version."""
    ours, *other = [
        {name: min(run[name] for run in runs) for name in runs[0]}
        for runs in zip(*rounds, strict=True)
    ]
    row = ours | {"Frame over batch": ours["One frame, ms"] / ours["Assess, ms"]}
    for theirs in other:
        row["Gain in fit"] = theirs["Fit, s"] / ours["Fit, s"]
        row["Gain in predict"] = theirs["Predict, ms"] / ours["Predict, ms"]
        row["Gain in assess"] = theirs["Assess, ms"] / ours["Assess, ms"]
    return {"Job": job} | {name: f"{value:.2f}" for name, value in row.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("jobs", nargs="*", help=f"any of {', '.join(JOBS)}")
    parser.add_argument("--preset", default="balanced")
    parser.add_argument("--against", metavar="PYTHON")
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--measure", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.measure:
        print(json.dumps(measure(*json.load(sys.stdin))))
        return
    pythons = list(filter(None, [sys.executable, options.against]))
    for number, job in enumerate(options.jobs or JOBS[:-1]):
        with tempfile.TemporaryDirectory() as folder:
            task = inputs(job, Path(os.environ["PINFAST_DATA"]), Path(folder))
            rounds = [
                [measured_by(python, options.preset, *task) for python in pythons]
                for _ in range(options.rounds)
            ]
        row = table_row(job, rounds)
        if number == 0:
            print("|", " | ".join(row), "|\n|---|" + "--:|" * (len(row) - 1))
        print("|", " | ".join(row.values()), "|", flush=True)


if __name__ == "__main__":
    main()
