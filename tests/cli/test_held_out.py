"""``evaluate`` and ``calibrate``."""

import csv
import shutil
from pathlib import Path

from PIL import Image

import pinfast
from pinfast.datasets import read_dataset

JSON = ("--format", "json")
SUPPORTED = ("--precision", 0.9)  # by the 36 training images, so that there is no warning


def test_evaluate_picks_a_held_out_split(run, model, photos):
    result = run("evaluate", model, photos, *SUPPORTED, *JSON)
    assert result.err == ""
    assert [result.json[key] for key in ("split", "images", "accuracy")] == ["test", 12, 1]
    assert [row["images"] for row in result.json["per_class"]] == [4, 4, 4]
    shutil.copytree(photos / "train", "data/train")
    assert run("evaluate", model, "data").failed_with("one of train with --split")


def test_csv_is_one_rectangle(run, model, photos):
    rows = list(csv.reader(run("evaluate", model, photos, "--format", "csv").out.splitlines()))
    assert {len(row) for row in rows} == {4}
    assert ["summary", "", "accuracy", "1"] in rows
    assert ["per_class", "'=flat", "images", "4"] in rows


def test_classes_that_the_model_lacks(run, model, photos):
    shutil.copytree(photos / "test/=flat", "data/zebra")
    assert run("evaluate", model, "data").failed_with("none of the classes in data ('zebra')")
    shutil.copytree(photos / "val/=flat", "data/=flat")
    result = run("evaluate", model, "data", *SUPPORTED, *JSON)
    assert (
        result.err
        == "warning: the model lacks the classes 'zebra'; their 4 image(s) are left out\n"
    )
    assert result.json["images"] == 7


def test_labels_that_python_gave_as_numbers(run, photos):
    data = read_dataset(photos)
    numbers = [data.classes.index(name) + 9 for name in data.y]
    pinfast.Categorizer.from_preset("tiny", random_state=0).fit(data.samples, numbers).save("m")
    for number, name in enumerate(data.classes, 9):
        shutil.copytree(photos / "test" / name, f"data/{number}")
    assert run("evaluate", "m", "data", *JSON).json["accuracy"] == 1


def test_several_labels(run, model, tags):
    run("train", tags, "-o", "m", "--preset", "tiny")
    assert run("evaluate", "m", tags, "--html", "r.html", *JSON).json["mean_average_precision"] == 1
    assert "average precision" in Path("r.html").read_text()
    assert run("calibrate", "m", tags, *JSON).json["calibration_images"] == 21
    assert run("evaluate", model, tags).failed_with("several labels per image")


def test_the_page_replaces_no_input(run, model, photos):
    assert run("evaluate", model, photos, "--html", model).failed_with("one of the inputs")


def test_calibrate_writes_a_copy_or_updates_the_model(run, model, photos):
    shutil.copy(model, "m")
    assert run("calibrate", "m", photos, "-o", "exact", *JSON).json["split"] == "val"
    assert Path("m").read_bytes() == model.read_bytes()
    assert pinfast.load("exact").n_calibration_images_ == 21
    run("calibrate", "m", photos)
    assert Path("m").read_bytes() == Path("exact").read_bytes()


def test_training_images_are_recognised_under_any_name(run, model, photos):
    shutil.copy(model, "m")
    assert run("calibrate", "m", photos / "train").failed_with("needs other images")
    shutil.copytree(photos / "val", "data")
    shutil.copy(photos / "train/=flat/train-0-0.png", "data/=flat/copy.png")
    assert "trained on 1 of these 22 images" in run("evaluate", "m", "data").err
    assert run("calibrate", "m", "data", *JSON).json["calibration_images"] == 21


def test_near_copies_of_training_images_are_recognised(run, model, photos):
    shutil.copytree(photos / "val", "data")
    Image.open(photos / "train/=flat/train-0-0.png").save("data/=flat/again.jpg", quality=90)
    assert "trained on 1 of these 22 images" in run("evaluate", model, "data").err
    assert run("calibrate", model, "data", "-o", "m", *JSON).json["calibration_images"] == 21


def test_a_broken_promise_comes_first(run, model, photos):
    assert run("evaluate", model, photos, *JSON).json["broken_promises"] is None
    shutil.copytree(photos / "val/=flat", "data/[red]upright")
    shutil.copytree(photos / "val/[red]upright", "data/=flat")
    options = "evaluate", model, "data", "--precision", 0.9
    assert run(*options).out.startswith("!! PROMISE BROKEN. The sets hold 0.0%")
    result = run(*options, *JSON)
    assert (result.code, result.json["broken_promises"]) == (0, ["coverage", "precision"])
    assert result.err.count("PROMISE BROKEN") == 2


def test_a_class_is_known_however_its_accent_is_stored(run, photos):
    for split, name in {"train": "caf\u00e9", "test": "cafe\u0301"}.items():
        shutil.copytree(photos / split, f"data/{split}")
        Path(f"data/{split}/=flat").rename(f"data/{split}/{name}")
    run("train", "data", "-o", "model.pinfast", "--preset", "tiny")
    result = run("evaluate", "model.pinfast", "data", *SUPPORTED, *JSON)
    assert (result.err, result.json["images"], result.json["accuracy"]) == ("", 12, 1)


def test_the_images_of_one_group_count_once(run, model, photos):
    files = sorted(photos.glob("val/*/*")) + sorted(photos.glob("test/*/*"))
    rows = [f"{file},{file.parent.name},{index % 5}" for index, file in enumerate(files)]
    Path("plots.csv").write_text("\n".join(["path,label,group", *rows]))
    found = run("evaluate", model, "plots.csv", *JSON).json
    assert (found["images"], found["independent_images"]) == (33, 5)
    assert {promise["images"] for promise in found["promises"]} == {5}
    found = run("calibrate", model, "plots.csv", "-o", "m", *JSON).json
    assert [row["accepted"] for row in found["precisions"]] == [0] * 4
    assert (found["calibration_images"], found["independent_images"]) == (33, 5)


def test_evaluate_says_why_nothing_is_accepted(run, model, photos):
    assert "at least 9 more labelled" in run("evaluate", model, photos).err
