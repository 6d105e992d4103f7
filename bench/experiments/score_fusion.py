"""The PinView report's Tables 3 to 9 and Figure 8: ways to combine the scores of COL and ORH.

Every rule is fitted, tuned and calibrated on out-of-fold scores of the training images.
"""

import copy

import numpy as np
from matplotlib.figure import Figure

from bench.experiments import voc_scores
from bench.experiments.intervals import compared, mean_precision
from bench.experiments.tables import Table, gain, gain_figure, published, with_interval
from pinfast import fusion
from pinfast.classifiers import SVM, SparseKFDA, SparseLogisticRegression
from pinfast.confidence import DensityConfidence, InductiveConformal, select_by_nonconformity
from pinfast.metrics import average_precision, mean_average_precision

CLASSIFIERS = {
    "SLR": SparseLogisticRegression(kernel="precomputed"),
    "SVM": SVM(kernel="precomputed"),
    "KFDA": SparseKFDA(penalty="jeffreys", kernel="precomputed"),
}
SUM = "Sum (eq. 16)"
RULES = {
    SUM: fusion.WeightedSum,
    "Product (eq. 19)": fusion.Product,
    "SVM fusion": fusion.SVMFusion,
    "Direct AP": fusion.AveragePrecisionFusion,
    "TunedFusion (our default)": fusion.TunedFusion,
}
# Each method and the settings to choose from. A quantile gives the radius, among pair distances.
DENSITIES = {
    "KNN": ("knn", [{"k": k} for k in (1, 3, 10, 30, 100)]),
    "Sphere": ("sphere", [{"quantile": share} for share in (0.05, 0.25, 0.5, 0.75, 0.95)]),
    "SphereS": ("sphere_s", [{}]),
    "Rank": ("rank", [{"k": k} for k in (1, 3, 10, 30, 100)]),
    "Parzen": ("parzen", [{}]),
    "ExpParzen": ("exp_parzen", [{"beta": beta} for beta in (1, 2, 5, 10, 20, 50)]),
}
DENSITY_RULES = {"4": fusion.ConfidenceWeightedSum, "5": fusion.ConfidenceWeightedMean}
WEIGHTINGS = {"7": "p_value", "8": "credibility", "9": "confidence"}
SELECTION_COSTS = [2.0**power for power in range(-5, 16, 2)]
CURVE_CLASS = "pottedplant"

# By table, in the order of its rows. The text's baseline of 54.48 is a misprint of Table 3's.
PUBLISHED = {
    "3": (45.12, 52.91, 54.84, 54.21, 55.11, 55.68, None),
    "4": (55.26, 49.23, 51.93, 54.84, 54.70, 55.46),
    "5": (55.02, 53.02, 54.59, 54.86, 54.79, 55.36),
    "6": (45.42, 52.82, 55.55),
    "7": (48.67, 22.97, 46.71, 50.42, 47.50, 50.59),
    "8": (54.82, 50.30, 54.84, 54.78, 53.78, 54.77),
    "9": (54.93, 50.60, 47.00, 48.13, 46.52, 50.09),
}
PUBLISHED_BASELINE = PUBLISHED["3"][2]
TITLES = {
    "3": "Kernel SLR: each source, fixed rules and learned rules",
    "4": "Sum weighted by density (eq. 17)",
    "5": "Mean weighted by density (eq. 18)",
    "6": "Sparse kernel Fisher discriminant with the Jeffreys prior",
    "7": "Sum weighted by the class's own p-value (eq. 22)",
    "8": "Sum weighted by the largest p-value (eq. 23)",
    "9": "Sum weighted by 1 - the other classes' largest p-value (eq. 24)",
}


