"""Wrong and runaway settings of extractors, encoders and maps are refused before any work."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone

import pinfast
from pinfast import saliency
from pinfast.descriptors import COL, ORH, Precomputed
from pinfast.encoding import (
    BagOfWordsEncoder,
    DiagonalGMM,
    FisherEncoder,
    ImageEncoder,
    LLCEncoder,
    MeanEncoder,
    SparseCodingEncoder,
    VLADEncoder,
    fisher_vector,
)
from pinfast.model_file import ModelFileError

HUGE = 2**40
RUNAWAY = [
    (FisherEncoder, "pyramid", HUGE),
    (FisherEncoder, "pyramid", (HUGE,)),
    (LLCEncoder, "pyramid", (1,) * 100_000),
    (MeanEncoder, "pyramid", ((1, 1000), (1000, 1))),  # few regions, but a million cells
    (VLADEncoder, "n_components", HUGE),
    (SparseCodingEncoder, "n_components", 100_000),
    (LLCEncoder, "n_neighbors", HUGE),
    (ORH, "patch_size", HUGE),
    (ORH, "patch_size", list(range(8, 1000))),
    (ORH, "n_scales", HUGE),
    (ORH, "smoothing", 1e9),
    (COL, "step", 2**70),
    (COL, "min_pixels", HUGE),
    (saliency.IttiKoch, "smoothing", 1e9),
]
WRONG = [
    (ORH, "max_zoom", 0),
    (ORH, "mirrored_scales", [-1]),
    (FisherEncoder, "pca_dim", 0),
    (FisherEncoder, "position", np.nan),
    (FisherEncoder, "pyramid", ()),
    (FisherEncoder, "normalize", "L2"),
    (FisherEncoder, "cutoff", 2),
    (FisherEncoder, "max_descriptors", 0.5),
    (FisherEncoder, "max_iter", -1),
    (FisherEncoder, "variance_floor", -1),
    (FisherEncoder, "n_jobs", 0),
    (BagOfWordsEncoder, "assignment", "fuzzy"),
    (DiagonalGMM, "tol", "small"),
    (DiagonalGMM, "init", "random"),
    (ORH, "min_contrast", -1),
    (COL, "max_pixels", 0),
    (Precomputed, "name", ["own"]),
    (ImageEncoder, "extractor", ORH),
    (ImageEncoder, "extractor", "orh"),
    (ImageEncoder, "encoder", ORH()),
    (ImageEncoder, "saliency", saliency.Uniform),
    (ImageEncoder, "max_images", 0),
    (saliency.Supplied, "reduce", "sum"),
    (saliency.Objectness, "learn_from", "boxes"),
    (saliency.NearestNeighbors, "n_neighbors", 0),
]


@pytest.mark.parametrize(("kind", "name", "value"), RUNAWAY + WRONG)
def test_a_wrong_setting_is_named_without_data(kind, name, value):
    kind().check_parameters()
    with pytest.raises(ValueError, match=name):
        kind(**{name: value}).check_parameters()


@pytest.mark.parametrize(("kind", "name", "value"), RUNAWAY)
def test_a_file_with_a_runaway_setting_is_refused(kind, name, value, tmp_path):
    pinfast.save(kind(**{name: value}), tmp_path / "model")
    with pytest.raises(ModelFileError, match=name):
        pinfast.load(tmp_path / "model")


@pytest.mark.parametrize(("pyramid", "reason"), [((HUGE,), "regions"), ((64,), "a vector would")])
def test_a_fitted_encoder_with_a_runaway_pyramid_is_refused(pyramid, reason, tmp_path):
    encoder = VLADEncoder.from_words(np.zeros((256, 128))).set_params(pyramid=pyramid)
    pinfast.save(encoder, tmp_path / "model")
    with pytest.raises(ModelFileError, match=reason):
        pinfast.load(tmp_path / "model")


@pytest.mark.parametrize(
    ("parts", "name"),
    [
        ({"extractor": ORH(step=0)}, "step"),
        ({"encoder": FisherEncoder(cutoff=0)}, "cutoff"),
        ({"saliency": saliency.CenteredGaussian(0)}, "scale"),
    ],
)
def test_a_source_checks_its_parts_before_it_reads_an_image(parts, name):
    with pytest.raises(ValueError, match=name):
        ImageEncoder(**parts).fit(["missing.jpg"])
    with pytest.raises(ValueError, match=name):
        saliency.TreeSOM(sources=[ImageEncoder(**parts)]).check_parameters()


def test_sizes_that_depend_on_the_input_are_refused_before_they_are_allocated():
    gmm = DiagonalGMM.from_parameters([1], np.zeros((1, 20_000)), np.ones((1, 20_000)))
    with pytest.raises(ValueError, match="a vector would"):
        fisher_vector([], gmm, pyramid=(64,))
    with pytest.raises(ValueError, match="enlarged"):
        ORH(4096, 4096).extract(np.zeros((1, 100_000), np.uint8))
    with pytest.raises(ValueError, match="shape"):
        saliency.from_boxes([], (HUGE, 2))
    with pytest.raises(ValueError, match="distinct"):
        DiagonalGMM(HUGE).fit(np.eye(3))


def test_a_sample_takes_only_the_memory_that_the_data_needs(rng):
    sets, encoder = list(rng.normal(size=(9, 20, 3))), VLADEncoder(2, random_state=0)
    unbounded = clone(encoder).set_params(max_descriptors=2**60)
    assert_array_equal(unbounded.fit_transform(sets), encoder.fit_transform(sets))


def test_a_failed_fit_leaves_a_source_whole(rng):
    images = rng.random((2, 32, 32, 3))
    source = ImageEncoder(COL(16, 4, 1), FisherEncoder(2, 4))
    before = source.fit_transform(images)
    with pytest.raises(ValueError, match=r"missing\.jpg"):
        source.set_params(extractor__patch_size=24).fit(["missing.jpg"])
    assert_array_equal(source.transform(images), before)
