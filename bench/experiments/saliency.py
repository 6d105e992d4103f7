"""The PinView report's Table 2, our own automatic map beside it, and how well maps predict gaze.

Each row of Table 2 is the "pinview" preset with one ``saliency``, as a user would train it.
"""

import argparse
import json
from pathlib import Path

from bench.experiments import gaze
from bench.experiments.cache import DEFAULT_FOLDER, Cache
from bench.experiments.intervals import compared, mean_precision
from bench.experiments.protocols import data_folder, voc_split
from bench.experiments.tables import map_figure, map_table
from pinfast import Categorizer, saliency
from pinfast.metrics import mean_average_precision

BASELINE, ORACLE = "BSL: no weights", "IF-SBB: true boxes (oracle)"
SOURCES = {"COL": "col", "ORH": "orh", "Combined": "combined"}
# Each row's saliency, and the report's COL, ORH and combined mAP.
ROWS = {
    BASELINE: (None, (39.28, 47.62, 49.06)),
    ORACLE: (saliency.SoftBoxes(), (43.8, 54.78, 56.42)),
    "I&K": (saliency.IttiKoch(), (28.98, 33.37, 36.69)),
    "S-I&K": (saliency.IttiKoch(smoothing=0.08), (34.26, 40.67, 43.13)),
    "CGM": (saliency.CenteredGaussian(), (39.28, 48.68, 50.01)),
    "FK-PCPM": (saliency.PatchProbability(), (39.64, 49.18, 50.41)),
    "KNN": (saliency.NearestNeighbors(max_images=5000), (39.41, 46.72, 48.79)),
    "TS-SOM, one map per class": (saliency.TreeSOM(per_class=True, learn_from="labels"), None),
    "Objectness beside no weights": ([None, saliency.Objectness()], None),
}


def run(cache, training, test):
    """Table 2. The best automatic row is the one that does best on the training images' folds."""
    scores = {name: cache.get(_saliency_scores, _model(name), training, test) for name in ROWS}
    maps = {name: {} for name in ROWS}
    for column, (title, key) in enumerate(SOURCES.items()):
        estimates = {name: mean_precision(test.y, own[key]) for name, own in scores.items()}
        published = {name: row[column] if row else None for name, (_, row) in ROWS.items()}
        for name, estimate in estimates.items():
            maps[name][title] = compared(
                estimate, estimates[BASELINE], published[name], published[BASELINE]
            )
    folds = {
        name: 100 * mean_average_precision(training.y, own["training_folds"])
        for name, own in scores.items()
    }
    best = max((name for name in ROWS if name != ORACLE), key=folds.get)
    return {"maps": maps, "training_folds": folds, "best": best}


def tables(results):
    note = (
        f'The automatic map that does best on the training folds is "{results["best"]}". '
        "Combined is the model's own fusion. The report did not run the rows without its figures."
    )
    table = map_table("Table 2. Saliency maps, mAP", results["maps"], note)
    rows = [[*row, f"{results['training_folds'][row[0]]:.1f}"] for row in table.rows]
    return [table._replace(header=[*table.header, "Training folds"], rows=rows)]


def figures(results):
    return {"table-2": map_figure("Table 2", results["maps"], "Gain in mAP over BSL")}


def _model(name):
    return Categorizer.from_preset("pinview", saliency=ROWS[name][0], random_state=0)


def _saliency_scores(cache, model, training, test):
    """The test scores of each source, summed over its maps, and the model's own."""
    model.set_params(n_jobs=cache.n_jobs).fit(training.samples, training.y)
    channels = model.channel_scores(test.samples).scores
    sources = model.features_.sources
    by_source = channels.reshape(len(sources), -1, *channels.shape[1:]).sum(axis=1)
    return dict(zip(sources, by_source, strict=True)) | {
        "combined": model.fusion_.fuse(channels),
        "training_folds": model.out_of_fold_.fused,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cache", type=Path, default=DEFAULT_FOLDER)
    parser.add_argument("--output", type=Path, default=Path("build/results"))
    parser.add_argument("--jobs", type=int, help="threads; by default, all usable cores")
    options = parser.parse_args()
    cache, (training, test) = Cache(options.cache, options.jobs), voc_split()
    results = {
        "voc": run(cache, training, test),
        "gaze": gaze.run(cache, training, data_folder() / "osie"),
    }
    all_tables = tables(results["voc"]) + gaze.tables(results["gaze"])
    text = "\n".join(table.markdown() for table in all_tables)
    options.output.mkdir(parents=True, exist_ok=True)
    (options.output / "saliency.json").write_text(json.dumps(results, indent=1))
    (options.output / "saliency.md").write_text(text)
    print(text)


if __name__ == "__main__":
    main()
