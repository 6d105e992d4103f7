"""The map and the mask that a sample brings along."""

import os
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from pinfast._utils.arrays import Array
from pinfast.images import Fixations, Sample, Shape, crop_map, load_picture
from pinfast.saliency._gaussians import from_fixations
from pinfast.saliency._weights import checked_map

# The most that the channels of a grey picture differ by, after lossy compression.
_GREY_TOLERANCE = 0.15


def supplied_map(sample: Sample) -> Array:
    """The sample's own map, checked, as float32 at whatever resolution it has.

    A map image gives its grey levels in [0, 1].

    Parameters
    ----------
    sample : Sample

    Returns
    -------
    float32 ndarray of shape (h, w) or (h, w, C)

    Raises
    ------
    ValueError
        If the map is missing, in colour, negative or not finite.
    """
    source: Any = sample.saliency_map
    if source is None:
        raise ValueError(
            f"{sample.name} has no saliency map, but this model uses supplied maps: "
            "pass saliency_maps, or Sample(image, saliency_map), which also reaches the scorer in "
            "cross-validation"
        )
    name = f"the saliency map of {sample.name}"
    if isinstance(source, Fixations):
        source = partial(from_fixations, source.xy, durations=source.durations)
    if callable(source):
        source = partial(source, _whole_shape(sample))
    values = _read(source, name)
    if _is_image(source):
        if values.shape[2] == 3 and np.ptp(values, axis=2).max() > _GREY_TOLERANCE:
            raise ValueError(f"{name} is in colour, whose order is unknown; save it in grey levels")
        values = values[..., 0]
    checked = checked_map(values, name)
    if sample.crop is not None:
        checked = crop_map(checked, sample.crop, _whole_shape(sample))
    return checked[..., 0] if checked.shape[2:] == (1,) else checked


def _whole_shape(sample: Sample) -> Shape:
    picture = load_picture(sample, max_pixels=1)
    return picture.whole_shape or picture.shape


def region_mask(sample: Sample) -> Array:
    """The mask of the sample's regions as a boolean matrix, at whatever resolution it has.

    Parameters
    ----------
    sample : Sample

    Returns
    -------
    bool ndarray of shape (h, w)

    Raises
    ------
    ValueError
        If the sample has no mask.
    """
    if sample.regions is None or sample.regions.mask is None:
        raise ValueError(f"{sample.name} has no mask")
    name = f"the mask of {sample.name}"
    return np.atleast_3d(checked_map(_read(sample.regions.mask, name), name)).max(axis=2) > 0


def _is_image(source: object) -> bool:
    if isinstance(source, str | os.PathLike):
        return Path(source).suffix.lower() != ".npy"
    return isinstance(source, Image.Image)


def _read(source: Any, name: str) -> Array:
    try:
        if _is_image(source):
            pixels = load_picture(source, backdrop=0).pixels
            return pixels * np.float32(1 / 255) if pixels.dtype == np.uint8 else pixels
        if isinstance(source, str | os.PathLike):  # mapped, so a false header allocates nothing
            return np.array(np.lib.format.open_memmap(source, mode="r"))
        return np.asarray(source() if callable(source) else source)
    except (OSError, ValueError) as error:
        raise ValueError(f"{name} is unusable: {error}") from error
