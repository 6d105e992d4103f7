import copy
import weakref
from dataclasses import replace

import numpy as np
import pytest

from pinfast import curation
from tests.categorizer.scenes import KINDS, pairs, scenes, small_model, texture


def ambiguous(rng):
    return np.hstack([texture("rows", rng)[:, :20], texture("columns", rng)[:, :20]])


@pytest.fixture(scope="module")
def lenient(model):
    """It finds nothing unfamiliar, so that doubt alone decides."""
    model = copy.copy(model)
    familiarity = replace(model.safeguards_.familiarity, cut=-np.inf)
    model.safeguards_ = replace(model.safeguards_, familiarity=familiarity)
    return model


def test_the_most_doubtful_image_comes_first_and_its_copies_do_not_follow(lenient, rng):
    images = [*scenes(30, seed=1)[0], *[ambiguous(rng)] * 10]
    chosen = curation.to_label(lenient, images, 5)
    assert chosen[0] == 30
    assert len(set(chosen[1:])) == 4
    assert chosen[1:].max() < 30


def test_a_few_choices_are_unfamiliar(model, rng):
    strangers = [rng.random((40, 40, 3)) * rng.random(3) for _ in range(20)]
    images = [*strangers, *scenes(30, seed=1)[0]]
    unfamiliar = model.assess(images).unfamiliar
    assert unfamiliar[:20].all()
    assert unfamiliar[curation.to_label(model, images, 10)].sum() == 2
    assert len(set(curation.to_label(model, strangers, 10))) == 10


def test_training_images_and_unreadable_ones_are_passed_over(model, training):
    images = [*training[0][:20], *[b"no image"] * 30, *scenes(3, seed=1)[0]]
    assert sorted(curation.to_label(model, images, on_error=lambda *_: None)) == [50, 51, 52]
    assert not len(curation.to_label(model, []))
    with pytest.raises(ValueError, match="n must be a whole number"):
        curation.to_label(model, images, 0)


def test_with_several_labels_the_closest_call_comes_first():
    images, kinds = pairs(70, seed=0)
    model = small_model().fit(images[:50], [{KINDS[kind] for kind in pair} for pair in kinds[:50]])
    closest = np.abs(model.decision_function(images[50:])).min(axis=1).argmin()
    assert curation.to_label(model, images[50:], 4)[0] == closest


@pytest.mark.parametrize("task", ["to_label", "similar"])
def test_lazy_images_are_not_held(model, rng, task):
    made, most_alive = [], 0

    def lazily():
        nonlocal most_alive
        for _ in range(60):
            made.append(weakref.ref(image := texture("rows", rng)))
            most_alive = max(most_alive, sum(ref() is not None for ref in made))
            yield image

    queries = [[texture("rows", rng)]] * (task == "similar")
    getattr(curation, task)(copy.copy(model).set_params(n_jobs=1), *queries, lazily(), 3)
    assert len(made) == 60
    assert most_alive < 8
