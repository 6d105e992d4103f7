"""Yamasaki and Chen (2012) on Caltech-101: Tables 1, 2(a) and 3, and Figures 1 and 3.

    python -m bench.experiments.yamasaki_chen [--per-class 10 20 30]

`run` returns plain data, `tables` turns that into titled rows, and `figures` draws it.
"""

import argparse
import json
import sys
import time
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from bench.experiments.protocols import caltech, caltech_splits
from bench.experiments.two_stage_features import ENCODERS, gram_matrix
from pinfast.classifiers import SVM, CascadedSVM, ExemplarStage, ExemplarSVM, TopNRetrainedSVM
from pinfast.folds import assign_folds
from pinfast.metrics import mean_class_accuracy

PAPER_PER_CLASS = 30
RULES = {"literal": "Literal rule", "tuned": "Tuned (default)"}
CANDIDATE_COUNTS = (2, 3, 5, 10)
TOP_COUNTS = range(1, 11)

PUBLISHED_COUNTS = {"positive": (3183, 45), "negative": (1667, 1189)}
PUBLISHED_GAINS = {"ScSPM": (73.4, 73.9), "LLC": (69.8, 70.3)}
PUBLISHED_TOP = {1: 79.7, 3: 87, 5: 89}  # ScSPM; the first follows from Table 1
PUBLISHED_METHODS = {
    "Stage one": 73.2,
    "Modified SVM-kNN, N = 3": 69.4,
    "Cascaded classification model": 72.1,
    "Exemplar-SVM": 69.1,
    "TopN-exemplar, literal": 73.9,
    "TopN-exemplar, tuned": None,
}


class Trial:
    """One split under one encoder, with the first stage that every method shares."""

    def __init__(self, gram, y, train, test, n_jobs):
        self.gram, self.rows = gram[np.ix_(train, train)], gram[np.ix_(test, train)]
        self.y, self.truth, self.n_jobs = y[train], y[test], n_jobs
        self.folds = assign_folds(self.y, random_state=0)
        self.svm = SVM(kernel="precomputed", n_jobs=n_jobs).fit(self.gram, self.y, folds=self.folds)
        self.scores = self.svm.class_scores(self.rows)

    def accuracy(self, scores):
        return 100 * mean_class_accuracy(self.truth, scores.argmax(axis=1))

    def first_stage(self):
        hits = np.argsort(-self.scores, axis=1, kind="stable") == self.truth[:, None]
        right, sure = hits[:, 0], self.scores.max(axis=1) >= 0
        return {
            "accuracy": self.accuracy(self.scores),
            "top": [100 * hits[:, :count].any(axis=1).mean() for count in TOP_COUNTS],
            "positive": [int((sure & right).sum()), int((sure & ~right).sum())],
            "negative": [int((~sure & right).sum()), int((~sure & ~right).sum())],
        }

    def second_stage(self, rule, n_candidates):
        stage = ExemplarStage(n_candidates, rule=rule, threshold=0, n_jobs=self.n_jobs)
        held_out = (self.svm.out_of_fold_scores_, self.folds) if rule == "tuned" else ()
        stage.fit(self.gram, self.y, *held_out)
        start = time.process_time()
        scores = stage.refine(self.scores, self.rows).scores
        seconds = time.process_time() - start
        return {
            "accuracy": self.accuracy(scores),
            "milliseconds": 1e3 * seconds / max(1, int(stage.doubtful(self.scores).sum())),
            "setting": f"{stage.negatives_}, {stage.pooling_}" if stage.active_ else "idle",
        }

    def baselines(self):
        shared = {"kernel": "precomputed", "n_jobs": self.n_jobs}
        models = {
            "Modified SVM-kNN, N = 3": TopNRetrainedSVM(C=self.svm.C_, **shared),
            "Cascaded classification model": CascadedSVM(C=self.svm.C_, random_state=0, **shared),
            "Exemplar-SVM": ExemplarSVM(**shared),
        }
        return {
            name: self.accuracy(model.fit(self.gram, self.y).class_scores(self.rows))
            for name, model in models.items()
        }


