import shutil
import tempfile
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pinfast.vector_file import OtherJobError, VectorFile, working_files

ROWS = np.arange(40, dtype=np.float32).reshape(8, 5)
SKIPPED = {0: "bad", 4: "two\nlines"}


def opened(path):
    return VectorFile(path, {"model": "a"}, "float32", len(ROWS))


def fill(file):
    for item in range(file.done, len(ROWS)):
        file.skip(SKIPPED[item]) if item in SKIPPED else file.append(ROWS[item])


@given(st.integers(0, 250), st.integers(0, 100))
def test_resumes_wherever_either_file_was_cut(rows_size, journal_size):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "v.npy")
        with opened(path) as file:
            fill(file)
        for name, size in zip(working_files(path), (rows_size, journal_size), strict=True):
            name.write_bytes(name.read_bytes()[:size])
        with opened(path) as file:
            fill(file)
            file.finish()
        np.testing.assert_array_equal(np.load(path), np.delete(ROWS, list(SKIPPED), axis=0))
        assert file.skipped == SKIPPED
        assert list(Path(folder).iterdir()) == [path]


def test_the_header_keeps_its_size_at_any_shape(tmp_path):
    with opened(tmp_path / "v.npy") as file:
        file.append(np.zeros(1_000_000))
        file.done = 10**15
        file._write_header()
        assert file._rows.tell() == 128


def test_one_writer_at_a_time(tmp_path):
    with opened(tmp_path / "v.npy") as file:
        file.append(ROWS[0])
        with pytest.raises(ValueError, match="another process"):
            opened(tmp_path / "v.npy")


def test_another_job_leaves_the_work_alone(tmp_path):
    with opened(tmp_path / "v.npy") as file:
        fill(file)
    with pytest.raises(OtherJobError, match="another model"):
        VectorFile(tmp_path / "v.npy", {"model": "b"}, "float32", len(ROWS))
    with opened(tmp_path / "v.npy") as file:
        assert file.done == len(ROWS)


def test_too_little_space_is_refused_at_the_first_row(tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=ROWS.nbytes - 1))
    with opened(tmp_path / "v.npy") as file, pytest.raises(OSError, match="GB free"):
        file.append(ROWS[0])
    assert not any(tmp_path.iterdir())
