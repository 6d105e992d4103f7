import os

import pytest

from pinfast.datasets import read_dataset


@pytest.mark.parametrize(
    ("name", "file"),
    [
        ("7", "leaf/0007.jpg"),
        ("007", "7.JPG"),
        ("7.0", "leaf/7.png"),
        ("a.b", "leaf/a.b.jpg"),
        ("IMG_1.JPG", "deep/er/img_1.jpg"),
        ("scan.tif", "scan.png"),
        ("caf\u00e9.jpg", "cafe\u0301.jpg"),
        ("cafe\u0301", "in/caf\u00e9.jpg"),
        (r"C:\Users\me\set\cat\1.jpg", "cat/1.jpg"),
        ("/mnt/old/train/1.jpg", "train/cat/1.jpg"),
        ("https://example.org/a/b%20c.jpg?size=2", "b c.jpg"),
        ("/data/local-files/?d=set/b%20c.jpg", "kit/b c.jpg"),
        ("/data/upload/3/0a1b2c3d-1.jpg", "1.jpg"),
    ],
)
def test_names_lead_to_files(make, write, shown, name, file):
    make(file, "other/2.jpg")
    assert shown(read_dataset(write("t.csv", "image,label", f"{name},x"))) == {file: "x"}


def test_folders_tell_namesakes_apart(make, write, shown):
    make("cat/1.jpg", "dog/1.jpg")
    path = write("t.csv", "path,label", "/old/dog/1.jpg,d", "/old/cat/1.jpg,c")
    assert shown(read_dataset(path)) == {"dog/1.jpg": "d", "cat/1.jpg": "c"}


@pytest.mark.parametrize(
    "files", [("a/1.jpg", "b/1.jpg"), ("1.jpg", "1.png"), ("01.jpg", "001.jpg")]
)
def test_where_two_files_fit_it_says_so(make, write, files):
    make(*files)
    with pytest.raises(ValueError, match=r"line 2: '1' fits 2 files.*--images"):
        read_dataset(write("t.csv", "id,label", "1,x"))


def test_the_folder_of_images_settles_it(make, write, shown):
    root = make("a/1.jpg", "b/1.jpg", "1.jpg")
    path = write("t.csv", "file,label", "1.jpg,x")
    assert shown(read_dataset(path, images=root / "b")) == {"b/1.jpg": "x"}


def test_the_name_of_a_table_points_to_its_split(make, write, shown):
    make("train/1.jpg", "test/1.jpg", "test/2.jpg")
    with pytest.warns(UserWarning, match="fit no image: '2'"):
        dataset = read_dataset(write("train.csv", "id,label", "1,x", "2,y"))
    assert shown(dataset) == {"train/1.jpg": "x"}


@pytest.mark.parametrize("namesake", ["dog/2.jpg", "masks/2.png"])
def test_a_namesake_does_not_stand_in_for_a_missing_image(make, write, shown, namesake):
    make("cat/1.jpg", namesake)
    dataset = read_dataset(write("t.csv", "path,label", "cat/1.jpg,x", "cat/2.jpg,y"))
    assert shown(dataset) == {"cat/1.jpg": "x", "cat/2.jpg": "y"}
    assert "1 file(s) are missing" in dataset.summary()["notes"]


def test_two_images_do_not_share_a_file(make, write):
    make("1.jpg")
    with pytest.raises(ValueError, match=r"both '/a/cat/1\.jpg' and '/a/dog/1\.jpg'"):
        read_dataset(write("t.csv", "path,label", "/a/cat/1.jpg,x", "/a/dog/1.jpg,y"))


def test_only_the_sets_own_folders_count_as_nearby(make, write, shown):
    make("kit/images/1.jpg", "holiday/1.jpg")
    rows = "id,label", "1,x"
    assert shown(read_dataset(write("kit/meta/t.csv", *rows))) == {"kit/images/1.jpg": "x"}
    with pytest.raises(ValueError, match="--images"):
        read_dataset(write("alone/t.csv", *rows))


def test_each_folder_is_listed_once(make, write, monkeypatch):
    make(*(f"{i % 3}/{i:04}.jpg" for i in range(300)))
    path = write("t.csv", "id,label", *(f"{i},x" for i in range(300)))
    listed, scandir = [], os.scandir
    monkeypatch.setattr(os, "scandir", lambda folder: listed.append(folder) or scandir(folder))
    assert (len(read_dataset(path)), len(listed)) == (300, 4)
