import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import pinfast
from pinfast.classifiers import SVM
from pinfast.descriptors import COL, ORH, Patches
from pinfast.encoding import FisherEncoder, ImageEncoder, MeanEncoder, fisher_vector
from pinfast.encoding._pca import principal_axes
from pinfast.encoding._sampling import sample_descriptors
from pinfast.saliency import CenteredGaussian


@pytest.fixture
def sets(rng):
    return [rng.normal(size=(count, 12)) * np.arange(1, 13) for count in (300, 1, 450, 77)]


@pytest.fixture
def images(rng):
    return [rng.random((60 + 9 * i, 80, 3)) for i in range(4)]


def small(**settings):
    return FisherEncoder(
        **{"n_components": 4, "pca_dim": 6, "max_iter": 3, "random_state": 0, **settings}
    )


def test_worked_pca():
    mean, axes = principal_axes(np.array([[1, 1], [-1, -1], [2, 2], [-2, -2]], np.float32), 1)
    assert_allclose(mean, 0)
    assert_allclose(axes.ravel(), 0.707107, atol=1e-6)


@pytest.mark.parametrize(("width", "pca_dim"), [(12, 6), (768, 70), (5, 64), (17, None)])
def test_transform_is_pca_and_then_the_fisher_vector(isa, rng, width, pca_dim):
    sets = [100 + rng.normal(size=(count, width)).astype(np.float32) for count in (131, 50)]
    encoder = small(pca_dim=pca_dim, normalize=None).fit(sets)
    X = sets[0] if pca_dim is None else (sets[0].astype(float) - encoder.mean_) @ encoder.axes_
    assert X.shape[1] == min(width, pca_dim or width)
    assert_allclose(
        encoder.transform(sets)[0], fisher_vector(X, encoder.gmm_, None, None), atol=1e-4
    )


@pytest.mark.parametrize(
    ("extractor", "pca_dim"),
    [(ORH(16, 5), 64), (ORH(16, 5, root=True), 62), (ORH(16, 7, colour=True), 81), (COL(16, 5), 7)],
)
def test_streamed_descriptors_are_projected_as_in_float64(isa, rng, extractor, pca_dim):
    image = rng.random((90, 131, 3))
    image[:40, :60], image[50:, 80:] = (
        0.5,
        np.linspace(0, 1, 51)[:, None],
    )  # flat, and one direction
    encoder = small(pca_dim=pca_dim).fit([extractor.stream(image)])
    expected = (extractor.extract(image).descriptors.astype(float) - encoder.mean_) @ encoder.axes_
    found = encoder.assign(extractor.stream(image)).patches.descriptors
    assert_allclose(found, expected, rtol=0, atol=3e-5)
    assert np.std(found - expected) < 5e-6


def test_assigning_and_then_pooling_equals_the_fused_path(isa, rng):
    image, extractor = rng.random((150, 200)), ORH(16, 3)
    encoder = small(n_components=9, position=1, pyramid=(1, 2)).fit([extractor.stream(image)])
    codes = encoder.assign(extractor.stream(image), threads=2)
    assert_allclose(
        codes.matrix.toarray(), encoder.gmm_.predict_proba(codes.patches.descriptors), atol=1e-5
    )
    assert_allclose(
        codes.patches.descriptors[:, -2:], codes.patches.centres * encoder.position_scale_
    )
    for weights in (None, rng.random((len(codes.patches), 3))):
        assert_allclose(
            encoder.pool(codes, weights),
            encoder.encode(extractor.stream(image), weights),
            atol=1e-5,
        )


def test_streamed_and_extracted_descriptors_give_the_same_vector(isa, rng):
    """The first are projected in int16, unless the axes are not whole steps, as in older models."""
    image, extractor = rng.random((150, 200)), ORH(16, 3)
    encoder = small(n_components=9, normalize=None).fit([extractor.stream(rng.random((99, 99)))])
    sets = [extractor.stream(image), extractor.extract(image)]
    streamed, extracted = encoder.transform(sets)
    assert 0 < np.linalg.norm(streamed - extracted) < 1e-4 * np.linalg.norm(extracted)
    encoder.axes_ *= 1.001
    assert_array_equal(*encoder.transform(sets))


def test_even_grids_weigh_alike(rng):
    patches = ORH().extract(rng.random((90, 90)))
    vector = small(pyramid=(1, 2), even_grids=True).fit([patches]).encode(patches)
    assert_allclose((vector.reshape(5, -1) ** 2).sum(axis=1), [0.5] + [0.125] * 4, rtol=1e-5)


def test_lazy_input_empty_sets_and_weights(sets, rng):
    encoder = small().fit(iter([[], *sets]))
    weights = [rng.random(len(X)) for X in sets]
    vectors = encoder.transform(iter([*sets, []]), iter([*weights, None]))
    assert vectors.shape == (5, encoder.length_)
    assert_array_equal(vectors[2], encoder.encode(sets[2], weights[2]))
    assert not vectors[4].any()
    assert encoder.transform([]).shape == (0, encoder.length_)
    assert encoder.transform(sets, [np.ones((len(X), 3)) for X in sets]).shape == (
        4,
        3,
        encoder.length_,
    )


