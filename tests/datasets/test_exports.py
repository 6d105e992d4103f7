"""Each export marks a nut at (20, 10, 60, 40) in an image of 200 x 100 pixels."""

import json

import pytest

from pinfast.datasets import read_dataset

BOX = [20, 10, 60, 40]


def boxes(dataset, row=0):
    regions = dataset.samples[row].regions
    return list(zip(regions.labels, regions.boxes.tolist(), strict=True))


def coco(*annotations):
    return {
        "categories": [
            {"id": 0, "name": "parts"},
            {"id": 7, "name": "nut"},
            {"id": 3, "name": "bolt"},
        ],
        "images": [{"id": 5, "file_name": "1.jpg"}, {"id": 0, "file_name": "2.jpg"}],
        "annotations": [{"image_id": 5, "category_id": 7} | entry for entry in annotations],
    }


@pytest.mark.parametrize(
    ("images", "labels"),
    [
        ("{}", "{}/_annotations.coco.json"),
        ("{}2017", "annotations/instances_{}2017.json"),
        ("images/{}", "{}.json"),
    ],
)
def test_coco_per_split(make, write, shown, images, labels):
    root = make(*(f"{images.format(split)}/{i}.jpg" for split in ("train", "val") for i in "12"))
    write(
        labels.format("train"),
        coco({"bbox": [20, 10, 40, 30]}, {"bbox": [0, 0, 9, 9], "iscrowd": 1}),
    )
    file = write(
        labels.format("val"), coco({"category_id": 3, "segmentation": [[20, 40, 60, 10, 30, 20]]})
    )
    train, folder = read_dataset(root), images.format("train")
    assert shown(train) == {f"{folder}/1.jpg": ["nut"], f"{folder}/2.jpg": []}
    assert (train.classes, boxes(train)) == (["bolt", "nut"], [("nut", BOX)])
    assert train.samples[0].classes == ("bolt", "nut")
    for val in (read_dataset(root, "val"), read_dataset(file)):
        assert shown(val)[f"{images.format('val')}/1.jpg"] == ["bolt"]
        assert boxes(val) == [("bolt", BOX)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (coco({"category_id": 9}), "category 9"),
        (coco({"bbox": [1, 2, "x", 4]}), "'x' is not a coordinate"),
        (coco() | {"images": [{"id": 1}]}, "lacks the entry"),
        ('{"images": [', "Expecting value"),
        ({"name": "package"}, "neither COCO"),
    ],
)
def test_bad_json_names_its_file(write, content, message):
    with pytest.raises(ValueError, match=rf"bad\.json.*{message}"):
        read_dataset(write("bad.json", content))


@pytest.mark.parametrize(
    "row",
    [
        "1 0.2 0.25 0.2 0.3",
        "1 0.2 0.25 0.2 0.3 0.97",
        "1 0.1 0.1 0.3 0.1 0.2 0.4",
        "1.0 0.2 0.1 0.3 0.2 0.2 0.4 0.1 0.3",
        "1 0.2 0.25 0.2 0.3 0.1 0.1 2 0.2 0.2 1",
    ],
    ids=["box", "confidence", "segment", "oriented", "pose"],
)
def test_yolo_rows(paint, write, shown, row):
    root = paint("1.jpg", "2.jpg")
    write("classes.txt", "bolt", "hex nut")
    write("1.txt", row)
    dataset = read_dataset(root)
    assert shown(dataset) == {"1.jpg": ["hex nut"], "2.jpg": []}
    assert boxes(dataset) == [("hex nut", BOX)]


@pytest.mark.parametrize(
    ("folder", "settings"),
    [
        (
            "{split}/{kind}",
            ["train: ../train/images", "val: ../valid/images", "names: ['nut', 'no']"],
        ),
        (
            "{kind}/{split}",
            [
                "path: /old/set",
                "train: images/train",
                "val: [images/valid]",
                "test:",
                "names:",
                "  1: no",
                "  0: nut",
            ],
        ),
        ("{kind}/{split}", ["train: train.txt", "val: images/valid", "names: [nut, no]"]),
        ("{split}/{kind}", ["names: [nut, no]"]),
    ],
)
def test_yolo_splits(paint, write, shown, monkeypatch, folder, settings):
    for number, split in enumerate(("train", "valid")):
        root = paint(f"{folder.format(split=split, kind='images')}/1.jpg")
        write(f"{folder.format(split=split, kind='labels')}/1.txt", f"{number} 0.2 0.25 0.2 0.3")
    if "train: train.txt" in settings:
        write("train.txt", "data/images/train/1.jpg")
    monkeypatch.chdir(root)
    for path in (root, write("data.yaml", *settings), ".", "data.yaml"):
        for split, name in (("train", "nut"), ("valid", "no")):
            image = f"{folder.format(split=split, kind='images')}/1.jpg"
            assert shown(read_dataset(path, split)) == {image: [name]}


