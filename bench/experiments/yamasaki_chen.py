"""Yamasaki and Chen (2012) on Caltech-101 or Caltech-256: Tables 1 to 3, and Figures 1 and 3."""

from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from bench.experiments.intervals import accuracy, compared
from bench.experiments.tables import Table, gain_figure
from bench.experiments.two_stage_trials import (
    CANDIDATE_COUNTS,
    RULES,
    TOP_COUNTS,
    encoders,
    trial_record,
)

PAPER_PER_CLASS = 30
N_SPLITS = 5


class Benchmark(NamedTuple):
    """What is run on a data set, and the published figures, which are ScSPM's unless named."""

    encoders: dict
    sizes: tuple
    counts: dict  # sign of the best score -> right and wrong answers
    gains: dict  # (encoder, images per class) -> accuracy before and after
    top: dict  # N -> % of images; the first follows from ``counts``
    methods: dict


BENCHMARKS = {
    "Caltech-101": Benchmark(
        encoders(1024, "ScSPM", "LLC", "VLAD"),
        sizes=(10, 20, 30),
        counts={"positive": (3183, 45), "negative": (1667, 1189)},
        gains={("ScSPM", 30): (73.4, 73.9), ("LLC", 30): (69.8, 70.3)},
        top={1: 79.7, 3: 87, 5: 89},
        methods={
            "Stage one": 73.2,
            "Modified SVM-kNN, N = 3": 69.4,
            "Cascaded classification model": 72.1,
            "Exemplar-SVM": 69.1,
            "TopN-exemplar, literal": 73.9,
        },
    ),
    "Caltech-256": Benchmark(
        encoders(4096, "ScSPM", "LLC"),
        sizes=(30, 60),
        counts={"positive": (2434, 69), "negative": (7169, 13225)},
        gains={("ScSPM", 30): (34.9, 35.7), ("LLC", 30): (35.7, 36.0), ("LLC", 60): (40.6, 41.1)},
        top={1: 41.9},
        methods={"Stage one": 34.9, "TopN-exemplar, literal": 35.7},
    ),
}


def benchmark_of(dataset):
    """Caltech-256 has 257 classes, with its clutter."""
    return "Caltech-256" if len(dataset.classes) == 257 else "Caltech-101"


def run(cache, dataset, vocabulary_images):
    """A record for each encoder, training size and split.

    The baselines and the other values of N are run for ScSPM at the paper's size.
    """
    benchmark, records = BENCHMARKS[benchmark_of(dataset)], []
    for name, encoder in benchmark.encoders.items():
        for size in benchmark.sizes:
            in_depth = (name, size) == ("ScSPM", PAPER_PER_CLASS)
            for split in range(N_SPLITS):
                trial = encoder, dataset, vocabulary_images, size, split, in_depth
                records.append(
                    {"encoder": name, "per_class": size} | cache.get(trial_record, *trial)
                )
    return {"benchmark": benchmark_of(dataset), "records": records}


def tables(results):
    benchmark, records = BENCHMARKS[results["benchmark"]], results["records"]
    deep, source = _in_depth(records), f"ScSPM, {PAPER_PER_CLASS} images per class"
    shares = ["% right", "% of images", "Published % right", "Published % of images"]
    return [
        Table(
            f"Table 1. Answers by the sign of the best score ({source}; mean of splits)",
            ["Best score", "Right", "Wrong", *shares],
            _confidence_rows(deep, benchmark.counts),
        ),
        Table(
            "Table 2. Mean class accuracy, and the second stage's paired gain (N = 3)",
            ["Encoder", "Images per class", "Stage one", *RULES.values(), "Published"],
            _gain_rows(records, benchmark.gains),
        ),
        Table(
            f"Table 3. Other refinements ({source})",
            ["Method", "Accuracy", "Paired gain", "Published"],
            _method_rows(deep, benchmark.methods),
        ),
    ]


def figures(results):
    benchmark, records = BENCHMARKS[results["benchmark"]], results["records"]
    return {
        "table-2": _gains_figure(records, benchmark.gains),
        "figure-1": _top_figure(records, benchmark.top),
        "figure-3": _candidates_figure(_in_depth(records), benchmark.gains),
    }


def _in_depth(records):
    return [record for record in records if "baselines" in record]


def _groups(records):
    groups = {}
    for record in records:
        groups.setdefault((record["encoder"], record["per_class"]), []).append(record)
    return groups


def _accuracies(group, rule=None, n_candidates=3):
    parts = [record[rule][str(n_candidates)] if rule else record["first"] for record in group]
    return np.array([part["accuracy"] for part in parts])


