"""The start-up of the command, as whole processes."""

import os
import subprocess
import sys
import time

import pytest

import pinfast
from pinfast.datasets import read_dataset

# An installed package has its byte code, so the first run may write it.
ENVIRONMENT = {**os.environ, "PYTHONDONTWRITEBYTECODE": ""}
ALLOWANCE = "import sklearn.svm + 0.3 s"


def python(*arguments):
    command = [sys.executable, *map(str, arguments)]
    subprocess.run(command, env=ENVIRONMENT, stdout=subprocess.DEVNULL, check=True)


def allowance():
    python("-c", "import sklearn.svm")
    time.sleep(0.3)


@pytest.fixture(scope="module")
def model_and_image(data, tmp_path_factory):
    """The default preset with all of Caltech-101's classes, whose number sets the file's size."""
    dataset = read_dataset(data / "caltech101")
    rows = [row for name in dataset.classes for row in (dataset.y == name).nonzero()[0][:2]]
    model = pinfast.Categorizer(random_state=0)
    model.fit([dataset.samples[row] for row in rows], dataset.y[rows])
    model.save(path := tmp_path_factory.mktemp("command") / "caltech.pinfast")
    return path, dataset.paths[-1]


def test_help(race):
    race(
        "pinfast --help",
        lambda: python("-m", "pinfast", "--help"),
        {ALLOWANCE: allowance},
        {ALLOWANCE: 4},
        rounds=3,
    )


def test_predict(race, model_and_image):
    race(
        "pinfast predict, one image, 102 classes",
        lambda: python("-m", "pinfast", "predict", *model_and_image),
        {ALLOWANCE: allowance},
        {ALLOWANCE: 1},
    )
