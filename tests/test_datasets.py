import csv
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pinfast import datasets
from pinfast.cli._labelled import TEST_SPLITS, VALIDATION_SPLITS
from pinfast.datasets import list_splits, read_dataset, read_fixations, with_saliency_maps


@pytest.fixture
def make(tmp_path):
    """Creates empty files, since readers open no image."""

    def create(*names):
        for name in names:
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).touch()
        return tmp_path

    return create


@pytest.fixture
def table(make):
    def write(text, encoding="utf-8"):
        path = make("a.jpg", "in/b c.png") / "table.csv"
        path.write_bytes(text.encode(encoding))
        return path

    return write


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


@pytest.mark.parametrize("name", [*TEST_SPLITS, *VALIDATION_SPLITS, "calibration", "calib", "cal"])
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


def voc_object(name, box=(1, 1, 9, 9), more=""):
    tags = zip(("xmin", "ymin", "xmax", "ymax"), box, strict=True)
    corners = "".join(f"<{tag}>{value}</{tag}>" for tag, value in tags)
    return f"<object>{more}<name> {name} </name><bndbox>{corners}</bndbox></object>"


@pytest.fixture
def voc(make):
    lists = ["train", "val", "train_train", "train_val", "tv_set_train", "cat_train"]
    root = make(*(f"kit/VOC2007/ImageSets/Main/{name}.txt" for name in lists)) / "kit/VOC2007"
    make("kit/VOC2007/JPEGImages/1.jpg", "kit/VOC2007/JPEGImages/2.PNG")
    (root / "ImageSets/Main/train.txt").write_text("1\r\n\r\n2 \r\n")
    (root / "ImageSets/Main/val.txt").write_text("3")
    (root / "Annotations").mkdir()
    hard = "<difficult>1</difficult>"
    head = voc_object("head").replace("object", "part")
    annotate(root, 1, voc_object("cat", (45.7, 1, 100, 80), head) + voc_object("cat", more=hard))
    annotate(root, 2, voc_object("train", more=hard))
    annotate(root, 3, "")
    return root


def annotate(root, name, objects):
    size = "<size><width>0</width><height>0</height></size>"
    (root / f"Annotations/{name}.xml").write_text(f"<annotation>{size}{objects}</annotation>")


def test_voc(voc):
    dataset = read_dataset(voc.parent)
    assert list_splits(voc) == ["train", "val"]
    assert dataset.classes == ["cat", "train", "tv_set"]
    np.testing.assert_array_equal(dataset.y, [[1, 0, 0], [0, np.nan, 0]])
    assert [path.name for path in dataset.paths] == ["1.jpg", "2.PNG"]
    np.testing.assert_allclose(dataset.samples[0].regions.boxes, [[44.7, 0, 100, 80], [0, 0, 9, 9]])
    assert dataset.samples[0].regions.labels == ["cat", "cat"]
    assert read_dataset(voc, "val").y.tolist() == [[0, 0, 0]]


def test_voc_without_lists(voc):
    shutil.rmtree(voc / "ImageSets")
    assert read_dataset(voc).y.shape == (3, 2)


def test_voc_skips_a_box_of_no_area(voc):
    annotate(voc, 3, voc_object("cat", (5, 1, 5, 9)))
    with pytest.warns(UserWarning, match=r"3\.xml.*no area"):
        dataset = read_dataset(voc, "val")
    assert (dataset.y[0, 0], len(dataset.samples[0].regions.boxes)) == (1, 0)


@pytest.mark.parametrize("bad", ["<object>", voc_object(""), voc_object("cat", (1, 1, "nan", 9))])
def test_voc_names_a_bad_file(voc, bad):
    annotate(voc, 2, bad)
    with pytest.raises(ValueError, match=r"2\.xml"):
        read_dataset(voc)


