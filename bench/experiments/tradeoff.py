"""Accuracy against time, for the presets and their peers.

    python -m bench.experiments.tradeoff fields voc

"fields" draws the field sets' plot, with both linear probes. "voc" prints the hand-crafted presets
beside VLFeat. Results that `presets` and `neural` left in the output folder are used; the rest are
measured.
"""

import argparse
import time

import numpy as np
from matplotlib.figure import Figure
from PIL import Image
from threadpoolctl import threadpool_limits

from bench.experiments import neural
from bench.experiments.presets import stored, voc_figures
from bench.experiments.protocols import data_folder, voc_split
from bench.experiments.trust import FIELDS, split
from bench.speed import workloads
from pinfast import Categorizer, metrics
from pinfast.classifiers import SVM
from pinfast.encoding import FisherEncoder, ImageEncoder

HAND_CRAFTED = ("fast", "balanced", "accurate", "pinview")
PLOTTED = ("fast", "balanced")
CHAIN = "Pillow + VLFeat + SVM"
PROBES = {"mobilenet": "MobileNetV3 probe", "dinov2": "DINOv2-small probe"}


def chain_accuracy():
    """VLFeat's descriptors, with pinfast's Fisher kernel standing in for its equal in VLFeat."""
    training, test = voc_split()
    source = ImageEncoder(
        lambda pixels: workloads.vlfeat_sift(Image.fromarray(pixels.squeeze())), FisherEncoder()
    )
    model = Categorizer(source, classifier=SVM(), n_folds=5, random_state=0)
    return {"fused": 100 * model.fit(training.samples, training.y).score(test.samples, test.y)}


def images_per_second():
    """On one thread: the best of three interleaved rounds over ten photographs."""
    data = data_folder()
    paths, encoder = workloads.photographs(data, 70)[60:], workloads.fisher_encoder(data)
    methods = {
        name: workloads.trained_preset(data, name).decision_function for name in HAND_CRAFTED
    }
    methods[CHAIN] = lambda paths: workloads.vlfeat_chain(paths, encoder)
    rates = dict.fromkeys(methods, 0.0)
    with threadpool_limits(1):
        for name, method in [*methods.items()] * 3:
            start = time.perf_counter()
            method(paths)
            rates[name] = max(rates[name], len(paths) / (time.perf_counter() - start))
    return rates


def print_voc(folder):
    accuracy = {
        name: stored(folder / f"{name}-voc.json", voc_figures, name, None) for name in HAND_CRAFTED
    }
    accuracy[CHAIN] = stored(folder / "vlfeat-voc.json", chain_accuracy)
    rates = stored(folder / "presets-speed.json", images_per_second)
    for name, figures in accuracy.items():
        print(f"{name:24} {rates[name]:7.1f} images / s {figures['fused']:6.1f} mAP")


def field_accuracy(preset, options):
    accuracies = []
    for name in FIELDS:
        for seed in range(options.splits):
            training, y, test, truth = split(name, seed)
            answers = neural.fitted(preset, training, y, options.jobs).predict(test)
            accuracies.append(100 * metrics.mean_class_accuracy(truth, answers))
    return np.mean(accuracies)


def field_milliseconds(preset):
    """A hand-crafted preset takes the same time whatever it was trained on."""
    score = workloads.trained_preset(data_folder(), preset).decision_function
    return np.mean([neural.milliseconds(score, neural.timed_images(name)) for name in FIELDS])


def field_points(options):
    """By method, (milliseconds per image, mean class accuracy)."""
    folder = options.output
    points = {
        name: (
            stored(folder / f"{name}-fields-ms.json", field_milliseconds, name),
            stored(folder / f"{name}-fields-mean.json", field_accuracy, name, options),
        )
        for name in PLOTTED
    }
    figures, _ = neural.mean_of(neural.field_accuracies(options).values())
    times = stored(folder / "neural-ms.json", neural.speed_figures, options.cache)
    points |= {name: (times[name], figures[name][0]) for name in neural.PRESETS}
    for network, accuracies in neural.better_probes(figures).items():
        points[PROBES[network]] = times[f"{network} probe"], accuracies[0]
    return points


def draw(points):
    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots()
    for legend, names, style in [
        ("pinfast, pretrained", neural.PRESETS, "C0o"),
        ("pinfast, no download", PLOTTED, "C1^"),
        ("Linear probe on ONNX Runtime", PROBES.values(), "C7s"),
    ]:
        axes.plot(*np.transpose([points[name] for name in names]), style, label=legend)
    for name, point in points.items():
        label, rise = (name, -15) if name in PROBES.values() else (f'"{name}"', 7)
        axes.annotate(label, point, (0, rise), textcoords="offset points", ha="center")
    axes.set(
        xscale="log",
        xlabel="Milliseconds per image on one core, from file to scores",
        ylabel="Mean accuracy on the five field sets, %",
    )
    axes.margins(0.16)
    axes.set_xticks([2, 5, 10, 20, 50], [2, 5, 10, 20, 50])
    axes.minorticks_off()
    axes.grid(alpha=0.3)
    axes.legend(loc="lower right")
    axes.spines[["top", "right"]].set_visible(False)
    return figure


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="+", choices=["fields", "voc"])
    options = neural.read_options(parser)
    if "voc" in options.parts:
        print_voc(options.output)
    if "fields" in options.parts:
        points = field_points(options)
        for name, (milliseconds, accuracy) in points.items():
            print(f"{name:24} {milliseconds:7.1f} ms {accuracy:6.1f}%")
        path = options.output / "accurate-fields-mean.json"
        print(f"{'accurate':35} {stored(path, field_accuracy, 'accurate', options):6.1f}%")
        draw(points).savefig(options.output / "tradeoff.png", dpi=110)


if __name__ == "__main__":
    main()
