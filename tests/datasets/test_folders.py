import pytest

from pinfast import datasets
from pinfast.datasets import list_splits, read_dataset


def test_class_folders_ignore_clutter_and_keep_names(make):
    clutter = ["big cat/.DS_Store", "big cat/Thumbs.db", "big cat/._a.jpg", "__MACOSX/x/a.jpg"]
    root = make("big cat/b.JPG", "big cat/a.jpeg", "émeu/2020/a.png", "émeu/a.npy", *clutter)
    (root / "émeu/up").symlink_to(root)
    dataset = read_dataset(root)
    assert [path.name for path in dataset.paths] == ["a.jpeg", "b.JPG", "a.png"]
    assert dataset.y.tolist() == ["big cat", "big cat", "émeu"]
    assert (dataset.classes, dataset.multilabel) == (["big cat", "émeu"], False)
    assert datasets.find_images([root, "x.jpg"])[:-1] == dataset.paths


def test_folders_of_splits(make):
    root = make("Train/cat/a.jpg", "Train/train/a.jpg", "val/cat/b.jpg", "notes/a.txt")
    assert list_splits(root) == ["Train", "val"]
    assert read_dataset(root).classes == ["cat", "train"]
    assert read_dataset(root, "val").paths == [root / "val/cat/b.jpg"]
    with pytest.raises(ValueError, match="one of Train, val"):
        read_dataset(root, "test")


@pytest.mark.parametrize(
    "name", ["test", "testing", "val", "valid", "validation", "dev", "calibration", "calib", "cal"]
)
def test_every_split_that_a_command_looks_for_may_be_a_folder(make, name):
    root = make("train/cat/a.jpg", "train/dog/a.jpg", f"{name}/cat/b.jpg")
    assert read_dataset(root).classes == ["cat", "dog"]
    assert read_dataset(root, name).paths == [root / name / "cat/b.jpg"]


def test_splits_under_other_names_do_not_pass_for_classes_in_silence(make):
    root = make("set_a/cat/a.jpg", "set_a/dog/a.jpg", "set_b/cat/b.jpg", "set_b/dog/2020/b.jpg")
    with pytest.warns(UserWarning, match="set_a, set_b count as the classes"):
        assert read_dataset(root).classes == ["set_a", "set_b"]
    assert read_dataset(make("set_b/emu/b.jpg")).classes == ["set_a", "set_b"]


@pytest.mark.parametrize("train", ["train/a.jpg", "train/steam/a.jpg"])
def test_a_class_may_be_called_train(make, train):
    assert read_dataset(make(train, "bus/a.jpg")).classes == ["bus", "train"]


def test_folders_of_descriptors(make):
    root = make("a/1.npy", "b/1.npy")
    assert read_dataset(root).samples[1].image == root / "b/1.npy"


def test_images_outside_class_folders(make):
    with pytest.raises(ValueError, match="no images in"):
        datasets.find_images(make())
    with pytest.raises(ValueError, match="no class folders"):
        read_dataset(make("a.jpg"))
    with pytest.warns(UserWarning, match="left out 1 image"):
        assert len(read_dataset(make("cat/a.jpg"))) == 1


def test_what_file_servers_keep_is_no_class(make):
    root = make(
        "nut/1.jpg", "bolt/1.jpg", "#recycle/nut/2.jpg", "#snapshot/a/nut/1.jpg", "@Recycle/1.jpg"
    )
    assert read_dataset(root).classes == ["bolt", "nut"]


def test_folders_that_differ_in_case_only(make):
    with pytest.warns(UserWarning, match="'Rust' and 'rust' count as two classes"):
        read_dataset(make("Rust/1.jpg", "rust/2.jpg"))


