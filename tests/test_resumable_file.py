import io
import shutil
import tempfile
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pinfast.vectors import OtherJobError, ResumableFile, _row_file, working_files

ROWS = np.arange(40, dtype=np.float32).reshape(8, 5)
SKIPPED = {0: "bad", 4: "two\nlines"}


def opened(path, model="a", digests="abcdefgh"):
    return ResumableFile(path, {"model": model}, "float32", len(ROWS), digests)


def fill(file):
    for item in range(file.done, len(ROWS)):
        digest = "abcdefgh"[item]
        file.skip(digest, SKIPPED[item]) if item in SKIPPED else file.append(digest, ROWS[item])


@given(st.integers(0, 250), st.integers(0, 300))
def test_resumes_wherever_either_file_was_cut(rows_size, journal_size):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "v.npy")
        with opened(path) as file:
            fill(file)
        for name, size in zip(working_files(path), (rows_size, journal_size), strict=True):
            name.write_bytes(name.read_bytes()[:size])
        with opened(path) as file:
            fill(file)
            file.finish({})
        np.testing.assert_array_equal(np.load(path), np.delete(ROWS, list(SKIPPED), axis=0))
        assert file.skipped == SKIPPED
        assert list(Path(folder).iterdir()) == [path]


def test_the_header_keeps_its_size_at_any_shape():
    header = io.BytesIO()
    layout = {"descr": "<f4", "fortran_order": False, "shape": (10**15, 10**6)}
    np.lib.format.write_array_header_1_0(header, layout)
    assert header.tell() == _row_file._HEADER_BYTES


def test_work_is_kept_up_to_the_first_changed_item_or_damaged_row(tmp_path):
    path = tmp_path / "v.npy"
    with opened(path) as file:
        fill(file)
    with opened(path, digests="abcdefXh") as file:
        assert (file.done, file.found_a_change) == (6, True)
    part = working_files(path)[0]
    part.write_bytes(part.read_bytes().replace(ROWS[2].tobytes(), bytes(20)))
    with opened(path) as file:
        assert (file.done, file.found_a_change) == (2, False)


def test_one_writer_at_a_time(tmp_path):
    with opened(tmp_path / "v.npy") as file:
        file.append("a", ROWS[0])
        with pytest.raises(ValueError, match="another process"):
            opened(tmp_path / "v.npy")


def test_another_job_leaves_the_work_alone(tmp_path):
    with opened(tmp_path / "v.npy") as file:
        fill(file)
    with pytest.raises(OtherJobError, match="another model"):
        opened(tmp_path / "v.npy", "b")
    with opened(tmp_path / "v.npy") as file:
        assert file.done == len(ROWS)


def test_too_little_space_is_refused_at_the_first_row(tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=ROWS.nbytes - 1))
    with opened(tmp_path / "v.npy") as file, pytest.raises(OSError, match="GB free"):
        file.append("a", ROWS[0])
    assert not any(tmp_path.iterdir())
