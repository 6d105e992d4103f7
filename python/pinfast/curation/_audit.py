"""Finding wrong labels, copies and outliers among labelled images."""

import warnings
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from scipy.special import expit
from sklearn.utils.validation import check_is_fitted

from pinfast._utils.arrays import Array
from pinfast._utils.progress import Progress
from pinfast.categorizer import Categorizer, ErrorHandler
from pinfast.curation._blocks import name_of
from pinfast.curation._doubt import judge
from pinfast.curation._findings import Audit
from pinfast.curation._outliers import outlying
from pinfast.images import ImageLike, as_samples
from pinfast.labels import Labels, distinct_values, read_training_labels


def audit(
    images: Iterable[ImageLike],
    y: Any,
    model: Categorizer | None = None,
    *,
    groups: Any = None,
    splits: Sequence[Any] | None = None,
    progress: Progress | None = None,
    on_error: ErrorHandler | None = None,
    **params: Any,
) -> Audit:
    """Find wrong labels, copies and outliers, by training a model on the images.

    Each label is judged by classifiers that saw neither its image nor any copy of it.

    Parameters
    ----------
    images, y, groups, progress, on_error
        As for `Categorizer.fit`.
    model : Categorizer, optional
        The model to train, which is left fitted. By default, a new one with a fixed seed.
    splits : one name per image, optional
        Such as "train" and "test", to find copies that lie in more than one.
    **params
        Any parameters of `Categorizer`, such as ``preset`` or ``cache_dir``.

    Returns
    -------
    Audit

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> def stripes(kind):
    ...     wave = 0.3 * np.sin(np.arange(64) * rng.uniform(0.3, 0.6))
    ...     return 0.5 + (wave if kind == "upright" else wave[:, None]) + rng.random((64, 64)) / 9
    >>> y = ["upright", "level"] * 15
    >>> images = [stripes(kind) for kind in y]
    >>> y[7] = "upright"
    >>> found = audit(images, y, preset="fast")
    >>> found.suspects[:1].tolist(), found.likelier[:1].tolist()
    ([7], ['level'])
    """
    samples = list(as_samples(images))
    labels, names = read_training_labels(y, len(samples), samples), _splits(splits, len(samples))
    model = (Categorizer(random_state=0) if model is None else model).set_params(**params)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "one picture has different labels")
        model.fit(samples, labels, groups=groups, progress=progress, on_error=on_error)
    return audit_model(model, samples, labels, splits=names)


def audit_model(
    model: Categorizer,
    images: Iterable[ImageLike],
    y: Any,
    *,
    splits: Sequence[Any] | Array | None = None,
) -> Audit:
    """The `audit` of the images that a model has just been fitted on. No image is read again.

    Parameters
    ----------
    model : Categorizer
        It must have been fitted in this process.
    images, y
        What `Categorizer.fit` was given.
    splits : one name per image, optional
        As for `audit`.

    Returns
    -------
    Audit

    Raises
    ------
    ValueError
        If the model was loaded from a file, which does not keep the held-out scores.
    """
    check_is_fitted(model)
    if not hasattr(model, "copies_"):
        raise ValueError("a loaded model has no held-out scores; use audit(images, y)")
    held_out, samples = model.out_of_fold_, list(as_samples(images))
    if held_out.rows.max() >= len(samples):
        raise ValueError(f"the model was fitted on more images than these {len(samples):,}")
    given, split_of = read_training_labels(y, len(samples), samples), _splits(splits, len(samples))
    columns = _columns(given, model.classes_)
    labels = Labels(model.classes_, given.indicator[held_out.rows][:, columns], given.multilabel)

    verdicts = judge(held_out, labels)
    rows = np.flatnonzero((verdicts.likelier != (labels.indicator == 1)).any(axis=1))
    rows = rows[np.lexsort([-verdicts.log_odds[rows], ~verdicts.is_likely_wrong[rows]])]
    if given.multilabel:
        likelier = (given.indicator[held_out.rows[rows]] == 1).astype(int)
        likelier[:, columns] = verdicts.likelier[rows]
    else:
        likelier = model.classes_[verdicts.likelier[rows].argmax(axis=1)]
    doubt = np.full(len(samples), np.nan)
    doubt[held_out.rows] = expit(verdicts.log_odds)
    spanning = [] if split_of is None else [s for s in model.copies_ if len(set(split_of[s])) > 1]
    return Audit(
        suspects=held_out.rows[rows],
        likely_wrong=held_out.rows[rows[verdicts.is_likely_wrong[rows]]],
        likelier=likelier,
        probabilities=verdicts.probabilities[rows],
        doubt=doubt,
        copies=model.copies_,
        conflicts=model.conflicts_,
        across_splits=spanning,
        outliers=held_out.rows[outlying(held_out)],
        names=[name_of(sample, row) for row, sample in enumerate(samples)],
        labels=given,
        splits=split_of,
    )


def _splits(splits: Any, n_images: int) -> Array | None:
    if splits is None:
        return None
    names, numbers = distinct_values(splits, "splits")
    if len(numbers) != n_images:
        raise ValueError(f"splits has {len(numbers)} values, but there are {n_images} images")
    return names[numbers]


def _columns(labels: Labels, classes: Array) -> list[int]:
    """Where the model's classes stand among those of the labels, which may have more."""
    column = {name: index for index, name in enumerate(labels.classes.tolist())}
    if not column.keys() >= set(classes.tolist()):
        raise ValueError("y lacks classes of the model; give the labels that it was fitted on")
    return [column[name] for name in classes.tolist()]
