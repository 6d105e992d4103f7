import numpy as np
import pytest
from PIL import Image

import pinfast
from pinfast.datasets import read_dataset
from pinfast.report import Evaluation

TRAIN = ("-o", "m", "--preset", "tiny", "--format", "json")


@pytest.fixture
def trays(photos, tmp_path):
    """A table of boxes in pictures that each show level and upright stripes side by side."""
    (tmp_path / "trays").mkdir()
    lines = ["name,kind,xmin,ymin,xmax,ymax,split"]
    for split, count in {"train": 12, "test": 4}.items():
        for i in range(count):
            files = [next(photos.rglob(f"{split}-{degrees}-{i}.png")) for degrees in (0, 90)]
            tray = np.hstack([np.asarray(Image.open(file)) for file in files])
            Image.fromarray(tray).save(tmp_path / f"trays/{split}{i}.png")
            lines += [f"{split}{i},level,0,0,48,48,{split}", f"{split}{i},up,48,0,96,48,{split}"]
    (tmp_path / "boxes.csv").write_text("\n".join(lines))
    return "boxes.csv"


def test_train_says_what_it_understood(run, tags, photos):
    assert run("train", tags, *TRAIN).summary == {
        "layout": "table with images in 'path' and labels in 'labels'",
        "images": f"36 in {photos / 'train'}, any number of labels each",
        "classes": "leaning (12), level (12), straight (24)",
        "splits": "test (12), train (36, read), val (21)",
    }


def test_crops_in_training_evaluation_and_prediction(run, trays):
    assert run("train", trays, *TRAIN).failed_with("try --crops")
    trained = run("train", trays, "--crops", "--images", "trays", *TRAIN)
    assert (trained.json["images"], trained.summary["groups"]) == (24, "12")
    evaluated = run(
        "evaluate",
        "m",
        trays,
        "--crops",
        "--precision",
        0.8,
        "--html",
        "r.html",
        "--format",
        "json",
    )
    assert (evaluated.err, evaluated.json["images"], evaluated.json["accuracy"]) == ("", 8, 1)
    rows = run("predict", "m", trays, "--crops", "--split", "test", "--format", "json").json
    assert [row["label"] for row in rows] == ["level", "up"] * 4
    assert rows[1]["path"] == "trays/test0.png [48, 0, 96, 48]"


def test_options_pick_the_columns(run, photos, tmp_path):
    files = sorted((photos / "train").rglob("*.png"))
    rows = [f"{file.stem},{file.stem.split('-')[1]},{i % 6},x" for i, file in enumerate(files)]
    (tmp_path / "t.csv").write_text("\n".join(["code,angle,tray,remark", *rows]))
    found = ("t.csv", "--images", photos, "--path-column", "code")
    assert run("train", *found, *TRAIN).failed_with("--label-column")
    trained = run("train", *found, "--label-column", "angle", "--group-column", "tray", *TRAIN)
    assert (trained.json["classes"], trained.summary["groups"]) == (3, "6")
    assert len(run("predict", "m", *found, "--format", "json").json) == 36


def test_class_names_travel_with_the_samples(tags, tmp_path):
    train, test = read_dataset(tags), read_dataset(tags, "test")
    model = pinfast.Categorizer.from_preset("tiny", n_jobs=1).fit(train.samples, train.y)
    assert model.classes_.tolist() == ["leaning", "level", "straight"]

    rows = [f"{path},{y[2]:g},{y[0]:g}" for path, y in zip(test.paths, test.y, strict=True)]
    (tmp_path / "fewer.csv").write_text("\n".join(["path,straight,leaning", *rows]))
    fewer = read_dataset(tmp_path / "fewer.csv")
    with pytest.warns(UserWarning, match="1 of 3 classes have no positives"):
        assert model.score(fewer.samples, fewer.y) == pytest.approx(1)
    truth = Evaluation(model.assess(fewer.samples), fewer.y, fewer.samples).truth
    np.testing.assert_array_equal(truth.indicator, test.y * [1, np.nan, 1])
    assert model.calibrate(fewer.samples, fewer.y).n_calibration_images_ == 12
