import csv
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import pinfast


def test_agrees_with_the_library(run, model, photos):
    rows = run(
        "predict", model, photos / "test", "--top", 9, "--alpha", 0.2, "--format", "json"
    ).json
    expected = pinfast.load(model).assess([row["path"] for row in rows])
    assert len(rows) == 12
    assert [row["label"] for row in rows] == [Path(row["path"]).parent.name for row in rows]
    found = [[row[f"probability{suffix}"] for suffix in ("", "_2", "_3")] for row in rows]
    np.testing.assert_allclose(found, -np.sort(-expected.probabilities))
    assert [set(row["set"]) for row in rows] == [
        set(expected.classes[s]) for s in expected.sets(0.2)
    ]
    assert [row["confidence"] for row in rows] == pytest.approx(expected.confidence)


def test_an_unfamiliar_image_shows_no_answer(run, model, rng):
    Image.fromarray(rng.integers(0, 256, (48, 48), np.uint8)).save("noise.png")
    header, row = run("predict", model, "noise.png", "--alpha", 0.1).out.splitlines()
    assert header.split() == ["path", "decision", "label", "probability", "set"]
    assert row.split() == ["noise.png", "unfamiliar", "-", "-", "-"]
    [row] = run("predict", model, "noise.png", "--alpha", 0.1, "--format", "json").json
    assert " ".join(row) == "path label probability set confidence credibility decision familiarity"
    assert (row["set"], row["decision"]) == ([], "unfamiliar")


def test_the_precision_decides(run, model, photos):
    strict = run("predict", model, photos / "test", "--format", "json")
    assert {row["decision"] for row in strict.json} == {"review"}
    assert strict.err.count("at least 9 more labelled") == 1  # 36 labels of the 45 that 95% needs
    lax = run("predict", model, photos / "test", "--precision", 0.9, "--format", "json")
    assert ({row["decision"] for row in lax.json}, lax.err) == ({"accept"}, "")
    assert run("predict", model, photos, "--precision", 95).failed_with("between 0 and 1", 2)


def test_a_model_of_format_1_says_once_what_it_cannot_do(run, photos):
    old = Path(__file__).parents[1] / "fixtures/format-1/preset-fast.pinfast"
    result = run("predict", old, photos / "test", "--format", "json")
    [line] = result.err.splitlines()
    assert "cannot judge familiarity" in line
    assert {(row["decision"], row["familiarity"]) for row in result.json} == {("review", None)}


def test_names_stay_text(run, model, photos):
    table = run("predict", model, photos / "test").out
    assert "\x1b" not in table
    assert " [red]upright " in table
    rows = csv.DictReader(
        run("predict", model, photos / "test", "--format", "csv").out.splitlines()
    )
    assert {row["label"] for row in rows} == {"'=flat", "[red]upright", r"slant\x1b[2J"}


def test_unreadable_images(run, model, photos):
    assert run("predict", model, "absent.jpg").failed_with("absent.jpg: No such file")
    result = run("predict", model, "absent.jpg", photos / "test", "--format", "json")
    assert (result.code, len(result.json)) == (3, 12)
    assert "absent.jpg" in result.err


def test_several_labels(run, tags, photos):
    run("train", tags, "-o", "m.pinfast", "--preset", "tiny")
    rows = run("predict", "m.pinfast", photos / "test/=flat", "--format", "json").json
    assert [sorted(row["labels"]) for row in rows] == [["level", "straight"]] * 4
    # 24 right answers show 90% for "straight", and the 12 for "level" do not.
    options = "--precision", 0.9, "--sort-into", "out", "--format", "json"
    rows = run("predict", "m.pinfast", photos / "test/=flat", *options).json
    assert [(row["accepted"], row["decision"]) for row in rows] == [(["straight"], "review")] * 4
    assert sorted(file.parent.name for file in Path("out").glob("*/*")) == (
        ["review"] * 4 + ["straight"] * 4
    )


def test_files_that_are_no_model(run, photos):
    image = next(photos.rglob("*.png"))
    assert run("predict", image, image).failed_with("not a pinfast model")
    pinfast.save(pinfast.classifiers.SVM(), "svm.pinfast")
    assert run("predict", "svm.pinfast", image).failed_with("holds SVM")


@pytest.mark.parametrize("alpha", ["0", "10", "nan"])
def test_alpha_is_a_rate(run, model, photos, alpha):
    assert run("predict", model, photos, "--alpha", alpha).failed_with("between 0 and 1", 2)


def test_a_model_with_a_second_look_says_which_images_got_it(run, photos):
    model = pinfast.Categorizer.from_preset("tiny", random_state=0)
    model.set_params(second_look={"again": model.sources["orh"]})
    paths = sorted((photos / "train").glob("*/*"))
    model.fit(paths, [path.parent.name for path in paths]).save("two.pinfast")
    rows = run("predict", "two.pinfast", photos / "val", "--format", "json").json
    expected = model.assess([row["path"] for row in rows]).looked_again
    assert [row["looked_again"] for row in rows] == expected.tolist()
    assert "looked" in run("predict", "two.pinfast", photos / "val").out.splitlines()[0]
