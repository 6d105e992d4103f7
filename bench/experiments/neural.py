"""The neural presets against linear probes on MobileNetV3 and DINOv2-small, on the same splits.

    python -m bench.experiments.neural fields caltech voc speed

Each split trains a whole "neural" model from the files. Its first look is the model that
"neural-fast" would train, so one fit gives both. The probes' features are computed once and kept,
and a probe's penalty is chosen on folds of its training images.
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
from bench.experiments.tables import Table, with_interval
from bench.experiments.trust import FIELDS, field, split
from pinfast import Categorizer, metrics
from pinfast.classifiers import KernelRidge

PRESETS = ("neural-fast", "neural")
RESAMPLES = 400
TIMED_IMAGES = 40  # per field


def fitted(preset, images, y, n_jobs):
    return Categorizer(preset=preset, random_state=0, n_jobs=n_jobs).fit(images, y)


def preset_scores(training, y, test, n_jobs):
    """Both presets' scores by name, and the share of the images that got a second look."""
    model = fitted("neural", training, y, n_jobs)
    first, both = model.fusion_.fuse(*model.channel_scores(test)), model.assess(test)
    scores = {"neural-fast": first.tolist(), "neural": both.scores.tolist()}
    return {"scores": scores, "looked again": both.looked_again.mean()}


def probe_scores(training, y, test, n_jobs):
    """Each probe's scores by name, from the vectors of each network."""
    classifiers = {"ridge": KernelRidge(random_state=0, n_jobs=n_jobs)}
    if y.ndim == 1:
        search = GridSearchCV(LogisticRegression(max_iter=300), {"C": [0.01, 0.1, 1, 10]}, cv=3)
        classifiers["logistic"] = make_pipeline(StandardScaler(), search)
    return {
        f"{network} probe, {name}": classifier.fit(X, y).decision_function(test[network]).tolist()
        for network, X in training.items()
        for name, classifier in classifiers.items()
    }


def split_accuracies(name, paths, y, options):
    """Each split's mean class accuracies by method, and its share of second looks.

    Each accuracy is followed by those of a Bayesian bootstrap, which gives an image the same random
    weight in all splits and for all methods.
    """
    paths, (classes, truth) = np.array(paths), np.unique(y, return_inverse=True)
    weights = np.random.default_rng(list(name.encode())).exponential(size=(1 + RESAMPLES, len(y)))
    weights[0] = 1
    vectors = probes.cached_vectors(options.cache / f"{name}.npz", paths)
    for seed, (train, test) in enumerate(caltech_splits(y, options.per_class, options.splits)):
        stem = f"{options.output}/{name}-{options.per_class}-{seed}"
        known, new = ({key: X[rows] for key, X in vectors.items()} for rows in (train, test))
        ours = paths[train], y[train], paths[test], options.jobs
        run = stored(Path(f"{stem}-neural.json"), preset_scores, *ours)
        peers = stored(
            Path(f"{stem}-probes.json"), probe_scores, known, y[train], new, options.jobs
        )
        members, own = np.eye(len(classes))[truth[test]], weights[:, test]
        hits = {key: np.argmax(x, 1) == truth[test] for key, x in (run["scores"] | peers).items()}
        shares = {key: (own * hit) @ members / (own @ members) for key, hit in hits.items()}
        yield {key: 100 * x.mean(axis=1) for key, x in shares.items()}, run["looked again"]


def mean_of(runs):
    figures, shares = zip(*runs, strict=True)
    return {key: np.mean([own[key] for own in figures], 0) for key in figures[0]}, np.mean(shares)


def field_accuracies(options):
    """By field set, the mean of `split_accuracies`."""
    return {name: mean_of(split_accuracies(name, *field(name), options)) for name in FIELDS}


def voc_precisions(options):
    """By method, the mAP from train to val and those of a bootstrap; and the share looked at."""
    training, test = voc_split()
    known = probes.cached_vectors(options.cache / "voc-train.npz", training.paths)
    new = probes.cached_vectors(options.cache / "voc-val.npz", test.paths)
    ours = training.samples, training.y, test.samples, options.jobs
    run = stored(options.output / "voc-neural.json", preset_scores, *ours)
    path = options.output / "voc-probes.json"
    scores = run["scores"] | stored(path, probe_scores, known, training.y, new, options.jobs)
    draws = np.random.default_rng(0).integers(len(test.y), size=(1 + RESAMPLES, len(test.y)))
    draws[0] = np.arange(len(test.y))
    return {
        key: 100 * np.array([metrics.mean_average_precision(test.y[r], x[r]) for r in draws])
        for key, x in zip(scores, map(np.array, scores.values()), strict=True)
    }, run["looked again"]


def better_probes(figures):
    """By network, the figures of its better classifier."""
    return {
        network: max((x for key, x in figures.items() if network in key), key=lambda x: x[0])
        for network in probes.NETWORKS
    }


def report(title, figures, share):
    def gain(differences):
        low, high = np.quantile(differences[1:], [0.025, 0.975])
        return with_interval({"value": differences[0], "low": low, "high": high}, "+z.2f")

    peers = better_probes(figures)
    rows = [
        [key, f"{x[0]:.2f}", *(gain(x - peer) if key in PRESETS else "" for peer in peers.values())]
        for key, x in figures.items()
    ]
    header = ["Method", "Result", *(f"Gain over the {network} probe" for network in peers)]
    print(Table(title, header, rows, f"{share:.0%} got a second look.").markdown(), flush=True)


def probe_from_files(probe, features, paths):
    return probe.decision_function(probes.vectors(features(paths)))


def timed_images(name):
    return np.random.default_rng(0).choice(split(name, seed=0)[2], TIMED_IMAGES, replace=False)


def speed_figures(cache):
    """By method, the milliseconds of one core from a file of the field sets to its scores."""
    runs = []
    for name in FIELDS:
        paths, y = field(name)
        train, _ = caltech_splits(y, n_splits=1)[0]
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
            methods[method] = partial(probe_from_files, probe, features)
        timed = timed_images(name)
        runs.append({method: milliseconds(score, timed) for method, score in methods.items()})
    return {method: float(np.mean([run[method] for run in runs])) for method in runs[0]}


def milliseconds(score, paths):
    score(paths[:1])  # loads the network, and with it any threads to limit
    with threadpool_limits(1):
        start = time.process_time()
        score(paths)
        return 1e3 * (time.process_time() - start) / len(paths)


def read_options(parser):
    parser.add_argument("--per-class", type=int, default=30)
    parser.add_argument("--splits", type=int, default=5)
    parser.add_argument("--jobs", type=int)
    parser.add_argument("--cache", type=Path, default=Path("build/cache/neural"))
    parser.add_argument("--output", type=Path, default=Path("build/experiments"))
    options = parser.parse_args()
    for folder in (options.cache, options.output):
        folder.mkdir(parents=True, exist_ok=True)
    return options


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="+", choices=["fields", "caltech", "voc", "speed"])
    options = read_options(parser)
    if "fields" in options.parts:
        by_field = field_accuracies(options)
        for name, result in by_field.items():
            report(name, *result)
        report("Mean of the field sets", *mean_of(by_field.values()))
    if "caltech" in options.parts:
        dataset = caltech()
        runs = split_accuracies("caltech101", dataset.paths, dataset.y, options)
        report("Caltech-101", *mean_of(runs))
    if "voc" in options.parts:
        report("VOC 2007, train to val", *voc_precisions(options))
    if "speed" in options.parts:
        times = stored(options.output / "neural-ms.json", speed_figures, options.cache)
        show("Milliseconds per image", [times])


if __name__ == "__main__":
    main()