class Stack:
    """One classifier's scores, as sources x images x classes."""

    def __init__(self, cache, classifier, sources):
        each = [voc_scores.scores(cache, classifier, source) for source in sources]
        self.held_out, self.test = map(np.array, zip(*each, strict=True))
        self.training_y, self.test_y = sources[0].training.y, sources[0].test.y

    def fitted(self, rule):
        return rule.fit(self.held_out, self.training_y)

    def precision(self, rule, confidences=None):
        return mean_precision(self.test_y, self.fitted(rule).fuse(self.test, confidences))

    def centred(self):
        """With each class's mean score moved to 0, which leaves the ranking of a plain sum."""
        moved, means = copy.copy(self), self.held_out.mean(axis=1, keepdims=True)
        moved.held_out, moved.test = self.held_out - means, self.test - means
        return moved

    def alone(self):
        estimates = [mean_precision(self.test_y, scores) for scores in self.test]
        return dict(zip(voc_scores.ENCODERS, estimates, strict=True))

    def p_values(self, reference):
        """Of presence and of absence, each shaped like ``test``."""
        both = []
        for held_out, test in zip(self.held_out, self.test, strict=True):
            conformal = InductiveConformal("margin", reference).fit(held_out, self.training_y)
            both.append([conformal.p_values(test), conformal.absence_p_values(test)])
        return np.swapaxes(both, 0, 1)


def run(cache, training, test):
    """Table -> classifier -> row -> figure, with the densities' settings and Figure 8's curves."""
    sources = [voc_scores.Source(own, training, test) for own in voc_scores.ENCODERS.values()]
    stacks = {name: Stack(cache, classifier, sources) for name, classifier in CLASSIFIERS.items()}
    sums = {name: stack.precision(fusion.WeightedSum()) for name, stack in stacks.items()}
    results, settings = {number: {} for number in PUBLISHED}, {}

    def add(number, classifier, estimates, baseline):
        """A table's first classifier is the report's."""
        figures = [None] * len(estimates) if results[number] else PUBLISHED[number]
        results[number][classifier] = {
            name: compared(estimate, sums[baseline], figure, PUBLISHED_BASELINE)
            for (name, estimate), figure in zip(estimates.items(), figures, strict=True)
        }

    for classifier in ("SLR", "SVM"):
        stack = stacks[classifier]
        fused = {name: stack.precision(rule()) for name, rule in RULES.items()}
        add("3", classifier, stack.alone() | fused, classifier)
        for number, rule in DENSITY_RULES.items():
            tuned = {name: _tuned(cache, stack, sources, rule, name) for name in DENSITIES}
            add(number, classifier, {name: pair[0] for name, pair in tuned.items()}, classifier)
            settings[f"{number}, {classifier}"] = {name: pair[1] for name, pair in tuned.items()}
    add("6", "KFDA", stacks["KFDA"].alone() | {SUM: sums["KFDA"]}, "SLR")
    p_values = _conformal_p_values(cache, stacks, sources)
    for number, weighting in WEIGHTINGS.items():
        rule = fusion.ConformalWeightedSum(weighting, precomputed=True)
        for kind, stack in {"SLR": stacks["SLR"], "centred SLR": stacks["SLR"].centred()}.items():
            estimates = {name: stack.precision(rule, own) for name, own in p_values.items()}
            add(number, kind, estimates, "SLR")
    curves = _curves(stacks["SLR"], training.classes.index(CURVE_CLASS))
    return {"tables": results, "settings": settings, "curves": curves}


def tables(results):
    return [_table(number, results) for number in results["tables"]]


def figures(results):
    def panels(titles):
        return {title: results["tables"][number]["SLR"] for number, title in titles.items()}

    label = "Gain over the sum (mAP)"
    rules = {name: results["tables"]["3"]["SLR"][name] for name in RULES}
    return {
        "table-3": gain_figure({"Table 3: fusion rules": rules}, label),
        "tables-4-5": gain_figure(panels({"4": "Table 4: eq. 17", "5": "Table 5: eq. 18"}), label),
        "tables-7-9": gain_figure(
            panels({"7": "Table 7: eq. 22", "8": "Table 8: eq. 23", "9": "Table 9: eq. 24"}), label
        ),
        "figure-8": _curve_figure(results["curves"]),
    }


