"""The steps of `Categorizer.fit`."""

import os
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from pinfast import cluster
from pinfast._utils.arrays import Array
from pinfast._utils.progress import Progress, reported
from pinfast._utils.registry import CLASSES
from pinfast._utils.threads import blas_limit, thread_count
from pinfast.categorizer._assessment import Assessment
from pinfast.categorizer._cache import EncodingCache
from pinfast.categorizer._channel import Channel, Rows, fit_channel
from pinfast.categorizer._features import Features, read_sources
from pinfast.categorizer._parts import fresh
from pinfast.categorizer._scoring import Scored, by_class
from pinfast.categorizer._second_stage import Exemplars, SecondStage, exemplars_of, fit_second_stage
from pinfast.categorizer._training_vectors import store_vectors
from pinfast.classifiers import Classifier, ExemplarStage
from pinfast.confidence import InductiveConformal
from pinfast.descriptors import remembering_tokens
from pinfast.encoding import FisherEncoder, ImageEncoder, TooFewPointsError
from pinfast.folds import assign_folds
from pinfast.fusion import ScoreCalibrator, TunedFusion
from pinfast.images import Sample
from pinfast.labels import distinct_values, read_training_labels
from pinfast.presets import DEFAULT, preset
from pinfast.saliency import LearnedSaliency, Supplied
from pinfast.vectors import DEFAULT_MEMORY_LIMIT

# LAPACK's rounding depends on its threads, so it gets only one until that would cost real time.
_SERIAL_LAPACK_ROWS = 5000
_STAGE_BYTES_PER_PAIR = 32  # of images: the channels' kernels, and the stage's own matrices
# A vocabulary that has to shrink keeps this many distinct descriptors for each component.
_POINTS_PER_COMPONENT = 10