def test_the_sample_is_uniform_over_descriptors(rng):
    sets = [np.full((count, 1), index) for index, count in enumerate([10_000, 70_000, 20_000])]
    sample = sample_descriptors(sets, 5000, False, rng)[0].ravel().astype(int)
    assert_allclose(np.bincount(sample) / 5000, [0.1, 0.7, 0.2], atol=0.03)


def test_partial_fit_keeps_the_pca_and_moves_the_mixture(sets):
    encoder = small().partial_fit(sets[:1])
    axes, means = encoder.axes_, encoder.gmm_.means_
    encoder.partial_fit(sets[1:])
    assert encoder.axes_ is axes
    assert not np.allclose(encoder.gmm_.means_, means)


def test_mistakes_are_named(sets):
    with pytest.raises(NotFittedError):
        small().transform(sets)
    with pytest.raises(ValueError, match="in brackets"):
        small().fit(sets[0])
    with pytest.raises(ValueError, match=r"sets\[1\] has 3 columns"):
        small().fit([sets[0], np.ones((2, 3))])
    with pytest.raises(ValueError, match=r"sets\[1\] contains NaN"):
        small().fit(sets).transform([sets[0], np.full((1, 12), np.nan)])
    with pytest.raises(ValueError, match="weights has 1 entries for 4 sets"):
        small().fit(sets).transform(sets, [None])
    with pytest.raises(ValueError, match="no descriptors"):
        small().fit([[]])


def test_the_mean_encoder():
    patches = Patches([[1, 0], [3, 4], [5, 5]], [[0, 0, 1, 1], [1, 0, 2, 1], [3, 0, 4, 1]])
    encoder = MeanEncoder(pyramid=[(1, 2)], normalize=None).fit([patches])
    assert_allclose(encoder.encode(patches, [3, 1, 2]), [1.5, 1, 5, 5])
    assert_allclose(encoder.pool(encoder.assign(patches)), [2, 2, 5, 5])
    assert_allclose(MeanEncoder().fit([[[3, 4]]]).transform([[[3, 4]]]), [[0.6, 0.8]])


@pytest.mark.parametrize("extractor", [ORH(), COL(), lambda pixels: pixels.reshape(-1, 6)])
def test_images_encode_as_their_patches_do(images, extractor):
    model = ImageEncoder(extractor, small()).fit(images)
    extract = getattr(extractor, "stream", extractor)
    assert_array_equal(
        model.transform(images), model.encoder_.transform([extract(image) for image in images])
    )


def test_images_are_weighted_by_saliency(images):
    model = ImageEncoder(ORH(), small(), saliency=CenteredGaussian()).fit(images)
    patches = ORH().stream(images[0])
    expected = model.encoder_.encode(patches, CenteredGaussian().weights(images[0], patches.boxes))
    assert_array_equal(model.transform(images[:1])[0], expected)


def test_image_encoding_is_the_same_for_any_threads_and_after_saving(images, tmp_path):
    one, three = (ImageEncoder(ORH(), small(), n_jobs=n).fit(iter(images)) for n in (1, 3))
    pinfast.save(three, tmp_path / "encoder.pinfast")
    for model in (
        three,
        pickle.loads(pickle.dumps(three)),
        pinfast.load(tmp_path / "encoder.pinfast"),
    ):
        assert_array_equal(model.transform(images), one.transform(images))
    assert_array_equal(clone(one).fit_transform(iter(images)), one.transform(images))


def test_a_stream_reads_only_a_little_ahead(images):
    endless = iter(images * 100)
    next(ImageEncoder(ORH(), small(), n_jobs=2).fit(images).stream(endless))
    assert len(list(endless)) > 380


def test_progress_is_reported(images):
    model, reports = ImageEncoder(ORH(), small()).fit(images), []
    model.transform(images, progress=lambda *report: reports.append(report))
    assert reports == [("encoding", done, 4) for done in range(5)]


def test_grid_search_over_a_pipeline(rng):
    stripes = np.tile([0.2, 0.2, 0.8, 0.8], (32, 8))
    images = [(stripes.T if i % 2 else stripes) + 0.1 * rng.random((32, 32)) for i in range(12)]
    for steps, name in [
        ((ORH(), small()), "fisherencoder"),
        ((ImageEncoder(ORH(), small()),), "imageencoder__encoder"),
    ]:
        search = GridSearchCV(
            make_pipeline(*steps, SVM(C=10)), {f"{name}__n_components": [1, 2]}, cv=2
        )
        assert search.fit(images, [0, 1] * 6).best_score_ == 1


def test_fit_transform_takes_lazy_sets(rng):
    sets = rng.normal(size=(5, 30, 4))
    encoder = FisherEncoder(2, random_state=0)
    assert_array_equal(encoder.fit_transform(iter(sets)), encoder.transform(sets))


def test_a_fitted_image_encoder_keeps_its_extractor(rng):
    images = rng.random((2, 40, 40, 3))
    encoder = ImageEncoder(ORH(16, 6, 1), FisherEncoder(2, 4)).fit(images)
    before = encoder.transform(images)
    assert_array_equal(encoder.set_params(extractor__step=3).transform(images), before)


def test_a_failed_fit_leaves_the_earlier_one(rng):
    sets = rng.normal(size=(5, 30, 4))
    encoder = FisherEncoder(4, 2, random_state=0).fit(sets)
    before = encoder.transform(sets)
    with pytest.raises(ValueError, match="distinct"):
        encoder.fit([np.eye(3, 4)])
    assert_array_equal(encoder.transform(sets), before)
