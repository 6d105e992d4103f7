import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.neighbors import NearestNeighbors

from pinfast import curation
from pinfast.fusion import WeightedSum
from tests.categorizer.scenes import scenes, small_model


def test_it_agrees_with_scikit_learn_on_the_embeddings(training):
    model = small_model(fusion=WeightedSum([0, 1])).fit(*training)  # embeddings hold fused scores
    images, y = scenes(40, seed=1)
    found = curation.similar(model, iter(images[:20]), iter(images), 5)
    embeddings = model.transform(images)
    search = NearestNeighbors(n_neighbors=5, metric="cosine").fit(embeddings)
    distances, indices = search.kneighbors(embeddings[:20])
    assert_array_equal(found, indices)
    assert_allclose(found.similarities, 1 - distances, atol=1e-5)
    assert_array_equal(found[:, 0], range(20))
    assert (y[found.indices] == y[:20, None]).all()


def test_positions_count_the_images_that_were_skipped(model):
    images = scenes(3, seed=1)[0]
    found = curation.similar(model, images[2:], [b"?"] * 20 + images, on_error=lambda *_: None)
    assert found.indices.shape == (1, 3)
    assert (found[0, 0], found.names[0, 0]) == (22, "image 22")
    assert "image 0: image 22 (1.00), " in repr(found)
    assert curation.similar(model, images, []).indices.shape == (3, 0)
    with pytest.raises(ValueError, match="queries is empty"):
        curation.similar(model, [], images)


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_as_a_frame(model, library):
    pytest.importorskip(library)
    images = scenes(6, seed=1)[0]
    found = curation.similar(model, images[:2], images, 2)
    frame = found.to_frame(library)
    assert list(frame["query"]) == ["image 0"] * 2 + ["image 1"] * 2
    assert list(frame["rank"]) == [1, 2, 1, 2]
    assert list(frame["row"]) == np.ravel(found).tolist()
    assert list(frame["image"])[::2] == ["image 0", "image 1"]
