"""Estimators from outside pinfast, behind the interface of pinfast's own."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.validation import has_fit_parameter

from pinfast._utils.arrays import Array
from pinfast._utils.estimators import refuse_pairwise_scores, two_class_scores
from pinfast._utils.progress import Progress, reported
from pinfast._utils.registry import saveable
from pinfast.categorizer._parts import layers_of
from pinfast.classifiers import Classifier
from pinfast.confidence import DensityConfidence
from pinfast.folds import splits
from pinfast.labels import ClassWeight, Labels
from pinfast.vectors import Vectors

# Log-probabilities are clipped here, so that a certain classifier still gives finite scores.
_LEAST_PROBABILITY = 1e-4


@saveable("categorizer.ForeignClassifier", "models", "n_classes", "multilabel")
class ForeignClassifier:
    """Fits copies of any scikit-learn classifier: one in all, or one per class for an indicator.

    ``class_weight`` becomes ``sample_weight`` for a classifier that has no such parameter.
    """

    def __init__(self, template: Any, class_weight: ClassWeight, n_classes: int) -> None:
        self.template, self.n_classes = template, n_classes
        self.class_weight = None if _with_class_weight(template) else class_weight

    def check_parameters(self) -> None:
        template = self.template
        if not (hasattr(template, "decision_function") or hasattr(template, "predict_proba")):
            raise ValueError(f"classifier needs decision_function or predict_proba: {template!r}")
        refuse_pairwise_scores(template, self.n_classes)
        if self.class_weight is not None and not has_fit_parameter(template, "sample_weight"):
            raise ValueError(
                f"class_weight cannot reach {template!r}, which takes neither class_weight nor "
                "sample_weight"
            )
        # scikit-learn checks parameters only inside fit, and has no public way to ask sooner.
        for layer in layers_of(template):
            if hasattr(layer, "_parameter_constraints") and not isinstance(layer, type):
                layer._validate_params()

    def check_memory(self, n_rows: int, n_features: int) -> None:
        """Nothing is known of the classifier's needs."""

    def cross_fit(
        self,
        X: Vectors,
        y: Labels,
        folds: Array,
        progress: Progress | None = None,
        groups: object = None,
    ) -> Array:
        """Fit to all rows, and return each row's scores under copies that did not see its fold."""
        rows = X[:]
        self.n_classes, self.multilabel = len(y.classes), y.multilabel
        scores = np.empty(y.indicator.shape)
        for train, held in reported(splits(folds), "cross-validating", len(set(folds)), progress):
            self.models = self._fitted_copies(rows[train], y.take(train))
            scores[held] = self.class_scores(rows[held])
        self.models = self._fitted_copies(rows, y)
        return scores

    def compact(self) -> Self:
        return self

    def linear_weights(self) -> None:
        """Nothing is known of how the classifier scores."""

    def class_scores(self, X: Array | Vectors) -> Array:
        """Scores of shape (n, C). A class that training lacked gets the lowest score of its row."""
        rows, scores = X[:], np.full((len(X), self.n_classes), np.nan)
        for index, model in enumerate(self.models):
            if model is not None and self.multilabel:
                scores[:, index] = np.diff(_scores(model, rows))[:, 0]
            elif model is not None:
                scores[:, model.classes_] = _scores(model, rows)
        return np.where(np.isnan(scores), np.nanmin(scores, 1, keepdims=True, initial=-1), scores)

    def _fitted_copies(self, X: Array, labels: Labels) -> list[Any]:
        """The copies know classes by number or, with an indicator, as 0 and 1."""
        names = labels.classes.tolist()
        if labels.indices is not None:
            return [self._fitted_copy(X, labels.indices, dict(enumerate(names)))]
        copies = []
        for name, targets in zip(names, labels.indicator.T, strict=True):
            known = ~np.isnan(targets)
            rows = X if known.all() else X[known]
            copies.append(self._fitted_copy(rows, targets[known].astype(int), {1: name}))
        return copies

    def _fitted_copy(self, X: Array, y: Array, names: dict[int, Any]) -> Any:
        present = set(y.tolist())
        if len(present) < 2:
            return None

        def numbered(weights: Any) -> Any:
            if not isinstance(weights, Mapping):
                return weights
            return {number: weights.get(names.get(number, ...), 1) for number in present}

        model = clone(self.template)
        for layer in _with_class_weight(model):
            layer.class_weight = numbered(layer.class_weight)
        if self.class_weight is None:
            return model.fit(X, y)
        return model.fit(X, y, sample_weight=compute_sample_weight(numbered(self.class_weight), y))


def new_classifier(
    template: Any, class_weight: ClassWeight, labels: Labels
) -> Classifier | ForeignClassifier:
    """An unfitted copy of ``template`` for these labels, which may be those of a single class."""
    if not isinstance(template, Classifier):
        return ForeignClassifier(
            template, class_weight, 2 if labels.multilabel else len(labels.classes)
        )
    classifier = clone(template)
    if len(labels.classes) == 1 and isinstance(classifier.class_weight, Mapping):
        (name,) = labels.classes.tolist()
        classifier.set_params(class_weight={name: classifier.class_weight.get(name, 1)})
    return classifier


def check_confidence(template: Any) -> None:
    if isinstance(template, DensityConfidence):
        template.check_parameters()
    elif not (hasattr(template, "fit") and hasattr(template, "score_samples")):
        raise ValueError(f"confidence needs fit and score_samples: {template!r}")


def cross_fit_confidence(template: Any, X: Array, folds: Array, groups: Array) -> tuple[Any, Array]:
    """A fitted density, and each row's confidence under one that did not see the row's group."""
    if isinstance(template, DensityConfidence):
        fitted = clone(template).fit(X, groups=groups)
        return fitted, fitted.training_confidence_
    held_out = np.empty(len(X))
    for train, held in splits(folds):
        held_out[held] = clone(template, safe=False).fit(X[train]).score_samples(X[held])
    return clone(template, safe=False).fit(X), held_out


def _with_class_weight(estimator: Any) -> list[Any]:
    return [layer for layer in layers_of(estimator) if hasattr(layer, "class_weight")]


def _scores(model: Any, X: Array) -> Array:
    if not hasattr(model, "decision_function"):
        return np.log(np.maximum(model.predict_proba(X), _LEAST_PROBABILITY))
    scores = model.decision_function(X)
    return two_class_scores(scores) if scores.ndim == 1 else scores
