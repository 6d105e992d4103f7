"""Run the experiments of both papers, and write results.json, tables.md and index.html.

    python -m bench.experiments.reproduce

Finished steps are kept in the cache, so an interrupted run resumes.
"""

import argparse
import json
import sys
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

from bench.experiments import cats_dogs, footnotes, saliency, score_fusion, yamasaki_chen
from bench.experiments.cache import DEFAULT_FOLDER, Cache
from bench.experiments.page import Section, html_page
from bench.experiments.protocols import caltech, data_folder, voc_split
from pinfast._utils.threads import thread_count
from pinfast.datasets import list_splits

TITLE = "pinfast beside the published figures"
INTRODUCTION = (
    "The PinView report (de Campos et al., D6.2.1, 2009), and Yamasaki and Chen (2012). Figures "
    "are in %. Ranges are 95% bootstrap intervals over the test images, and gains are paired; a "
    "blank gain marks the baseline or a method that came to the same ranking. "
    "The parts on this page took {minutes:.0f} CPU minutes."
)
_WHOLE_CALTECH = {"Caltech-101": 9144, "Caltech-256": 30607}


class Part(NamedTuple):
    """``module`` has ``run(cache, *data)``, whose result goes to ``tables`` and ``figures``."""

    title: str
    module: ModuleType
    read: Callable  # options -> (data, a sentence on the protocol)


def voc(options):
    """trainval to test if the folder has a test split, and otherwise train to val."""
    folder = options.voc or data_folder() / "voc2007"
    official = "test" in list_splits(folder)
    training, test = voc_split(folder, "trainval", "test") if official else voc_split(folder)
    protocol = (
        f"VOC, {training.split} ({len(training):,} images) to {test.split} ({len(test):,}), "
        "11-point mAP. Everything is tuned on folds of the training images. "
    )
    if official:
        return (training, test), protocol + "On VOC 2007 this is the official protocol."
    caveat = "These figures are not comparable with published test mAP: compare the gains."
    return (training, test), protocol + caveat


def voc_pets(options):
    protocol = "The report's protocol on other images, with boxes for gaze: compare the gains."
    return voc(options)[0], protocol


def caltech_with_vocabulary(options):
    dataset = caltech(options.caltech)
    name = yamasaki_chen.benchmark_of(dataset)
    needed = max(yamasaki_chen.BENCHMARKS[name].sizes)
    if min(Counter(dataset.y).values()) <= needed:
        raise ValueError(f"the protocol of {name} needs more than {needed} images of every class")
    protocol = (
        f"{name}, {len(dataset):,} images. Each of {yamasaki_chen.N_SPLITS} random splits tests on "
        "all that it does not train on; ± is the deviation over splits. Vocabularies are learned "
        "on VOC's training images. "
    )
    if len(dataset) < _WHOLE_CALTECH[name]:
        protocol += "This is a part of the data set, so shares of images are not comparable."
    return (dataset, voc(options)[0][0]), protocol.strip()


PARTS = {
    "cats-dogs": Part("Cats and dogs", cats_dogs, voc_pets),
    "saliency": Part("Saliency", saliency, voc),
    "fusion": Part("Fusion", score_fusion, voc),
    "footnotes": Part("Footnotes", footnotes, voc),
    "two-stage": Part("Yamasaki and Chen", yamasaki_chen, caltech_with_vocabulary),
}


def reproduce(inputs, cache, output):
    """The files are written again after each part. ``inputs`` holds what each part has read."""
    records, sections = {}, {}
    for name, (data, protocol) in inputs.items():
        title, module, _ = PARTS[name]
        print(title, file=sys.stderr)
        results, seconds = cache.measure(name, module.run, *data)
        own = sum(seconds.values())
        records[name] = {"protocol": protocol, "cpu_seconds": own, "results": results}
        sections[name] = Section(title, protocol, module.tables(results), module.figures(results))
        _write(output, records, sections, sum(cache.seconds.values()))


def _write(output, records, sections, seconds):
    """``seconds`` counts a step once even if several parts use it."""
    introduction = INTRODUCTION.format(minutes=seconds / 60)
    markdown = [
        "\n".join([f"## {own.title}\n\n{own.protocol}\n", *(t.markdown() for t in own.tables)])
        for own in sections.values()
    ]
    summary = {"cpu_seconds": seconds, "parts": records}
    texts = {
        "results.json": json.dumps(summary, indent=1, allow_nan=False),
        "tables.md": "\n".join(markdown),
        "index.html": html_page(TITLE, introduction, sections),
    }
    for name, text in texts.items():
        (output / name).write_text(text, encoding="utf-8")


def _parser():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--only", nargs="+", choices=list(PARTS), default=list(PARTS))
    parser.add_argument("--voc", type=Path, help="by default $PINFAST_DATA/voc2007")
    parser.add_argument(
        "--caltech", type=Path, help="Caltech-101 or 256; by default $PINFAST_DATA/caltech101"
    )
    parser.add_argument("--cache", type=Path, default=DEFAULT_FOLDER)
    parser.add_argument("--output", type=Path, default=Path("build/reproduce"))
    parser.add_argument("--jobs", type=int, help="threads; by default all usable cores")
    return parser


def main(arguments=None):
    options = _parser().parse_args(arguments)
    try:  # before any work, so that a wrong folder does not end a long run
        inputs = {name: PARTS[name].read(options) for name in options.only}
        options.output.mkdir(parents=True, exist_ok=True)
        cache = Cache(options.cache, thread_count(options.jobs))
    except (OSError, ValueError) as error:
        sys.exit(str(error))
    try:
        reproduce(inputs, cache, options.output)
    except KeyboardInterrupt:
        sys.exit("interrupted; run the same command to resume")
    print(f"Open {options.output / 'index.html'}")


if __name__ == "__main__":
    main()
