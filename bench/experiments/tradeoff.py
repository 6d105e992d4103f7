"""Draws accuracy on VOC 2007 against images a second, for every preset and two peers.

    python -m bench.experiments.tradeoff

Results that `presets` and `neural` left in the output folder are used; the rest are measured.
"""

import argparse
import time
from pathlib import Path

from matplotlib.figure import Figure
from PIL import Image
from threadpoolctl import threadpool_limits

from bench.experiments import neural
from bench.experiments.presets import stored, voc_figures
from bench.experiments.protocols import data_folder, voc_split
from bench.speed import workloads
from pinfast import Categorizer
from pinfast.classifiers import SVM
from pinfast.encoding import FisherEncoder, ImageEncoder

HAND_CRAFTED = ("fast", "balanced", "accurate", "pinview")
CHAIN, PROBE = "Pillow + VLFeat + SVM", "DINOv2 linear probe"


def chain_accuracy():
    """VLFeat's descriptors, with pinfast's Fisher kernel standing in for its equal in VLFeat."""
    training, test = voc_split()
    source = ImageEncoder(
        lambda pixels: workloads.vlfeat_sift(Image.fromarray(pixels.squeeze())), FisherEncoder()
    )
    model = Categorizer(source, classifier=SVM(), n_folds=5, random_state=0)
    return {"fused": 100 * model.fit(training.samples, training.y).score(test.samples, test.y)}


def images_a_second():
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


def measure(folder, cache):
    """By method, (images a second, mAP)."""
    accuracy = {
        name: stored(folder / f"{name}-voc.json", voc_figures, name, None) for name in HAND_CRAFTED
    }
    accuracy[CHAIN] = stored(folder / "vlfeat-voc.json", chain_accuracy)
    rates = stored(folder / "presets-speed.json", images_a_second)
    points = {name: (rates[name], figures["fused"]) for name, figures in accuracy.items()}
    tokens = stored(folder / "neural-voc.json", neural.voc_figures, cache, None)
    times = stored(folder / "neural-ms.json", neural.speed_figures, cache)
    points |= {name: (1e3 / times[name], tokens[name]) for name in neural.PRESETS}
    points[PROBE] = 1e3 / times["dinov2 probe"], tokens["dinov2 probe, ridge"]
    return points


def draw(points):
    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots()
    for name, point in points.items():
        is_peer = name in (CHAIN, PROBE)
        axes.scatter(
            *point, color="dimgrey" if is_peer else "tab:blue", marker="s" if is_peer else "o"
        )
        label, rise = (name, -12) if is_peer else (f'"{name}"', 4)
        axes.annotate(label, point, (6, rise), textcoords="offset points")
    axes.set(
        xscale="log", xlabel="Images a second on one core", ylabel="mAP, VOC 2007 train to val"
    )
    axes.margins(0.18)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.grid(alpha=0.3)
    axes.spines[["top", "right"]].set_visible(False)
    return figure


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--cache", type=Path, default=Path("build/cache/neural"))
    parser.add_argument("--output", type=Path, default=Path("build/experiments"))
    options = parser.parse_args()
    for folder in (options.cache, options.output):
        folder.mkdir(parents=True, exist_ok=True)
    points = measure(options.output, options.cache)
    for name, (rate, precision) in points.items():
        print(f"{name:24} {rate:7.1f} images / s {precision:6.1f} mAP")
    draw(points).savefig(options.output / "tradeoff.png", dpi=110)


if __name__ == "__main__":
    main()
