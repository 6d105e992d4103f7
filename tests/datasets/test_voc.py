import shutil

import numpy as np
import pytest

from pinfast import datasets
from pinfast.datasets import list_splits, read_dataset, read_samples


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
    with pytest.warns(UserWarning, match=r"no area.*3\.xml"):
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


def xml(*names):
    return f"<annotation>{''.join(map(voc_object, names))}</annotation>"


@pytest.mark.parametrize(
    ("images", "labels"),
    [
        ("{}", "{}"),
        ("{}/images", "{}/annotations"),
        ("images/{}", "xml/{}"),
        ("{}_Images", "{}_Annotations"),
    ],
)
def test_xml_per_split(make, write, shown, monkeypatch, images, labels):
    for split, name in (("train", "nut"), ("valid", "bolt")):
        monkeypatch.chdir(make(f"{images.format(split)}/1.jpg"))
        write(f"{labels.format(split)}/1.xml", xml(name))
    assert shown(read_dataset(".")) == {f"{images.format('train')}/1.jpg": ["nut"]}
    assert shown(read_dataset(".", "val")) == {f"{images.format('valid')}/1.jpg": ["bolt"]}


def test_images_that_labelimg_has_not_reached_are_counted(make, write, shown):
    root = make("1.jpg", "renamed.jpg", "3.jpg")
    write("1.xml", xml("nut").replace("<object>", "<filename>3.jpg</filename><object>"))
    write("2.xml", xml("bolt").replace("<object>", "<filename>renamed.jpg</filename><object>"))
    with pytest.warns(UserWarning, match=r"1 image\(s\) without an XML file.*3\.jpg"):
        assert shown(read_dataset(root)) == {"1.jpg": ["nut"], "renamed.jpg": ["bolt"]}


def test_subfolders_a_lone_split_and_an_image_without_xml(make, write, shown):
    root = make("JPEGImages/a/1.jpg", "JPEGImages/b/1.jpg", "SegmentationClass/b/1.png")
    write("Annotations/b/1.xml", xml("nut"))
    write("ImageSets/Main/default.txt", "a/1", "b/1")
    assert shown(read_dataset(root)) == {"JPEGImages/a/1.jpg": [], "JPEGImages/b/1.jpg": ["nut"]}


def test_folders_of_masks_are_no_classes(make, write, shown):
    root = make("JPEGImages/1.jpg", "SegmentationClass/1.png", "SegmentationObject/1.png")
    write("Annotations/1.xml", xml("nut"))
    assert shown(read_dataset(root)) == {"JPEGImages/1.jpg": ["nut"]}


def test_tags_come_from_the_class_lists(make, write):
    root = make("JPEGImages/1.jpg", "JPEGImages/2.jpg")
    write("ImageSets/Main/train.txt", "1", "2")
    for name, codes in {"nut": (1, -1), "hex_bolt": (0, 1), "background": (-1, -1)}.items():
        write(f"ImageSets/Main/{name}_train.txt", f"1 {codes[0]}", f"2  {codes[1]}")
    dataset = read_dataset(root)
    assert dataset.classes == ["hex_bolt", "nut"]
    np.testing.assert_array_equal(dataset.y, [[np.nan, 1], [1, 0]])


def test_vott_has_only_class_lists(make, write, shown, monkeypatch):
    monkeypatch.chdir(make("JPEGImages/a b.jpg", "JPEGImages/c.jpg"))
    write("Annotations/a b.xml", xml("nut"))
    write("Annotations/c.xml", xml("bolt"))
    write("ImageSets/Main/nut_train.txt", "a b.jpg 1")
    write("ImageSets/Main/nut_val.txt", "c.jpg -1")
    write("ImageSets/Main/bolt_val.txt", "c.jpg 1", "a b.jpg -1")
    assert shown(read_dataset(".")) == {"JPEGImages/a b.jpg": ["nut"]}
    assert shown(read_dataset(".", "val")) == {"JPEGImages/c.jpg": ["bolt"]}


@pytest.mark.parametrize("encoding", ["gb2312", "shift_jis", "utf-16"])
def test_xml_is_decoded_as_declared(make, write, encoding):
    write("1.xml", f'<?xml version="1.0" encoding="{encoding}"?>', xml("猫"), encoding=encoding)
    assert read_dataset(make("1.jpg")).classes == ["猫"]


def test_accents_in_xml_match_however_they_are_stored(voc):
    annotate(voc, 1, voc_object("caf\u00e9") + voc_object("cafe\u0301"))
    assert datasets.read_voc(voc).classes == ["caf\u00e9", "cat", "train", "tv_set"]


def test_each_box_is_a_crop_in_its_images_group(voc):
    annotate(voc, 2, voc_object("cat") + voc_object("dog", (11, 1, 20, 9)))
    dataset = read_dataset(voc, crops=True)
    assert dataset.y.tolist() == ["cat", "cat", "dog"]
    assert [sample.crop for sample in dataset.samples][1:] == [(0, 0, 9, 9), (10, 0, 20, 9)]
    assert dataset.groups.tolist() == list(map(str, dataset.paths))
    assert list(dataset.left_out) == ["box(es) marked difficult"]
    assert len(read_samples(voc, "train", crops=True)) == 4


def test_real_files_as_published(data):
    steel = read_dataset(data / "label-files/steel")
    assert (len(steel), steel.classes[0], steel.split) == (30, "crazing", "validation")
    coco = read_dataset(data / "label-files/coco", crops=True)
    assert (len(coco), coco.y[0], coco.samples[0].crop) == (58, "person", (28, 114, 154, 259))
    cells, table = (read_dataset(data / "label-files/bccd" / name) for name in ("", "test.csv"))
    assert (cells.paths, cells.y.tolist()) == (table.paths, table.y.tolist())
    assert table.samples[0].regions.boxes[0].tolist() == [260, 177, 491, 376]
    coffee = read_dataset(data / "label-files/coffee", label_column="predominant_stress")
    assert (coffee.paths[3].name, coffee.y[3]) == ("121.jpg", "2")
