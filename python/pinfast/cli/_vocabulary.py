"""The part of a model that turns images into vectors, which needs no labels."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

from pinfast._utils.progress import Progress
from pinfast.cli._settings import descriptor_settings

if TYPE_CHECKING:
    from pinfast.categorizer import Features
    from pinfast.images import Sample

_MOST_IMAGES = 1000


def load_features(path: Path) -> Features:
    """From a trained model, or from a saved vocabulary."""
    from pinfast.categorizer import Features
    from pinfast.model_file import load

    loaded = load(path)
    features = getattr(loaded, "features_", loaded)
    if not isinstance(features, Features):
        raise ValueError(f"{path} holds neither a trained model nor a vocabulary")
    return features


def learn_vocabulary(
    preset: str,
    samples: list[Sample],
    seed: int,
    jobs: int | None,
    progress: Progress,
    **params: Any,
) -> Features:
    """Fit a preset's sources to some of the samples. ``params`` go to the `Categorizer`."""
    import numpy as np

    from pinfast.categorizer import Categorizer, learn_features

    order = np.random.default_rng(seed).permutation(len(samples))
    drawn = [samples[position] for position in order[:_MOST_IMAGES]]
    model = Categorizer(preset=preset, random_state=seed, n_jobs=jobs, **descriptor_settings(drawn))
    return learn_features(model.get_params(deep=False) | params, drawn, progress)
