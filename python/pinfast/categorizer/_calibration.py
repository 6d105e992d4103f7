"""The last step of training: from held-out scores to probabilities, sets and decisions."""

import copy
import warnings
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pinfast._utils.arrays import Array
from pinfast._utils.threads import blas_limit, thread_count
from pinfast.categorizer._assessment import Assessment, Safeguards
from pinfast.categorizer._encoding import TrainingVectors
from pinfast.categorizer._familiarity import Familiarity, gather_evidence
from pinfast.categorizer._features import Features
from pinfast.categorizer._rare_classes import RareClasses
from pinfast.categorizer._settings import Settings
from pinfast.categorizer._training_set import TrainingSet
from pinfast.confidence import PrecisionControl
from pinfast.embedding import MOST_REFERENCES, References, joined, sketch
from pinfast.fusion import ScoreCalibrator
from pinfast.labels import Labels
from pinfast.vectors import passing_spans


def _choose_references(data: TrainingSet, seed: int) -> Array:
    """The rows of some distinct pictures, drawn evenly from the classes and the groups."""
    rows = _one_of_each(data.pictures if np.ptp(data.pictures) else data.groups, seed)
    rows = rows[np.argsort(_earlier_counts(data.groups[rows]), kind="stable")]
    classes = np.nan_to_num(data.labels.indicator[rows]).argmax(axis=1)
    return np.sort(rows[np.argsort(_earlier_counts(classes), kind="stable")[:MOST_REFERENCES]])


def _one_of_each(numbers: Array, seed: int) -> Array:
    """A random position of each distinct number, in random order."""
    order = np.random.default_rng(seed).permutation(len(numbers))
    return order[np.sort(np.unique(numbers[order], return_index=True)[1])]


def _earlier_counts(numbers: Array) -> Array:
    """For each position, how often its number has come before."""
    order, counts = np.argsort(numbers, kind="stable"), np.empty(len(numbers), int)
    counts[order] = np.arange(len(numbers)) - np.searchsorted(numbers[order], numbers[order])
    return counts


def assess_held_out(
    features: Features,
    vectors: TrainingVectors,
    fused: Array,
    looked_again: Array | None,
    data: TrainingSet,
    conflicts: Sequence[Array],
    settings: Settings,
) -> tuple[References, Assessment]:
    """The model's references, and the calibrated assessment of the images that have scores."""
    rows = np.flatnonzero(np.isfinite(fused).all(axis=1))
    with blas_limit(1):  # as in prediction; more threads would only wait for each other
        references, measures, coordinates = _compare_with_references(
            features, vectors, fused, rows, data, settings
        )
    evidence = gather_evidence(measures, [data.appearances[row] for row in rows.tolist()])
    fused, labels, groups = fused[rows], data.labels.take(rows), data.groups[rows]

    # One of two labels on the same picture is wrong, which says nothing about the model.
    trusted = ~np.isin(rows, np.concatenate([*conflicts, []]))
    if trusted.mean() < 0.5:  # such labels are then the rule, and must count
        trusted[:] = True
    rare = None
    if labels.indices is not None and not isinstance(settings.class_weight, dict):
        rare = RareClasses.fit(fused[trusted], labels.indices[trusted], data.groups_per_class())
    result = Assessment(
        data.rows[rows],
        fused,
        ScoreCalibrator().fit(fused[trusted], labels.take(trusted)),
        settings.conformal,
        evidence=evidence,
        safeguards=Safeguards(
            Familiarity.fit(evidence, fused, len(np.unique(data.pictures[rows]))), rare
        ),
        embeddings=references.embed(coordinates, fused),
        groups=groups,
        looked_again=None if looked_again is None else looked_again[rows],
    )
    return references, calibrated(result, labels, np.flatnonzero(trusted))


def calibrated(result: Assessment, labels: Labels, rows: Array) -> Assessment:
    """The assessment with its sets and its decisions based on the labels of some of its rows."""
    abstained = None if labels.multilabel else result.withheld[rows]
    conformal = copy.copy(result.conformal).fit(
        result.unflagged_probabilities[rows], labels.take(rows), abstained=abstained
    )
    # Copies are right or wrong together, so only one of each group counts as evidence.
    if result.groups is not None:
        rows = rows[_one_of_each(result.groups[rows], seed=0)]
    precision = PrecisionControl().fit(
        result.probabilities[rows], labels.take(rows), withheld=result.withheld[rows]
    )
    safeguards = replace(result.safeguards, precision=precision)
    return replace(result, conformal=conformal, safeguards=safeguards)


def with_groups(result: Assessment, given: Array) -> Assessment:
    """The assessment with these groups joined to those of copies, if its model can find copies."""
    return replace(result, groups=given if result.groups is None else joined(given, result.groups))


def unseen_rows(result: Assessment) -> Array:
    """The rows that are no copies of training images, and so can calibrate."""
    rows = np.arange(len(result)) if result.seen is None else np.flatnonzero(~result.seen)
    if not len(result):
        raise ValueError("there are no images to calibrate on, or none can be read")
    if not len(rows):
        raise ValueError("the model was trained on these images; calibrating needs others")
    if left_out := len(result) - len(rows):
        message = f"left out {left_out:,} image(s) that the model was trained on, or copies of them"
        warnings.warn(message, stacklevel=3)
    return rows


def _compare_with_references(
    features: Features,
    vectors: TrainingVectors,
    fused: Array,
    rows: Array,
    data: TrainingSet,
    settings: Settings,
) -> tuple[References, Array, Array]:
    """The references, and what `References.compare` says of each of ``rows`` without its group."""
    chosen = _choose_references(data, settings.seed)
    chosen_sketches = _sketches(features, vectors, chosen)
    references = References.of(chosen_sketches).for_scores(fused[rows])

    def compare(part: Array, sketches: Array) -> tuple[Array, Array]:
        left_out = data.groups[part, None] == data.groups[chosen]
        return references.compare(sketches, thread_count(settings.n_jobs), left_out)

    compared, others = [compare(chosen, chosen_sketches)], np.setdiff1d(rows, chosen)
    for start in range(0, len(others), MOST_REFERENCES):
        part = others[start : start + MOST_REFERENCES]
        compared.append(compare(part, _sketches(features, vectors, part)))
    order = np.intersect1d(np.concatenate([chosen, others]), rows, return_indices=True)[1]
    measures, coordinates = map(np.vstack, zip(*compared, strict=True))
    return references, measures[order], coordinates[order]


def _sketches(features: Features, vectors: TrainingVectors, rows: Array) -> Array:
    def of(part: Array) -> Array:
        return sketch(
            [features.comparable(own[0][part], index) for index, own in enumerate(vectors)]
        )

    length = sum(own[0].shape[1] for own in vectors)
    return np.vstack([of(rows[span]) for span in passing_spans(len(rows), length)])
