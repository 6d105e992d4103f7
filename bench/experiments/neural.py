"""The neural presets against linear probes on MobileNetV3 and DINOv2-small, on the same splits.

    python -m bench.experiments.neural fields caltech voc speed

Each split trains whole models from the files. The probes' features are computed once and kept. A
probe's penalty is chosen on folds of its training images.
"""

import argparse
import time
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from bench.experiments import probes
from bench.experiments.presets import show, stored
from bench.experiments.protocols import caltech, caltech_splits, voc_split
from bench.experiments.trust import FIELDS, field
from pinfast import Categorizer, metrics, presets
from pinfast.classifiers import KernelRidge

PRESETS = [name for name in presets.NAMES if name.startswith("neural")]
TIMED_IMAGES = 20  # per field


def fitted(preset, images, y, n_jobs):
    return Categorizer(preset=preset, random_state=0, n_jobs=n_jobs).fit(images, y)


def split_figures(paths, y, features, per_class, seed, n_jobs):
    """By method, the mean class accuracy on one split."""
    train, test = caltech_splits(y, per_class, seed + 1)[seed]
    answers = {
        name: fitted(name, paths[train], y[train], n_jobs).predict(paths[test]) for name in PRESETS
    }
    classifiers = {
        "ridge": KernelRidge(random_state=0, n_jobs=n_jobs),
        "logistic": make_pipeline(
            StandardScaler(),
            GridSearchCV(LogisticRegression(max_iter=300), {"C": [0.01, 0.1, 1, 10]}, cv=3),
        ),
    }
    for network, X in probes.cached_vectors(features, paths).items():
        for name, classifier in classifiers.items():
            answers[f"{network} probe, {name}"] = classifier.fit(X[train], y[train]).predict(
                X[test]
            )
    return {name: 100 * metrics.mean_class_accuracy(y[test], x) for name, x in answers.items()}


def voc_figures(cache, n_jobs):
    """By method, the mAP from train to val."""
    training, test = voc_split()
    scores = {
        name: fitted(name, training.samples, training.y, n_jobs).decision_function(test.samples)
        for name in PRESETS
    }
    known = probes.cached_vectors(cache / "voc-train.npz", training.paths)
    for network, X in probes.cached_vectors(cache / "voc-val.npz", test.paths).items():
        probe = KernelRidge(random_state=0, n_jobs=n_jobs).fit(known[network], training.y)
        scores[f"{network} probe, ridge"] = probe.decision_function(X)
    return {name: 100 * metrics.mean_average_precision(test.y, x) for name, x in scores.items()}


def probe_scores(probe, features, paths):
    return probe.decision_function(probes.vectors(features(paths)))


def speed_figures(cache):
    """By method, the milliseconds of one core from a file of the field sets to its scores."""
    runs = []
    for name in FIELDS:
        paths, y = field(name)
        train, test = caltech_splits(y, n_splits=1)[0]
        X = probes.cached_vectors(cache / f"{name}.npz", paths)
        methods = {
            preset: fitted(preset, paths[train], y[train], 1).decision_function
            for preset in PRESETS
        }
        for method, network, features in [
            ("mobilenet probe", "mobilenet", partial(probes.features, "mobilenet")),
            ("dinov2 probe", "dinov2", partial(probes.features, "dinov2")),
            ("dinov2 probe in PyTorch", "dinov2", probes.pytorch_features),
        ]:
            probe = KernelRidge(random_state=0, n_jobs=1).fit(X[network][train], y[train])
            methods[method] = partial(probe_scores, probe, features)
        timed = np.random.default_rng(0).choice(paths[test], TIMED_IMAGES, replace=False)
        runs.append({method: milliseconds(score, timed) for method, score in methods.items()})
    return {method: float(np.mean([run[method] for run in runs])) for method in runs[0]}


def milliseconds(score, paths):
    score(paths[:1])  # loads the network, and with it any threads to limit
    with threadpool_limits(1):
        start = time.process_time()
        score(paths)
        return 1e3 * (time.process_time() - start) / len(paths)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="+", choices=["fields", "caltech", "voc", "speed"])
    parser.add_argument("--per-class", type=int, default=30)
    parser.add_argument("--splits", type=int, default=5)
    parser.add_argument("--jobs", type=int)
    parser.add_argument("--cache", type=Path, default=Path("build/cache/neural"))
    parser.add_argument("--output", type=Path, default=Path("build/experiments"))
    options = parser.parse_args()
    cache, folder, n_jobs = options.cache, options.output, options.jobs
    for needed in (cache, folder):
        needed.mkdir(parents=True, exist_ok=True)

    def splits_of(name, paths, y):
        figures = partial(
            split_figures, np.array(paths), y, cache / f"{name}.npz", options.per_class
        )
        runs = [
            stored(folder / f"neural-{name}-{options.per_class}-{seed}.json", figures, seed, n_jobs)
            for seed in range(options.splits)
        ]
        show(f"{name}, {len(runs)} splits", runs)
        return runs

    if "fields" in options.parts:
        by_split = zip(*(splits_of(name, *field(name)) for name in FIELDS), strict=True)
        means = [{key: np.mean([run[key] for run in runs]) for key in runs[0]} for runs in by_split]
        show("Mean of the field sets", means)
    if "caltech" in options.parts:
        dataset = caltech()
        splits_of("caltech101", dataset.paths, dataset.y)
    if "voc" in options.parts:
        figures = stored(folder / "neural-voc.json", voc_figures, cache, n_jobs)
        show("VOC 2007, train to val", [figures])
    if "speed" in options.parts:
        show("Milliseconds per image", [stored(folder / "neural-ms.json", speed_figures, cache)])


if __name__ == "__main__":
    main()
