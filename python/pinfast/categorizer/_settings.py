"""The first step of training: every part is resolved and checked before an image is read."""

import numbers
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from sklearn.utils import check_random_state

from pinfast._utils.arrays import whole_number
from pinfast._utils.estimators import check_class_weight
from pinfast._utils.threads import thread_count
from pinfast.categorizer._features import Features
from pinfast.categorizer._foreign import check_confidence, new_classifier
from pinfast.categorizer._parameters import with_defaults
from pinfast.categorizer._parts import configured
from pinfast.categorizer._second_stage import check_second_stage
from pinfast.categorizer._training_set import TrainingSet
from pinfast.classifiers import ExemplarStage
from pinfast.confidence import InductiveConformal
from pinfast.encoding import ImageEncoder
from pinfast.fusion import FusionRule
from pinfast.images import LevelsLike, Sample, learn_reading
from pinfast.labels import ClassWeight, label_weights
from pinfast.saliency import LearnedSaliency, Saliency, Supplied


@dataclass(frozen=True, eq=False)
class Settings:
    """The parameters of a `Categorizer`, as unfitted copies with every default filled in."""

    features: Features  # with the sources of the second look last
    first_sources: list[str]
    classifier: Any
    confidence: Any
    fusion: FusionRule
    second_stage: ExemplarStage | None
    conformal: InductiveConformal
    white_level: LevelsLike | None
    class_weight: ClassWeight
    n_folds: int
    memory_limit: float
    cache_dir: str | os.PathLike[str] | None
    random_state: Any
    seed: int
    n_jobs: int | None

    def stages(self, features: Features) -> list[Features]:
        """The features that see every image and, if there are any, those of the second look."""
        later = [name for name in features.sources if name not in self.first_sources]
        return [features.only(names) for names in (self.first_sources, later) if names]


def resolve_settings(params: Mapping[str, Any], samples: Sequence[Sample]) -> Settings:
    """Copy each part, and give it the model's seed, class weights, threads and memory limit."""
    params = with_defaults(params)
    seed = int(check_random_state(params["random_state"]).randint(2**31))
    shared = {name: params[name] for name in ("class_weight", "memory_limit", "n_jobs")}

    def own(part: Any) -> Any:
        return configured(part, random_state=seed, **shared)

    saliency = params["saliency"]
    if saliency is None and any(sample.saliency_map is not None for sample in samples):
        saliency = Supplied()
    first = named_sources(params["sources"], "source")
    second = named_sources(params["second_look"], "second look") if params["second_look"] else {}
    if twice := first.keys() & second.keys():
        raise ValueError(f"sources and second_look both have the name {twice.pop()!r}")
    features = Features(
        {name: own(source) for name, source in (first | second).items()},
        [own(item) for item in (saliency if isinstance(saliency, list | tuple) else [saliency])],
        bool(params["mirror"]),
        learn_reading([], params["white_level"], params["bands"]),  # which checks the two
    )
    _check_features(features)
    thread_count(params["n_jobs"])
    parts = ("classifier", "confidence", "fusion", "second_stage", "conformal")
    return Settings(
        features=features,
        first_sources=list(first),
        **{name: own(params[name]) for name in parts},
        **{name: params[name] for name in ("white_level", "n_folds", "cache_dir", "random_state")},
        **shared,
        seed=seed,
    )


def check_settings(settings: Settings, data: TrainingSet, maps_given: bool) -> None:
    """Raise for whatever would fail, or go unused, with these labels and this many images."""
    labels, features = data.labels, settings.features
    whole_number(settings.n_folds, "n_folds", least=2)
    if not (isinstance(settings.memory_limit, numbers.Real) and settings.memory_limit > 0):
        raise ValueError(f"memory_limit must be a number of bytes, not {settings.memory_limit!r}")
    for part in (settings, settings.classifier, settings.fusion):
        check_class_weight(weights := getattr(part, "class_weight", None))
        if part is settings or isinstance(weights, Mapping):
            label_weights(labels.take(slice(1)), weights)  # each name must be a class

    new_classifier(settings.classifier, settings.class_weight, labels).check_parameters()
    _check_type(settings.fusion, FusionRule, "fusion must be a rule of pinfast.fusion")
    for stage in settings.stages(features):
        settings.fusion.check_parameters(len(stage.channels), len(labels.classes))
    if settings.confidence is not None:
        check_confidence(settings.confidence)
    elif settings.fusion.needs_confidences:
        raise ValueError(
            f"{type(settings.fusion).__name__} weights by confidence, so it needs "
            "confidence=pinfast.confidence.DensityConfidence()"
        )
    _check_type(settings.conformal, InductiveConformal, "conformal must be an InductiveConformal")
    settings.conformal.check_parameters(labels.multilabel)
    if settings.second_stage is not None:
        _check_type(settings.second_stage, ExemplarStage, "second_stage must be an ExemplarStage")
        check_second_stage(settings.second_stage, labels, settings.memory_limit)

    targets = [item.teacher(data.samples, labels) for item in features.learned_maps]
    learns_from_maps = any(target.kind == "maps" for target in targets)
    if maps_given and not (features.needs_supplied_maps or learns_from_maps):
        raise ValueError("saliency_maps would go unused; leave saliency at None to use them")


def named_sources(sources: Any, prefix: str) -> dict[str, ImageEncoder]:
    """Sources by name, from a dict, a list or a lone `ImageEncoder`."""
    if isinstance(sources, ImageEncoder):
        sources = [sources]
    if isinstance(sources, Sequence):
        sources = {f"{prefix} {index}": source for index, source in enumerate(sources)}
    if not (
        isinstance(sources, Mapping)
        and sources
        and all(isinstance(source, ImageEncoder) for source in sources.values())
    ):
        raise ValueError(f"sources must be a dict or a list of ImageEncoders, not {sources!r}")
    return dict(sources)


def _check_features(features: Features) -> None:
    for source in features.sources.values():
        if isinstance(source.saliency, LearnedSaliency):
            raise ValueError("give a learned map to Categorizer(saliency=...), not to one source")
        source.check_parameters()
    if not features.maps:
        raise ValueError("saliency is an empty list; give None for no map")
    for item in features.maps:
        if isinstance(item, Saliency):
            item.check_parameters()
        elif isinstance(item, type) or not (
            item is None or callable(getattr(item, "weights", item))
        ):
            raise ValueError(f"saliency must be a map, as in pinfast.saliency, not {item!r}")


def _check_type(part: object, kind: type, rule: str) -> None:
    if not isinstance(part, kind):
        raise ValueError(f"{rule}, not {part!r}")