def test_images_are_known_by_content_and_other_files_are_counted(make, paint):
    paint("nut/download")
    root = make("nut/1.jpg", "bolt/1.j2k", "bolt/film.mp4", "bolt/notes.txt")
    with pytest.warns(UserWarning, match=r"left out 1 file.*film\.mp4"):
        dataset = read_dataset(root)
    assert [path.name for path in dataset.paths] == ["1.j2k", "1.jpg", "download"]
    assert "1 text or data file(s)" in dataset.summary()["left out"]


@pytest.mark.parametrize("name", ["loop", "nut/loop.jpg"])
def test_a_link_to_itself_is_skipped_and_listed(make, name):
    root = make("nut/1.jpg", "bolt/1.jpg")
    (root / name).symlink_to(root / name)
    with pytest.warns(UserWarning, match=f"1 link.*{name}"):
        assert len(read_dataset(root)) == 2
    with pytest.warns(UserWarning, match=name):
        assert len(datasets.find_images(root)) == 2


@pytest.mark.parametrize(
    "folders",
    [
        ("train", "valid", "test"),
        ("Validation_Images",),
        ("train/images", "test/images"),
        ("images", "masks"),
    ],
)
def test_names_of_splits_are_never_classes(make, folders):
    with pytest.raises(datasets.NoLabelsError, match="no label files"):
        read_dataset(make(*(f"{folder}/1.jpg" for folder in folders)))


@pytest.mark.parametrize(
    ("train", "test"),
    [
        ("seg_train/", "seg_test/"),
        ("Training Set/", "TestImages/"),
        ("birds_train/", "birds_test/"),
        ("archive/train/", "archive/test/"),
        ("train/images/", "test/images/"),
        ("", "test/"),
    ],
)
def test_splits_as_people_name_them(make, shown, train, test):
    root = make(f"{train}cat/1.jpg", f"{train}dog/2.jpg", f"{test}cat/3.jpg")
    assert read_dataset(root).y.tolist() == ["cat", "dog"]
    assert shown(read_dataset(root, "test")) == {f"{test}cat/3.jpg": "cat"}


def test_splits_inside_the_classes(make, shown):
    root = make(*(f"{name}/{split}/1.jpg" for name in ("a", "b") for split in ("train", "test")))
    assert shown(read_dataset(root, "test")) == {"a/test/1.jpg": "a", "b/test/1.jpg": "b"}


def test_a_lone_split_beside_unlabelled_images(make):
    dataset = read_dataset(make("train/a/1.jpg", "train/b/1.jpg", "unlabeled/1.jpg"))
    assert (dataset.classes, dataset.summary()["left out"]) == (
        ["a", "b"],
        "1 image(s) in no split",
    )


def test_a_class_named_like_a_split_is_pointed_out(make):
    with pytest.warns(UserWarning, match="'test' counts as a class"):
        dataset = read_dataset(make("control/1.jpg", "test/1.jpg", "train_station/1.jpg"))
    assert dataset.classes == ["control", "test", "train_station"]


def test_a_table_that_repeats_the_folders_leaves_them_the_classes(make, write):
    root = make("cat/1.jpg", "dog/2.jpg")
    write("labels.csv", "path,label", "cat/1.jpg,cat;sofa", "dog/2.jpg,dog")
    assert read_dataset(root).y.tolist() == ["cat", "dog"]
    assert "labels.csv" in read_dataset(root).summary()["notes"]
    write("labels.csv", "path,label", "cat/1.jpg,0", "dog/2.jpg,1")
    with pytest.warns(UserWarning, match=r"folders are the classes.*labels\.csv"):
        assert read_dataset(root).y.tolist() == ["cat", "dog"]


def test_a_table_that_cuts_across_the_folders_gives_the_classes(make, write):
    root = make("day1/1.jpg", "day1/2.jpg", "day2/3.jpg")
    write("labels.csv", "id,label", "1,nut", "2,bolt", "3,nut")
    assert read_dataset(root).y.tolist() == ["nut", "bolt", "nut"]
    assert datasets.read_class_folders(root).classes == ["day1", "day2"]
