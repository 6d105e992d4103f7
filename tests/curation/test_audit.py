import numpy as np
import pytest

import pinfast
from pinfast import curation
from tests.categorizer.scenes import KINDS, pairs, scenes, small_model


def audit(images, y, **options):
    return curation.audit(images, y, small_model(), **options)


def test_flipped_labels_come_first_with_their_true_class():
    images, truth = scenes(90, seed=0)
    y = truth.copy()
    y[[4, 50]] = truth[[5, 51]]
    found = audit(images, y)
    assert found.suspects.tolist() == [50, 4]
    assert found.likely_wrong[0] == 50
    assert found.likelier[:2].tolist() == truth[found.suspects[:2]].tolist()
    assert sorted(np.argsort(-found.doubt)[:2]) == [4, 50]
    (row,), first = found.suspect_table(limit=1).rows, found.suspects[0]
    assert row == {
        "path": f"image {first}",
        "label": y[first],
        "likelier": truth[first],
        "probability": found.probabilities[0],
        "doubt": found.doubt[first],
    }


def test_hard_images_are_suspects_but_are_not_accused(rng):
    images, y = scenes(90, seed=0)
    y[y != "green"] = rng.choice(["heads", "tails"], 60)
    found = audit(images, y)
    assert len(found.suspects) > 15
    assert not len(found.likely_wrong)


def test_few_images_are_never_good_evidence():
    images, y = scenes(12, seed=0)
    y[0] = y[1]
    assert not len(audit(images, y).likely_wrong)


def test_copies_conflicts_and_copies_across_splits():
    images, y = scenes(45, seed=0)
    images, y = [*images, images[0], images[1], images[2]], [*y, y[0], y[1], y[0]]
    found = audit(images, y, splits=["train"] * 46 + ["test", "train"])
    assert [rows.tolist() for rows in found.copies] == [[0, 45], [1, 46], [2, 47]]
    assert [rows.tolist() for rows in found.across_splits] == [[1, 46]]
    assert [rows.tolist() for rows in found.conflicts] == [[2, 47]]
    assert found.suspects[0] == 47


def test_a_stray_image_is_an_outlier(rng):
    images, y = scenes(45, seed=0)
    assert 9 not in audit(images, y).outliers
    images[9] = rng.random((40, 40, 3)) * [1, 0, 1]
    assert audit(images, y).outliers[0] == 9


def test_a_class_of_one_image_is_not_suspected():
    images, y = scenes(45, seed=0)
    assert 0 not in audit(images, ["lone", *y[1:]]).suspects


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_as_a_frame_and_as_text(library):
    pytest.importorskip(library)
    images, y = scenes(45, seed=0)
    y[7] = "rows"
    found = audit([*images, images[0]], [*y, y[0]])
    frame = found.to_frame(library)
    assert np.flatnonzero(frame["suspect"]).tolist() == sorted(found.suspects)
    assert (frame["label"][7], frame["likelier"][7]) == ("rows", "green")
    assert frame["copy_set"][0] == frame["copy_set"][45] == 1
    assert "image 7: rows -> green (doubt " in repr(found)


def test_indices_count_the_images_that_were_skipped():
    images, y = scenes(45, seed=0)
    y[7] = y[8]
    found = audit([b"no image", *images], [y[0], *y], on_error=lambda *_: None)
    assert found.suspects[0] == 8
    assert np.flatnonzero(np.isnan(found.doubt)).tolist() == [0]


def test_several_labels_per_image():
    images, kinds = pairs(120, seed=0)
    y = [{KINDS[kind] for kind in pair} for pair in kinds]
    row = y.index({"green", "rows"})
    y[row] = {"rows"}
    found = audit(images, y)
    assert row in found.suspects[:3]
    shown = found.suspect_table().rows[found.suspects.tolist().index(row)]
    assert (shown["label"], shown["likelier"]) == (["rows"], ["green", "rows"])


def test_a_fitted_model_gives_the_same_audit_until_it_is_stored(tmp_path):
    images, y = scenes(45, seed=0)
    model = small_model().fit(images, y)
    assert np.array_equal(curation.audit_model(model, images, y).doubt, audit(images, y).doubt)
    with pytest.raises(ValueError, match="more images than these 9"):
        curation.audit_model(model, images[:9], y[:9])
    model.save(tmp_path / "model.pinfast")
    with pytest.raises(ValueError, match="loaded model"):
        curation.audit_model(pinfast.load(tmp_path / "model.pinfast"), images, y)
