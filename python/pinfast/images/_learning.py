"""Finding out from training images how their pixels are to be read."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from pinfast._utils.threads import map_in_order
from pinfast.images._decoding import decode, is_deep
from pinfast.images._levels import declared_white, levels_for, span_of
from pinfast.images._lists import as_samples
from pinfast.images._raster import Request
from pinfast.images._reading import Reading
from pinfast.images._sample import ImageLike, Sample, as_sample, image_path

LevelsLike: TypeAlias = float | tuple[float, float]


class _Values(NamedTuple):
    low: float
    high: float
    is_float: bool
    is_declared: bool = False


def learn_reading(
    images: Iterable[ImageLike],
    white_level: LevelsLike | None = None,
    bands: int | Sequence[int] | None = None,
    *,
    n_jobs: int | None = None,
) -> Reading:
    """The reading that suits a set of training images.

    Only the headers of 8-bit files are read. Images that cannot be read are passed over.

    Parameters
    ----------
    images : iterable of images
        Samples that have a reading of their own do not count. If all have the same one and nothing
        else is set, it is the result.
    white_level : float or (float, float), optional
        The white level, or the black and the white level, if they are not to be learned.
    bands : int or sequence of int, optional
        As in `Reading`.
    n_jobs : int, optional
        The number of threads that decode deep images.

    Returns
    -------
    Reading
        If all the images have 8 bits, it has no white level of its own.

    Examples
    --------
    >>> import numpy as np
    >>> from pinfast.images import learn_reading
    >>> learn_reading([np.full((8, 8), 3000, np.uint16)]).white_level
    4095.0
    """
    reading = Reading(bands=bands, learned=white_level is None)  # type: ignore[arg-type]
    given: Any = white_level
    if np.shape(given) == (2,):
        return replace(reading, black_level=given[0], white_level=given[1])
    samples = list(as_samples(images))
    own = {sample.reading for sample in samples}
    if white_level is None and bands is None and len(own) == 1 and samples[0].reading:
        return replace(samples[0].reading)  # a copy, since sharing shows in a model's fingerprint
    # The crops of one image share it.
    wholes = {image_path(s) or id(s.image): s for s in samples if s.reading is None}
    deep = [sample for sample in wholes.values() if _needs_levels(sample)]
    found = list(filter(None, map_in_order(partial(_values, reading), deep, n_jobs)))
    black, white = _levels(found) if found else (0.0, None)
    if white_level is None:
        return replace(reading, white_level=white, black_level=black)
    return replace(reading, white_level=given, black_level=min(black, 0.0))


def with_reading(image: ImageLike, reading: Reading) -> Sample:
    """An image as a sample that is read in a model's way, unless it has a reading of its own.

    Parameters
    ----------
    image : path, bytes, open file, Pillow image, array, Picture or Sample
    reading : Reading

    Returns
    -------
    Sample
    """
    sample = as_sample(image)
    return replace(sample, reading=reading) if sample.reading is None else sample


def _needs_levels(sample: Sample) -> bool:
    try:
        return is_deep(sample)
    except Exception:  # loading it will report the fault
        return False


def _values(reading: Reading, sample: Sample, threads: int) -> _Values | None:
    try:
        raster = decode(sample, Request(reading))
        if raster.values.dtype == np.uint8:
            return None
        if white := declared_white(raster):
            return _Values(0, white, is_float=False, is_declared=True)
        return _Values(*span_of(raster.values), is_float=raster.values.dtype.kind == "f")
    except MemoryError:
        raise
    except Exception:  # loading it will report the fault
        return None


def _levels(found: list[_Values]) -> tuple[float, float]:
    """Files that declare their depth are read by it, so the levels are first for the others."""
    undeclared = [values for values in found if not values.is_declared]
    if not undeclared:
        return 0.0, float(max(values.high for values in found))
    brightest = max(undeclared, key=lambda values: values.high)
    span = min(values.low for values in undeclared), brightest.high
    black, white = levels_for(span, brightest.is_float)
    return float(black), float(white)