def test_yolo_takes_names_from_above_only_for_a_part_of_a_data_set(paint, write):
    root = paint("train/images/1.jpg", "bolts/1.jpg")
    write("data.yaml", "names: [nut]")
    write("bolts/classes.txt", "bolt")
    for file in ("train/labels/1.txt", "bolts/1.txt"):
        write(file, "0 0.2 0.25 0.2 0.3")
    assert [read_dataset(root / name).classes for name in ("train", "bolts")] == [["nut"], ["bolt"]]


def test_darknet_as_cvat_writes_it(paint, write, shown):
    root = paint("obj_train_data/1.jpg", "obj_train_data/2.jpg")
    write("obj.names", "nut")
    write("train.txt", "data/obj_train_data/1.jpg", "data/obj_train_data/2.jpg")
    write("obj_train_data/1.txt", "0 0.2 0.25 0.2 0.3")
    write("obj_train_data/2.txt")
    assert list(shown(read_dataset(root)).values()) == [["nut"], []]


@pytest.mark.parametrize(
    ("row", "message"), [("1 .5 .5 .1 .1", "class 1 is not"), ("0 20 10 60 40", "from 0 to 1")]
)
def test_bad_yolo_rows_name_their_line(paint, write, row, message):
    write("classes.txt", "nut")
    write("1.txt", "0 .5 .5 .1 .1", row)
    with pytest.raises(ValueError, match=rf"1\.txt, line 2.*{message}"):
        read_dataset(paint("1.jpg"))


def test_hugging_face_metadata_outranks_the_folders(make, write, shown):
    root = make("train/a/1.jpg", "train/b/2.jpg", "test/1.jpg")
    write(
        "train/metadata.csv", "file_name,text,label", "a/1.jpg,A nut.,nut", "b/2.jpg,A bolt.,bolt"
    )
    write("test/metadata.jsonl", {"file_name": "1.jpg", "label": "nut"}, "")
    assert shown(read_dataset(root)) == {"train/a/1.jpg": "nut", "train/b/2.jpg": "bolt"}
    assert shown(read_dataset(root, "test")) == {"test/1.jpg": "nut"}


def test_hugging_face_objects(make, write):
    rows = [{"bbox": [[20, 10, 40, 30]], "categories": [4]}, {"bbox": [], "categories": []}]
    write(
        "metadata.jsonl", *({"file_name": f"{i}.jpg", "objects": row} for i, row in enumerate(rows))
    )
    dataset = read_dataset(make("0.jpg", "1.jpg"))
    assert (dataset.y.tolist(), boxes(dataset)) == ([[1], [0]], [("4", BOX)])


def test_create_ml(make, write):
    nut = {"label": "nut", "coordinates": {"x": 40, "y": 25, "width": 40, "height": 30}}
    write("_annotations.createml.json", [{"image": "1.jpg", "annotations": [nut]}])
    assert boxes(read_dataset(make("1.jpg"))) == [("nut", BOX)]


def test_cvat_for_images(make, write, shown):
    box = '<box label="nut" xtl="20.0" ytl="10" xbr="60" ybr="40"/><tag label="rusty"/>'
    write("annotations.xml", f'<annotations><image name="1.jpg">{box}</image></annotations>')
    dataset = read_dataset(make("images/1.jpg"))
    assert (shown(dataset), boxes(dataset)) == ({"images/1.jpg": ["nut", "rusty"]}, [("nut", BOX)])


def task(number, *annotations, kind="choices"):
    size = {"original_width": 200, "original_height": 100}
    results = [
        {"result": [{"from_name": "part", "type": kind, "value": v, **size}]} for v in annotations
    ]
    return {"data": {"image": f"/data/upload/1/0a1b2c3d-{number}.jpg"}, "annotations": results}


def test_label_studio_choices(make, write, shown):
    nut, bolt = {"choices": ["nut"]}, {"choices": ["bolt"]}
    skipped = task(3, nut) | {"predictions": task(3, nut)["annotations"]}
    skipped["annotations"][0]["was_cancelled"] = True
    write("export.json", [task(1, nut, nut), task(2, bolt), skipped])
    with pytest.warns(UserWarning, match=r"without a label.*3\.jpg"):
        assert shown(read_dataset(make("1.jpg", "2.jpg", "3.jpg"))) == {
            "1.jpg": "nut",
            "2.jpg": "bolt",
        }
    with pytest.raises(ValueError, match=r"1\.jpg conflict: 'nut', 'bolt'"):
        read_dataset(write("export.json", [task(1, nut, bolt)]))


