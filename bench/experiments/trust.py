"""Whether a model's confidence is true on awkward folders.

    python -m bench.experiments.trust [SITUATION...] --preset balanced

Each situation prints one table. `docs/trust.md` describes them and holds the results.
"""

import argparse
import csv
import io
import warnings

import numpy as np
from PIL import Image, ImageEnhance
from sklearn.metrics import roc_auc_score

from bench.experiments.protocols import caltech_splits, data_folder
from bench.experiments.tables import Table
from pinfast import Categorizer
from pinfast.confidence import coverage_report
from pinfast.metrics import expected_calibration_error

FIELDS = ("steel", "blood-cells", "plankton", "coffee-leaves", "waste")


def field(name):
    paths = np.array(sorted((data_folder() / "fields" / name).glob("*/*")))
    return paths, np.array([path.parent.name for path in paths])


def split(name, seed):
    """Training paths and labels, and then test ones."""
    paths, y = field(name)
    train, test = caltech_splits(y, n_splits=seed + 1)[seed]
    return paths[train], y[train], paths[test], y[test]


def reported(model, y):
    held_out = model.out_of_fold_
    return np.mean(held_out.labels == np.asarray(y)[held_out.rows])


def delivered(model, images, y):
    """The accuracy, and the coverage and mean size of the 90% sets."""
    result = model.assess(images)
    sets = coverage_report(y, result.sets(0.1), model.classes_)
    return np.mean(result.labels == y), sets.coverage, sets.mean_size


def joined(model):
    return sum(map(len, model.copies_)) / model.n_images_


def percent(*shares):
    return [f"{100 * share:.1f}" for share in shares]


def tiles(fit, options):
    folder = data_folder() / "tiles"
    rows = list(csv.DictReader((folder / "tiles.csv").read_text().splitlines()))
    paths, y, splits, tile = (np.array([row[key] for row in rows]) for key in rows[0])
    paths, train = np.array([folder / path for path in paths]), splits == "train"
    lines = []
    for name, groups in {"found": None, "given": tile[train]}.items():
        model = fit(paths[train], y[train], groups)
        accuracy, coverage, _ = delivered(model, paths[~train], y[~train])
        count = len(set(model.out_of_fold_.groups))
        lines.append([name, str(count), *percent(reported(model, y[train]), accuracy, coverage)])
    return Table("Tiles", ["Groups", "Count", "Reported", "Delivered", "Coverage"], lines)


def resaved(image):
    image.save(file := io.BytesIO(), "JPEG", quality=60)
    return Image.open(file)


ALTERATIONS = {
    "twice": lambda image: image,
    "re-saved": resaved,
    "resized": lambda image: image.resize([round(0.7 * side) for side in image.size]),
    "brightened": lambda image: ImageEnhance.Brightness(image).enhance(1.2),
    "cropped": lambda image: image.crop(tuple(np.tile(image.size, 2) * [0.05, 0.03, 0.98, 0.95])),
}


def copies(fit, options):
    lines = []
    for name in options.fields:
        train, y, test, truth = split(name, options.seed)
        for kind in ["clean", *ALTERATIONS]:
            images, labels = list(train), y
            if kind != "clean":
                images += [ALTERATIONS[kind](Image.open(path).convert("RGB")) for path in train]
                labels = np.tile(y, 2)
            model = fit(images, labels)
            accuracy, coverage, _ = delivered(model, test, truth)
            figures = percent(joined(model), reported(model, labels), accuracy, coverage)
            lines.append([name, kind, *figures])
    return Table("Copies", ["Set", "Copy", "Joined", "Reported", "Delivered", "Coverage"], lines)


