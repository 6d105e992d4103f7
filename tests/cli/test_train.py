import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import pinfast
from pinfast.categorizer import Features
from pinfast.cli._options import byte_count
from pinfast.cli._settings import SALIENCY
from pinfast.model_file import fingerprint

TINY = ("-o", "m.pinfast", "--preset", "tiny", "--format", "json")


def test_reports_out_of_fold_accuracy_and_the_mislabelled_file(run, photos):
    shutil.copytree(photos / "train", "data")
    Path("data/=flat/train-0-3.png").rename("data/[red]upright/stray.png")
    result = run("train", "data", *TINY)
    assert (result.code, result.err) == (0, "")
    assert result.json["out_of_fold_accuracy"] == pytest.approx(35 / 36)
    [suspect] = result.json["mislabelled"]
    assert (suspect["path"], suspect["predicted"]) == ("data/[red]upright/stray.png", "=flat")


def test_copies_count_once_and_conflicts_are_named(run, photos):
    clean = run("train", photos, *TINY).json
    assert (clean["copies"], clean["conflicts"], clean["weak_classes"]) == (0, [], [])
    assert clean["out_of_fold_accuracy_interval"] == pytest.approx([0.9036, 1], abs=1e-4)
    assert [row["more_labels_needed"] for row in clean["precisions"]] == [None, None, 9, 194]
    shutil.copytree(photos / "train", "data")
    for file in list(Path("data").glob("*/*")):
        Image.open(file).save(file.with_suffix(".jpg"), quality=90)
    doubled = run("train", "data", *TINY).json
    assert (doubled["images"], doubled["copies"], doubled["independent_images"]) == (72, 36, 36)
    assert doubled["out_of_fold_accuracy_interval"] == clean["out_of_fold_accuracy_interval"]
    Path("data/=flat/train-0-3.jpg").rename("data/[red]upright/again.jpg")
    named = {Path(row["path"]).name for row in run("train", "data", *TINY).json["conflicts"]}
    assert named == {"train-0-3.png", "again.jpg"}


def test_a_few_images_that_cannot_be_told_apart_are_weak_and_not_accused(run, photos):
    for index, file in enumerate(sorted(photos.glob("train/=flat/*"))):
        Path("data", "abc"[index % 3]).mkdir(parents=True, exist_ok=True)
        shutil.copy(file, Path("data", "abc"[index % 3]))
    result = run("train", "data", *TINY).json
    assert result["mislabelled"] == []
    assert result["weak_classes"][0]["accuracy"] < 0.5


def test_a_class_without_a_readable_image_is_left_out(run, photos):
    shutil.copytree(photos / "train", "data")
    Path("data/broken").mkdir()
    Path("data/broken/text.jpg").write_text("no image")
    result = run("train", "data", *TINY)
    assert (result.code, result.json["classes"]) == (3, 3)
    assert "left out 'broken'" in result.err


def test_an_update_encodes_only_what_is_new_and_tells_what_changed(run, photos, monkeypatch):
    shutil.copytree(photos / "train", "data")
    Path("data/[red]upright").rename("later")
    run("train", "data", *TINY, "--cache-dir", "cache", "--class-weight", "balanced", "--seed", 5)
    run("calibrate", "m.pinfast", photos)
    Path("later").rename("data/upright")
    shutil.copy(photos / "val/=flat/val-0-0.png", "data/=flat")
    encoded, encode = [], Features.encode
    monkeypatch.setattr(Features, "encode", lambda *args: encoded.append(1) or encode(*args))

    update = "train", "data", "--from", "m.pinfast", "-o", "new", "--cache-dir", "cache"
    result = run(*update, "--format", "json")
    assert len(encoded) == 13
    assert "the calibration on 14 images no longer applies" in result.err
    assert [tuple(row.values())[1:] for row in result.json["changes"]] == [
        ("+1", 12, 13, 1, 1),
        ("none", 12, 12, 1, 1),
        ("new", None, 12, None, 1),
    ]
    old, new = pinfast.load("m.pinfast"), pinfast.load("new")
    assert fingerprint(new.features_, ["n_jobs"]) == fingerprint(old.features_, ["n_jobs"])
    assert (new.class_weight, new.random_state, new.warm_start) == ("balanced", 5, False)
    assert run(*update, "--preset", "fast").failed_with("leave out --preset", 2)
    assert run(*update, "--preset", "tiny").code == 0


def test_a_model_of_format_1_can_be_updated(run, photos):
    old = Path(__file__).parents[1] / "fixtures/format-1/preset-fast.pinfast"
    result = run("train", photos, "--from", old, "-o", "new", "--format", "json")
    assert {row["change"] for row in result.json["changes"]} == {"new", "removed"}
    before, after = (pinfast.load(path).sources_["orh"].encoder_ for path in (old, "new"))
    assert fingerprint(after, ["n_jobs"]) == fingerprint(before, ["n_jobs"])
    assert run("info", "new", "--format", "json").json["judges_familiarity"]