def _deviation(values):
    return np.std(values, ddof=1) if len(values) > 1 else 0


def _spread(values, style=".1f"):
    return f"{np.mean(values):{style}} ± {_deviation(values):{style.lstrip('+')}}"


def _confidence_rows(group, published):
    measured = {
        sign: np.mean([record["first"][sign] for record in group], axis=0) for sign in published
    }

    def shares(counts, sign):
        total = sum(counts[sign])
        return counts[sign][0] / total * 100, total / np.sum(list(counts.values())) * 100

    return [
        [sign] + [f"{x:.0f}" for x in (*own, *shares(measured, sign), *shares(published, sign))]
        for sign, own in measured.items()
    ]


def _gain_rows(records, published_gains):
    rows = []
    for (name, size), group in _groups(records).items():
        first, published = _accuracies(group), ""
        if (name, size) in published_gains:
            before, after = published_gains[name, size]
            published = f"{before} to {after} ({after - before:+.1f})"
        seconds = [_accuracies(group, rule) for rule in RULES]
        cells = [f"{second.mean():.1f} ({_spread(second - first, '+z.2f')})" for second in seconds]
        rows.append([name, str(size), _spread(first), *cells, published])
    return rows


def _method_rows(group, published):
    first = _accuracies(group)
    methods = {"Stage one": first}
    methods |= {name: [r["baselines"][name] for r in group] for name in group[0]["baselines"]}
    methods |= {f"TopN-exemplar, {rule}": _accuracies(group, rule) for rule in RULES}
    return [
        [
            name,
            _spread(values),
            "" if values is first else _spread(values - first, "+z.2f"),
            str(published.get(name, "")),
        ]
        for name, values in methods.items()
    ]


def _gains_figure(records, published_gains):
    panels = {f"Table 2: {label}": {} for label in RULES.values()}
    for (name, size), group in _groups(records).items():
        before, after = published_gains.get((name, size), (None, None))
        first = accuracy(_accuracies(group) / 100)
        for rule, panel in zip(RULES, panels.values(), strict=True):
            second = accuracy(_accuracies(group, rule) / 100)
            panel[f"{name}, {size} per class"] = compared(second, first, after, before)
    return gain_figure(panels, "Gain over stage one (points; splits resampled)")


def _top_figure(records, published):
    figure = Figure((5.5, 3.8), layout="constrained")
    axes = figure.subplots()
    for (name, size), group in _groups(records).items():
        if size == PAPER_PER_CLASS:
            rates = np.mean([record["first"]["top"] for record in group], axis=0)
            axes.plot(TOP_COUNTS, rates, "o-", markersize=4, label=name)
    axes.plot(list(published), list(published.values()), "kx", label="ScSPM, published")
    axes.set(
        xlabel="N", ylabel=f"Test images (%), at {PAPER_PER_CLASS} per class", xticks=TOP_COUNTS
    )
    axes.set_title("Figure 1: the true class is among the best N", size="medium")
    axes.grid(alpha=0.3)
    axes.legend(loc="lower right")
    return figure


def _candidates_figure(group, published_gains):
    figure = Figure((9, 3.8), layout="constrained")
    left, right = figure.subplots(1, 2)
    counts = 1, *CANDIDATE_COUNTS
    for rule, label in RULES.items():
        gains = [[0]] + [_accuracies(group, rule, n) - _accuracies(group) for n in CANDIDATE_COUNTS]
        means, deviations = list(map(np.mean, gains)), list(map(_deviation, gains))
        left.errorbar(counts, means, deviations, marker="o", capsize=3, label=label)
        times = [[r[rule][str(n)]["milliseconds"] for r in group] for n in CANDIDATE_COUNTS]
        right.semilogy(CANDIDATE_COUNTS, np.median(times, axis=1), "o-", label=label)
    left.plot(3, np.diff(published_gains["ScSPM", PAPER_PER_CLASS]), "kx", label="Published")
    left.axhline(0, color="grey", linewidth=0.8)
    left.set(ylabel="Gain over stage one (points, ± deviation)")
    right.set(ylabel="CPU time per doubtful image (ms)")
    right.set_title("Given kernel rows (published: a few seconds)", size="medium")
    left.set_title(f"Figure 3: ScSPM, {PAPER_PER_CLASS} images per class", size="medium")
    for axes in (left, right):
        axes.set(xlabel="Candidate classes, N", xticks=counts)
        axes.grid(alpha=0.3)
        axes.legend()
    return figure
