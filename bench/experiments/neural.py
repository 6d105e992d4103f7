"""The "neural" preset against a linear probe on the same tokens.

    python -m bench.experiments.neural

The backbone runs once over each data set, and its tokens are kept as float16 (1.6 GB in all). Both
methods read those, except when they are timed.
"""

import argparse
import time
from pathlib import Path

import numpy as np
from sklearn.base import clone
from threadpoolctl import threadpool_limits

from bench.experiments.intervals import mean_precision
from bench.experiments.presets import show, stored
from bench.experiments.protocols import caltech, caltech_splits, voc_split
from pinfast import Categorizer, Sample, metrics, presets
from pinfast._utils.threads import map_in_order
from pinfast.classifiers import SVM, KernelRidge
from pinfast.descriptors import Precomputed, decoded

TIMED_IMAGES = 48


def tokens_of(image, threads=1):
    """The class token and then the patch tokens, from one pass of the preset's backbone."""
    extractor = presets.preset("neural")["sources"]["global"].extractor
    sample = decoded(image, [extractor])
    parts = (extractor, clone(extractor).set_params(tokens="patches"))
    return np.vstack([part.stream(sample, threads).descriptors for part in parts])


def cached_tokens(path, samples, n_jobs):
    """Images x tokens x width. An image whose last token is still zero has yet to be done."""
    if not path.exists():
        shape = len(samples), *tokens_of(samples[0]).shape
        np.lib.format.open_memmap(path, "w+", np.float16, shape)
    tokens = np.lib.format.open_memmap(path, "r+")
    if len(tokens) != len(samples):
        raise SystemExit(f"{path} holds the tokens of other images; delete it")
    missing = np.flatnonzero(~tokens[:, -1].any(axis=1))
    made = map_in_order(tokens_of, (samples[row] for row in missing), n_jobs)
    for row, values in zip(missing, made, strict=True):
        tokens[row] = values
    return tokens


def as_precomputed(tokens, rows):
    return [
        Sample(f"image {row}", features={"global": tokens[row, 0], "patches": tokens[row, 1:]})
        for row in rows
    ]


def probe_vectors(tokens):
    """Each half has unit length, which does better on training folds than leaving them as is."""
    halves = np.array([(one[0], one[1:].mean(axis=0, dtype=np.float32)) for one in tokens])
    return (halves / np.linalg.norm(halves, axis=2, keepdims=True)).reshape(len(halves), -1)


def fit_preset(samples, y, n_jobs):
    model = Categorizer.from_preset("neural", random_state=0, n_jobs=n_jobs)
    for source in model.sources.values():
        source.extractor = Precomputed(source.extractor.tokens)
    return model.fit(samples, y)


def all_scores(tokens, train, y, test, n_jobs):
    """By method, the scores of the test rows."""
    model, vectors = fit_preset(as_precomputed(tokens, train), y, n_jobs), probe_vectors(tokens)
    samples = as_precomputed(tokens, test)
    sources = model.channel_scores(samples).scores
    scores = {"preset": model.fusion_.fuse(sources)}
    for name, kind in (("probe", SVM), ("probe with ridge", KernelRidge)):
        probe = kind(random_state=0, n_jobs=n_jobs).fit(vectors[train], y)
        scores[name] = probe.class_scores(vectors[test])
    return scores | dict(zip(model.features_.channels, sources, strict=True))


def voc_figures(cache, n_jobs):
    training, test = voc_split()
    tokens = cached_tokens(cache / "voc.npy", [*training.samples, *test.samples], n_jobs)
    train, held_out = np.split(np.arange(len(tokens)), [len(training.y)])
    scores = all_scores(tokens, train, training.y, held_out, n_jobs)
    found = {name: mean_precision(test.y, values) for name, values in scores.items()}
    gain = (found["preset"] - found["probe"]).interval()
    figures = {name: estimate.value for name, estimate in found.items()}
    return figures | {"gain": gain["value"], "gain, low": gain["low"], "gain, high": gain["high"]}


def caltech_figures(cache, split, n_jobs):
    dataset = caltech()
    tokens, y = cached_tokens(cache / "caltech.npy", dataset.samples, n_jobs), dataset.y
    train, test = caltech_splits(y, n_splits=split + 1)[split]
    figures = {
        name: 100 * metrics.mean_class_accuracy(y[test], np.unique(y)[scores.argmax(axis=1)])
        for name, scores in all_scores(tokens, train, y[train], test, n_jobs).items()
    }
    return figures | {"gain": figures["preset"] - figures["probe"]}


def speed_figures(cache):
    """Images for each second of one core, from VOC files to scores, with the real backbone."""
    training, test = voc_split()
    tokens = cached_tokens(cache / "voc.npy", [*training.samples, *test.samples], 1)
    rows = np.arange(0, len(training.y), 5)  # predicting costs the same after any training set
    model = fit_preset(as_precomputed(tokens, rows), training.y[rows], 1)
    for name, source in presets.preset("neural")["sources"].items():
        model.features_.sources[name].extractor_ = source.extractor
    probe = SVM(random_state=0, n_jobs=1).fit(probe_vectors(tokens[rows]), training.y[rows])
    methods = {
        "preset": model.decision_function,
        "probe": lambda images: probe.class_scores(probe_vectors(map(tokens_of, images))),
    }
    seconds = dict.fromkeys(methods, 0.0)
    tokens_of(test.samples[0])  # loads the backbone
    with threadpool_limits(1):
        for first in range(0, TIMED_IMAGES, 8):
            for name, method in methods.items():
                start = time.process_time()
                method(test.samples[first : first + 8])
                seconds[name] += time.process_time() - start
    return {f"{name}, images / s": TIMED_IMAGES / spent for name, spent in seconds.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--splits", type=int, default=5)
    parser.add_argument("--jobs", type=int)
    parser.add_argument("--cache", type=Path, default=Path("build/cache/neural"))
    parser.add_argument("--output", type=Path, default=Path("build/experiments"))
    options = parser.parse_args()
    cache, folder, n_jobs = options.cache, options.output, options.jobs
    for needed in (cache, folder):
        needed.mkdir(parents=True, exist_ok=True)
    show("VOC 2007, train to val", [stored(folder / "neural-voc.json", voc_figures, cache, n_jobs)])
    show("Speed on one core", [stored(folder / "neural-speed.json", speed_figures, cache)])
    runs = [
        stored(folder / f"neural-caltech-{split}.json", caltech_figures, cache, split, n_jobs)
        for split in range(options.splits)
    ]
    if runs:
        show(f"Caltech-101, {len(runs)} splits", runs)


if __name__ == "__main__":
    main()
