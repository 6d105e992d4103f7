import csv

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pinfast.datasets import (
    list_splits,
    read_dataset,
    read_samples,
)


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
    assert read_dataset(path, label_separator="").y.tolist() == labels


@pytest.mark.parametrize(
    "text",
    [
        'path,labels\na.jpg,"dog, cat"\nb.jpg,\nc.jpg,dog',
        "path,label\na.jpg,dog|cat\nb.jpg,\nc.jpg,dog",
        "path,label\na.jpg,dog\nb.jpg,\na.jpg,cat\nc.jpg,dog",
        "path;dog;cat\na.jpg;1,0;TRUE\nb.jpg;-1;0\nc.jpg;x;",
    ],
)
def test_several_labels_per_image(table, text):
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
        ("path,cat,dog\na.jpg,1,0\nb.jpg,0,2", "line 3: 'dog' has '2'"),
        ("path,label\nz.jpg,cat", "'z.jpg'.*--images"),
        ("path,kind,size\na.jpg,cat,3", "'kind', 'size'.*--label-column"),
        ("path,label,group\na.jpg,cat,1\na.jpg,cat,2", "line 3: .* another group"),
    ],
)
def test_bad_tables_say_why(table, text, message):
    with pytest.raises(ValueError, match=rf"table\.csv.*{message}"):
        read_dataset(table(text))


def test_labels_that_differ_in_case_only(table):
    with pytest.warns(UserWarning, match="'Cat' and 'cat' count as two"):
        read_dataset(table("path,label\na.jpg,cat\nb.jpg,Cat"))


@pytest.mark.parametrize("spelling", ["Train.", "training", "\uff54rain"])
def test_no_row_is_lost_to_the_spelling_of_its_split(table, spelling):
    assert len(read_dataset(table(f"path,label,split\na.jpg,a,train\nb.jpg,b,{spelling}"))) == 2


def test_accents_match_however_they_are_stored(table):
    path = table("path,label\na.jpg,caf\u00e9\nin/b c.png,cafe\u0301")
    assert read_dataset(path).y.tolist() == ["caf\u00e9"] * 2


@pytest.mark.parametrize("twin", ["cat.", "\uff43at"])
def test_labels_that_differ_by_a_slip(table, twin):
    with pytest.warns(UserWarning, match="count as two classes"):
        read_dataset(table(f"path,label\na.jpg,cat\nb.jpg,{twin}"))


def test_remarks_beside_the_only_other_column(table):
    assert read_dataset(table("path,kind,Remarks\na.jpg,cat,blurred")).y.tolist() == ["cat"]


def test_a_box_needs_all_its_coordinates(table):
    with pytest.raises(ValueError, match="line 2: the box lacks"):
        read_dataset(table("path,label,x,y,w,h\na.jpg,cat,3,,9,9"))


def test_groups_that_differ_in_case_only(table):
    path = table("path,label,Patient\na.jpg,cat,p1\nb.jpg,dog,P1")
    with pytest.warns(UserWarning, match="'P1' and 'p1' count as two groups"):
        assert read_dataset(path, group_column="patient").groups.tolist() == ["p1", "P1"]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("b.jpg,", r"without a label.*b\.jpg"),
        ("b.jpg,#N/A", "without a label"),
        ("by Ann,1", "'by Ann'.*line 3"),
    ],
)
def test_rows_without_a_label_or_an_image_are_counted(table, row, message):
    with pytest.warns(UserWarning, match=f"left out 1 .*{message}"):
        assert len(read_dataset(table(f"path,label\na.jpg,cat\n{row}"))) == 1


def test_an_image_in_two_splits_is_named(table):
    with pytest.warns(UserWarning, match=r"line 3: 'a\.jpg' is in both 'train' and 'test'"):
        read_dataset(table("path,label,split\na.jpg,x,train\na.jpg,x,test"))


def test_images_that_the_table_does_not_name_are_counted(table):
    root = table("path,label\na.jpg,x").parent
    assert list(read_dataset(root).left_out.values()) == [[str(root / "in/b c.png")]]


def test_one_repeated_row_is_a_conflict(table):
    rows = ["path,label", "a.jpg,x", *(f"{i}.jpg,{'xy'[i % 2]}" for i in range(39)), "a.jpg,y"]
    path = table("\n".join(rows))
    with pytest.raises(ValueError, match=r"line 42.*a\.jpg conflict: 'x', 'y'.*--multi-label"):
        read_dataset(path)
    assert read_dataset(path, multilabel=True).y[0].tolist() == [1, 1]
    with pytest.warns(UserWarning, match=r"several labels.*a\.jpg"):
        assert read_dataset(path, multilabel=False).y.shape == (39,)
    path = table("\n".join([*rows, *(f"{i}.jpg,z" for i in range(5))]))
    assert read_dataset(path).y.sum(axis=0).tolist() == [21, 20, 5]  # one row per label