def few(fit, options):
    """Each draw takes the next field set, and some of its classes at random."""
    lines = []
    for n_classes, per_class in [(2, 3), (3, 5), (5, 8), (20, 3)]:
        figures, probabilities, truths = [], [], []
        for draw in range(options.draws):
            rng = np.random.default_rng([options.seed, draw, n_classes])
            paths, y = field("plankton" if n_classes > 5 else FIELDS[draw % len(FIELDS)])
            names = np.sort(rng.choice(np.unique(y), n_classes, replace=False))
            drawn = np.array([rng.permutation(np.flatnonzero(y == name)) for name in names])
            train, test = drawn[:, :per_class].ravel(), drawn[:, -60 // n_classes :].ravel()
            model = fit(paths[train], y[train])
            result = model.assess(paths[test])
            accuracy, surety = np.mean(result.labels == y[test]), result.probabilities.max(axis=1)
            figures.append(
                [reported(model, y[train]), accuracy, surety.mean(), result.unfamiliar.mean()]
            )
            probabilities.append(result.probabilities)
            truths.append(np.searchsorted(names, y[test]))
        error = expected_calibration_error(np.concatenate(truths), np.vstack(probabilities))
        lines.append([str(n_classes), str(per_class), *percent(*np.mean(figures, axis=0), error)])
    header = ["Classes", "Images per class", "Reported", "Delivered", "Mean probability"]
    return Table("Few images", [*header, "Unfamiliar", "Calibration error"], lines)


def rare(fit, options):
    """Five images of one class against 200 of the others, as one class or as they are."""
    lines = []
    for merged in (True, False):
        means = []
        for name in options.fields:
            (paths, y), figures = field(name), []
            rng = np.random.default_rng(options.seed)
            for chosen in rng.permutation(np.unique(y))[: max(1, options.draws // len(FIELDS))]:
                own, others = (
                    rng.permutation(np.flatnonzero(on)) for on in (y == chosen, y != chosen)
                )
                labels = np.where(y == chosen, "", "other" if merged else y)
                train = np.r_[own[:5], others[:200]]
                model = fit(paths[train], labels[train])
                results = [model.assess(paths[rows]) for rows in (own[5:45], others[200:260])]
                named = [np.mean(result.labels == "") for result in results]
                figures.append([*named, *(result.sets(0.1)[:, 0].mean() for result in results)])
            means.append(np.mean(figures, axis=0))
        for name, mean in [*zip(options.fields, means, strict=True), ("mean", np.mean(means, 0))]:
            lines.append(["one class" if merged else "their classes", name, *percent(*mean)])
    header = ["Others as", "Set", "Predicted", "Others so predicted", "Covered", "In others' sets"]
    return Table("A rare class", header, lines)


def foreign(fit, options):
    rng = np.random.default_rng(options.seed)
    frames = [np.full((200, 200, 3), level, np.uint8) for level in (0, 255)]
    frames += [rng.integers(0, 256, shape, np.uint8) for shape in [(200, 200, 3), (64, 64)]]
    lines = []
    for name in options.fields:
        train, y, test, truth = split(name, options.seed)
        model = fit(train, y)
        others = [rng.choice(field(other)[0], 50, False) for other in FIELDS if other != name]
        own, strange = model.assess(test), model.assess(np.concatenate(others))
        sets, accepted = coverage_report(truth, own.sets(0.1), model.classes_), own.accepted(0.9)
        figures = percent(
            joined(model),
            own.unfamiliar.mean(),
            strange.unfamiliar.mean(),
            np.mean(strange.probabilities.max(axis=1) > 0.9),
            model.assess(frames).unfamiliar.mean(),
            np.mean(own.labels == truth),
            sets.coverage,
            accepted.mean(),
        )
        lines.append([name, *figures, f"{sets.mean_size:.2f}"])
    header = ["Set", "Joined", "Own unfamiliar", "Foreign unfamiliar", "Foreign above 0.9"]
    header += ["Blank unfamiliar", "Accuracy", "Coverage", "Accepted at 90%", "Set size"]
    return Table("Foreign pictures", header, lines)


def unseen(fit, options):
    """Each third of the classes is left out in turn."""
    means = []
    for name in options.fields:
        train, y, test, truth = split(name, options.seed)
        names, areas = np.random.default_rng(options.seed).permutation(np.unique(y)), []
        test, truth = (part[:: max(1, len(test) // 200)] for part in (test, truth))
        for third in range(3):
            left_out = np.roll(names, -(third * len(names) // 3))[: round(len(names) / 3)]
            model = fit(train[~np.isin(y, left_out)], y[~np.isin(y, left_out)])
            areas.append(roc_auc_score(~np.isin(truth, left_out), model.assess(test).familiarity))
        means.append(np.mean(areas))
    figures = [f"{area:.3f}" for area in [*means, np.mean(means)]]
    return Table("An unseen class, AUROC", [*options.fields, "Mean"], [figures])


SITUATIONS = {run.__name__: run for run in (tiles, copies, few, rare, foreign, unseen)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("situations", nargs="*", default=list(SITUATIONS))
    parser.add_argument("--preset", default="balanced")
    parser.add_argument("--fields", nargs="+", default=FIELDS)
    parser.add_argument("--draws", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int)
    options = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)

    def fit(images, y, groups=None):
        model = Categorizer(preset=options.preset, random_state=0, n_jobs=options.jobs)
        return model.fit(list(images), y, groups=groups)

    for name in options.situations:
        print(SITUATIONS[name](fit, options).markdown(), flush=True)


if __name__ == "__main__":
    main()
