"""The presets on pretrained networks: several depths of one pass, each pooled in its own way."""

from functools import partial
from typing import Any, NamedTuple

from pinfast.classifiers import KernelRidge
from pinfast.descriptors import NeuralPatches
from pinfast.encoding import (
    Encoder,
    FisherEncoder,
    ImageEncoder,
    LLCEncoder,
    MaxEncoder,
    MeanEncoder,
    VLADEncoder,
)
from pinfast.fusion import KernelSum

# The vocabularies are small, and learning them from more of anything gains nothing.
_VOCABULARY_IMAGES, _VOCABULARY_DESCRIPTORS, _VOCABULARY_ROUNDS = 100, 16_000, 8

_fisher = partial(
    FisherEncoder,
    pca_dim=None,
    normalize="component",
    cutoff=1e-3,
    variance_floor=1e-2,
    max_descriptors=_VOCABULARY_DESCRIPTORS,
    max_iter=_VOCABULARY_ROUNDS,
)


class _Pooled(NamedTuple):
    """A layer, how it is pooled, and the weight of its kernel beside the others of its network."""

    layer: NeuralPatches
    encoder: Encoder
    weight: float

    def source(self) -> ImageEncoder:
        learns = not isinstance(self.encoder, MeanEncoder)
        return ImageEncoder(
            self.layer, self.encoder, max_images=_VOCABULARY_IMAGES if learns else 1
        )


def _small_network() -> dict[str, _Pooled]:
    """The early layers keep the colours and textures that the last has learned to ignore.

    Maxima find small objects. The early maps have flat stretches, on which a Gaussian would
    collapse without a high floor under its variances.
    """
    layer = partial(NeuralPatches, "timm/mobilenetv3_large_100.ra_in1k", size=288)
    early, roots = partial(_fisher, variance_floor=0.1), "improved"
    vlad = VLADEncoder(
        n_components=16,
        pca_dim=None,
        max_descriptors=_VOCABULARY_DESCRIPTORS,
        max_iter=_VOCABULARY_ROUNDS,
    )
    return {
        "colours": _Pooled(layer(layer="blocks.0.0"), early(n_components=32), weight=3),
        "edges": _Pooled(layer(layer="blocks.1.1"), early(n_components=16), weight=2),
        "textures": _Pooled(
            layer(layer="blocks.4.1"), _fisher(n_components=32, normalize=roots), weight=1.5
        ),
        "patterns": _Pooled(
            layer(layer="blocks.4.1.conv_dw"), MeanEncoder(normalize=roots), weight=1.5
        ),
        "details": _Pooled(
            layer(layer="blocks.5.0.conv_dw"), MaxEncoder(normalize=roots), weight=3
        ),
        "parts": _Pooled(layer(layer="blocks.6.0", unit_length=True), vlad, weight=2),
        "objects": _Pooled(layer(layer="blocks.6.0"), MaxEncoder(), weight=2),
        "layout": _Pooled(
            layer(layer="blocks.6.0"), MeanEncoder(pyramid=(3,), normalize=roots), weight=2
        ),
        "head": _Pooled(layer(layer="head"), MeanEncoder(normalize=roots), weight=3.5),
    }


def _large_network() -> dict[str, _Pooled]:
    """The class token sums an image up and overlooks small objects, which the others find."""
    layer = partial(NeuralPatches, "facebook/dinov2-small", precision="int8")
    llc = LLCEncoder(
        n_components=1024, pca_dim=192, pyramid=None, max_descriptors=30_000, max_iter=4
    )
    return {
        "block 5": _Pooled(layer(layer="blocks.5"), _fisher(n_components=16), weight=1.5),
        "block 9": _Pooled(layer(layer="blocks.9"), _fisher(n_components=16), weight=1),
        "block 11": _Pooled(layer(layer="blocks.11"), _fisher(n_components=16), weight=2),
        "words": _Pooled(layer(layer="blocks.11"), llc, weight=2.5),
        "class token": _Pooled(layer(layer="blocks.11", tokens="global"), MeanEncoder(), weight=3),
    }


def _parameters(**looks: dict[str, _Pooled]) -> dict[str, Any]:
    """Each look is named after the parameter of `Categorizer` that gets its sources."""
    sources = {
        parameter: {name: item.source() for name, item in look.items()}
        for parameter, look in looks.items()
    }
    weights = {name: item.weight for look in looks.values() for name, item in look.items()}
    return {**sources, "classifier": KernelRidge(), "fusion": KernelSum(weights)}


def one_look() -> dict[str, Any]:
    """The preset "neural-fast"."""
    return _parameters(sources=_small_network())


def two_looks() -> dict[str, Any]:
    """The preset "neural"."""
    return _parameters(sources=_small_network(), second_look=_large_network())