def test_real_voc_agrees_with_its_class_lists(data):
    dataset = read_dataset(data / "voc2007", "val")
    assert dataset.y.shape == (1000, 20)
    for name, column in zip(dataset.classes, dataset.y.T, strict=True):
        official = np.loadtxt(data / f"voc2007/ImageSets/Main/{name}_val.txt")[:, 1]
        np.testing.assert_array_equal(np.nan_to_num(2 * column - 1), official)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "text",
    [
        "path,label\na.jpg,€5\nin/b c.png,photo\n",
        "sep=;\r\nMy file, 2\r\n\r\nLabel;File name;\r\n€5;a.jpg;\r\n;;\r\nphoto;in\\b c.png",
        'PATH\tSpecies\r a.jpg \t"€5"\r# a remark\rPATH\tSpecies\rin/b c.png\tphoto\r',
        "a.jpg, €5\nin/b c.png, photo\na.jpg, €5",
        'a.jpg €5\n"in/b c.png"   photo\n',
    ],
)
def test_tables_as_people_save_them(table, text, encoding):
    path = table(text, encoding)
    dataset = read_dataset(path)
    assert dataset.paths == [path.parent / "a.jpg", path.parent / "in/b c.png"]
    assert dataset.y.tolist() == ["€5", "photo"]


@given(
    separator=st.sampled_from(",;\t|"),
    labels=st.lists(st.from_regex(r"[a-zé猫0-9\",#=]{1,5}", fullmatch=True), min_size=1),
)
def test_any_label_survives_a_csv_writer(table, separator, labels):
    path = table("")
    with path.open("w", newline="", encoding="utf-8") as file:
        rows = [(f"{'a' * count}.jpg", label) for count, label in enumerate(labels, 1)]
        csv.writer(file, delimiter=separator).writerows([("path", "label"), *rows])
    assert read_dataset(path).y.tolist() == labels


@pytest.mark.parametrize(
    "text",
    [
        'path,labels\na.jpg,"dog, cat"\nb.jpg,\nc.jpg,dog',
        "path,label\na.jpg,dog|cat\nb.jpg,\nc.jpg,dog",
        "path,label\na.jpg,dog\nb.jpg,\na.jpg,cat\nc.jpg,dog",
        "path;dog;cat\na.jpg;1,0;TRUE\nb.jpg;-1;0\nc.jpg;x;",
    ],
)
def test_several_labels_an_image(table, text):
    dataset = read_dataset(table(text))
    assert (dataset.classes, dataset.multilabel) == (["cat", "dog"], True)
    assert dataset.y.tolist() == [[1, 1], [0, 0], [0, 1]]


def test_remarks_beside_class_columns(table):
    with pytest.warns(UserWarning, match=r"ignored \['note'\]"):
        dataset = read_dataset(table("path,cat,note,dog\na.jpg,?,blurred,1\nb.jpg,1,,0"))
    np.testing.assert_array_equal(dataset.y, [[np.nan, 1], [1, 0]])


def test_optional_columns(table):
    rows = ["a.jpg,01,g,m.png,Train", "b.npy,2,,,train", "in/b c.png,2,h,,test"]
    path = table("\n".join(["path,label,group,Saliency map,split", *rows]))
    dataset = read_dataset(path)
    assert dataset.y.tolist() == ["01", "2"]
    assert dataset.groups.tolist() == ["g", str(path.parent / "b.npy")]
    assert [sample.saliency_map for sample in dataset.samples] == [path.parent / "m.png", None]
    assert dataset.samples[1].image == path.parent / "b.npy"
    assert read_dataset(path, "test").groups.tolist() == ["h"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "header row that names 'path'"),
        ("path,label\n", "no rows"),
        ("path,group\na.jpg,1", "needs a 'label' column"),
        ("path,label,Label\na.jpg,1,2", "two columns"),
        ("path,label\n\na.jpg,cat,dog", "line 3: 3 cells"),
        ('path,label\na.jpg,"cat\nb.jpg,dog', "line 2: check its quotation marks"),
        ("path,label\na.jpg,cat\nb.jpg,", "line 3: the label is empty"),
        ("path,label\na.jpg,cat\nby Ann,1", "line 3: 'by Ann' is not the path"),
        ("path,cat,dog\na.jpg,1,0\nb.jpg,0,2", "line 3: the class 'dog' has '2'"),
        ("path,label\nz.jpg,cat", "relative to the table"),
        ("path,kind,size\na.jpg,cat,3", "name the one with the labels 'label'"),
        ("path,label,group\na.jpg,cat,1\na.jpg,cat,2", "line 3: .* another group"),
    ],
)
def test_bad_tables_say_why(table, text, message):
    with pytest.raises(ValueError, match=rf"table\.csv.*{message}"):
        read_dataset(table(text))


