"""Accuracy and confidence of a preset on Caltech-101 and VOC 2007.

    python -m bench.experiments.presets balanced

Each Caltech-101 split trains a whole model of its own. For the exact guarantee, half of the test
images calibrate and the other half is scored, and then the halves swap.
"""

import argparse
import copy
import json
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from bench.experiments.protocols import caltech, caltech_splits, voc_split
from bench.given_probabilities import GivenProbabilities
from pinfast import Categorizer, metrics
from pinfast.labels import read_labels

ALPHAS = (0.05, 0.1, 0.2)


def train_and_score(preset, training, y, test, n_jobs):
    """The model, each source's scores on ``test``, and the seconds that each stage took."""
    spans = {}

    def note(stage, done, total):
        now = time.perf_counter()
        spans.setdefault(stage, [now, now])[1] = now

    start = time.perf_counter()
    model = Categorizer.from_preset(preset, random_state=0, n_jobs=n_jobs).fit(
        training, y, progress=note
    )
    fitted = time.perf_counter()
    scores = model.channel_scores(test).scores
    seconds = {
        "fit s": fitted - start,
        "fusion and calibration s": fitted - spans["training classifiers"][1],
        "test images / s": len(test) / (time.perf_counter() - fitted),
    }
    return model, scores, seconds


def fusion_figures(model, scores, merit):
    alone = dict(zip(model.features_.channels, map(merit, scores), strict=True))
    fused = model.fusion_.fuse(scores)
    return {"fused": merit(fused), "plain sum": merit(scores.sum(axis=0)), **alone}


def mapie_sets(calibration, calibration_truth, probabilities, alpha):
    """MAPIE's LAC sets from the same probabilities."""
    from mapie.classification import SplitConformalClassifier

    classes = np.arange(probabilities.shape[1])
    given = GivenProbabilities().fit(np.eye(len(classes)), classes)
    mapie = SplitConformalClassifier(given, confidence_level=1 - alpha, conformity_score="lac")
    return mapie.conformalize(calibration, calibration_truth).predict_set(probabilities)[1][..., 0]


def confidence_figures(model, training_y, assessment, y, seed):
    truth, probabilities = (
        read_labels(y, model.classes_).indices,
        assessment.unflagged_probabilities,
    )
    training_truth = read_labels(training_y, model.classes_).indices
    figures = {
        "calibration error": metrics.expected_calibration_error(truth, assessment.probabilities),
        "unfamiliar": 100 * assessment.unfamiliar.mean(),
    }
    halves = np.array_split(np.random.default_rng(seed).permutation(len(y)), 2)
    for alpha in ALPHAS:
        calibrated = np.empty(probabilities.shape, bool)
        for held, scored in (halves, halves[::-1]):
            conformal = copy.copy(model.conformal_).set_params(keep_unseen=False)
            abstained = assessment.unfamiliar[held]
            conformal.fit(probabilities[held], y[held], model.classes_, abstained=abstained)
            calibrated[scored] = replace(assessment, conformal=conformal).sets(alpha)[scored]
        kinds = {
            "after fit": assessment.sets(alpha),
            "after calibrate": calibrated,
            "MAPIE": mapie_sets(
                model.out_of_fold_.probabilities, training_truth, probabilities, alpha
            ),
        }
        for kind, sets in kinds.items():
            covered = sets[np.arange(len(y)), truth]
            by_class = np.bincount(truth, covered) / np.bincount(truth)
            figures[f"{kind}, {alpha}: coverage"] = 100 * covered.mean()
            figures[f"{kind}, {alpha}: mean class coverage"] = 100 * by_class.mean()
            figures[f"{kind}, {alpha}: set size"] = sets.sum(axis=1).mean()
    return figures


def caltech_figures(preset, split, n_jobs):
    dataset = caltech()
    train, test = caltech_splits(dataset.y)[split]
    samples, y = np.array(dataset.samples), dataset.y
    model, scores, seconds = train_and_score(
        preset, samples[train], y[train], samples[test], n_jobs
    )
    figures = fusion_figures(
        model,
        scores,
        lambda s: 100 * metrics.mean_class_accuracy(y[test], model.classes_[s.argmax(1)]),
    )
    assessment = model.assess(samples[test])
    return figures | confidence_figures(model, y[train], assessment, y[test], split) | seconds


def voc_figures(preset, n_jobs):
    training, test = voc_split()
    model, scores, seconds = train_and_score(
        preset, training.samples, training.y, test.samples, n_jobs
    )
    figures = fusion_figures(
        model, scores, lambda s: 100 * metrics.mean_average_precision(test.y, s)
    )
    return figures | seconds


def stored(path, measure, *arguments):
    """A result is kept, so that an interrupted run resumes."""
    if not path.exists():
        path.write_text(json.dumps(measure(*arguments), indent=1))
    return json.loads(path.read_text())


def show(title, runs):
    print(f"\n{title}\n\n| Figure | Mean | Deviation |\n|---|--:|--:|")
    for name in runs[0]:
        values = [run[name] for run in runs]
        spread = f"{np.std(values, ddof=1):.3f}" if len(runs) > 1 else ""
        print(f"| {name} | {np.mean(values):.3f} | {spread} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("preset")
    parser.add_argument("--splits", type=int, default=5)
    parser.add_argument("--jobs", type=int)
    parser.add_argument("--output", type=Path, default=Path("build/experiments"))
    options = parser.parse_args()
    options.output.mkdir(parents=True, exist_ok=True)
    preset, folder = options.preset, options.output
    show(
        "VOC 2007, train to val",
        [stored(folder / f"{preset}-voc.json", voc_figures, preset, options.jobs)],
    )
    runs = [
        stored(
            folder / f"{preset}-caltech-{split}.json", caltech_figures, preset, split, options.jobs
        )
        for split in range(options.splits)
    ]
    if runs:
        show(f"Caltech-101, {len(runs)} splits", runs)


if __name__ == "__main__":
    main()
