"""Named settings for `Categorizer`. One preset serves all kinds of photographs."""

from collections.abc import Callable
from typing import Any

from pinfast.classifiers import SVM, KernelRidge
from pinfast.descriptors import COL, ORH
from pinfast.encoding import FisherEncoder, ImageEncoder, PyramidLike
from pinfast.presets import _neural

DEFAULT = "balanced"

# Spatial pyramids. Each begins with the whole image.
_QUARTERS = (1, 2)
_QUARTERS_AND_BANDS = (1, 2, (3, 1))


def _orh(*, pixels: int, **settings: Any) -> ORH:
    """Every image is brought to one area, so a patch covers the same share of each."""
    usual = ORH(root=True, smoothing=1 / 48, min_contrast=0.002)
    return usual.set_params(min_pixels=pixels, max_pixels=pixels, **settings)


def _col(*, pixels: int, **settings: Any) -> COL:
    return COL(patch_size=16, min_pixels=pixels, max_pixels=pixels, **settings)


def _source(
    extractor: ORH | COL,
    *,
    n_components: int,
    width: int,
    pyramid: PyramidLike = _QUARTERS_AND_BANDS,
    cutoff: float = 1e-3,
) -> ImageEncoder:
    """``width`` counts the two appended coordinates, and is fastest as a multiple of 16.

    Brightness takes up most of the first 30 of COL's principal axes, and the faint later ones hold
    the hues. So COL needs a width of at least 48, and a low floor under its variances.
    """
    encoder = FisherEncoder(
        n_components=n_components,
        pca_dim=width - 2,
        position=1.0,
        pyramid=pyramid,
        even_grids=True,
        normalize="component",
        cutoff=cutoff,
        max_iter=20,
        variance_floor=1e-3 if isinstance(extractor, COL) else 1e-2,
    )
    return ImageEncoder(extractor, encoder, max_images=300)


def _fast() -> dict[str, Any]:
    orh, col = _orh(patch_size=16, pixels=46_000), _col(n_scales=3, pixels=24_000)
    sources = {
        "orh": _source(orh, n_components=128, width=64, cutoff=1e-2),
        "col": _source(col, n_components=128, width=48, pyramid=_QUARTERS, cutoff=1e-2),
    }
    return {"sources": sources, "classifier": KernelRidge()}


def _balanced() -> dict[str, Any]:
    """A small image skips the finest scales, at which it has no detail to show.

    The mirrored scale has an eighth of the patches. More would help where things face either way,
    and hurt where they all face the same way.
    """
    orh = _orh(
        patch_size=(20, 32, 40, 50, 64, 80, 100),
        step=5,
        smoothing=1 / 32,
        min_contrast=0.003,
        mirrored_scales=(2,),
        pixels=140_000,
        max_zoom=2.5,
    )
    col = _col(n_scales=5, pixels=36_000, max_zoom=3)
    sources = {
        "orh": _source(orh, n_components=224, width=64),
        "col": _source(col, n_components=80, width=64),
    }
    # Learning as long as the other presets would add half to the time of a fit on 300 images.
    for source in sources.values():
        count = 300 * source.get_params()["encoder__n_components"]
        source.set_params(max_images=100, encoder__max_descriptors=count, encoder__max_iter=10)
    return {"sources": sources, "classifier": KernelRidge()}


def _accurate() -> dict[str, Any]:
    """The patches of "shape" span a quarter of the image or more, so they see whole objects.

    They add nothing on cluttered scenes, so they are a source of their own, for fusion to weigh.
    """
    orh = _orh(patch_size=24, pixels=160_000)
    colour = _orh(patch_size=16, pixels=110_000, colour=True)
    col = _col(n_scales=4, pixels=50_000)
    shape = _orh(patch_size=24, step=2, pixels=8_000)
    sources = {
        "orh": _source(orh, n_components=256, width=80),
        "colour": _source(colour, n_components=256, width=80, pyramid=_QUARTERS),
        "col": _source(col, n_components=160, width=48),
        "shape": _source(shape, n_components=128, width=64),
    }
    return {"sources": sources, "classifier": KernelRidge(), "mirror": True}


def _pinview() -> dict[str, Any]:
    """The report's settings for VOC: five patch sizes at half overlap, and the cosL1 kernel."""
    sizes = (32, 44, 64, 92, 128)
    sources = {
        name: ImageEncoder(
            extractor(patch_size=sizes, step=16, max_pixels=250_000),
            FisherEncoder(n_components=128, pca_dim=64, normalize="l1"),
        )
        for name, extractor in (("orh", ORH), ("col", COL))
    }
    return {"sources": sources, "classifier": SVM(kernel="cos_l1"), "n_folds": 5}


_PRESETS: dict[str, Callable[[], dict[str, Any]]] = {
    "fast": _fast,
    "balanced": _balanced,
    "accurate": _accurate,
    "neural-fast": _neural.one_look,
    "neural": _neural.two_looks,
    "pinview": _pinview,
}
NAMES = tuple(_PRESETS)


def preset(name: str) -> dict[str, Any]:
    """The parameters of `Categorizer` that make up a preset.

    Parameters
    ----------
    name : str
        One of `NAMES`.

    Returns
    -------
    dict
        New, unfitted parts, which the caller may change.

    Raises
    ------
    ValueError
        If there is no such preset.
    """
    if name not in _PRESETS:
        raise ValueError(f"there is no preset {name!r}; choose one of {', '.join(NAMES)}")
    return _PRESETS[name]()
