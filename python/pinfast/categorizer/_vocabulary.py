"""Learning how to encode: the white level, the vocabularies, and any learned saliency maps."""

import functools
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import joblib
from sklearn.base import clone

from pinfast._utils.arrays import Array
from pinfast._utils.progress import Progress
from pinfast.categorizer._cache import Cache
from pinfast.categorizer._distortion import distorted
from pinfast.categorizer._features import Features
from pinfast.categorizer._settings import Settings, resolve_settings
from pinfast.categorizer._training_set import TrainingSet, readable
from pinfast.descriptors import ORH, reads_pixels, remembering_tokens
from pinfast.encoding import FisherEncoder, ImageEncoder, TooFewPointsError
from pinfast.images import Reading, Sample, learn_reading, with_reading

# A vocabulary that has to shrink keeps this many distinct descriptors for each component.
_POINTS_PER_COMPONENT = 10
# A warm start keeps its levels while the images' own lie at most this share of the range outside
# them, and their white is above this share of it.
_LEVEL_SLACK, _DIMMEST = 0.1, 0.2


def learn_features(
    params: Mapping[str, Any], samples: Sequence[Sample], progress: Progress | None = None
) -> Features:
    """Learn how to encode images, which needs no labels.

    Parameters
    ----------
    params : dict
        The parameters of a `Categorizer` without learned maps.
    samples : sequence of Sample
        Any that cannot be read are passed over.
    progress : bool or callable, optional

    Returns
    -------
    Features
    """
    settings = resolve_settings(params, samples)
    features = learn_levels(settings, samples).only(settings.first_sources)
    samples = [with_reading(sample, features.reading) for sample in samples]
    checked = readable(samples, features, settings.n_jobs, lambda *_: None, progress)
    with remembering_tokens(source.extractor for source in features.sources.values()):
        kept = [image.sample for image in checked.values()]
        return learn_vocabularies(features, kept, settings, progress=progress)


def learn_levels(
    settings: Settings, samples: Sequence[Sample], earlier: Features | None = None
) -> Features:
    """The unfitted features with the reading that suits the samples.

    A warm start keeps the ``earlier`` reading, since its vocabularies were learned with it, unless
    the settings or the depth of the images rule that out.
    """
    features, bands = settings.features, settings.features.reading.bands
    extractors = [source.extractor for source in features.sources.values()]
    if not any(map(reads_pixels, extractors)):
        return features
    reading = learn_reading(samples, settings.white_level, bands, n_jobs=settings.n_jobs)
    if earlier is not None and _still_suits(earlier.reading, reading):
        reading = earlier.reading
    return replace(features, reading=reading)


def _still_suits(earlier: Reading, learned: Reading) -> bool:
    if not learned.learned or learned.bands != earlier.bands:
        return False
    if learned.white_level is None or earlier.white_level is None:
        return learned.white_level == earlier.white_level
    span = earlier.white_level - earlier.black_level
    black = (learned.black_level - earlier.black_level) / span
    white = (learned.white_level - earlier.black_level) / span
    return earlier.learned and black > -_LEVEL_SLACK and _DIMMEST < white < 1 + _LEVEL_SLACK


def learn_vocabularies(
    features: Features,
    samples: Sequence[Sample],
    settings: Settings,
    distort: bool = False,
    earlier: Features | None = None,
    cache: Cache | None = None,
    progress: Progress | None = None,
) -> Features:
    """The features with fitted sources.

    A source is not learned again if ``earlier`` has one of its name and settings, or if the cache
    has the vocabularies. With ``distort``, those that rescale images learn from altered copies.
    """
    known = earlier.sources if earlier and earlier.reading == features.reading else {}
    sources = {
        name: known[name]
        for name, source in features.sources.items()
        if name in known and _recipe(known[name]) == _recipe(source)
    }
    entry = None
    if cache is not None and not sources:
        entry = cache.vocabularies_for(features, distort, settings.random_state is not None)
        if (cached := entry.read()) is not None:
            return replace(features, sources=cached)
    altered = functools.cache(lambda: distorted(samples, settings.seed, settings.n_jobs))
    for name, source in features.sources.items():
        if name not in sources:
            rescales = bool(getattr(source.extractor or ORH(), "max_pixels", None))
            images = altered() if distort and rescales else samples
            sources[name] = _fitted_source(name, source, images, progress)
    if entry is not None:
        entry.write(sources)
    return replace(features, sources={name: sources[name] for name in features.sources})


def learn_maps(
    features: Features,
    data: TrainingSet,
    folds: Array,
    settings: Settings,
    progress: Progress | None,
) -> list[Features]:
    """Fit the learned maps. Each training image gets features whose maps never saw its fold."""
    lent = features.only(settings.first_sources).sources.values()
    held_out = {
        id(item): item.cross_fit(item.teacher(data.samples, data.labels), lent, folds, progress)
        for item in features.learned_maps
    }
    by_map = [held_out.get(id(item)) or [item] * len(data) for item in features.maps]
    return [replace(features, maps=list(maps)) for maps in zip(*by_map, strict=True)]


def _fitted_source(
    name: str, source: ImageEncoder, samples: Sequence[Sample], progress: Progress | None
) -> ImageEncoder:
    source = clone(source)
    while True:
        try:
            return source.fit(samples, progress=progress)
        except TooFewPointsError as error:
            count = max(1, error.distinct // _POINTS_PER_COMPONENT)
            warnings.warn(
                f"the images give {name!r} only {error.distinct} distinct descriptor(s), so its "
                f"vocabulary shrinks to {count}; more or larger images would make a better model",
                stacklevel=5,
            )
            source.encoder = (source.encoder or FisherEncoder()).set_params(n_components=count)


def _recipe(source: ImageEncoder) -> dict[str, object]:
    """The settings that decide what kind of vectors a source gives."""
    return {
        name: type(value) if hasattr(value, "get_params") else _comparable(value)
        for name, value in source.get_params().items()
        if not name.endswith(("random_state", "n_jobs"))
    }


def _comparable(value: object) -> object:
    return value if callable(value) else joblib.hash(value)
