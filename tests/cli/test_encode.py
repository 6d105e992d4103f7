import csv
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageOps

import pinfast
from pinfast import presets
from pinfast.cli import _encode

KILLED_AT_ROW_TEN = """
import os, signal, sys
from pinfast.cli import main
from pinfast.vectors import ResumableFile
append = ResumableFile.append
ResumableFile.append = lambda file, *row: (
    os.kill(os.getpid(), signal.SIGKILL) if file.done == 10 else append(file, *row)
)
main(sys.argv[1:])
"""


def index(name):
    return list(csv.DictReader(Path(f"{name}.index.csv").read_text().splitlines()))


@pytest.fixture
def encoded(monkeypatch):
    """The samples that get encoded, in a list."""
    samples, vector = [], _encode._vector

    def counting(features, position, sample, threads):
        samples.append(sample)
        return vector(features, position, sample, threads)

    monkeypatch.setattr(_encode, "_vector", counting)
    return samples


@pytest.fixture
def interrupt(run, monkeypatch):
    """Runs the command with a Ctrl-C after five images."""

    def five(items, *_):
        yield from (next(items) for _ in range(5))
        raise KeyboardInterrupt

    def call(*arguments):
        with monkeypatch.context() as patch:
            patch.setattr(_encode, "reported", five)
            assert run(*arguments).code == 130

    return call


def test_rows_match_the_index_and_the_library(run, model, photos):
    result = run("encode", model, "absent.png", photos / "test", "-o", "v.npy")
    assert result.code == 3
    [source] = pinfast.load(model).features_.sources.values()
    expected = source.transform([row["path"] for row in index("v")])
    assert len(expected) == 12
    np.testing.assert_array_equal(np.load("v.npy", mmap_mode="r"), expected)
    assert sorted(path.name for path in Path().iterdir()) == ["v.index.csv", "v.npy"]


def test_a_data_set_brings_its_labels(run, model, photos, tags):
    run("encode", model, photos / "test", "-o", "one", "--half")
    assert np.load("one.npy").dtype == np.float16
    assert index("one")[0]["label"] == "'=flat"
    run("encode", model, tags, "--split", "val", "-o", "several")
    assert [row["label"] for row in index("several")[:7]] == ["level; straight"] * 7


def test_resumes_after_a_kill(run, model, photos, encoded):
    command = ["encode", str(model), str(photos), "-o", "v.npy"]
    killed = subprocess.run([sys.executable, "-c", KILLED_AT_ROW_TEN, *command])
    assert killed.returncode == -signal.SIGKILL
    assert not Path("v.npy").exists()
    assert "10 of 36" in run(*command).err
    assert len(encoded) == 26
    run("encode", model, photos, "-o", "whole.npy")
    assert Path("v.npy").read_bytes() == Path("whole.npy").read_bytes()
    assert index("v") == index("whole")


def test_refuses_to_resume_another_job(run, interrupt, model, photos):
    run("train", photos, "-o", "other", "--preset", "tiny", "--seed", 1)
    interrupt("encode", model, photos, "-o", "v")
    assert run("encode", "other", photos, "-o", "v").failed_with("another model")
    assert run("encode", model, photos / "val", "-o", "v").failed_with("another list")
    assert run("encode", model, photos, "-o", "v", "--half").failed_with("another precision")
    assert run("encode", "other", photos, "-o", "v", "--restart").code == 0


def test_a_preset_learns_a_vocabulary_that_serves_again(run, interrupt, photos):
    interrupt("encode", "tiny", photos / "val", "-o", "v")
    assert run("encode", "tiny", photos / "val", "-o", "v", "--seed", 1).failed_with("or seed")
    assert "5 of 21" in run("encode", "tiny", photos / "val", "-o", "v").err
    assert run("encode", "v.vocabulary.pinfast", photos / "val", "-o", "w").code == 0
    np.testing.assert_array_equal(np.load("v.npy"), np.load("w.npy"))


def test_neither_the_array_nor_its_index_replaces_an_input(run, model, tags):
    np.save("own.npy", np.ones((3, 4)))
    assert run("encode", "tiny", "own.npy", "-o", "own").failed_with("one of the inputs")
    tags.rename("v.index.csv")
    assert run("encode", model, "v.index.csv", "-o", "v").failed_with("one of the inputs")


def test_an_interrupted_second_run_leaves_the_finished_set_whole(run, interrupt, photos):
    names = ["v.npy", "v.index.csv", "v.vocabulary.pinfast"]
    run("encode", "tiny", photos / "val", "-o", "v")
    finished = [Path(name).read_bytes() for name in names]
    interrupt("encode", "tiny", photos / "train", "-o", "v")
    assert [Path(name).read_bytes() for name in names] == finished
    run("encode", "tiny", photos / "train", "-o", "v")
    assert sorted(path.name for path in Path().iterdir()) == sorted(names)
    run("encode", "v.vocabulary.pinfast", photos / "train", "-o", "w")
    np.testing.assert_array_equal(np.load("v.npy"), np.load("w.npy"))


def test_a_file_that_changed_during_the_pause_is_encoded_again(run, interrupt, model, photos):
    paths = sorted(Path(shutil.copytree(photos / "test", "mine")).rglob("*.png"))
    interrupt("encode", model, "mine", "-o", "v")
    paths[2].write_bytes(paths[-1].read_bytes())
    assert f"{paths[2].name} has changed" in run("encode", model, "mine", "-o", "v").err
    np.testing.assert_array_equal(*np.load("v.npy")[[2, -1]])


def test_a_preset_that_mirrors_does_so_here(run, photos, monkeypatch):
    tiny = presets._PRESETS["tiny"]
    monkeypatch.setitem(presets._PRESETS, "tiny", lambda: {**tiny(), "mirror": True})
    slanted = next((photos / "test").rglob("*-45-0.png"))
    ImageOps.mirror(Image.open(slanted)).save("mirrored.png")
    run("encode", "tiny", slanted, "mirrored.png", "-o", "v")
    np.testing.assert_allclose(*np.load("v.npy"), atol=1e-6)