def _tuned(cache, stack, sources, rule, name):
    """The estimate under the density's setting that is best out of fold, and that setting."""
    method, settings = DENSITIES[name]
    by_source = [cache.get(_densities, source, method, settings) for source in sources]
    training, test = (np.stack(part, axis=1) for part in zip(*by_source, strict=True))
    fused = [stack.fitted(rule()).fuse(stack.held_out, confidences) for confidences in training]
    best = np.argmax([mean_average_precision(stack.training_y, scores) for scores in fused])
    return stack.precision(rule(), test[best]), settings[best]


def _densities(cache, source, method, settings):
    """Settings x images, for the training images (each left out) and for the test images."""
    training, test = (2 - 2 * kernel for kernel in voc_scores.kernels(cache, source))
    both = []
    for setting in map(dict, settings):
        if "quantile" in setting:
            pairs = training[np.triu_indices(len(training), 1)]
            setting["radius"] = float(np.quantile(pairs, setting.pop("quantile")))
        density = DensityConfidence(method, metric="precomputed", n_jobs=cache.n_jobs, **setting)
        both.append((density.fit(training).training_confidence_, density.score_samples(test)))
    return [np.array(part) for part in zip(*both, strict=True)]


def _conformal_p_values(cache, stacks, sources):
    def selected(models):
        return select_by_nonconformity(*np.stack([own.p_values("pooled") for own in models], 1))

    svms = [Stack(cache, SVM(cost, kernel="precomputed"), sources) for cost in SELECTION_COSTS]
    return {
        "ICM+SLR": stacks["SLR"].p_values("class")[0],
        "ICM+KFDA": stacks["KFDA"].p_values("class")[0],
        "svm-ms": selected(svms),
        "svm-cp": stacks["SVM"].p_values("pooled")[0],
        "smlr-ms": selected([stacks["SLR"]]),
        "smlr-cp": stacks["SLR"].p_values("pooled")[0],
    }


def _curves(stack, column):
    """One class's AP against the share of ORH, and the share that direct optimisation takes."""
    shares = np.linspace(0, 1, 501)

    def curve(y, scores):
        mixtures = (np.dot([1 - share, share], scores[:, :, column]) for share in shares)
        return [100 * average_precision(y[:, column], own, "non-interpolated") for own in mixtures]

    weights = stack.fitted(fusion.AveragePrecisionFusion()).weights_[:, column]
    return {
        "shares": shares.tolist(),
        "training": curve(stack.training_y, stack.held_out),
        "test": curve(stack.test_y, stack.test),
        "chosen": float(weights[1] / weights.sum()),
    }


def _table(number, results):
    (classifier, own), *others = results["tables"][number].items()
    header = ["Method", "mAP", "Gain over SLR's sum", "Published"]
    rows = [[name, with_interval(row), gain(row), published(row)] for name, row in own.items()]
    for name, other in others:
        header += [f"On {name} scores", "Gain over their sum"]
        for row in rows:
            row += [f"{other[row[0]]['value']:.1f}", gain(other[row[0]])]
    settings = results["settings"].get(f"{number}, {classifier}", {})
    chosen = [f"{name} {key} = {own[key]}" for name, own in settings.items() for key in own]
    note = f"Chosen out of fold for SLR: {', '.join(chosen)}." if chosen else ""
    if number in WEIGHTINGS:
        note = "Every row weights SLR's scores. Centring subtracts each class's mean score first."
    return Table(f"Table {number}. {TITLES[number]}", header, rows, note)


def _curve_figure(curves):
    figure = Figure((9, 3.6), layout="constrained")
    axes = figure.subplots()
    axes.plot(curves["shares"], curves["training"], label="Training images, out of fold")
    axes.plot(curves["shares"], curves["test"], label="Test images")
    axes.axvline(curves["chosen"], color="grey", linestyle="--", label="Chosen by direct AP")
    axes.set(xlabel="Weight of ORH (COL has the rest)", ylabel="Non-interpolated AP (%)")
    axes.set_title('Figure 8: "potted plant" against the fusion weight', size="medium")
    axes.grid(alpha=0.3)
    figure.legend(loc="outside lower center", ncols=3, frameon=False)
    return figure
