import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, softmax
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from bench.given_probabilities import GivenProbabilities
from pinfast.confidence import InductiveConformal, coverage_report, p_values

F = np.array([2, 1, 0.5, -0.25, -1.5, -1, -0.5, 0.25, -2])
Y = np.array([1, 1, 1, 1, 0, 0, 0, 0, 0])


def single_label(rng, n, n_classes=6):
    probabilities = softmax(2 * rng.standard_normal((n, n_classes)) - np.arange(n_classes) / 3, 1)
    return probabilities, (rng.random((n, 1)) > probabilities.cumsum(1)).sum(1)


def multi_label(rng, n):
    scores = 2 * rng.standard_normal((n, 5)) - np.arange(5) / 2
    return scores, (rng.random((n, 5)) < expit(scores)).astype(float)


def test_worked_example_of_the_pooled_margin():
    expected = [[0.1, 0.5], [1.0, 0.1]]
    assert_allclose(InductiveConformal().fit(F, Y).p_values([0.75, -3]), expected)
    per_class = InductiveConformal(reference="pooled").fit(F, Y[:, None])
    both = [per_class.absence_p_values([0.75, -3]), per_class.p_values([0.75, -3])]
    assert_allclose(np.hstack(both), expected)


def test_worked_example_of_equation_7():
    model = InductiveConformal().fit(F, Y[:, None])
    assert_allclose(model.p_values([0.75, -3]), [[0.6], [0.2]])
    assert_allclose(model.absence_p_values([0.75, -3]), [[1 / 6], [1]])
    by_class = InductiveConformal(reference="class").fit(F, Y)
    assert_allclose(by_class.p_values([0.75, -3]), [[1 / 6, 0.6], [1, 0.2]])


@pytest.mark.parametrize("y", [Y, Y[:, None]])
def test_probabilities_of_two_classes_rank_like_their_margins(y):
    model, test = InductiveConformal(reference="pooled"), np.array([0.75, -3, 0.1])
    expected = model.fit(F, y).p_values(test)
    assert_allclose(model.fit(expit(F), y).p_values(expit(test)), expected)


def test_each_class_is_ranked_among_its_own_positives(isa, rng):
    (scores, y), (test, _) = multi_label(rng, 300), multi_label(rng, 77)
    y[rng.random(y.shape) < 0.2] = np.nan
    expected = [p_values(-scores[y[:, c] == 1, c], -test[:, c]) for c in range(5)]
    assert_array_equal(InductiveConformal().fit(scores, y).p_values(test).T, expected)


@pytest.mark.parametrize(("score", "penalty"), [("aps", 0), ("raps", 0.05)])
def test_adaptive_scores_follow_their_definition(rng, score, penalty):
    def strangeness(p):
        likelier = p[:, None, :] > p[:, :, None]
        return (likelier * p[:, None, :]).sum(2) + penalty * np.maximum(0, likelier.sum(2) - 1)

    p, y = single_label(rng, 200)
    p = np.round(p * 16) / 16  # ties, and sums without rounding
    model = InductiveConformal(score, raps_penalty=0.05).fit(p[:150], y[:150])
    expected = p_values(strangeness(p)[np.arange(150), y[:150]], strangeness(p[150:]))
    assert_array_equal(model.p_values(p[150:]), expected)


@pytest.mark.parametrize("smoothing", [False, True])
@pytest.mark.parametrize("reference", ["pooled", "class"])
@pytest.mark.parametrize("score", ["lac", "aps", "raps"])
def test_coverage_is_as_promised(rng, score, reference, smoothing):
    model = InductiveConformal(score, reference, smoothing, 0).fit(*single_label(rng, 20_000))
    p, y = single_label(rng, 20_000)
    report = coverage_report(y, model.predict_set(p, 0.1))
    assert_allclose(report.coverage, 0.9, atol=0.01)
    if reference == "class":
        assert_allclose(report.class_coverage, 0.9, atol=0.035)


def test_missed_rate_takes_the_threshold_of_risk_control(rng):
    (scores, y), (test, truth) = multi_label(rng, 1500), multi_label(rng, 5000)
    sets = InductiveConformal(reference="missed_rate").fit(scores, y).predict_set(test, 0.2)
    scores, y = scores[y.any(1)], y[y.any(1)]

    def bound(threshold):
        return (1 + ((y * (scores < threshold)).sum(1) / y.sum(1)).sum()) / (1 + len(y))

    assert_array_equal(sets, test >= max(t for t in scores[y == 1] if bound(t) <= 0.2))
    assert_allclose(coverage_report(truth, sets).coverage, 0.8, atol=0.025)