def run(cache, per_class=(PAPER_PER_CLASS,), n_splits=5, encoders=tuple(ENCODERS), n_jobs=None):
    """A record for each encoder, training size and split.

    The baselines and the other values of N are run for the first encoder at the largest size.
    """
    dataset, records = caltech(), []
    y = np.unique(dataset.y, return_inverse=True)[1]
    for name in encoders:
        gram = gram_matrix(ENCODERS[name], dataset, cache, n_jobs)
        for size in sorted(per_class):
            in_depth = name == encoders[0] and size == max(per_class)
            for number, split in enumerate(caltech_splits(dataset.y, size, n_splits)):
                print(f"{name}, {size} a class, split {number + 1}", file=sys.stderr)
                trial = Trial(gram, y, *split, n_jobs)
                record = {"encoder": name, "per_class": size, "first": trial.first_stage()}
                for rule in RULES:
                    counts = CANDIDATE_COUNTS if in_depth else (3,)
                    record[rule] = {str(n): trial.second_stage(rule, n) for n in counts}
                records.append(record | ({"baselines": trial.baselines()} if in_depth else {}))
    return records


def tables(records):
    """Each table as its title, header and rows of text."""
    deep = _in_depth(records)
    source = f"{deep[0]['encoder']}, {deep[0]['per_class']} images a class"
    return [
        {
            "title": f"Table 1. Answers by the sign of the best score ({source}; mean of splits)",
            "header": [
                "Best score",
                "Right",
                "Wrong",
                "% right",
                "% of images",
                "Published % right",
                "Published % of images",
            ],
            "rows": _confidence_rows(deep),
        },
        {
            "title": "Table 2(a). Mean class accuracy, and the second stage's paired gain (N = 3)",
            "header": ["Encoder", "Images a class", "Stage one", *RULES.values(), "Published"],
            "rows": _gain_rows(records),
        },
        {
            "title": f"Table 3. Other refinements ({source})",
            "header": ["Method", "Accuracy", "Paired gain", "Published"],
            "rows": _method_rows(deep),
        },
    ]


def figures(records):
    """The figures by name."""
    return {"figure-1": _top_figure(records), "figure-3": _candidates_figure(_in_depth(records))}


def markdown(table):
    rule = ["---"] + ["--:"] * (len(table["header"]) - 1)
    lines = [f"| {' | '.join(row)} |" for row in [table["header"], rule, *table["rows"]]]
    return "\n".join([f"**{table['title']}**", "", *lines, ""])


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


def _confidence_rows(group):
    measured = {
        sign: np.mean([record["first"][sign] for record in group], axis=0)
        for sign in PUBLISHED_COUNTS
    }

    def shares(counts, sign):
        total = sum(counts[sign])
        return counts[sign][0] / total * 100, total / np.sum(list(counts.values())) * 100

    return [
        [sign]
        + [f"{x:.0f}" for x in (*own, *shares(measured, sign), *shares(PUBLISHED_COUNTS, sign))]
        for sign, own in measured.items()
    ]


def _gain_rows(records):
    rows = []
    for (name, size), group in _groups(records).items():
        first, published = _accuracies(group), ""
        if name in PUBLISHED_GAINS and size == PAPER_PER_CLASS:
            before, after = PUBLISHED_GAINS[name]
            published = f"{before} to {after} ({after - before:+.1f})"
        seconds = [_accuracies(group, rule) for rule in RULES]
        cells = [f"{second.mean():.1f} ({_spread(second - first, '+z.2f')})" for second in seconds]
        rows.append([name, str(size), _spread(first), *cells, published])
    return rows


