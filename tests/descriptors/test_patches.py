import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from pinfast import Sample
from pinfast.descriptors import COL, ORH, Patches, Precomputed, decoded, describe


def test_the_shape_defaults_to_the_extent_of_the_boxes():
    patches = Patches(np.ones((2, 3)), [[0, 0, 4, 2], [4, 2, 8, 4]])
    assert patches.shape == (4, 8)
    assert_allclose(patches.centres, [[-0.25, -0.25], [0.25, 0.25]])


def test_boxes_are_checked_and_missed():
    with pytest.raises(ValueError, match="1 boxes for 2 descriptors"):
        Patches(np.ones((2, 3)), [[0, 0, 1, 1]])
    with pytest.raises(ValueError, match="no positions"):
        _ = Patches(np.ones((2, 3))).boxes


def test_precomputed_reads_arrays_vectors_and_files(rng, tmp_path):
    tokens = rng.random((5, 7)).astype(np.float32)
    np.save(tmp_path / "tokens.npy", tokens)
    assert_array_equal(Precomputed().extract(tmp_path / "tokens.npy").descriptors, tokens)
    sample = Sample("never opened.jpg", features={"all": tokens, "one": tokens[0]})
    assert_array_equal(Precomputed("all").extract(sample).descriptors, tokens)
    assert_array_equal(Precomputed("one").extract(sample).descriptors, tokens[:1])
    assert decoded(sample, [Precomputed("all")]) is sample
    with pytest.raises(ValueError, match="no features called 'other'"):
        Precomputed("other").extract(sample)


def test_a_pickled_array_is_never_loaded(tmp_path):
    np.save(tmp_path / "objects.npy", np.array([{}], object))
    with pytest.raises(ValueError, match=r"objects\.npy"):
        Precomputed().extract(tmp_path / "objects.npy")


def test_a_function_of_the_pixels_is_an_extractor(rng):
    sample = Sample(rng.random((4, 5, 3)))
    assert describe(lambda pixels: pixels.reshape(-1, 3), sample).descriptors.shape == (20, 3)


def test_transform_extracts_from_each_image(rng):
    images = [rng.random((30, 40)), rng.random((50, 30))]
    assert [patches.width for patches in ORH().transform(images)] == [128, 128]
    assert_array_equal(COL().transform(images)[1].descriptors, COL().extract(images[1]).descriptors)
