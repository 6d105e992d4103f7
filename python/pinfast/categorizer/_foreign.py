"""Any scikit-learn classifier behind the interface of pinfast's own."""

from typing import Any, Self

import numpy as np
from sklearn.base import clone

from pinfast._utils.arrays import Array
from pinfast._utils.progress import Progress, reported
from pinfast._utils.registry import saveable
from pinfast.folds import splits
from pinfast.labels import Labels
from pinfast.vectors import Vectors

# Log-probabilities are clipped here, so that a certain classifier still gives finite scores.
_LEAST_PROBABILITY = 1e-4


@saveable("categorizer.ForeignClassifier", "models", "n_classes", "multilabel")
class ForeignClassifier:
    """Fits copies of ``template``: one for labels, or one a class for an indicator."""

    def __init__(self, template: Any) -> None:
        if not (hasattr(template, "decision_function") or hasattr(template, "predict_proba")):
            raise ValueError(f"classifier needs decision_function or predict_proba: {template!r}")
        self.models = template

    def fit(
        self, vectors: Vectors, labels: Labels, folds: Array, progress: Progress | None
    ) -> Self:
        template, X = self.models, vectors[:]
        self.n_classes, self.multilabel = len(labels.classes), labels.multilabel
        self.out_of_fold_scores_ = np.empty(labels.indicator.shape)
        for train, held_out in reported(
            splits(folds), "cross-validating", len(set(folds)), progress
        ):
            self.models = _fit_models(template, X[train], labels.take(train))
            self.out_of_fold_scores_[held_out] = self.class_scores(X[held_out])
        self.models = _fit_models(template, X, labels)
        return self

    def class_scores(self, X: Array) -> Array:
        """n x C. A class that training did not show gets the lowest score of its row."""
        scores = np.full((len(X), self.n_classes), np.nan)
        for index, model in enumerate(self.models):
            if model is not None and self.multilabel:
                scores[:, index] = np.diff(_scores(model, X))[:, 0]
            elif model is not None:
                scores[:, model.classes_] = _scores(model, X)
        return np.where(np.isnan(scores), np.nanmin(scores, 1, keepdims=True, initial=-1), scores)


def _fit_models(template: Any, X: Array, labels: Labels) -> list[Any]:
    models = []
    weights, names = getattr(template, "class_weight", None), labels.classes.tolist()
    for column, targets in enumerate(
        labels.indicator.T if labels.indices is None else [labels.indices]
    ):
        known = ~np.isnan(targets)
        y = targets[known].astype(int)
        model = clone(template)
        if isinstance(weights, dict):  # the copies know classes by number, or as 0 and 1
            numbered = {1: names[column]} if labels.multilabel else dict(enumerate(names))
            model.set_params(class_weight={i: weights.get(name, 1) for i, name in numbered.items()})
        models.append(model.fit(X if known.all() else X[known], y) if len(set(y)) > 1 else None)
    return models


def _scores(model: Any, X: Array) -> Array:
    if not hasattr(model, "decision_function"):
        return np.log(np.maximum(model.predict_proba(X), _LEAST_PROBABILITY))
    scores = model.decision_function(X)
    return np.column_stack([-scores, scores]) if scores.ndim == 1 else scores
