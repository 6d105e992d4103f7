"""From the names on the command line to the parameters of a `Categorizer`."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from enum import StrEnum
from typing import TYPE_CHECKING, Any

from pinfast.cli._inputs import holds_descriptors

if TYPE_CHECKING:
    from pinfast.images import Reading, Sample

# Each name of --saliency, as a class of `pinfast.saliency` and its arguments.
SALIENCY: dict[str, tuple[str, dict[str, Any]]] = {
    "uniform": ("Uniform", {}),
    "center": ("CenteredGaussian", {}),
    "itti-koch": ("IttiKoch", {}),
    "smoothed-itti-koch": ("IttiKoch", {"smoothing": 0.08}),
    "boxes": ("SoftBoxes", {}),
    "objects": ("Objectness", {}),
    "patch-probability": ("PatchProbability", {}),
    "class-probability": ("PatchProbability", {"per_class": True}),
    "neighbors": ("NearestNeighbors", {}),
    "som": ("TreeSOM", {}),
}
# These leave out so much context that the unweighted vector is classified beside them.
_BESIDE_UNWEIGHTED = {"objects"}
if TYPE_CHECKING:
    SaliencyName = str
else:
    SaliencyName = StrEnum("SaliencyName", {name: name for name in SALIENCY})

_MOST_COMPONENTS, _DESCRIPTORS_PER_COMPONENT = 64, 100


def saliency_named(name: str, samples: Sequence[Sample]) -> Any:
    """The ``saliency`` of a `Categorizer`. A learned map learns from the samples' maps, if any."""
    from pinfast import saliency

    if name == "boxes" and any(sample.regions is None for sample in samples):
        raise ValueError(
            "--saliency boxes needs the objects' boxes, as in VOC, COCO or YOLO labels"
        )
    kind, arguments = SALIENCY[name]
    chosen = getattr(saliency, kind)(**arguments)
    if any(sample.saliency_map is not None for sample in samples):
        if not isinstance(chosen, saliency.LearnedSaliency):
            raise ValueError(f"choose either --saliency {name} or maps of your own, not both")
        chosen.set_params(learn_from="maps")
    return [None, chosen] if name in _BESIDE_UNWEIGHTED else chosen


def reading_summary(reading: Reading) -> dict[str, Any]:
    """The levels and the bands to print, of which a model of ordinary 8-bit images has none."""
    shown = {
        "black_level": reading.black_level or None,
        "white_level": reading.white_level,
        "bands": reading.bands and [str(band) for band in reading.bands],
    }
    return {
        name: int(value) if isinstance(value, float) and value.is_integer() else value
        for name, value in shown.items()
        if value is not None
    }


def descriptor_settings(samples: Sequence[Sample]) -> dict[str, Any]:
    """What a preset must change if the files hold the user's own descriptors; else nothing.

    Each file's mean is one source and, if the files hold sets, their Fisher vector is another.
    """
    from pinfast.descriptors import Precomputed
    from pinfast.encoding import FisherEncoder, ImageEncoder, MeanEncoder

    arrays = [sample for sample in samples if holds_descriptors(sample)]
    if not arrays:
        return {}
    if len(arrays) < len(samples):
        raise ValueError(f"give either images or .npy files such as {arrays[0].name}, not both")
    shapes: list[tuple[str, int, int]] = []
    for sample in arrays:
        with suppress(ValueError):  # training lists the files that cannot be read
            patches = Precomputed().stream(sample)
            shapes.append((sample.name, len(patches), patches.width))
    for name, _, width in shapes:
        if width != shapes[0][2]:
            raise ValueError(f"{name} has {width} columns, but {shapes[0][0]} has {shapes[0][2]}")
    sources = {"mean": ImageEncoder(Precomputed(), MeanEncoder())}
    if any(rows > 1 for _, rows, _ in shapes):
        enough_for = sum(rows for _, rows, _ in shapes) // _DESCRIPTORS_PER_COMPONENT
        components = max(1, min(_MOST_COMPONENTS, enough_for))
        sources["fisher"] = ImageEncoder(Precomputed(), FisherEncoder(components))
    return {"sources": sources, "second_look": {}, "saliency": None, "mirror": False}
