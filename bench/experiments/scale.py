"""Time, memory and accuracy of the "fast" preset on 5,000 and on 50,000 images.

    python -m bench.experiments.scale

The images are random crops of the training images of the first Caltech-101 split, grouped by their
original. Accuracy is on that split's test images. The large run needs 20 GB of free disk space.
"""

import argparse
import multiprocessing
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from PIL import Image

from bench.experiments.presets import stored
from bench.experiments.protocols import caltech, caltech_splits
from pinfast import Categorizer, metrics

RUNS = {
    "5,000 in memory": (5_000, {}),
    "5,000 on disk": (5_000, {"memory_limit": 50e6}),  # half the size of the kernel matrix
    "50,000 streamed": (50_000, {}),
}


def write_crops(original, paths):
    """Each path's number seeds its crop."""
    with Image.open(original) as image:
        for path in (path for path in paths if not path.exists()):
            rng = np.random.default_rng(int(path.stem))
            size = np.round(rng.uniform(0.8, 1, 2) * image.size).astype(int)
            corner = rng.integers(0, np.subtract(image.size, size), endpoint=True)
            image.crop((*corner, *(corner + size))).convert("RGB").save(path)


def derived(dataset, originals, count, folder):
    """The paths of ``count`` crops, and the row of each one's original."""
    originals = np.random.default_rng(0).permutation(originals)
    paths = [folder / f"{number}.jpg" for number in range(count)]
    for first, row in enumerate(originals):
        write_crops(dataset.paths[row], paths[first :: len(originals)])
    return paths, np.resize(originals, count)


def measure(count, settings, folder, n_jobs):
    dataset = caltech()
    train, test = caltech_splits(dataset.y)[0]
    paths, rows = derived(dataset, train, count, folder)
    model = Categorizer.from_preset("fast", random_state=0, n_jobs=n_jobs, **settings)
    last_reports, start = {}, time.process_time()
    model.fit(
        paths,
        dataset.y[rows],
        groups=rows,
        progress=lambda stage, *_: last_reports.update({stage: time.process_time() - start}),
    )
    seconds = time.process_time() - start
    assessment, y = model.assess([dataset.paths[row] for row in test]), dataset.y[test]
    covered = assessment.sets(0.1)[y[:, None] == model.classes_]
    return {
        "Fit, CPU s": seconds,
        "Of which after encoding, CPU s": seconds - last_reports["encoding"],
        "Peak memory, GB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9,
        "Accuracy, %": 100 * metrics.mean_class_accuracy(y, assessment.labels),
        "Coverage at 90%": 100 * covered.mean(),
    }


def in_fresh_process(*arguments):
    """So that the peak memory is this run's own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(measure, *arguments).result()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--output", type=Path, default=Path("build/experiments"))
    parser.add_argument("--jobs", type=int)
    options = parser.parse_args()
    (crops := options.output / "crops").mkdir(parents=True, exist_ok=True)
    for number, (name, (count, settings)) in enumerate(RUNS.items()):
        path = options.output / f"scale-{number}.json"
        figures = stored(path, in_fresh_process, count, settings, crops, options.jobs)
        if number == 0:
            print("| Images |", " | ".join(figures), "|\n|---|" + "--:|" * len(figures))
        cells = " | ".join(f"{value:.1f}" for value in figures.values())
        print(f"| {name} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
