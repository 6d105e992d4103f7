import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from pinfast import Sample, plot
from pinfast.classifiers import SVM
from pinfast.descriptors import ORH, Precomputed
from pinfast.encoding import BagOfWordsEncoder, ImageEncoder, MeanEncoder
from pinfast.explanation import explain
from pinfast.fusion import WeightedSum
from pinfast.saliency import CenteredGaussian, PatchProbability
from pinfast.saliency._base import resized
from tests.categorizer.scenes import small_model
from tests.saliency.objects import SHAPE, mask_of, objects, small_sources

SAMPLES, Y = objects(24, seed=0)
UNSEEN, TRUTH = objects(3, seed=1)


def fitted(y=Y, **settings):
    return small_model(**{"sources": small_sources(), "fusion": WeightedSum(), **settings}).fit(
        SAMPLES, y
    )


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"sources": small_sources(normalize="l1"), "saliency": [None, CenteredGaussian()]},
        {"sources": small_sources(normalize="component", pyramid=(1, (3, 2)), position=1)},
        {"saliency": PatchProbability(per_class=True)},
    ],
)
def test_shares_of_a_linear_model_add_up_to_its_score(settings):
    model = fitted(**settings)
    explained = explain(model, UNSEEN[0].image, classes=model.classes_.tolist())
    biases = [np.hstack([c.intercept_ for c in own.classifiers]) for own in model.channels_]
    scores = model.decision_function(UNSEEN[:1]) - model.fusion_.fuse(np.array(biases)[:, None])
    assert explained.exact
    np.testing.assert_allclose(explained.evidence.sum(axis=(1, 2)), scores[0], atol=2e-3)
    assert (explained.saliency is None) == ("saliency" not in settings)


@pytest.mark.parametrize(
    ("settings", "exact"),
    [
        ({}, True),
        ({"classifier": SVM(kernel="cos_l1")}, False),
        ({"classifier": LogisticRegression()}, False),
        ({"sources": ImageEncoder(ORH(12, 6, 1), BagOfWordsEncoder(6, 8))}, False),
    ],
)
def test_the_evidence_lies_on_the_object(settings, exact):
    model = fitted(**settings)
    for sample, truth in zip(UNSEEN[::2], TRUTH[::2], strict=True):
        explained = explain(model, sample.image, top=2)
        assert (explained.exact, explained.classes[0]) == (exact, truth)
        assert explained.probabilities[0] > explained.probabilities[1]
        evidence = resized(explained.evidence[0], SHAPE)
        assert evidence[mask_of(sample)].mean() > max(0, 2 * evidence[~mask_of(sample)].mean())


def test_a_supplied_map_is_shown_and_confines_the_evidence():
    maps = [mask_of(sample) for sample in SAMPLES]
    model = small_model(classifier=SVM(kernel="cos_l1")).fit(SAMPLES, Y, saliency_maps=maps)
    left = np.array([[1, 0, 0, 0]])
    explained = explain(model, UNSEEN[0].image, saliency_map=left)
    assert (explained.saliency[0, 0], explained.saliency[0, -1]) == (1, 0)
    assert np.abs(explained.evidence[..., -20:]).max() < 1e-9 < np.abs(explained.evidence).max()
    with pytest.raises(ValueError, match="has no saliency map"):
        explain(model, UNSEEN[0].image)


def test_what_cannot_be_explained_is_refused(rng):
    with pytest.raises(ValueError, match="no class 'cat'"):
        explain(fitted(), UNSEEN[0], classes=["cat"])
    samples = [Sample(s.image, features={"own": rng.random(4)}) for s in SAMPLES]
    model = small_model(sources=ImageEncoder(Precomputed("own"), MeanEncoder())).fit(samples, Y)
    with pytest.raises(ValueError, match="no source of this model has positions"):
        explain(model, samples[0])


def test_the_figure_has_a_panel_for_everything_and_keeps_names_as_text():
    figure = pytest.importorskip("matplotlib.figure").Figure()
    model = fitted([f"${name}^^$" for name in Y], saliency=CenteredGaussian())
    explained = explain(model, UNSEEN[0].image, top=2)
    plot.explanation(explained, SAMPLES[0], "$a^^$.jpg", figure=figure).draw_without_rendering()
    titles = [ax.get_title() for ax in figure.axes[:-1]]
    assert titles[:2] + titles[4:] == ["Picture", "Saliency", "$a^^$.jpg"]
    assert titles[2].startswith("$columns^^$: ")
    np.testing.assert_array_equal(figure.axes[3].images[1].get_array(), explained.evidence[1])
