"""Finding wrong labels, copies and outliers among labelled images."""

import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from pinfast._utils.arrays import Array
from pinfast._utils.progress import Progress
from pinfast._utils.tables import Row, Share, Table, Value
from pinfast.categorizer import Categorizer
from pinfast.curation._doubt import label_probabilities, outlying
from pinfast.images import ImageLike, Sample, as_samples, image_path
from pinfast.labels import Labels, distinct_values, read_training_labels

# A label is likely wrong if another is this likely, and its class has this many distinct images.
_LIKELY, _ENOUGH_PER_CLASS = 0.9, 8


@dataclass(frozen=True, eq=False, repr=False)
class Audit:
    """What `audit` found. Every index is a position among the images that were given.

    Attributes
    ----------
    suspects : ndarray of int
        The images for which another label is likelier than their own, likeliest wrong label first.
        Hard images with right labels are among them.
    likely_wrong : ndarray of int
        The first of the suspects, for which the evidence is good.
    likelier : ndarray of shape (suspects,) or (suspects, C)
        Each suspect's likelier label or, with several labels per image, a row of an indicator.
    doubt : ndarray of shape (n,)
        From 0 to 1 for every image, which orders the suspects. NaN if the image was not judged.
    copies, conflicts, across_splits : list of ndarray
        Each set of images that are copies of each other; each set that is one picture under
        different labels; and each set of copies that lies in more than one split.
    outliers : ndarray of int
        The images that are unlike all the others, strangest first.
    names : list of str
        Each image's path, or "image 7" for one in memory.
    labels : labels.Labels
        The labels as they were given.
    splits : ndarray of shape (n,), or None
    """

    suspects: Array
    likely_wrong: Array
    likelier: Array
    doubt: Array
    copies: list[Array]
    conflicts: list[Array]
    across_splits: list[Array]
    outliers: Array
    names: list[str]
    labels: Labels
    splits: Array | None

    def suspect_table(self, limit: int | None = None) -> Table:
        """List the suspects, each with its label, the likelier one and the doubt.

        Parameters
        ----------
        limit : int, optional
            Only this many from the top.

        Returns
        -------
        Table
            With a ``title``, and ``rows`` that are dictionaries.
        """
        rows: list[Row] = [
            {
                "image": self.names[index],
                "label": self._label_of(index),
                "likelier": self._named(likelier) if self.labels.multilabel else likelier,
                "doubt": Share(self.doubt[index]),
            }
            for index, likelier in zip(self.suspects[:limit], self.likelier.tolist(), strict=False)
        ]
        return Table("suspects", "Labels to check", rows)

    def _label_of(self, index: int) -> Value:
        names = self._named(self.labels.indicator[index])
        return names if self.labels.multilabel else names[0]

    def _named(self, indicator: Array) -> list[Any]:
        return self.labels.classes[np.equal(indicator, 1)].tolist()


def audit(
    images: Iterable[ImageLike],
    y: Any,
    *,
    groups: Any = None,
    splits: Sequence[Any] | None = None,
    progress: Progress | None = None,
    on_error: Callable[[Sample, ValueError], object] | None = None,
    **params: Any,
) -> Audit:
    """Find wrong labels, copies and outliers, by training a model on the images.

    Each label is judged by classifiers that saw neither its image nor any copy of it.

    Parameters
    ----------
    images, y, groups, progress, on_error
        As for `Categorizer.fit`.
    splits : one name per image, optional
        Such as "train" and "test", to find copies that lie in more than one.
    **params
        Any parameters of `Categorizer`, such as ``preset`` or ``cache_dir``.

    Returns
    -------
    Audit
    """
    samples = list(as_samples(images))
    labels, names = read_training_labels(y, len(samples), samples), _splits(splits, len(samples))
    model = Categorizer(**{"random_state": 0, **params})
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

    probabilities = label_probabilities(held_out, labels)
    # For each label that an image has, or with several labels lacks: the chance that it is wrong.
    wrong = np.abs(labels.indicator - probabilities)
    judged = ~np.isnan(wrong) if labels.multilabel else labels.indicator == 1
    assert held_out.groups is not None
    sizes = _distinct_images(labels, held_out.groups)
    wrong = np.where(judged & (sizes > 1), wrong, 0)
    if labels.multilabel:
        likelier = np.nan_to_num(given.indicator[held_out.rows]).astype(int)
        likelier[:, columns] ^= wrong > 0.5
        rows = np.flatnonzero((wrong > 0.5).any(axis=1))
    else:
        likelier = model.classes_[probabilities.argmax(axis=1)]
        rows = np.flatnonzero(1 - wrong.max(axis=1) < probabilities.max(axis=1))
    doubt = np.full(len(samples), np.nan)
    doubt[held_out.rows] = wrong.max(axis=1)
    is_likely = np.where(sizes >= _ENOUGH_PER_CLASS, wrong, 0).max(axis=1) > _LIKELY
    if not labels.multilabel:
        is_likely &= probabilities.max(axis=1) > _LIKELY
    rows = rows[np.lexsort([-wrong[rows].max(axis=1), ~is_likely[rows]])]
    spanning = [] if split_of is None else [s for s in model.copies_ if len(set(split_of[s])) > 1]
    return Audit(
        suspects=held_out.rows[rows],
        likely_wrong=held_out.rows[rows[is_likely[rows]]],
        likelier=likelier[rows],
        doubt=doubt,
        copies=model.copies_,
        conflicts=model.conflicts_,
        across_splits=spanning,
        outliers=held_out.rows[outlying(held_out)],
        names=[s.name if image_path(s) else f"image {row}" for row, s in enumerate(samples)],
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


def _distinct_images(labels: Labels, groups: Array) -> Array:
    """How many groups hold each class."""
    return np.array([len(np.unique(groups[column == 1])) for column in labels.indicator.T])