@pytest.mark.parametrize(
    "region",
    [
        {"x": 10, "y": 10, "width": 20, "height": 30, "rotation": 0, "rectanglelabels": ["nut"]},
        {"x": 30, "y": 10, "width": 15, "height": 40, "rotation": 90, "rectanglelabels": ["nut"]},
        {"x": 20, "y": 25, "radiusX": 10, "radiusY": 15, "ellipselabels": ["nut"]},
        {"points": [[10, 10], [30, 20], [20, 40]], "polygonlabels": ["nut"]},
    ],
)
def test_label_studio_regions_in_each_export(paint, write, region):
    paint("1.jpg")
    cell = [region | {"original_width": 200, "original_height": 100}]
    row = {"image": "/data/upload/1/1.jpg", "id": 9, "part": cell, "annotator": 1, "lead_time": 2}
    quoted = json.dumps(cell).replace('"', '""')
    for path in (
        write("full.json", [task(1, region, kind=list(region)[-1])]),
        write("min.json", [row]),
        write("t.csv", "annotation_id,annotator,id,image,part", f'1,1,9,{row["image"]},"{quoted}"'),
    ):
        assert boxes(read_dataset(path)) == [("nut", BOX)]


def labelme(*shapes, flags=None, image="1.jpg"):
    return {"flags": flags or {}, "shapes": list(shapes), "imagePath": image, "imageData": "AAAA"}


@pytest.mark.parametrize(
    ("kind", "points", "expected"),
    [
        ("rectangle", [[60, 40], [20, 10]], BOX),
        (None, [[20, 10], [60, 20], [40, 40]], BOX),
        ("circle", [[40, 25], [46, 33]], [30, 15, 50, 35]),
    ],
)
def test_labelme_shapes(make, write, shown, kind, points, expected):
    nut = {"label": "nut", "shape_type": kind, "points": points}
    crack = {"label": "crack", "shape_type": "line", "points": [[1, 1], [9, 1]]}
    write("labels/1.json", labelme(nut, crack, nut | {"label": "__ignore__"}, image="stale.jpg"))
    write("labels/renamed.json", labelme(image="..\\images\\2.jpg"))
    with pytest.warns(UserWarning, match=r"1 image\(s\) without a JSON file.*3\.jpg"):
        dataset = read_dataset(make("images/1.jpg", "images/2.jpg", "images/3.jpg"))
    assert shown(dataset) == {"images/1.jpg": ["crack", "nut"], "images/2.jpg": []}
    assert boxes(dataset) == [("nut", expected)]


def test_labelme_flags_give_one_label_per_image(make, write, shown):
    for name, label in {"train/1": "nut", "train/2": "bolt", "test/1": "bolt"}.items():
        flags = {"__ignore__": False, "nut": False, "bolt": False, label: True}
        write(f"{name}.json", labelme(flags=flags))
        root = make(f"{name}.jpg")
    assert shown(read_dataset(root)) == {"train/1.jpg": "nut", "train/2.jpg": "bolt"}
    assert shown(read_dataset(root, "test")) == {"test/1.jpg": "bolt"}


def test_labelme_files_in_class_folders_give_only_crops(make, write, shown):
    spot = {"label": "spot", "points": [[20, 10], [60, 40]]}
    for name in ("nut", "bolt"):
        write(f"{name}/1.json", labelme(spot))
        root = make(f"{name}/1.jpg")
    with pytest.warns(UserWarning, match="the folders are the classes.*LabelMe.*--crops"):
        assert shown(read_dataset(root)) == {"bolt/1.jpg": "bolt", "nut/1.jpg": "nut"}
    assert read_dataset(root, crops=True).y.tolist() == ["spot", "spot"]


def test_labelme_mistakes_are_named(make, write):
    folder = write("set/1.json", labelme({"label": "", "points": [[1, 1], [9, 9]]})).parent
    with pytest.raises(ValueError, match="has LabelMe files but no images"):
        read_dataset(folder)
    make("set/1.jpg")
    with pytest.raises(ValueError, match=r"1\.json: a shape has no label"):
        read_dataset(folder)


def test_yolo_keras(make, write, shown):
    root = make("train/my 1.jpg", "train/2.jpg")
    file = write("train/_annotations.txt", "my 1.jpg 20,10,60,40,1 0,0,9,9,0", "", "2.jpg ")
    with pytest.raises(ValueError, match=r"needs the _classes\.txt"):
        read_dataset(root)
    write("train/_classes.txt", "bolt", "nut")
    for dataset in map(read_dataset, (root, file)):
        assert shown(dataset) == {"train/my 1.jpg": ["bolt", "nut"], "train/2.jpg": []}
        assert boxes(dataset) == [("nut", BOX), ("bolt", [0, 0, 9, 9])]
    for line, problem in {"2.jpg 1,1,9,9,2": "class 2 is not", "2.jpg 1,1,9": "needs an"}.items():
        with pytest.raises(ValueError, match=f"line 1: .*{problem}"):
            read_dataset(write("train/_annotations.txt", line))
