import datetime
import json
import os
import pickle
import signal
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from safetensors import safe_open
from safetensors.numpy import save_file
from sklearn.base import BaseEstimator
from sklearn.linear_model import Ridge

from pinfast._utils.registry import CLASSES, saveable
from pinfast.model_file import (
    FORMAT_VERSION,
    MAX_MODEL_BYTES,
    ModelFileError,
    _container,
    describe,
    load,
    save,
)


@saveable("tests.Model", "classes_", "width_")
class Model(BaseEstimator):
    def __init__(self, value=None):
        self.value = value

    def _check_state(self):
        if getattr(self, "width_", 0) < 0:
            raise ValueError("width_ is negative")


@saveable("tests.Frozen", content="value")
@dataclass(frozen=True)
class Frozen:
    value: object


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.pinfast"


@pytest.fixture
def saved(path):
    model = Model({"inner": Frozen(np.eye(3)), 2: (np.float32(1), np.random.RandomState(0))})
    model.classes_ = np.array(["cat", "dog"])
    model.width_ = 3
    save(model, path)
    return path


def round_trip(value, path):
    assert save(Model(value), path) == {}
    return load(path).value


def forge(path, change):
    """Edits the metadata as someone would who also repairs the checksum."""
    with safe_open(path, "numpy") as file:
        names = file.keys()
        tensors = {name: file.get_tensor(name) for name in names}
        text = change(file.metadata()["pinfast"])
    tensors["checksums"][0] = _container._text_checksum(text)
    forged = path.with_name("forged.pinfast")
    save_file(tensors, forged, {"pinfast": text})
    return forged


plain = st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.binary()
hashable = st.recursive(plain, lambda inner: st.tuples(inner, inner), max_leaves=4)
nested = st.recursive(hashable, lambda inner: st.lists(inner) | st.dictionaries(hashable, inner))


@given(nested)
def test_plain_values_come_back(path, value):
    assert repr(round_trip(value, path)) == repr(value)


@pytest.mark.parametrize(
    "value",
    [
        [np.float16(0.1), np.float32("nan"), np.float64("-inf"), np.uint64(2**64 - 1), np.True_],
        [Path("a/é"), datetime.date(2020, 1, 2), {1}, frozenset([2]), "\udc80"],
        [np.float32, np.dtype("int16")],
        [Frozen(1), Frozen(Model(3))],
        {"a.b": np.zeros(1), "a": {"b": np.ones(1)}, "entry": 0, "\udc80": np.ones(2)},
        np.array([[None, "a"], [(1, 2), 3.5]], dtype=object),
    ],
)
def test_other_values_come_back(path, value):
    assert repr(round_trip(value, path)) == repr(value)


@pytest.mark.parametrize("dtype", ["?", "u1", "i8", "f2", "f4", ">f8", "U3", "S2", "M8[D]", "c8"])
@settings(max_examples=10)
@given(st.data())
def test_arrays_come_back(path, dtype, draws):
    array = draws.draw(arrays.arrays(dtype, arrays.array_shapes(min_dims=0, min_side=0)))
    for layout in (array, array.T, np.atleast_1d(array)[::-2]):
        loaded = round_trip(layout, path)
        expected = layout.astype(layout.dtype.newbyteorder("="))
        np.testing.assert_array_equal(loaded, expected, strict=True)
        assert np.isfortran(loaded) == np.isfortran(layout)
        assert loaded.flags.writeable


@pytest.mark.parametrize("make", [np.random.RandomState, np.random.default_rng])
def test_random_generators_go_on_where_they_were(path, make):
    generator = make(3)
    generator.normal()
    assert round_trip(generator, path).normal(size=3).tolist() == generator.normal(size=3).tolist()


def test_shared_objects_are_stored_once(path):
    array = np.zeros(100_000)
    inner = Model(array)
    first, second, loaded = round_trip([inner, inner, array], path)
    assert first is second
    assert first.value is loaded
    assert path.stat().st_size < 1.01 * array.nbytes


def test_foreign_parts_become_slots(path):
    ridge = Ridge()
    parts = save(Model([len, Model(ridge), len]), path)
    assert parts == {"value[0]": len, "value[1].value": ridge}
    assert describe(path).slots["value[1].value"] == "Ridge"
    assert load(path, parts).value[1].value is ridge
    with pytest.raises(ModelFileError, match=r"parts=\{'value\[1\].value': <Ridge>\}"):
        load(path, {"value[0]": len})
    with pytest.raises(ModelFileError, match=r"no slots named \['typo'\]"):
        load(path, {**parts, "typo": 1})


def test_what_cannot_be_saved(path):
    with pytest.raises(TypeError, match="not Ridge"):
        save(Ridge(), path)
    circle = Model()
    circle.value = [circle]
    with pytest.raises(ValueError, match="contains itself"):
        save(circle, path)
    with pytest.raises(FileNotFoundError, match=r"model\.pinfast"):
        save(Model(), path.parent / "absent" / path.name)
    with pytest.raises(OSError, match="ordinary file"):
        save(Model(), path.parent)
    assert not list(path.parent.iterdir())


def test_describe(saved):
    info = describe(saved)
    assert (info.format_version, info.size) == (FORMAT_VERSION, saved.stat().st_size)
    assert info.class_name == "tests.Model"
    assert info.classes == ["cat", "dog"]
    assert info.tensors["model.value.inner.content"] == (3, 3)


