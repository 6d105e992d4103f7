"""What estimators in every package share: refitting, class weights and the reading of scores."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier
from sklearn.pipeline import Pipeline

from pinfast._utils.arrays import Array, weight_array


def forget_fit(model: object) -> None:
    """Drop every fitted attribute, since the next fit may not set the same ones."""
    for name in [name for name in vars(model) if name.endswith("_")]:
        delattr(model, name)


def check_class_weight(class_weight: object) -> None:
    """Raise ValueError for a ``class_weight`` that would suit no labels at all."""
    if isinstance(class_weight, Mapping):
        weight_array(list(class_weight.values()), "class_weight", len(class_weight))
    elif not isinstance(class_weight, str | None) or class_weight not in (None, "balanced"):
        raise ValueError(f'class_weight must be None, "balanced" or a dict, not {class_weight!r}')


def margins(scores: Array, multilabel: bool) -> Array:
    """The best class's lead or, with several labels, how far the least clear score is from 0."""
    if multilabel:
        return np.abs(scores).min(axis=1)
    return np.diff(np.partition(scores, -2, axis=1)[:, -2:])[:, 0]


def decision_scores(class_scores: Array, multilabel: bool) -> Array:
    """Scores of shape (n, C) as scikit-learn's ``decision_function`` gives them.

    Two exclusive classes get one score per row: half the lead of the second class, so that the
    scores ``(-f, f)`` give ``f``. `two_class_scores` goes the other way.
    """
    if multilabel or class_scores.shape[1] != 2:
        return class_scores
    return (class_scores[:, 1] - class_scores[:, 0]) / 2


def two_class_scores(decisions: Array) -> Array:
    """The scores ``(-f, f)`` of two exclusive classes, from one score ``f`` per row."""
    return np.column_stack([-decisions, decisions])


def refuse_pairwise_scores(estimator: Any, n_classes: int) -> None:
    """Raise ValueError if ``estimator.decision_function`` scores pairs of classes.

    Three classes make three pairs, so the shape of the scores would not give the mistake away.
    The estimator may be fitted or not, and may be a pipeline, a search or another wrapper.
    """
    if n_classes > 2 and "ovo" in _decision_shapes(estimator):
        raise ValueError(
            'decision_function_shape="ovo" gives a score for each pair of classes, but one score '
            'per class is needed; use decision_function_shape="ovr"'
        )


def _decision_shapes(estimator: Any) -> Iterator[str]:
    """Every ``decision_function_shape`` that may reach the estimator's own output."""
    if isinstance(estimator, OneVsRestClassifier | OneVsOneClassifier):
        return  # their parts see two classes at a time
    if isinstance(estimator, Pipeline):
        yield from _decision_shapes(estimator[-1])
    elif hasattr(estimator, "best_estimator_"):
        yield from _decision_shapes(estimator.best_estimator_)
    elif hasattr(estimator, "decision_function"):
        yield getattr(estimator, "decision_function_shape", "ovr")
        for name in ("estimator", "final_estimator"):
            yield from _decision_shapes(getattr(estimator, name, None))
    grids = getattr(estimator, "param_grid", getattr(estimator, "param_distributions", []))
    for grid in [grids] if isinstance(grids, Mapping) else grids:
        for name, candidates in grid.items():
            for candidate in candidates if np.iterable(candidates) else ():
                is_shape = name.endswith("decision_function_shape")
                yield from [candidate] if is_shape else _decision_shapes(candidate)
