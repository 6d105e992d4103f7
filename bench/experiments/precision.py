"""Whether the promise of precision holds, and how many answers it accepts beside MAPIE's.

    python -m bench.experiments.precision [splits] [fields] [synthetic]

`docs/confidence.md` describes the tables and holds the results.
"""

import argparse
import warnings
from functools import partial

import numpy as np
from mapie.risk_control import BinaryClassificationController
from scipy.special import expit, logit
from scipy.stats import binomtest

from bench.experiments.cache import DEFAULT_FOLDER, Cache
from bench.experiments.tables import Table
from bench.experiments.trust import FIELDS, split
from pinfast import Categorizer
from pinfast.confidence import PrecisionControl

PRECISIONS = (0.9, 0.95)
MAPIE_METHODS = ("bonferroni", "bonferroni_holm", "fixed_sequence", "split_fixed_sequence")
# MAPIE's split method learns its order of tests from this share of the labels. Its default
# of 1,000 levels for that takes half a second per draw, so the same range has fewer here.
ORDERING_SHARE, ORDERING_LEVELS = 0.3, np.logspace(-25, 0, 100)


def answers(cache, name, preset, seed):
    """Each answer's probability and whether it is right: out of fold, and then on the test images.

    Unfamiliar images, which are never accepted, are left out of the first and get 0 in the second.
    """
    train, y, test, truth = split(name, seed)
    model = Categorizer(preset=preset, random_state=0, n_jobs=cache.n_jobs).fit(list(train), y)
    held, new = model.out_of_fold_, model.assess(test)
    rows = np.unique(held.groups, return_index=True)[1]
    rows = rows[~held.unfamiliar[rows]]
    return (
        (held.probabilities.max(axis=1)[rows], (held.labels == y[held.rows])[rows]),
        (new.probabilities.max(axis=1) * ~new.unfamiliar, new.labels == truth),
    )


def own_rule(surety, right, precision):
    """Like `mapie_rule`, a function that says which new answers are accepted."""
    control = PrecisionControl().fit(surety[:, None], right[:, None])
    return lambda new: new > control.thresholds(precision)[0]


def mapie_rule(method, surety, right, precision):
    """Learn-then-Test on MAPIE's own grid, where "positive" means that the answer is right."""
    controller = BinaryClassificationController(
        lambda p: np.column_stack([1 - p, p]), "precision", precision, fwer_method=method
    )
    if method == "split_fixed_sequence":
        count = round(ORDERING_SHARE * len(surety))
        controller.learn_fixed_sequence_order(surety[:count], right[:count], ORDERING_LEVELS, True)
        surety, right = surety[count:], right[count:]
    threshold = controller.calibrate(surety, right).best_predict_param
    return lambda new: new >= (np.inf if threshold is None else threshold)


RULES = {"pinfast": own_rule} | {name: partial(mapie_rule, name) for name in MAPIE_METHODS}


def trial(rule, surety, chance, count, precision, seed):
    """The share of a population that one calibration accepts, and whether the promise is broken.

    The labels are drawn from the population, so the true precision is known exactly.
    """
    rng = np.random.default_rng([seed, count])
    rows = rng.integers(len(surety), size=count)
    accepted = RULES[rule](surety[rows], rng.random(count) < chance[rows], precision)(surety)
    return accepted.mean(), chance[accepted].sum() < precision * accepted.sum()


def compared(title, populations, counts, options):
    """For each rule: the mean share accepted, and in brackets its most frequent breaking."""
    lines = []
    for precision in options.precisions:
        for count in counts:
            cells = []
            for rule in options.rules:
                trials = [
                    [trial(rule, *own, count, precision, s) for s in range(options.draws)]
                    for own in populations
                ]
                accepted, broken = np.mean(trials, axis=1).T
                cells.append(f"{100 * accepted.mean():.1f} ({100 * broken.max():.0f})")
            lines.append([f"{precision:.0%}", f"{count:,}", *cells])
    return Table(title, ["Precision", "Labels", *options.rules], lines)


def fields(cache, options):
    populations = [cache.get(answers, name, options.preset, 0)[1] for name in FIELDS]
    return compared("Field sets", populations, (100, 300, 1000), options)


def synthetic(cache, options):
    """Calibrated models of 75%, 88% and 96%, an overconfident one, and one with 3% wrong labels."""
    spread = np.random.default_rng(0).normal(size=20_000)
    weak, fair, strong = (0.3 + 0.7 * expit(mean + 2 * spread) for mean in (1, 2.5, 4.3))
    populations = [(p, p) for p in (weak, fair, strong)]
    populations += [(expit(2 * logit(fair)), fair), (fair, 0.97 * fair)]
    return compared("Synthetic scores", populations, (1000, 10_000), options)


def splits(cache, options):
    """The defaults: thresholds from out-of-fold scores, judged on each split's test images."""
    runs = [
        cache.get(answers, name, options.preset, seed)
        for name in FIELDS
        for seed in range(options.splits)
    ]
    lines = []
    for precision in options.precisions:
        taken = [right[own_rule(*held, precision)(surety)] for held, (surety, right) in runs]
        share = np.mean([len(own) / len(new[0]) for own, (_, new) in zip(taken, runs, strict=True)])
        taken = [own for own in taken if len(own)]
        short = sum(own.mean() < precision for own in taken)
        tests = (binomtest(int(own.sum()), len(own), precision, "less") for own in taken)
        figures = [len(taken), short, sum(test.pvalue < 0.05 for test in tests)]
        right = f"{100 * np.concatenate(taken).mean():.1f}" if taken else "-"
        lines.append([f"{precision:.0%}", f"{100 * share:.1f}", right, *map(str, figures)])
    header = ["Precision", "Accepted", "Right", "Runs that accept", "Short", "Beyond chance"]
    return Table(f"Out-of-fold thresholds in {len(runs)} runs", header, lines)


EXPERIMENTS = {run.__name__: run for run in (splits, fields, synthetic)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("experiments", nargs="*", default=list(EXPERIMENTS))
    parser.add_argument("--preset", default="balanced")
    parser.add_argument("--precisions", nargs="+", type=float, default=PRECISIONS)
    parser.add_argument("--rules", nargs="+", choices=list(RULES), default=list(RULES))
    parser.add_argument("--splits", type=int, default=4)
    parser.add_argument("--draws", type=int, default=60)
    parser.add_argument("--cache", default=DEFAULT_FOLDER)
    parser.add_argument("--jobs", type=int)
    options = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)
    cache = Cache(options.cache, options.jobs)
    for name in options.experiments:
        print(EXPERIMENTS[name](cache, options).markdown(), flush=True)


if __name__ == "__main__":
    main()
