"""The whole command, on a few made-up images."""

import json

import numpy as np
import pytest
from PIL import Image

pytest.importorskip("matplotlib")

from bench.experiments import reproduce

CLASSES = ("cat", "dog", "pottedplant")


def picture(index, rng):
    """Noise around a square of the class's colour and stripes."""
    pixels = rng.integers(0, 256, (96, 96, 3), np.uint8)
    pixels[16:80, 16 : 80 : index + 2] = 255 * np.eye(3)[index]
    return Image.fromarray(pixels)


def make_voc(root, splits):
    rng = np.random.default_rng(0)
    for folder in ("Annotations", "JPEGImages", "ImageSets/Main"):
        (root / folder).mkdir(parents=True)
    box = "<bndbox><xmin>17</xmin><ymin>17</ymin><xmax>80</xmax><ymax>80</ymax></bndbox>"
    for split, count in splits.items():
        names = [f"{split}{number}" for number in range(count)]
        (root / f"ImageSets/Main/{split}.txt").write_text("\n".join(names))
        for number, name in enumerate(names):
            picture(number % 3, rng).save(root / f"JPEGImages/{name}.jpg")
            item = f"<object><name>{CLASSES[number % 3]}</name>{box}</object>"
            (root / f"Annotations/{name}.xml").write_text(f"<annotation>{item}</annotation>")
    return root


@pytest.fixture
def run(tmp_path):
    def run(*arguments):
        folders = "--cache", tmp_path / "cache", "--output", tmp_path
        reproduce.main([str(word) for word in (*arguments, *folders)])
        return json.loads((tmp_path / "results.json").read_text())["parts"]

    return run


def test_fusion_is_tabulated_drawn_and_resumed(run, tmp_path, capsys):
    arguments = "--only", "fusion", "--voc", make_voc(tmp_path / "voc", {"train": 30, "val": 15})
    first = run(*arguments)["fusion"]
    assert list(first["results"]["tables"]) == list("3456789")
    baseline = first["results"]["tables"]["3"]["SLR"]["Sum (eq. 16)"]
    assert baseline["value"] > 80
    assert baseline["published"] == 54.84
    page = (tmp_path / "index.html").read_text("utf-8")
    assert "not comparable" in page
    assert page.count("src=") == page.count('src="data:') == 4

    assert "encodings" in capsys.readouterr().err
    min((tmp_path / "cache").glob("scores-*")).unlink()
    assert run(*arguments)["fusion"]["results"] == first["results"]
    assert capsys.readouterr().err.count(" s\n") == 1


def test_a_test_split_brings_the_official_protocol(run, tmp_path):
    voc = make_voc(tmp_path / "voc", {"train": 3, "val": 3, "trainval": 30, "test": 12})
    protocol = run("--only", "footnotes", "--voc", voc)["footnotes"]["protocol"]
    assert "trainval (30 images) to test (12)" in protocol
    assert "not comparable" not in protocol


def test_a_wrong_folder_is_named_before_any_work(run, tmp_path):
    with pytest.raises(SystemExit, match="nowhere"):
        run("--voc", tmp_path / "nowhere")
    assert not (tmp_path / "cache").exists()


def test_caltech_256_is_recognised_and_needs_its_training_sizes(run, tmp_path):
    for number in range(257):
        (tmp_path / f"caltech/{number}").mkdir(parents=True)
        (tmp_path / f"caltech/{number}/a.jpg").touch()
    with pytest.raises(SystemExit, match="Caltech-256 needs more than 60 images"):
        run("--only", "two-stage", "--caltech", tmp_path / "caltech")
