"""How well the working loop works: audits, chosen labels, updates and look-alikes.

    python -m bench.experiments.loop [TASK...] --preset balanced

Each task prints one table. `docs/loop.md` describes them and holds the results. The methods were
chosen on the training images of split 0, so every figure here is measured on its test images.
"""

import argparse
import tempfile
import time
import tracemalloc
import warnings

import numpy as np
from scipy import stats
from sklearn.base import clone
from sklearn.metrics import average_precision_score
from sklearn.preprocessing import normalize

from bench.experiments.protocols import caltech, caltech_splits
from bench.experiments.tables import Table
from bench.experiments.trust import FIELDS, field, percent, split
from pinfast import Categorizer, Sample, curation
from pinfast.descriptors import Precomputed
from pinfast.encoding import ImageEncoder, MeanEncoder


def with_margin(values):
    """A mean in %, with the half-width of its 95% interval over the draws."""
    half = stats.sem(values) * stats.t.ppf(0.975, len(values) - 1)
    return f"{100 * np.mean(values):+.1f} ± {100 * half:.1f}"


def by_set(options, figures):
    """One line per field set, and their mean, from figures of shape (sets, columns)."""
    named = zip([*options.fields, "mean"], [*figures, np.mean(figures, axis=0)], strict=True)
    return [[name, *percent(*own)] for name, own in named]


def flipped(y, rng, share=0.05):
    classes, indices = np.unique(y, return_inverse=True)
    wrong = rng.permutation(len(y)) < round(share * len(y))
    return classes[(indices + wrong * rng.integers(1, len(classes), len(y))) % len(classes)], wrong


def cleanlab_orders(held_out, y):
    """Its three scores, and then its default audit, which is also given the embeddings."""
    from cleanlab import Datalab, rank

    indices, probabilities = np.searchsorted(held_out.classes, y), held_out.unflagged_probabilities
    methods = ("self_confidence", "normalized_margin", "confidence_weighted_entropy")
    scores = [rank.get_label_quality_scores(indices, probabilities, method=m) for m in methods]
    lab = Datalab({"y": indices}, label_name="y", verbosity=0)
    lab.find_issues(
        pred_probs=probabilities, features=held_out.embeddings, issue_types={"label": {}}
    )
    return [np.argsort(own) for own in [*scores, lab.get_issues("label")["label_score"].to_numpy()]]


def audit(new_model, options):
    """30 images per class, with 5% of the labels flipped."""
    shares, areas, accused = [], [], []
    for name in options.fields:
        paths, truth = split(name, 0)[2:]
        kept, model = caltech_splits(truth, n_splits=1)[0][0], new_model(warm=True)
        paths, truth = list(paths[kept]), truth[kept]
        when_clean = len(curation.audit(paths, truth, model).likely_wrong)
        for draw in range(options.draws):
            y, wrong = flipped(truth, np.random.default_rng(draw))
            found = curation.audit(paths, y, model)
            peers, count = cleanlab_orders(model.out_of_fold_, y), wrong.sum()
            shares.append(
                [wrong[order[:count]].sum() / count for order in [found.suspects, *peers]]
            )
            doubts = [found.doubt, *(-order.argsort() for order in peers)]
            areas.append([average_precision_score(wrong, doubt) for doubt in doubts])
            likely = wrong[found.likely_wrong]
            accused.append([likely.sum(), len(likely), count, when_clean])
    shares, areas = (np.reshape(own, (-1, options.draws, 5)) for own in (shares, areas))
    lines = by_set(options, shares.mean(axis=1))
    lines.append(["mean, average precision", *percent(*areas.mean(axis=(0, 1)))])
    gains = [(own[..., 0] - own[..., 1]).mean(axis=0) for own in (shares, areas)]
    real, listed, flips, clean = np.sum(accused, axis=0)
    note = (
        f"Gain over self-confidence: {with_margin(gains[0])}, and {with_margin(gains[1])} in "
        f"average precision. Of `likely_wrong`, {real / max(listed, 1):.0%} are flips, and it "
        f"holds {real / flips:.0%} of them. Without flips it holds {clean // options.draws} in all."
    )
    header = ["Set", "pinfast", "Self-confidence", "Margin", "Entropy", "Datalab"]
    return Table("Flips among as many top suspects, %", header, lines, note=note)


