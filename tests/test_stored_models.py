"""A file of each format must keep giving the answers that it gave when it was written."""

import json
from functools import cached_property
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from safetensors import safe_open
from sklearn.linear_model import LogisticRegression

import pinfast
from pinfast._utils.registry import STORED_NAMES
from pinfast.model_file import FORMAT_VERSION, describe
from tests.categorizer.scenes import scenes
from tests.fixtures.cases import CASES

FIXTURES = Path(__file__).parent / "fixtures"
FILES = sorted(FIXTURES.glob("format-*/*.pinfast"))
ON_EVERY_BUILD = ("Categorizer-objects", "Categorizer-cos_l1", "LLCEncoder", "preset-fast")
CLASSES_OF_FORMAT_1 = 54


def name_of(path):
    return f"{path.parent.name}/{path.stem}"


def recorded(path, kind):
    """The fixture's arrays in ``answers.npz`` or ``slots.npz``."""
    prefix = f"{path.stem}/"
    with np.load(path.with_name(f"{kind}.npz")) as arrays:
        return {key.removeprefix(prefix): arrays[key] for key in arrays if key.startswith(prefix)}


def opened(path):
    if "neural" in path.stem:
        pytest.importorskip("onnx")  # stands for the neural extra
    parts = {slot: LogisticRegression() for slot in describe(path).slots}
    for key, value in recorded(path, "slots").items():
        slot, field = key.split("/")
        setattr(parts[slot], field, value)
    return pinfast.load(path, parts)


def check_answers(model, path):
    expected, found = recorded(path, "answers"), CASES[path.stem][1](model)
    assert expected
    if path.stem.startswith("preset-neural"):  # the network's rounding depends on what runs it
        assert_allclose(found["probabilities"], expected["probabilities"], atol=0.02)
        return
    for key, value in expected.items():
        if value.dtype.kind == "f":
            assert_allclose(found[key], value, rtol=0, atol=2e-3 * np.abs(value).max(), err_msg=key)
        else:
            assert_array_equal(found[key], value, err_msg=key)


def attributes(value, where="model"):
    """The way to every attribute of the pinfast objects in ``value``, except for caches."""
    if type(value) in STORED_NAMES:
        for name, part in vars(value).items():
            is_cache = isinstance(getattr(type(value), name, None), cached_property)
            if not is_cache and name != "out_of_fold_":  # which is documented as not saved
                yield f"{where}.{name}"
                yield from attributes(part, f"{where}.{name}")
    elif isinstance(value, dict | list | tuple):
        for key, part in value.items() if isinstance(value, dict) else enumerate(value):
            yield from attributes(part, f"{where}[{key!r}]")


@pytest.mark.parametrize("path", FILES, ids=name_of)
def test_a_stored_model_answers_as_it_did_and_is_saved_again_whole(path, tmp_path):
    model = opened(path)
    parts = pinfast.save(model, tmp_path / "again")
    again = pinfast.load(tmp_path / "again", parts)
    assert set(attributes(again)) == set(attributes(model))
    check_answers(model, path)
    check_answers(again, path)


@pytest.mark.parametrize("path", [p for p in FILES if p.stem in ON_EVERY_BUILD], ids=name_of)
def test_every_build_gives_the_stored_answers(isa, path):
    check_answers(opened(path), path)


def classes_in(version):
    names = set()
    for path in FIXTURES.glob(f"format-{version}/*.pinfast"):
        with safe_open(path, "numpy") as file:
            entries = json.loads(file.metadata()["pinfast"])["entries"]
        names |= {entry["object"][0] for entry in entries if "object" in entry}
    return names


def test_the_fixtures_hold_every_class():
    assert len(classes_in(1)) == CLASSES_OF_FORMAT_1
    ours = {name for kind, name in STORED_NAMES.items() if kind.__module__.startswith("pinfast")}
    # The cache's entries are made again when they cannot be read. Only format 1 held assessments.
    missing = ours - classes_in(FORMAT_VERSION) - {"categorizer.Assessment"}
    assert {name for name in missing if not name.startswith("categorizer.Cached")} == set()


def test_the_first_model_that_was_stored_predicts_as_it_did(isa):
    model = pinfast.load(FIXTURES / "format-1.pinfast")
    expected = np.loadtxt(FIXTURES / "format-1-scores.txt")
    assert_allclose(model.decision_function(scenes(len(expected), seed=1)[0]), expected, atol=2e-3)
