from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import pinfast
from pinfast.classifiers import ExemplarStage, KernelRidge
from pinfast.datasets import read_dataset

pytest.importorskip("matplotlib")


@pytest.fixture
def photo(photos):
    return photos / "test" / "=flat" / "test-0-0.png"


def test_it_draws_the_likeliest_classes(run, model, photo, tmp_path):
    rows = run("explain", model, photo, "--top", 2, "--format", "json").json
    assert [row["picture"] for row in rows] == ["test-0-0-explained.png"] * 2
    assert rows[0]["label"] == "=flat"
    with Image.open(tmp_path / rows[0]["picture"]) as picture:
        assert picture.width > 2 * picture.height


def test_it_draws_a_chosen_class(run, model, photo, tmp_path):
    result = run("explain", model, photo, "--label", "slant\x1b[2J", "-o", "why.svg")
    assert (result.code, result.err) == (0, "")
    assert "slant\\x1b[2J" in (tmp_path / "why.svg").read_text()


def test_mistakes_get_one_line(run, model, photo):
    assert run("explain", model, photo, "-o", photo).failed_with("one of the inputs")
    assert run("explain", model, photo, "-o", "why.txt").failed_with("must end in .png")
    assert run("explain", model, photo, "--label", "cat").failed_with("no class 'cat'")
    assert run("explain", model, "missing.jpg").failed_with("missing.jpg")


def test_a_map_learned_from_gaze_needs_none_to_explain(run, photos, photo, tmp_path):
    rows = [f"{file.name},{x},24" for file in photos.glob("train/*/*") for x in (16, 22, 28)]
    (tmp_path / "gaze.csv").write_text("\n".join(["image,x,y", *rows]))
    command = "train", photos, "-o", "model", "--preset", "tiny", "--saliency", "objects"
    assert run(*command).failed_with("needs boxes, masks or gaze")
    assert run(*command, "--maps", "gaze.csv").code == 0
    unweighted, learned = pinfast.load(tmp_path / "model").features_.maps
    assert (unweighted, learned.learned_from_) == (None, "maps")
    assert run("explain", "model", photo).code == 0


def test_it_shows_the_training_image_that_won_the_second_stage(run, photos, photo, tmp_path):
    assert run("train", photos, "-o", "two", "--preset", "tiny", "--second-stage").code == 0
    assert run("explain", "two", photo, "--format", "json").json[0]["stage"] == 1  # nothing to gain

    data = read_dataset(photos)
    always = ExemplarStage(rule="literal", threshold=np.inf, cost=1e3)
    doubter = pinfast.Categorizer.from_preset(
        "tiny", classifier=KernelRidge(1e3), second_stage=always
    )
    doubter.fit(data.samples, data.y).save(tmp_path / "two")
    [row] = run("explain", "two", photo, "--top", 1, "-o", "two.svg", "--format", "json").json
    assert row["stage"] == 2
    assert Path(row["exemplar"]).parent.name == row["label"] == "=flat"
    assert "Training image that won" in (tmp_path / "two.svg").read_text()


def test_an_unfamiliar_image_is_called_so(run, model, rng):
    Image.fromarray(rng.integers(0, 256, (48, 48), np.uint8)).save("noise.png")
    result = run("explain", model, "noise.png", "-o", "why.svg")
    assert "noise.png is unfamiliar" in result.err
    assert "Picture (unfamiliar)" in Path("why.svg").read_text()
