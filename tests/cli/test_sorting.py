"""``predict --sort-into``."""

import shutil
import unicodedata
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from pinfast import Sample
from pinfast.cli._sorting import Sorter, folder_names

SORT = ("--precision", 0.9, "--sort-into", "out")


def contents(folder="out"):
    return {str(file.relative_to(folder)): file.read_bytes() for file in Path(folder).glob("*/*")}


def test_each_image_lands_under_its_decision(run, model, photos):
    Image.new("L", (48, 48)).save("black.png")
    rows = run("predict", model, photos / "test", "black.png", *SORT, "--format", "json").json
    assert sorted(path.name for path in Path("out").iterdir()) == [
        "=flat",
        "[red]upright",
        "slant_[2J",
        "unfamiliar",
    ]
    for row in rows:
        [target] = row["sorted_into"]
        assert Path(target).read_bytes() == Path(row["path"]).read_bytes()
    run("predict", model, photos / "test", "--sort-into", "strict", "--link")
    assert [file.is_symlink() for file in Path("strict/review").iterdir()] == [True] * 12


@pytest.mark.parametrize("link", [(), ("--link",)])
def test_equal_names_and_a_second_run(run, model, photos, link):
    files = sorted(photos.glob("test/=flat/*"))
    for index, file in enumerate([*files, files[0]]):
        Path(f"in/{index}").mkdir(parents=True)
        shutil.copy(file, f"in/{index}/same.png")
    Path("out/=flat").mkdir(parents=True)
    Path("out/=flat/same.png").write_text("mine")
    assert "5 new" in run("predict", model, "in", *SORT, *link).err
    first = contents()
    assert (len(first), first["=flat/same.png"]) == (6, b"mine")
    assert "0 new in out; 5 already there" in run("predict", model, "in", *SORT, *link).err
    assert contents() == first


def test_sorted_images_are_not_sorted_again(run, model, photos):
    shutil.copytree(photos / "test", "in")
    for _ in range(2):
        assert len(run("predict", model, ".", *SORT, "--format", "json").json) == 12
    assert run("predict", model, "out", *SORT).failed_with("one of the inputs")


def test_a_link_does_not_lead_out(run, model, photos):
    for name in ("out", "elsewhere"):
        Path(name).mkdir()
    Path("out/=flat").symlink_to("../elsewhere")
    assert run("predict", model, photos / "test", *SORT).failed_with("a file or a link")


def test_a_crop_is_cut_out(photos, tmp_path):
    file = next(photos.glob("test/=flat/*"))
    sorter = Sorter(tmp_path, ["a"], link=True)
    [target] = sorter.sort(Sample(file, crop=(4, 8, 24, 40)), ["a"], "accept")
    np.testing.assert_array_equal(Image.open(target), np.asarray(Image.open(file))[8:40, 4:24])
    assert sorter.sort(Sample(file, crop=(4, 8, 24, 40)), ["a"], "accept") == [target]


def test_awkward_class_names():
    assert folder_names(["a/b", "Rust", "a_b", "review", "rust", "..", "../up"]) == {
        "Rust": "Rust",
        "rust": "rust (class)",
        "review": "review (class)",
        "a_b": "a_b",
        "a/b": "a_b (class)",
        "..": "__",
        "../up": "_._up",
    }


@given(st.lists(st.text("aA./\\ \0\n\xe9") | st.text() | st.just("\xe9" * 300), unique=True))
def test_any_class_gets_a_plain_folder_of_its_own(classes):
    names = list(folder_names(classes).values())
    for name in names:
        assert Path(name).parts == (name,)
        assert not name.startswith(".")
        assert len(name.encode()) < 255
    distinct = {unicodedata.normalize("NFC", name).casefold() for name in names}
    assert len(distinct - {"review", "unfamiliar"}) == len(classes)
