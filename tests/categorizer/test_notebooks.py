"""Data frames in and out, bars, searches, and results that show themselves."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image
from sklearn.base import clone, is_classifier
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

from pinfast import Categorizer, Sample, presets
from pinfast.classifiers import KernelRidge
from pinfast.datasets import Dataset
from pinfast.explanation import explain
from pinfast.labels import read_labels
from tests.categorizer.scenes import KINDS, small_model


@pytest.fixture(params=["pandas", "polars"])
def library(request):
    return pytest.importorskip(request.param)


@pytest.fixture(scope="module")
def columns(training, tmp_path_factory):
    folder = tmp_path_factory.mktemp("scenes")
    paths = [str(folder / f"{row}.png") for row in range(18)]
    for path, pixels in zip(paths, training[0], strict=False):
        Image.fromarray((255 * pixels).astype(np.uint8)).save(path)
    return {"path": paths, "kind": training[1][:18].tolist()}


def test_columns_of_a_frame_train_and_predict(library, columns):
    frame = library.DataFrame(columns)
    expected = small_model().fit(*columns.values()).predict_proba(columns["path"])
    model = small_model().fit(frame[["path"]], frame["kind"])
    assert_allclose(model.predict_proba(frame["path"]), expected)
    assert model.score(frame[["path"]], frame["kind"]) == 1
    with pytest.raises(ValueError, match=r"columns 'path', 'kind'; pass the one"):
        model.predict(frame)


def test_an_assessment_as_a_frame(library, model, unseen):
    result = model.assess([b"no image", *unseen[0]], on_error=lambda *_: None)
    frame = result.to_frame(precision=0.5, alpha=0.2, library=library.__name__)
    assert isinstance(frame, library.DataFrame)
    assert list(frame["row"]) == list(range(1, 31))
    assert list(frame["label"]) == list(result.labels)
    assert list(frame["decision"]) == list(result.decisions(0.5))
    assert list(frame["set"][0]) == model.classes_[result.sets(0.2)[0]].tolist()
    assert_allclose(frame["probability_green"], result.probabilities[:, 1])


def test_embeddings_in_a_frame_and_in_a_pipeline(library, columns):
    paths, y = library.DataFrame(columns)["path"], columns["kind"]
    model = clone(small_model().set_output(transform=library.__name__)).fit(paths, y)
    frame = model.transform(images=paths)
    assert is_classifier(model)
    assert isinstance(frame, library.DataFrame)
    assert list(frame.columns) == model.get_feature_names_out().tolist()
    assert make_pipeline(small_model(), KNeighborsClassifier(3)).fit(paths, y).score(paths, y) == 1


def test_a_search_over_presets(columns, monkeypatch):
    for name, source in small_model().sources.items():
        parts = {"sources": {name: source}, "classifier": KernelRidge()}
        monkeypatch.setitem(presets._PRESETS, name, lambda parts=parts: parts)
    paths, y = columns["path"], np.array(columns["kind"]) == "green"
    search = GridSearchCV(Categorizer(random_state=0), {"preset": ["orh", "col"]}, cv=2)
    assert list(search.fit(paths, y).best_estimator_.sources_) == ["col"]


def test_bars_are_drawn_only_on_request(columns, capsys):
    small_model().fit(*columns.values(), progress=False)
    assert capsys.readouterr() == ("", "")
    small_model().fit(*columns.values(), progress=True).assess(iter(columns["path"]), progress=True)
    out, err = capsys.readouterr()
    assert not out
    assert all(stage in err for stage in ("encoding", "0/18", "fitting the mixture", "predicting"))


def test_results_show_themselves_and_not_their_arrays(model, unseen):
    images, y = unseen
    result = model.assess([*images[:4], np.zeros((40, 40, 3))])
    assert (
        repr(result) == "<Assessment of 5 images: columns (2), green (1), rows (1); 1 unfamiliar>"
    )
    assert repr(model.assess([])) == "<Assessment of 0 images>"
    assert repr(explain(model, images[1], top=1)).startswith("<Explanation of green (")
    assert repr(read_labels(y[1:5])) == "<Labels of 4 rows: green (2), columns (1), rows (1)>"
    assert repr(model.features_) == "<Features: orh; col>"
    assert repr(Sample("a.png", np.ones((9, 9)))) == "<Sample of a.png, with saliency_map>"
    shown = repr(Dataset([Sample("a.png")] * 3, y[:3], list(KINDS)))
    assert "classes: columns (1), green (1), rows (1)" in shown
