"""The part of a model that turns images into vectors, which needs no labels."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from pinfast._utils.progress import Progress, reported
from pinfast.cli._settings import descriptor_settings
from pinfast.cli._skipped import problem_with

if TYPE_CHECKING:
    from pinfast.categorizer import Features
    from pinfast.images import Sample

_MOST_IMAGES = 1000


def load_features(path: Path) -> Features:
    """From a trained model, or from a file that `learn_vocabulary` wrote."""
    from pinfast.categorizer import Features
    from pinfast.model_file import load

    loaded = load(path)
    features = getattr(loaded, "features_", loaded)
    if not isinstance(features, Features):
        raise ValueError(f"{path} holds neither a trained model nor a vocabulary")
    return features


def learn_vocabulary(
    name: str, samples: list[Sample], path: Path, seed: int, jobs: int | None, progress: Progress
) -> None:
    """Fit a preset's sources to some of the readable samples, and save them."""
    import numpy as np

    from pinfast._utils.threads import map_in_order
    from pinfast.categorizer import Features
    from pinfast.descriptors import remembering_tokens
    from pinfast.model_file import save
    from pinfast.presets import preset
    from pinfast.saliency import Supplied

    order = np.random.default_rng(seed).permutation(len(samples))
    drawn = [samples[position] for position in order[:_MOST_IMAGES]]
    checks = map_in_order(problem_with, drawn, jobs)
    problems = list(reported(checks, "checking files", len(drawn), progress))
    readable = [sample for sample, problem in zip(drawn, problems, strict=True) if problem is None]
    if not readable:
        raise ValueError(f"there is nothing to learn a vocabulary from: {problems[0]}")
    sources = (preset(name) | descriptor_settings(readable))["sources"]
    with remembering_tokens():
        for source in sources.values():
            source.set_params(random_state=seed, n_jobs=jobs).fit(readable, progress=progress)
    has_maps = any(sample.saliency_map is not None for sample in samples)
    save(Features(sources, [Supplied() if has_maps else None], mirror=False), path)
