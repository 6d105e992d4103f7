"""The commands as whole processes: how their time grows with the input."""

import csv
import os
import subprocess
import sys

import pytest
from PIL import Image

import pinfast
from pinfast.datasets import read_dataset

# An installed package has its byte code, so the first run may write it.
ENVIRONMENT = {**os.environ, "PYTHONDONTWRITEBYTECODE": ""}


def python(*arguments):
    command = [sys.executable, *map(str, arguments)]
    subprocess.run(command, env=ENVIRONMENT, stdout=subprocess.DEVNULL, check=True)


@pytest.fixture(scope="module")
def model_and_image(data, tmp_path_factory):
    """The default preset with all of Caltech-101's classes, whose number sets the file's size."""
    dataset = read_dataset(data / "caltech101")
    rows = [row for name in dataset.classes for row in (dataset.y == name).nonzero()[0][:2]]
    model = pinfast.Categorizer(random_state=0)
    model.fit([dataset.samples[row] for row in rows], dataset.y[rows])
    model.save(path := tmp_path_factory.mktemp("command") / "caltech.pinfast")
    return path, dataset.paths[-1]


@pytest.fixture(scope="module")
def tables(data, tmp_path_factory):
    """Tables of 204 and of 2,040 images in all classes, which the model was not trained on."""
    dataset, folder = read_dataset(data / "caltech101"), tmp_path_factory.mktemp("tables")
    by_class = [(dataset.y == name).nonzero()[0] for name in dataset.classes]
    for count in (2, 20):
        rows = [row for members in by_class for row in members[-count:]]
        with (folder / f"{count}.csv").open("w", newline="") as file:
            lines = ((dataset.paths[row], dataset.y[row]) for row in rows)
            csv.writer(file).writerows([("path", "label"), *lines])
    return folder / "2.csv", folder / "20.csv"


@pytest.mark.parametrize("command", ["train", "evaluate", "calibrate", "encode"])
def test_ten_times_the_images(race, model_and_image, tables, tmp_path, command):
    def run(table):
        model = [] if command == "train" else model_and_image[:1]
        output = [] if command == "evaluate" else ["-o", tmp_path / f"{table.stem}.npy"]
        return lambda: python("-m", "pinfast", command, *model, table, *output)

    small, large = tables
    peers = {"the same on 204": run(small)}
    race(f"pinfast {command}, 2,040 images", run(large), peers, dict.fromkeys(peers, 0.1), rounds=1)


@pytest.mark.parametrize("command", ["predict", "explain"])
def test_a_large_image(race, model_and_image, tmp_path, command):
    model, original = model_and_image

    def run(size):
        Image.open(original).resize(size).save(path := tmp_path / f"{size[0]}.jpg")
        output = ["-o", tmp_path / "why.png"] if command == "explain" else []
        return lambda: python("-m", "pinfast", command, model, path, *output)

    peers = {"the same on 64 x 64": run((64, 64))}
    race(f"pinfast {command}, 4000 x 3000", run((4000, 3000)), peers, rounds=1)
