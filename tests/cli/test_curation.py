import csv
import shutil
from pathlib import Path

import numpy as np
import pytest
from bs4 import BeautifulSoup
from numpy.testing import assert_allclose
from PIL import Image

import pinfast

FLAT, UPRIGHT = "=flat", "[red]upright"


@pytest.fixture
def untidy(photos, tmp_path):
    """A wrong label, a copy in another split, a conflict and a blank frame."""
    root = Path(shutil.copytree(photos, tmp_path / "untidy"))
    (root / "train" / FLAT / "train-0-0.png").rename(root / "train" / UPRIGHT / "<b>wrong.png")
    shutil.copy(root / "train" / FLAT / "train-0-1.png", root / "test" / FLAT / "leak.png")
    shutil.copy(root / "val" / UPRIGHT / "val-90-1.png", root / "val" / FLAT / "conflict.png")
    Image.new("L", (48, 48)).save(root / "train" / FLAT / "blank.png")
    return root


def names(rows):
    return {Path(row["path"]).name for row in rows}


def page(path):
    return BeautifulSoup(Path(path).read_text(), "html.parser")


def test_an_audit_covers_all_splits(run, untidy):
    found = run("audit", untidy, "--preset", "tiny", "--format", "json", "--html", "a.html").json
    assert found["images"] == 72
    assert names(found["suspects"][:2]) == {"<b>wrong.png", "conflict.png"}
    assert {row["likelier"] for row in found["suspects"][:2]} == {FLAT, UPRIGHT}
    assert names(found["across_splits"]) == {"train-0-1.png", "leak.png"}
    assert names(found["conflicts"]) == {"val-90-1.png", "conflict.png"}
    assert len(found["copies"]) == 4
    assert names(found["outliers"][:1]) == {"blank.png"}
    shown = page("a.html")
    assert len(shown("img")) == sum(len(rows) for rows in found.values() if isinstance(rows, list))
    assert "<b>wrong.png" in shown.text
    assert not shown("b")


def test_an_audit_as_csv_has_one_row_per_image(run, untidy):
    result = run("audit", untidy, "--preset", "tiny", "--split", "train", "--format", "csv")
    first, *rest = csv.DictReader(result.out.splitlines())
    assert (first["label"], first["likelier"], first["suspect"]) == (UPRIGHT, f"'{FLAT}", "True")
    assert names([first]) == {"<b>wrong.png"}
    assert "blank.png" in names(row for row in rest if row["outlier"] == "True")
    assert len(names(rest)) == len(rest)


def test_a_clean_folder_has_only_figures(run, photos, tags):
    for data in (photos, tags):
        result = run("audit", data, "--preset", "tiny")
        assert (result.code, result.err) == (0, "")
        assert "likely wrong        0" in result.out
        assert "Suspect labels" not in result.out


def test_suggest_passes_over_training_images(run, model, photos):
    rows = run("suggest", model, photos, "-n", 6, "--format", "json", "--html", "s.html").json
    assert len(names(rows)) == len(page("s.html")("img")) == 6
    assert not any(name.startswith("train") for name in names(rows))
    assert rows[0]["guess"] != rows[0]["runner_up"]
    assert run("suggest", model, photos / "train").failed_with("trained on all these images")


def test_suggestions_are_copied_under_their_guesses(run, model, photos):
    Image.new("L", (48, 48)).save("blank.png")
    run("suggest", model, photos / "test" / UPRIGHT, "blank.png", "--sort-into", "batch")
    folders = sorted(path.parent.name for path in Path("batch").glob("*/*"))
    assert folders == [UPRIGHT] * 4 + ["unfamiliar"]


def test_similar_lists_the_nearest(run, model, photos):
    image = photos / "test" / FLAT / "test-0-0.png"
    rows = run(
        "similar", model, image, photos, "-n", 5, "--format", "json", "--html", "s.html"
    ).json
    assert rows[0] == {"path": str(image), "similarity": pytest.approx(1)}
    assert [Path(row["path"]).parent.name for row in rows] == [FLAT] * 5
    assert len(page("s.html")("img")) == 6
    assert run("similar", model, "absent.png", photos).failed_with("absent.png")
    assert run("similar", model, image, photos, "--html", image).failed_with("one of the inputs")


def test_encode_writes_embeddings(run, model, photos):
    paths = sorted(photos.glob("test/*/*"))
    Path("broken.png").write_text("no image")
    assert (
        run("encode", model, paths[0], "broken.png", *paths[1:], "-o", "e", "--embedding").code == 3
    )
    assert_allclose(np.load("e.npy"), pinfast.load(model).transform(paths), atol=1e-5)
    assert run("encode", "tiny", photos, "-o", "e", "--embedding").failed_with("trained model")
