import errno
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

import pinfast
from pinfast import _core
from pinfast._utils.progress import reported
from pinfast.cli._console import progress_display, tell


def test_help_imports_nothing_heavy():
    script = "import sys, pinfast.cli; pinfast.cli.main(['train', '-h']); print(*sys.modules)"
    words = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "--preset" in words
    assert not {"numpy", "sklearn", "scipy", "PIL", "rich"} & set(words)


def test_no_arguments_list_the_commands(run):
    listing = run().out
    assert "calibrate" in listing
    assert "...\n" not in listing.partition("Commands:")[2]  # no summary is cut short
    assert run("--version").out.startswith("pinfast ")
    assert run("trian").failed_with("train", 2)


@pytest.mark.parametrize(
    ("error", "words", "code"),
    [
        (ValueError("two\n  lines"), "two lines", 1),
        (OSError(errno.ENOSPC, "No space left", "file"), "file: No space left", 1),
        (MemoryError(), "out of memory", 1),
        (KeyError("x"), "unexpected KeyError", 1),
        (KeyboardInterrupt(), "interrupted", 130),
    ],
)
def test_an_error_is_one_line(run, model, photos, monkeypatch, error, words, code):
    def fail(*_, **__):
        raise error

    monkeypatch.setattr(pinfast.Categorizer, "assess", fail)
    assert run("predict", model, photos).failed_with(words, code)


def test_a_closed_pipe_ends_quietly():
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "pinfast", "info"]
    ended = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (ended.returncode, ended.stderr) == (141, b"")


def test_a_terminal_gets_bars_and_plain_messages(capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    with progress_display() as progress:
        for _ in reported(range(1), "encoding", 7, progress):
            tell("error", "[red]name")
    out, err = capsys.readouterr()
    assert out == ""
    assert all(words in err for words in ("encoding", "0/7", "error: [red]name"))


def test_info(run, model):
    facts = run("info", model, "--format", "json").json
    assert (facts["instruction_set"], facts["training_images"]) == (_core.isa, 36)
    assert facts["sources"][0]["vector_length"] == 2 * 8
    assert "openmp" in run("info").out


def test_demo(run, monkeypatch, tmp_path):
    pytest.importorskip("skimage")
    monkeypatch.setitem(pinfast.presets._PRESETS, "fast", pinfast.presets._PRESETS["tiny"])
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    result = run("demo")
    assert result.code == 0
    assert "mean class accuracy" in result.out
    assert not any(tmp_path.iterdir())
    Path("mine").touch()
    assert run("demo", "--keep", ".").failed_with("not empty")


def test_a_missing_extra(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "skimage", None)
    assert run("demo").failed_with("[demo]")
