import numpy as np
import pytest

from pinfast.fusion import TunedFusion
from pinfast.metrics import mean_average_precision


def merit(y, scores):
    return mean_average_precision(y, scores) if y.ndim == 2 else np.mean(scores.argmax(1) == y)


@pytest.mark.parametrize("multilabel", [False, True])
def test_beats_the_sum_and_each_source_on_new_rows(sample, multilabel):
    model = TunedFusion().fit(*sample(n=2000, multilabel=multilabel))
    scores, y = sample(n=10000, multilabel=multilabel)
    rivals = [merit(y, rival) for rival in (*scores, scores.sum(axis=0))]
    assert merit(y, model.fuse(scores)) > max(rivals) + 0.01
    np.testing.assert_allclose(model.weights_.mean(axis=1), [1, 0.4], atol=0.1)


@pytest.mark.parametrize("multilabel", [False, True])
def test_a_loud_useless_source_does_no_harm(sample, multilabel):
    loudness = np.reshape([1, 1000], (2, 1, 1))
    scores, y = sample(strengths=(2, 0), multilabel=multilabel)
    model = TunedFusion().fit(scores * loudness, y)
    scores, y = sample(n=5000, strengths=(2, 0), multilabel=multilabel)
    assert merit(y, model.fuse(scores * loudness)) > merit(y, scores[0]) - 0.01


@pytest.mark.parametrize("multilabel", [False, True])
def test_classes_get_their_own_weights_when_their_best_sources_differ(sample, multilabel):
    scores, y = sample(n_classes=4, strengths=[[3, 3, 0, 0], [0, 0, 3, 3]], multilabel=multilabel)
    model = TunedFusion().fit(scores, y)
    assert model.choice_.endswith("per-class weights")
    np.testing.assert_array_equal(model.weights_.argmax(axis=0), [0, 0, 1, 1])


def test_telling_confidences_are_used_and_random_ones_are_not(sample, rng):
    scores, y = sample(n=1500, strengths=(2.5, 2.5))
    sound = rng.random(scores.shape[:2]) < 0.6
    scores = np.where(sound[:, :, None], scores, rng.normal(-0.9, 0.6, scores.shape))
    confidences = np.where(sound, 1e-8, 1e-10)
    model = TunedFusion().fit(scores, y, confidences)
    assert not hasattr(model, "weights_")
    assert merit(y, model.fuse(scores, confidences)) > model.merits_["plain sum"] + 0.1
    with pytest.raises(ValueError, match="needs confidences"):
        model.fuse(scores)
    model.fit(*sample(n=1500, strengths=(2, 2)), rng.random(sound.shape) ** 8)
    assert model.power_ == 0
    assert model.weights_.shape == (2, 6)


def test_balanced_weights_keep_a_rare_class_in_play(sample):
    scores, y = sample(n=4000, n_classes=2, strengths=(1, 0.5))
    kept = (y == 0) | (np.arange(4000) < 200)
    plain, balanced = (
        TunedFusion(weight).fit(scores[:, kept], y[kept]).fuse(scores).argmax(axis=1).mean()
        for weight in (None, "balanced")
    )
    assert plain < 0.2
    assert balanced == pytest.approx(0.5, abs=0.06)


@pytest.mark.parametrize("multilabel", [False, True])
def test_a_lead_of_one_row_drops_no_source(sample, multilabel):
    scores, y = sample(n=180, strengths=(8, 8), multilabel=multilabel)
    negative = np.flatnonzero(y[:, 0] == 0 if multilabel else y != 0)[0]
    scores[1, negative, 0] = 12
    model = TunedFusion().fit(scores, y)
    assert model.merits_["source 0"] == 1
    assert model.choice_ == "stiff per-class weights"


def test_a_clear_lead_wins(sample):
    scores, y = sample(n=3000, strengths=(3, 0))
    scores[0, ::15, 0] += 100 * (y[::15] != 0)  # outliers flatten the likelihood of the good source
    scores[0, ::15, 1] += 100 * (y[::15] == 0)
    model = TunedFusion().fit(scores, y)
    assert model.choice_ == "source 0"


def test_a_few_rows_are_simply_added():
    y = np.arange(6) % 3
    assert TunedFusion().fit([np.eye(3)[y]] * 2, y).choice_ == "plain sum"


def test_out_of_fold_scores_are_on_the_scale_of_the_rule(rng):
    y = np.arange(1500) % 5
    scores = np.eye(5)[y] + rng.normal(size=(2, 1500, 5)) * [[[0.5]], [[3]]] + 7
    rule = TunedFusion().fit(scores, y, folds=np.arange(1500) // 150)
    assert 0 < np.abs(rule.out_of_fold_scores_ - rule.fuse(scores)).mean() < 0.3
    assert merit(y, rule.out_of_fold_scores_) == rule.merits_[rule.choice_]


def test_a_rule_that_ignores_every_source_never_wins():
    y = np.arange(6) % 2
    right = np.stack([np.eye(2)[y]] * 2)
    assert merit(y, TunedFusion().fit(-right, y).fuse(right)) == 1


def test_a_class_of_one_positive_does_not_choose_the_rule(sample):
    scores, y = sample(multilabel=True)
    lone = np.arange(len(y)) == 0
    luck = np.stack([-9.0 * lone, 9.0 * lone])[..., None]
    model = TunedFusion().fit(np.concatenate([scores, luck], axis=2), np.column_stack([y, lone]))
    assert model.merits_["source 1"] == pytest.approx(
        TunedFusion().fit(scores, y).merits_["source 1"]
    )
    assert model.choice_ != "source 1"
