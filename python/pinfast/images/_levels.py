"""Which values are black and white in images deeper than 8 bits."""

import math
import warnings

import numpy as np

from pinfast._utils.arrays import Array
from pinfast.images._raster import Raster
from pinfast.images._reading import Reading

Span = tuple[float, float]

# Resampling in floating point overshoots [0, 1] by rounding.
_ROUNDING = 1e-5
# An image may pass the levels by this share of their distance before there is a warning.
_TOLERANCE = 0.02
# Values that are this many times too large or too small are on another scale.
_OTHER_SCALE = 16
_USUAL_WHITES = (255, 1023, 4095, 16383, 65535)


class LevelWarning(UserWarning):
    """An image does not fit the black and white levels that it is read with."""


def span_of(values: Array) -> Span:
    """The darkest and the brightest value, without any lone pixel that lies far from all others.

    One hot pixel of a sensor would otherwise set the white level.
    """
    low, high = _extremes(values)
    if values.shape[1] < 3:
        return low, high
    left, right = values[:, :-1], values[:, 1:]
    paired = float(np.maximum(left, right).min()), float(np.minimum(left, right).max())
    reach = paired[1] - paired[0]
    if reach <= 0:
        return low, high
    return (
        low if low >= paired[0] - reach else paired[0],
        high if high <= paired[1] + reach else paired[1],
    )


def levels_for(span: Span, is_float: bool) -> Span:
    """The black and white levels of the scale that values of this span were likely written on."""
    low, high = span
    if is_float and _is_unit(span) and not 0 < high < 1 / _OTHER_SCALE:
        return 0, 1
    if low < 0:
        return low, high if high > low else 0
    if not is_float:
        return 0, 2 ** max(8, int(high).bit_length()) - 1
    for white in _USUAL_WHITES:
        if white / 2 < high <= white:
            return 0, white
    return (low if high / 2 < low < high else 0), high


def declared_white(raster: Raster) -> int | None:
    """The white level that the file declares, unless its pixels contradict it."""
    white = raster.declared_white
    return white if white is not None and raster.values.max() <= white else None


def levels_of(raster: Raster, reading: Reading, name: str) -> Span:
    """The black and white levels to read one image with. A poor fit gets a warning."""
    if (reading.white_level is None or reading.learned) and (white := declared_white(raster)):
        return 0, white
    extremes = _extremes(raster.values)
    if reading.white_level is None or _is_on_its_own_scale(raster, extremes, reading.white_level):
        return _default_levels(raster, extremes, reading, name)
    black, white_level = reading.black_level, reading.white_level
    margin = _TOLERANCE * (white_level - black)
    if extremes[0] < black - margin or extremes[1] > white_level + margin:
        low, high = span_of(raster.values)
        # Levels that the user chose may clip every image, and one warning is then enough.
        subject = f"{name}, which spans [{low:g}, {high:g}]," if reading.learned else "an image"
        if high > white_level + margin:
            _warn(f"{subject} is brighter than the white level of {white_level:g}, and is clipped")
        elif low < black - margin:
            _warn(f"{subject} is darker than the black level of {black:g}, and is clipped")
    return black, white_level


def _is_on_its_own_scale(raster: Raster, extremes: Span, white_level: float) -> bool:
    """Whether the levels are for floats in [0, 1] and the image is not, or the other way round."""
    if raster.values.dtype.kind != "f":
        return white_level <= 2
    if white_level == 1:
        return raster.is_array and extremes[1] > _OTHER_SCALE
    return white_level >= 255 and _is_unit(extremes)


def _default_levels(raster: Raster, extremes: Span, reading: Reading, name: str) -> Span:
    dtype, (low, high) = raster.values.dtype, extremes
    if dtype.kind == "f" and _is_unit(extremes):
        return 0, 1
    is_uint16 = dtype.kind == "u" and dtype.itemsize == 2
    if is_uint16 or (dtype.kind != "f" and not raster.is_array and 0 <= low <= high <= 65535):
        # Multiples of 257 are a dark 8-bit picture that was widened to 16 bits.
        if reading.learned and high < 65536 / _OTHER_SCALE and (raster.values % 257).any():
            _warn(
                f"{name} reaches only {high:g} of 65535, and is read as nearly black; "
                "if it has 10 or 12 bits, the model needs that white level"
            )
        return 0, 65535
    if raster.is_array and dtype.kind == "f":
        raise ValueError(
            f"float pixels must lie in [0, 1], but these span [{low:g}, {high:g}]; "
            "scale them, or set white_level"
        )
    if raster.is_array:
        raise ValueError(
            f"the range of {dtype} pixels is unknown; use uint8 or uint16, or set white_level"
        )
    black, white = levels_for(span_of(raster.values), dtype.kind == "f")
    if reading.learned or reading.format_1:
        _warn(f"the model has no white level for {name}, which is read as [{black:g}, {white:g}]")
    return black, white


def _extremes(values: Array) -> Span:
    low, high = float(values.min()), float(values.max())
    if not (math.isfinite(low) and math.isfinite(high)):
        raise ValueError("it has NaN or infinite pixels, which have no place in [0, 1]")
    return low, high


def _is_unit(span: Span) -> bool:
    return span[0] >= -_ROUNDING and span[1] <= 1 + _ROUNDING


def _warn(message: str) -> None:
    warnings.warn(f"{message} (see white_level, or --white-level)", LevelWarning, stacklevel=1)