def test_the_label_column_is_never_guessed_among_several(table):
    path = table("path,stress,miner,rust\na.jpg,2,0,1\nb.jpg,2,1,1\nc.jpg,3,1,0")
    with pytest.raises(ValueError, match=r"'stress', 'miner', 'rust'.*--label-column"):
        read_dataset(path)
    assert read_dataset(path, label_column="Stress").y.tolist() == ["2", "2", "3"]
    assert read_dataset(path, label_column=["rust", "miner"]).y.tolist() == [[0, 1], [1, 1], [1, 0]]
    with pytest.raises(ValueError, match=r"no column 'kind'.*'path', 'stress'"):
        read_dataset(path, label_column="kind")


@pytest.mark.parametrize(
    "text",
    [
        "Art;Foto\nnut;a.jpg\nbolt;b c.png",
        "Meine Liste\n\nArt;Nummer\nnut;a\nbolt;b c",
        "nut,a.jpg\nbolt,in/b c.png",
        "a,nut\nb c,bolt",
        ",id,name,kind\n0,1,a,nut\n1,2,b c,bolt",
        "file,kind,stage\na.jpg,nut,train\nb c.png,bolt,train\nc.jpg,nut,test",
    ],
)
def test_columns_are_found_by_their_cells(table, shown, text):
    assert shown(read_dataset(table(text))) == {"a.jpg": "nut", "in/b c.png": "bolt"}


def test_two_columns_of_images(table):
    path = table("left,right,label\na.jpg,in/b c.png,nut")
    with pytest.raises(ValueError, match=r"'left', 'right'.*--path-column"):
        read_dataset(path)
    assert read_dataset(path, path_column="right").paths[0].name == "b c.png"


def test_one_table_per_split(make, write):
    root = make("train/1.jpg", "train/2.jpg", "valid/1.jpg", "README.roboflow.txt")
    write("train/_classes.csv", "filename, crack, stain", "1.jpg, 1, 1", "2.jpg, 0, 1")
    write("valid/_classes.csv", "filename, dent, crack", "1.jpg, 1, 0")
    assert list_splits(root) == ["train", "valid"]
    assert read_dataset(root).y.tolist() == [[1, 0, 1], [0, 0, 1]]
    assert read_dataset(root, "val").y.tolist() == [[0, 1, 0]]


def test_tags_are_split_alike_in_the_table_of_each_split(make, write):
    root = make("1.jpg", "2.jpg", "3.jpg")
    write("train.csv", "id,tags", "1,scab", "2,rust")
    write("test.csv", "id,tags", "3,rust scab")
    assert read_dataset(root).y.tolist() == [[0, 1], [1, 0]]
    assert read_dataset(root, "test").y.tolist() == [[1, 1]]


def test_a_competitions_other_tables_are_no_labels(make, write, shown):
    root = make("train_images/1.jpg", "test_images/1.jpg")
    write("train.csv", "id,site,target", "1,arm,nut")
    write("test.csv", "id,site", "1,leg")
    write("sample_submission.csv", "id,target", "1,0")
    with pytest.warns(UserWarning, match=r"left out 1 table.*test\.csv"):
        dataset = read_dataset(root)
    assert (shown(dataset), dataset.splits) == ({"train_images/1.jpg": "nut"}, {"train": 1})


def test_rival_tables_are_not_mixed(table, write):
    root = table("path,label\na.jpg,nut").parent
    write("older.csv", "path,label", "a.jpg,bolt")
    with pytest.raises(ValueError, match=r"name one: .*older\.csv.*table\.csv"):
        read_dataset(root)


@pytest.mark.parametrize(
    "text",
    [
        "filename,width,height,class,xmin,ymin,xmax,ymax\n1.png,200,100,nut,20,10,60,40",
        "image;xmin;xmax;ymin;ymax;kind\n1.png;20,0;60;10;40;nut",
        "label_name,bbox_x,bbox_y,bbox_width,bbox_height,image_name\nnut,20,10,40,30,1.png",
        "path,label,x_center,y_center,w,h\n1.png,nut,0.2,0.25,0.2,0.3",
        'image_id,bbox,label\n1,"[20, 10, 40, 30]",nut',
        "1.png,20,10,60,40,nut",
    ],
)
def test_boxes_in_columns(paint, write, text):
    paint("1.png")
    dataset = read_dataset(write("t.csv", text))
    assert (dataset.classes, dataset.y.tolist()) == (["nut"], [[1]])
    assert dataset.samples[0].regions.boxes.tolist() == [[20, 10, 60, 40]]


@pytest.mark.parametrize(
    "text", ["a.jpg\nin/b c.png", "Photo list\nfile\na.jpg\nb c.png", "id,x,y\na,1,2\nb c,3,4"]
)
def test_images_to_predict_need_no_labels(table, text):
    assert [sample.image.name for sample in read_samples(table(text))] == ["a.jpg", "b c.png"]