def test_the_same_command_writes_the_same_file(run, photos, model):
    run("train", photos, *TINY)
    assert Path("m.pinfast").read_bytes() == model.read_bytes()
    run("train", photos, *TINY, "--seed", 1)
    assert Path("m.pinfast").read_bytes() != model.read_bytes()


def test_unreadable_images_are_listed_and_the_rest_is_trained(run, photos):
    shutil.copytree(photos / "train", "data")
    Path("data/=flat/text.jpg").write_text("no image")
    whole = Path("data/=flat/train-0-0.png").read_bytes()
    Path("data/=flat/cut.png").write_bytes(whole[: len(whole) // 2])
    result = run("train", "data", *TINY)
    assert result.code == 3
    assert all(words in result.err for words in ("text.jpg", "cut.png", "2 of the 38"))
    assert pinfast.load("m.pinfast").n_images_ == result.json["images"] == 36


@pytest.mark.parametrize(
    ("output", "words"),
    [("absent/m.pinfast", "no folder absent"), (".", "name a file"), ("tags.csv", "the inputs")],
)
def test_the_output_is_checked_before_training(run, tags, monkeypatch, output, words):
    monkeypatch.setattr(pinfast.Categorizer, "fit", lambda *_, **__: pytest.fail("it trained"))
    assert run("train", tags, "-o", output).failed_with(words)


def test_a_link_to_an_image_is_an_input(run, photos):
    Path("link").symlink_to(next(photos.glob("train/*/*.png")))
    assert run("train", photos, "-o", "link").failed_with("one of the inputs")


def test_several_labels_keep_their_names(run, tags):
    assert run("train", tags, *TINY).json["out_of_fold_mean_average_precision"] == 1
    assert pinfast.load("m.pinfast").classes_.tolist() == ["leaning", "level", "straight"]


def test_options_reach_the_model(run, photos):
    options = "--class-weight", "balanced", "--memory-limit", "1kB", "--cache-dir", "cache"
    assert run("train", photos, *TINY, *options, "--split", "val", "-j", 1).json["images"] == 21
    trained = pinfast.load("m.pinfast")
    assert (trained.class_weight, trained.memory_limit) == ("balanced", 1000)
    assert (trained.n_jobs, trained.cache_dir) == (None, None)


@pytest.mark.parametrize("name", ["uniform", "center", "itti-koch", "smoothed-itti-koch"])
def test_saliency_by_name(run, photos, name):
    assert run("train", photos, *TINY, "--saliency", name).code == 0
    assert type(pinfast.load("m.pinfast").saliency).__name__ == SALIENCY[name][0]


def test_a_model_trained_with_maps_asks_for_them(run, photos, model):
    Path("maps").mkdir()
    for file in photos.rglob("*.png"):
        Image.new("L", (4, 4), 200).save(Path("maps", file.name))
    assert run("train", photos, *TINY, "--maps", "maps").code == 0
    assert run("predict", "m.pinfast", photos / "test").failed_with("needs --maps")
    assert run("evaluate", "m.pinfast", photos, "--maps", "maps").code == 0
    assert run("predict", model, photos, "--maps", "maps").failed_with("without --maps")
    both = run("train", photos, *TINY, "--maps", "maps", "--saliency", "center")
    assert both.failed_with("not both")


@pytest.mark.parametrize("shape", [(12,), (30, 12)])
def test_own_descriptors(run, rng, shape):
    for column, name in enumerate("ab"):
        Path("data", name).mkdir(parents=True)
        for index in range(10):
            np.save(f"data/{name}/{index}.npy", rng.normal(size=shape) + 6 * np.eye(12)[column])
    assert run("train", "data", "-o", "m.pinfast").code == 0
    answers = run("predict", "m.pinfast", "data/b", "--format", "json").json
    assert [answer["label"] for answer in answers] == ["b"] * 10
    np.save("data/b/wide.npy", np.ones(13))
    assert run("train", "data", "-o", "m.pinfast").failed_with("wide.npy has 13 columns")


@pytest.mark.parametrize(
    ("options", "words", "code"),
    [
        (("--preset", "quick"), "choose one of fast", 1),
        (("--split", "spare"), "no split 'spare'", 1),
        (("--saliency", "boxes"), "needs the objects' boxes", 1),
        (("--saliency", "middle"), "'center'", 2),
        (("--memory-limit", "4"), "such as 500MB", 2),
    ],
)
def test_bad_options(run, photos, options, words, code):
    assert run("train", photos, "-o", "m.pinfast", *options).failed_with(words, code)


def test_one_class_is_too_few(run, photos):
    shutil.copytree(photos / "test/=flat", "data/flat")
    assert run("train", "data", *TINY).failed_with("at least two classes")


def test_sizes():
    assert list(map(byte_count, ["4GB", "1.5 m", "2KiB"])) == [4 * 10**9, 1_500_000, 2048]