@pytest.mark.parametrize("alpha", [0.05, 0.1, 0.2])
def test_default_sets_are_no_larger_than_mapies(rng, alpha):
    mapie = pytest.importorskip("mapie.classification")

    (p, y), (test, _) = single_label(rng, 503), single_label(rng, 2000)
    peer = mapie.SplitConformalClassifier(
        GivenProbabilities().fit(p, y), 1 - alpha, "lac"
    ).conformalize(p, y)
    theirs = peer.predict_set(test)[1][..., 0]
    ours = InductiveConformal().fit(p, y).predict_set(test, alpha)
    assert not (ours & ~theirs).any()
    assert ours.sum() > 0.95 * theirs.sum()


@pytest.mark.parametrize("alpha", [0.1, 1 - 0.9])
def test_nine_examples_are_enough_for_a_tenth(alpha):
    assert_array_equal(InductiveConformal().fit(F, Y).predict_set([0.75], alpha), [[False, True]])


@pytest.mark.parametrize("smoothing", [False, True])
def test_too_few_examples_keep_every_label(smoothing):
    model = InductiveConformal(smoothing=smoothing).fit(F, Y)
    with pytest.warns(UserWarning, match="needs 19 calibration examples, not 9"):
        assert model.predict_set(np.linspace(-9, 9, 50), 0.05).all()


@pytest.mark.parametrize("reference", ["pooled", "class"])
def test_an_absent_class_stays_in_every_set(rng, reference):
    p, y = single_label(rng, 400, 3)
    names = np.array(["z", "m", "a"])
    model = InductiveConformal(reference=reference).fit(p[y < 2], names[y[y < 2]], classes=names)
    with pytest.warns(UserWarning, match="9 calibration examples.*keeps 'a'$"):
        assert_array_equal(model.predict_set(p).all(0), [False, False, True])


def test_an_absent_class_may_be_pooled_with_the_rest(rng):
    p, y = single_label(rng, 400, 3)
    model = InductiveConformal(keep_unseen=False).fit(p[y < 2], y[y < 2], classes=range(3))
    assert_array_equal(model.predict_set(p), model.p_values(p) > 0.1)


def test_smoothing_repeats_for_the_same_scores_and_varies_between_calls():
    model = InductiveConformal(smoothing=True, random_state=0).fit(F, Y)
    for twin in (model, clone(model).fit(F, Y), pickle.loads(pickle.dumps(model))):
        assert_array_equal(twin.p_values(F), model.p_values(F))
    assert len({model.p_values([f])[0, 0] for f in range(5, 15)}) == 10
    assert model.p_values(np.zeros((0, 2))).shape == (0, 2)


@pytest.mark.parametrize(
    ("options", "scores", "y", "message"),
    [
        ({"score": "hinge"}, F, Y, "score must be one of"),
        ({"reference": "all"}, F, Y, "reference must be one of"),
        ({"score": "lac"}, F, Y, "needs probabilities"),
        ({"score": "aps"}, expit(F), Y[:, None], "one label per example"),
        ({"raps_penalty": -1}, F, Y, "raps_penalty"),
        ({}, F[1:], Y, "9 examples"),
        ({}, np.ones((9, 3)), Y, "classes="),
        ({}, F * np.nan, Y, "scores contains NaN"),
    ],
)
def test_bad_input_is_named(options, scores, y, message):
    with pytest.raises(ValueError, match=message):
        InductiveConformal(**options).fit(scores, y)


def test_needs_a_fit():
    with pytest.raises(NotFittedError):
        InductiveConformal().predict_set(F)


@pytest.mark.filterwarnings("ignore:alpha=")
@pytest.mark.parametrize("reference", ["pooled", "class"])
@pytest.mark.parametrize("score", ["lac", "aps", "raps"])
def test_sets_are_the_p_values_above_alpha(rng, score, reference):
    votes = rng.multinomial(10, np.full(6, 1 / 6), 99) / 10  # full of ties
    y = rng.integers(0, 5, 99)
    model = InductiveConformal(score, reference, keep_unseen=False).fit(votes, y, range(6))
    p = model.p_values(votes)
    for alpha in [1e-3, *np.unique(p[p < 1]), 0.999]:
        np.testing.assert_array_equal(model.predict_set(votes, alpha), p > alpha)
    # Each calibration example ties with itself, so the strangest has a count of 1 plus its ties.
    own = p[np.arange(99), y]
    if reference == "pooled":
        np.testing.assert_allclose(own, (1 + (own[:, None] >= own).sum(axis=1)) / 100)