class Trainer:
    """Holds one call's data and settings. It checks the labels before any image is read."""

    def __init__(
        self,
        params: dict[str, Any],
        samples: list[Sample],
        y: Any,
        groups: Any,
        progress: Progress | None,
        cleanup: ExitStack,
    ) -> None:
        given = {name: value for name, value in params.items() if value is not None}
        defaults = {"fusion": TunedFusion(), "conformal": InductiveConformal(), **preset(DEFAULT)}
        self.params = {**params, **defaults, **given}
        self.samples, self.progress, self.cleanup = samples, progress, cleanup
        self.labels = read_training_labels(y, len(samples))
        # For each learned map and image, a copy of the map that never saw the image's fold.
        self.held_out_maps: dict[LearnedSaliency, list[LearnedSaliency]] = {}
        self.cache: EncodingCache | None = None
        self.stage_kernels: dict[int, tuple[Exemplars, Array]] = {}
        if params["second_stage"] is not None:
            if not isinstance(params["second_stage"], ExemplarStage):
                raise ValueError("second_stage must be None or a classifiers.ExemplarStage")
            if self.labels.multilabel:
                raise ValueError("second_stage needs one label an image, but y is an indicator")
            params["second_stage"].check_parameters()
            if (needed := _STAGE_BYTES_PER_PAIR * len(samples) ** 2) > params["memory_limit"]:
                raise MemoryError(
                    f"second_stage needs {needed / 1e9:,.3g} GB for {len(samples):,} images; "
                    "raise memory_limit, or do without it"
                )
        self.seed = int(check_random_state(params["random_state"]).randint(2**31))
        self.folds = assign_folds(self.labels, params["n_folds"], groups, self.seed)
        self.groups = (
            np.arange(len(samples)) if groups is None else distinct_values(groups, "groups")[1]
        )

    def fit_features(self, maps_given: bool) -> Features:
        saliency = self.params["saliency"]
        if saliency is None and any(sample.saliency_map is not None for sample in self.samples):
            saliency = Supplied()
        wanted = Features(
            read_sources(self.params["sources"]),
            list(saliency) if isinstance(saliency, list | tuple) else [saliency],
            bool(self.params["mirror"]),
        )
        sources = {name: self._part(source) for name, source in wanted.sources.items()}
        features = Features(sources, [self._part(item) for item in wanted.maps], wanted.mirror)
        teachers = [item.teacher(self.samples, self.labels) for item in features.learned_maps]
        maps_teach = any(teacher.kind == "maps" for teacher in teachers)
        if maps_given and not (features.needs_supplied_maps or maps_teach):
            raise ValueError("saliency_maps would go unused; leave saliency at None to use them")
        if self.params["cache_dir"] is not None:
            self.cache = EncodingCache.find(
                self.params["cache_dir"],
                wanted,
                self.params["random_state"],
                self.samples,
                self.params["n_jobs"],
            )
        if self.cache is not None and self.cache.is_filled:
            return self.cache.features()
        self.cleanup.enter_context(remembering_tokens())
        for name, source in sources.items():
            self._fit_source(name, source)
        for item, teacher in zip(features.learned_maps, teachers, strict=True):
            self.held_out_maps[item] = item.cross_fit(
                teacher, sources.values(), self.folds, self.progress
            )
        return features

    def fit_channels(self, features: Features) -> tuple[list[Channel], Scored]:
        """The channels, and their out-of-fold scores."""
        count = len(self.samples)
        classifier, confidence = (
            self._part(self.params["classifier"]),
            self._part(self.params["confidence"]),
        )
        if isinstance(classifier, Classifier):
            if classifier.memory_limit == DEFAULT_MEMORY_LIMIT:
                classifier.memory_limit = self.params["memory_limit"]
            for source in features.sources.values():
                classifier.check_memory(count, source.encoder_.length_)

        stores = store_vectors(
            reported(self._encodings(features), "encoding", count, self.progress),
            count,
            self.params["memory_limit"],
            self.params["cache_dir"],
            self.cleanup,
        )
        rows = Rows(self.labels, self.folds, self.groups)
        channels: list[Channel] = []
        scores, confidences = [], []
        threads = thread_count(self.params["n_jobs"])
        lapack_threads = 1 if count <= _SERIAL_LAPACK_ROWS else threads
        for columns in reported(stores, "training classifiers", len(stores), self.progress):
            with blas_limit(lapack_threads):
                channel, held_out, confident = fit_channel(
                    columns, rows, classifier, confidence, self.progress
                )
            if self.params["second_stage"] is not None and len(columns) == 1:
                self.stage_kernels[len(channels)] = exemplars_of(columns[0], threads)
            channels.append(channel)
            scores.append(held_out)
            confidences += [] if confident is None else [confident]
            for vectors in columns:
                vectors.close()
        return channels, Scored(
            np.arange(count), np.array(scores), by_class(confidences, scores[0].shape)
        )

    def fit_decisions(self, held_out: Scored) -> tuple[Any, SecondStage | None, Assessment]:
        """The fusion rule, the second stage, and the calibrated out-of-fold assessment."""
        # On data too large for a kernel matrix, classifiers hold out only some of the folds.
        rows = np.flatnonzero(np.isfinite(held_out.scores).all(axis=(0, 2)))
        labels, scores = self.labels.take(rows), held_out.scores[:, rows]
        confidences = None if held_out.confidences is None else held_out.confidences[:, rows]
        fusion, folds = self._part(self.params["fusion"]), self.folds[rows]
        if isinstance(fusion, TunedFusion):
            if not np.ptp(folds) and np.ptp(self.groups[rows]):  # one fold, to be cut up again
                folds = assign_folds(labels, groups=self.groups[rows], random_state=self.seed)
            fusion.fit(scores, labels, confidences, folds if np.ptp(folds) else None)
            fused = fusion.__dict__.pop("out_of_fold_scores_")
        else:
            fused = fusion.fit(scores, labels, confidences).fuse(scores, confidences)
        second_stage = None
        if self.params["second_stage"] is not None:
            second_stage = self._fit_second_stage(fusion, rows, fused, len(scores))
            fused = second_stage.stage.__dict__.pop("out_of_fold_scores_")[rows]
        calibrator = ScoreCalibrator().fit(fused, labels)
        conformal = self._part(self.params["conformal"]).fit(
            calibrator.predict_proba(fused), labels
        )
        return fusion, second_stage, Assessment(rows, fused, calibrator, conformal)

    def _fit_source(self, name: str, source: ImageEncoder) -> None:
        try:
            source.fit(self.samples, progress=self.progress)
        except TooFewPointsError as error:
            count = max(1, error.distinct // _POINTS_PER_COMPONENT)
            warnings.warn(
                f"the images give {name!r} only {error.distinct} distinct descriptor(s), so its "
                f"vocabulary shrinks to {count}; more or larger images would make a better model",
                stacklevel=4,
            )
            source.encoder = (source.encoder or FisherEncoder()).set_params(n_components=count)
            self._fit_source(name, source)

    def _fit_second_stage(
        self, fusion: Any, rows: Array, fused: Array, n_channels: int
    ) -> SecondStage:
        scores = np.full(self.labels.indicator.shape, np.nan)
        scores[rows] = fused
        weights = getattr(fusion, "weights_", np.ones((n_channels, 1))).mean(axis=1)
        names = [
            str(Path(sample.image).absolute())
            if isinstance(sample.image, str | os.PathLike)
            else sample.name
            for sample in self.samples
        ]
        stage = self._part(self.params["second_stage"])
        return fit_second_stage(
            stage, self.stage_kernels, weights, self.labels, scores, self.folds, names
        )

    def _encodings(self, features: Features) -> Iterator[list[Array]]:
        if self.cache is not None and self.cache.is_filled:
            return self.cache.read()
        encode = partial(_encode, features, self.held_out_maps)
        encodings = cluster.map_samples(encode, self.samples, self.params["n_jobs"])
        if self.cache is None:
            return encodings
        return self.cleanup.enter_context(closing(self.cache.fill(features, encodings)))

    def _part(self, part: Any) -> Any:
        # Elsewhere n_jobs may mean processes, or be deprecated.
        threads = (
            {"n_jobs": self.params["n_jobs"]} if isinstance(part, tuple(CLASSES.values())) else {}
        )
        return fresh(
            part, random_state=self.seed, class_weight=self.params["class_weight"], **threads
        )


def _encode(
    features: Features,
    held_out_maps: dict[LearnedSaliency, list[LearnedSaliency]],
    row: int,
    sample: Sample,
    threads: int,
) -> list[Array]:
    maps = [
        held_out_maps[item][row] if isinstance(item, LearnedSaliency) else item
        for item in features.maps
    ]
    return replace(features, maps=maps).encode(sample, threads)
