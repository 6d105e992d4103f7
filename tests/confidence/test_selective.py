import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import pinfast
from pinfast.confidence import InductiveConformal, PrecisionControl


def answers(rng, count, lowest=0.6):
    """Probabilities of the second class, uniform above ``lowest``, and labels that obey them."""
    p = rng.uniform(lowest, 1, count)
    return p, (rng.random(count) < p).astype(int)


def fitted(scores, y):
    return PrecisionControl().fit(scores, y, classes=[0, 1])


def test_45_right_answers_are_the_fewest_that_show_95_percent():
    """0.95 ** 44 is 0.105, and 0.95 ** 45 is 0.099."""
    scores = np.linspace(0.6, 0.99, 45)
    assert fitted(scores, np.ones(45, int)).accepted(scores).all()
    short = fitted(scores[:20], np.ones(20, int))
    assert short.labels_needed() == [25]
    with pytest.warns(UserWarning, match="at least 25 more labelled"):
        assert not short.accepted([1.0]).any()


def test_a_flawless_calibration_does_not_vouch_for_doubtful_answers():
    control = fitted(np.linspace(0.99, 1, 100), np.ones(100, int))
    assert control.accepted([0.6, 0.94, 0.96]).tolist() == [False, False, True]


def test_a_rare_label_is_accepted_among_many_examples():
    scores = np.linspace(1, 0, 20_000)[:, None]
    assert 200 <= PrecisionControl().fit(scores, scores > 0.99).accepted(scores).sum() <= 210


def test_a_weak_model_is_called_weak(rng):
    weak = fitted(rng.uniform(0.5, 1, 500), rng.random(500) < 0.7)
    with pytest.warns(UserWarning, match="too weak"):
        assert not weak.accepted([1.0]).any()


@pytest.mark.parametrize("count", [150, 3000])
def test_the_promise_fails_in_at_most_a_tenth_of_the_draws(rng, count):
    """The precision above a threshold t is (1 + t) / 2, so 90% needs t >= 0.8."""
    thresholds = np.array([fitted(*answers(rng, count)).thresholds(0.9)[0] for _ in range(300)])
    assert np.mean(thresholds < 0.8) <= 0.1
    assert np.mean(thresholds < 0.97) > (0.15 if count == 150 else 0.99)


def test_a_model_just_short_of_the_promise_rarely_passes(rng):
    draws = (fitted(rng.uniform(0.5, 1, 400), rng.random(400) < 0.899) for _ in range(400))
    assert np.mean([control.thresholds(0.9)[0] < np.inf for control in draws]) <= 0.12


def test_one_confident_mistake_does_not_end_the_search():
    y = np.arange(400) != 399
    assert fitted(np.linspace(0.6, 1, 400), y).accepted([0.6]).all()


def test_equal_scores_are_accepted_together_or_not_at_all():
    y = np.arange(200) < 100  # the right half comes first
    assert fitted(np.full(200, 0.9), y).thresholds() == [np.inf]


def test_the_labels_asked_for_are_enough_when_they_are_like_the_others():
    scores, y = np.linspace(1, 0.5, 100), np.arange(100) < 30
    total = 100 + int(fitted(scores, y).labels_needed()[0])
    assert 150 <= total <= 200  # 45 or 59 answers without a mistake, at 30 in 100
    assert fitted(np.linspace(1, 0.5, total), np.arange(total) < 0.3 * total).advice() is None


def test_other_scores_are_judged_by_their_lead(rng, tmp_path):
    y = rng.integers(3, size=2000)
    scores = rng.normal(size=(2000, 3)) + 2 * np.eye(3)[y] + rng.normal(0, 9, (2000, 1))
    pinfast.save(PrecisionControl().fit(scores[:1000], y[:1000]), tmp_path / "control")
    accepted = pinfast.load(tmp_path / "control").accepted(scores[1000:])
    assert accepted.mean() > 0.5
    assert (scores.argmax(axis=1) == y)[1000:][accepted].mean() >= 0.95


def test_each_label_has_a_promise_of_its_own(rng):
    y = (rng.random((600, 2)) < 0.5).astype(float)
    scores = np.column_stack([y[:, 0] + rng.normal(0, 0.3, 600), rng.normal(size=600)])
    y[:9, 0] = np.nan
    with pytest.warns(UserWarning, match=r"95%: 'noise' \(the model is too weak"):
        accepted = PrecisionControl().fit(scores, y, ["clear", "noise"]).accepted([[1, 9], [0, 9]])
    assert accepted.tolist() == [[True, False], [False, False]]


@given(st.integers(0, 10**6), st.floats(0.5, 0.99))
def test_what_is_accepted_was_precise_enough_on_the_calibration(seed, precision):
    p, y = answers(np.random.default_rng(seed), 300)
    chosen = p > fitted(p, y).thresholds(precision)[0]
    assert y[chosen].sum() >= precision * chosen.sum()


@pytest.mark.parametrize("precision", [0, 1, 95, "high"])
def test_a_precision_must_be_a_share(rng, precision):
    with pytest.raises(ValueError, match="precision must lie"):
        fitted(*answers(rng, 9)).accepted([0.5], precision)


@pytest.mark.parametrize("score", ["lac", "aps"])
def test_abstaining_counts_as_a_miss(rng, score):
    p = rng.dirichlet(np.ones(3), 99)
    y, abstained = p.argmax(axis=1), np.arange(99) < 5
    conformal = InductiveConformal(score).fit(p, y, abstained=abstained)
    sets = conformal.predict_set(p, 0.1, abstained)
    assert_array_equal(sets.any(axis=1)[:5], False)
    assert sets[np.arange(99), y].mean() >= 0.9
    assert conformal.predict_set(p, 0.05, abstained).all()  # 5 misses are too many at this rate