def test_saving_again_gives_the_same_bytes(saved):
    before = saved.read_bytes()
    save(load(saved), saved)
    assert saved.read_bytes() == before


def test_permissions_are_ordinary_and_links_are_kept(saved):
    ordinary = saved.with_name("ordinary")
    ordinary.touch()
    assert saved.stat().st_mode == ordinary.stat().st_mode
    saved.chmod(0o640)
    link = saved.with_name("link")
    link.symlink_to(saved)
    save(Model(7), link)
    assert (load(saved).value, saved.stat().st_mode & 0o777) == (7, 0o640)


SAVE_WITHOUT_ROOM = """
import resource, signal, sys, numpy as np
from pinfast import save
from pinfast._utils.registry import saveable
big = saveable("tests.Big", "values")(type("Big", (), {}))()
big.values = np.ones(100_000)
signal.signal(signal.SIGXFSZ, getattr(signal, sys.argv[2]))
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))
save(big, sys.argv[1])
"""


@pytest.mark.parametrize("killed", [False, True])
def test_a_full_disk_or_a_kill_leaves_the_old_file(saved, killed):
    before = saved.read_bytes()
    command = [sys.executable, "-Bc", SAVE_WITHOUT_ROOM, saved, "SIG_DFL" if killed else "SIG_IGN"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert saved.read_bytes() == before
    if killed:
        assert result.returncode == -signal.SIGXFSZ
    else:
        assert "OSError: cannot write" in result.stderr
        assert list(saved.parent.iterdir()) == [saved]


def test_other_files_are_refused(path):
    with pytest.raises(ModelFileError, match=r"model\.pinfast: No such file"):
        load(path)
    with pytest.raises(ModelFileError, match="not a file"):
        load(path.parent)
    for content in (b"", pickle.dumps([1, 2, 3])):
        path.write_bytes(content)
        with pytest.raises(ModelFileError, match="not a pinfast model"):
            load(path)
    save_file({"weights": np.ones(3)}, path)
    with pytest.raises(ModelFileError, match="not a pinfast model"):
        describe(path)
    os.truncate(path, MAX_MODEL_BYTES + 1)
    with pytest.raises(ModelFileError, match="limit"):
        load(path)
    path.unlink()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (f'"format":{FORMAT_VERSION}', f'"format":{FORMAT_VERSION + 1}', "upgrade pinfast"),
        ('["width_",3]', '["width_",-3]', "width_ is negative"),
        ('["width_",3]', '["width_",-3],["_check_state",{"type":"int8"}]', "does not know"),
        ("tests.Frozen", "os.system", "does not have"),
        ("tests.Frozen", "__main__.main", "does not have"),
        ("tests.Frozen", "images.Sample", "does not have"),
        ('"<U3"', '"O"', "unknown type"),
        ('["pos",624]', '["pos",99999999]', "impossible state"),
        ('["width_",3]', '["width_",' + "[" * 5000 + "]" * 5000 + "]", "damaged"),
    ],
    ids=lambda text: text[:20],
)
def test_forged_files_are_refused(saved, old, new, message):
    with pytest.raises(ModelFileError, match=message):
        load(forge(saved, lambda text: text.replace(old, new)))


def test_only_declared_fields_are_stored_and_under_their_stored_names(path):
    model = Model(Frozen(1))
    model.scratch_ = 2
    save(model, path)
    assert not hasattr(load(path), "scratch_")
    with safe_open(path, "numpy") as file:
        first, _ = json.loads(file.metadata()["pinfast"])["entries"]
    assert first == {"object": ["tests.Frozen", {"dict": [["content", 1]]}]}


def test_format_1_keeps_attributes_that_a_user_added(saved):
    def as_format_1(text):
        text = text.replace(f'"format":{FORMAT_VERSION}', '"format":1')
        return text.replace('["width_",3]', '["width_",3],["note","mine"]')

    assert load(forge(saved, as_format_1)).note == "mine"


@settings(max_examples=300)
@given(at=st.floats(0, 1, exclude_max=True), flip=st.integers(0, 255))
def test_any_changed_byte_or_truncation_is_caught(saved, at, flip):
    content = bytearray(saved.read_bytes())
    index = int(at * len(content))
    if flip:
        content[index] ^= flip
    else:
        del content[index:]
    damaged = saved.with_name("damaged.pinfast")
    damaged.write_bytes(content)
    try:
        model = load(damaged)
    except ModelFileError:
        return
    save(model, damaged)  # only the header's padding may change unnoticed
    assert damaged.read_bytes() == saved.read_bytes()


@settings(max_examples=200)
@given(st.data())
def test_any_forged_value_loads_or_is_refused(saved, draws):
    def change(text):
        document = json.loads(text)
        parent, key = document, "entries"
        for _ in range(draws.draw(st.integers(0, 8))):
            if (node := parent[key]) and isinstance(node, list | dict):
                keys = list(node if isinstance(node, dict) else range(len(node)))
                parent, key = node, draws.draw(st.sampled_from(keys))
        others = [None, -1, 10**30, "x", [], {}, {"entry": 0}, {"entry": 99}, {"slot": "x"}]
        parent[key] = draws.draw(st.sampled_from(others))
        return json.dumps(document)

    try:
        model = load(forge(saved, change))
    except ModelFileError:
        return
    assert type(model) in CLASSES.values()