def _method_rows(group):
    first = _accuracies(group)
    methods = {"Stage one": first}
    methods |= {name: [r["baselines"][name] for r in group] for name in group[0]["baselines"]}
    methods |= {f"TopN-exemplar, {rule}": _accuracies(group, rule) for rule in RULES}
    comparable = (group[0]["encoder"], group[0]["per_class"]) == ("ScSPM", PAPER_PER_CLASS)
    return [
        [
            name,
            _spread(values),
            "" if values is first else _spread(values - first, "+z.2f"),
            str(PUBLISHED_METHODS[name] or "") if comparable else "",
        ]
        for name, values in methods.items()
    ]


def _top_figure(records):
    figure = Figure((5.5, 3.8), layout="constrained")
    axes, largest = figure.subplots(), max(record["per_class"] for record in records)
    for (name, size), group in _groups(records).items():
        if size == largest:
            rates = np.mean([record["first"]["top"] for record in group], axis=0)
            axes.plot(TOP_COUNTS, rates, "o-", markersize=4, label=name)
    label = "ScSPM, published (all 6,084 test images)"
    axes.plot(list(PUBLISHED_TOP), list(PUBLISHED_TOP.values()), "kx", label=label)
    axes.set(xlabel="N", ylabel="Test images (%)", xticks=TOP_COUNTS)
    axes.set_title(f"The true class is among the best N ({largest} images a class)", size="medium")
    axes.grid(alpha=0.3)
    axes.legend(loc="lower right")
    return figure


def _candidates_figure(group):
    figure = Figure((9, 3.8), layout="constrained")
    left, right = figure.subplots(1, 2)
    counts = 1, *CANDIDATE_COUNTS
    for rule, label in RULES.items():
        gains = [[0]] + [_accuracies(group, rule, n) - _accuracies(group) for n in CANDIDATE_COUNTS]
        means, deviations = list(map(np.mean, gains)), list(map(_deviation, gains))
        left.errorbar(counts, means, deviations, marker="o", capsize=3, label=label)
        times = [[r[rule][str(n)]["milliseconds"] for r in group] for n in CANDIDATE_COUNTS]
        right.semilogy(CANDIDATE_COUNTS, np.median(times, axis=1), "o-", label=label)
    left.plot(3, np.diff(PUBLISHED_GAINS["ScSPM"]), "kx", label="ScSPM, published")
    left.axhline(0, color="grey", linewidth=0.8)
    left.set(ylabel="Gain over stage one (points, ± deviation)")
    right.set(ylabel="CPU time per doubtful image (ms)")
    right.set_title("Given kernel rows (published: a few seconds)", size="medium")
    left.set_title(f"{group[0]['encoder']}, {group[0]['per_class']} images a class", size="medium")
    for axes in (left, right):
        axes.set(xlabel="Candidate classes, N", xticks=counts)
        axes.grid(alpha=0.3)
        axes.legend()
    return figure


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument(
        "--per-class",
        type=int,
        nargs="+",
        choices=range(2, 31),
        metavar="N",
        default=[PAPER_PER_CLASS],
        help="training images a class, from 2 to 30",
    )
    parser.add_argument("--splits", type=int, default=5)
    parser.add_argument("--encoders", nargs="+", choices=list(ENCODERS), default=list(ENCODERS))
    parser.add_argument("--cache", type=Path, default=Path("build/cache"), help="for Gram matrices")
    parser.add_argument("--output", type=Path, default=Path("build/yamasaki-chen"))
    parser.add_argument("--jobs", type=int, help="threads; by default all")
    options = parser.parse_args()
    if options.splits < 1:
        parser.error("--splits must be at least 1")

    options.output.mkdir(parents=True, exist_ok=True)
    records = run(options.cache, options.per_class, options.splits, options.encoders, options.jobs)
    (options.output / "results.json").write_text(json.dumps(records, indent=1))
    text = "\n".join(map(markdown, tables(records)))
    (options.output / "tables.md").write_text(text, encoding="utf-8")
    for name, figure in figures(records).items():
        figure.savefig(options.output / f"{name}.png", dpi=130)
    print(text)


if __name__ == "__main__":
    main()