def channel_vectors(model, paths):
    return [np.vstack(own) for own in zip(*map(model.features_.encode, paths), strict=True)]


def stand_ins(model, paths):
    """A like model and samples, in which short vectors have the dot products of the long ones."""
    short = {}
    for name, vectors in zip(model.sources_, channel_vectors(model, paths), strict=True):
        values, axes = np.linalg.eigh((vectors @ vectors.T).astype(np.float64))
        short[name] = (axes * np.sqrt(values.clip(0))).astype(np.float32)
    sources = {name: ImageEncoder(Precomputed(name), MeanEncoder(normalize=None)) for name in short}
    rows = ({name: own[row] for name, own in short.items()} for row in range(len(paths)))
    samples = [Sample(np.zeros((1, 1)), features=row) for row in rows]
    return clone(model).set_params(sources=sources, mirror=False), np.array(samples)


def by_margin(model, images, n):
    return np.argsort(np.diff(np.sort(model.assess(images).scores)[:, -2:]).ravel())[:n]


def choosing(new_model, options):
    """From 3 labels per class, in rounds of 1 or 3 more per class, out of 30 per class."""
    figures = []
    for name in options.fields:
        paths, y = field(name)
        pool, test = caltech_splits(y, n_splits=1)[0]
        model, samples = stand_ins(new_model().fit(list(paths[pool]), y[pool]), paths)
        for draw in range(options.draws):
            order, step = np.random.default_rng(draw).permutation(pool), len(set(y))
            start = np.concatenate([order[y[order] == label][:3] for label in np.unique(y)])
            rest, sets = order[~np.isin(order, start)], []
            for choose, more in [(curation.to_label, 1), (curation.to_label, 3), (by_margin, 3)]:
                known, left = start, rest
                for _ in range(9 // more):
                    model.fit(samples[known], y[known])
                    chosen = choose(model, samples[left], more * step)
                    known, left = np.r_[known, left[chosen]], np.delete(left, chosen)
                sets.append(known)
            sets += [np.r_[start, rest[: (count - 3) * step]] for count in (12, 15, 18)]
            fitted = (model.fit(samples[known], y[known]) for known in sets)
            figures.append([own.score(samples[test], y[test]) for own in fitted])
    figures = np.reshape(figures, (-1, options.draws, 6))
    gains = [with_margin((figures[..., k] - figures[..., -1]).mean(axis=0)) for k in (0, 1)]
    header = ["Set", "12 chosen in 9 rounds", "In 3 rounds", "By margin alone, in 3"]
    header += [f"{count} random" for count in (12, 15, 18)]
    lines = by_set(options, figures.mean(axis=1))
    note = "Against 18 random: {} in 9 rounds, and {} in 3.".format(*gains)
    return Table("Accuracy by labels per class, %", header, lines, note=note)


def update(new_model, options):
    """A class of 30 images joins 19 classes of 32 (plankton) or 20 classes of 30 (Caltech-101)."""
    objects, lines = caltech(), []
    sets = {
        "plankton": (*field("plankton"), 19, 32),
        "Caltech-101": (np.array(objects.paths), objects.y, 20, 30),
    }
    for name, (paths, y, n_old, per_class) in sets.items():
        figures = []
        for draw in range(max(1, options.draws // 5)):
            rng = np.random.default_rng(draw)
            classes = rng.permutation(np.unique(y))[: n_old + 1]
            new, *others = (rng.permutation(np.flatnonzero(y == label)) for label in classes)
            old = np.concatenate([rows[:per_class] for rows in others])
            both = np.r_[old, new[:30]]
            test = np.concatenate([rows[per_class:] for rows in [new, *others]])
            for model in (new_model(), new_model(warm=True).fit(list(paths[old]), y[old])):
                start = time.process_time()
                model.fit(list(paths[both]), y[both])
                figures.append([time.process_time() - start, model.score(paths[test], y[test])])
        seconds, accuracies = np.reshape(figures, (-1, 2, 2)).mean(axis=0).T
        times = [f"{value:.1f}" for value in [*seconds, seconds[0] / seconds[1]]]
        lines.append([name, *times, *percent(*accuracies)])
    header = ["Set", "Anew, CPU s", "Update, CPU s", "Ratio", "Accuracy anew", "Accuracy updated"]
    return Table("Adding a class", header, lines)


def precision_at_10(cosines, y):
    others = np.where(np.eye(len(y)), -2, cosines)
    return np.mean(y[np.argsort(-others, axis=1)[:, :10]] == y[:, None])


def look_alikes(new_model, options):
    """Each test image looks among the others. Then each third of the classes is left out."""
    figures = []
    for name in options.fields:
        train, y, test, truth = split(name, 0)
        model, classes = new_model(warm=True).fit(list(train), y), np.unique(y)
        whole = normalize(np.hstack(channel_vectors(model, test)), copy=False)
        cosines, pairs = whole @ whole.T, []
        size = max(2, round(len(classes) / 3))
        for left_out in [[], *(np.roll(classes, -k * size)[:size] for k in range(3))]:
            known, asked = ~np.isin(y, left_out), np.isin(truth, left_out) | (not len(left_out))
            embeddings = model.fit(list(train[known]), y[known]).transform(test[asked])
            both = embeddings @ embeddings.T, cosines[np.ix_(asked, asked)]
            pairs.append([precision_at_10(own, truth[asked]) for own in both])
        figures.append([*pairs[0], *np.mean(pairs[1:], axis=0)])
    header = ["Set", "Embedding", "Full vectors", "New classes: embedding", "Full vectors"]
    return Table("Precision among the 10 nearest, %", header, by_set(options, figures))


def memory(new_model, options, count=100_000):
    """Random vectors stand for the images, which a generator makes one at a time."""
    rng = np.random.default_rng(0)
    centres, y = rng.normal(size=(100, 600)), np.arange(1000) % 100

    def images(labels):
        return (centres[label] + 3 * rng.normal(size=600) for label in labels)

    model = new_model().set_params(sources=[ImageEncoder(Precomputed(), MeanEncoder())])
    width = len(model.fit(images(y), y).get_feature_names_out())
    lines = [["the embeddings themselves", f"{4e-6 * count * width:.0f}"]]
    for task, queries in [(curation.to_label, []), (curation.similar, [images(y[:10])])]:
        tracemalloc.start()
        task(model, *queries, images(row % 100 for row in range(count)), 30)
        lines.append([task.__name__, f"{1e-6 * tracemalloc.get_traced_memory()[1]:.0f}"])
        tracemalloc.stop()
    return Table(f"{count:,} images of 100 classes", ["", "Peak, MB"], lines)


TASKS = {run.__name__: run for run in (audit, choosing, update, look_alikes, memory)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", default=list(TASKS))
    parser.add_argument("--preset", default="balanced")
    parser.add_argument("--fields", nargs="+", default=FIELDS)
    parser.add_argument("--draws", type=int, default=10)
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)

    def new_model(warm=False):
        model = Categorizer(preset=options.preset, random_state=0, n_jobs=options.jobs)
        return model.set_params(warm_start=warm, cache_dir=cache if warm else None)

    for name in options.tasks:
        with tempfile.TemporaryDirectory() as cache:
            print(TASKS[name](new_model, options).markdown(), flush=True)


if __name__ == "__main__":
    main()
