import base64
import io
import re

import numpy as np
import pytest
import tifffile
from PIL import Image

import pinfast
from pinfast.images import Reading


@pytest.fixture
def cubes(tmp_path, rng):
    """Class folders of five-band, 12-bit images, whose last band has the stripes."""
    for index in range(12):
        values = rng.integers(1500, 2000, (48, 48, 5), np.uint16)
        values[..., 4] += np.uint16(2000) * (np.indices((48, 48))[index % 2] % 8 < 4)
        (folder := tmp_path / "cubes" / "ab"[index % 2]).mkdir(parents=True, exist_ok=True)
        tifffile.imwrite(folder / f"{index}.tif", values, planarconfig="contig")
    return tmp_path / "cubes"


def test_every_command_reads_as_training_did(run, cubes):
    assert "--bands" in run("train", cubes, "-o", "m", "--preset", "tiny").err
    trained = run("train", cubes, "-o", "m", "--preset", "tiny", "--bands", 4, "--format", "json")
    assert (trained.code, trained.json["white_level"]) == (0, 4095)
    assert run("info", "m", "--format", "json").json["white_level"] == 4095
    assert run("predict", "m", cubes).code == 0

    (cubes / "a/0.tif").rename(cubes / "b/0.tif")
    assert run("evaluate", "m", cubes, "--html", "page.html").code == 0
    [thumbnail] = re.findall('base64,([^"]+)', (cubes.parent / "page.html").read_text())
    with Image.open(io.BytesIO(base64.b64decode(thumbnail))) as image:
        assert np.mean(image) == pytest.approx(255 * 2750 / 4095, abs=2)


def test_a_vocabulary_stores_the_options(run, cubes):
    options = "--white-level", "-100:5000", "--bands", "4,0"
    assert run("encode", "tiny", cubes, "-o", "v.npy", *options).code == 0
    assert pinfast.load("v.vocabulary.pinfast").reading == Reading(5000, -100, (4, 0))
    again = "encode", "v.vocabulary.pinfast", cubes, "-o", "w.npy"
    assert run(*again, *options).failed_with("a model has its own")
    assert run(*again).code == 0
    np.testing.assert_array_equal(np.load("v.npy"), np.load("w.npy"))
    assert run("train", cubes, "-o", "m", "--white-level", "bright").failed_with("4095", code=2)