def test_labels_that_differ_in_case_only(table):
    with pytest.warns(UserWarning, match="'Cat' and 'cat' count as two"):
        read_dataset(table("path,label\na.jpg,cat\nb.jpg,Cat"))


@pytest.mark.parametrize(
    "text",
    [
        "image,x,y,duration\na,1234.5,-2,0.25\na,,,\nb,1,2,3",
        "Gaze\n\nStimulus;X (px);Y [px];Duration\na;1.234,5;\u22122;0,25\na;NA;NA;9\nb;1;2;3",
        'Fixation Y,Fixation X,image,duration\n-2,"1,234.5",a,2.5E-1\n2,1,b,3\nSum,1,,3',
    ],
)
def test_fixations_as_people_save_them(table, text):
    fixations = read_fixations(table(text), durations=True)
    assert list(fixations) == ["a", "b"]
    assert fixations["a"].xy.tolist() == [[1234.5, -2]]
    assert fixations["a"].durations.tolist() == [0.25]
    assert read_fixations(table(text))["a"].durations is None


def test_doubtful_numbers_are_not_guessed(table):
    with pytest.raises(ValueError, match=r"line 2: '1,234' may be 1234 or 1\.234"):
        read_fixations(table("image;x;y\na;1,234;5"))
    assert read_fixations(table("image;x;y\na;1,234;5"), decimal=",")["a"].xy[0, 0] == 1.234
    assert read_fixations(table("image,x,y\na,1.234,5"))["a"].xy[0, 0] == 1.234
    with pytest.raises(ValueError, match="line 3: 'left' is not a number"):
        read_fixations(table("image,x,y\na,1,2\na,left,2"))


def test_maps_are_matched_by_stem(make):
    root = make("cat/1.png", "dog/1.png", "Only.npy", "deep/er/x.png")
    images = ["p/dog/1.jpg", "p/cat/1.jpg", "p/cat/only.jpg", "x.jpg"]
    found = [sample.saliency_map for sample in with_saliency_maps(images, root)]
    assert found == [
        root / name for name in ("dog/1.png", "cat/1.png", "Only.npy", "deep/er/x.png")
    ]
    with pytest.raises(ValueError, match=r"matches p/cow/1\.jpg"):
        with_saliency_maps([*images, "p/cow/1.jpg"], root)
    with pytest.raises(ValueError, match="matches both"):
        with_saliency_maps(["a/only.jpg", "b/only.jpg"], root)


def test_an_image_may_lack_fixations(table):
    with pytest.warns(UserWarning, match=r"b\.jpg"):
        a, b = with_saliency_maps(["a.jpg", "b.jpg"], table("image,x,y\nC:\\study\\a.JPG,1,2"))
    assert (a.saliency_map.xy.tolist(), b.saliency_map.xy.tolist()) == ([[1, 2]], [])


JOINED, APART = "caf\u00e9", "cafe\u0301"


def test_accents_match_however_they_are_stored(table, voc):
    path = table(f"path,label\na.jpg,{JOINED}\nin/b c.png,{APART}")
    assert read_dataset(path).y.tolist() == [JOINED] * 2
    [sample] = with_saliency_maps([f"{APART}.jpg"], {JOINED: "map.png"})
    assert sample.saliency_map == "map.png"
    annotate(voc, "extra", voc_object(JOINED) + voc_object(APART))
    shutil.rmtree(voc / "ImageSets")
    assert {JOINED, APART} & set(datasets.read_voc(voc).classes) == {JOINED}


@pytest.mark.parametrize("spelling", ["Train.", "\uff54rain"])
def test_no_row_is_lost_to_the_spelling_of_its_split(table, spelling):
    assert len(read_dataset(table(f"path,label,split\na.jpg,a,train\nb.jpg,b,{spelling}"))) == 2


def test_fixations_without_any_position_are_refused(table):
    with pytest.raises(ValueError, match="no row with both"):
        read_fixations(table("image,x,y\na.jpg,3,\n"))
