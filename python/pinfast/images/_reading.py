"""The settings by which pixels are read, which a model stores."""

import math
from dataclasses import dataclass
from numbers import Integral, Real

import numpy as np

from pinfast._utils.registry import saveable


@saveable("images.Reading", "white_level", "black_level", "bands", "learned", "format_1")
@dataclass(frozen=True)
class Reading:
    """How the numbers in an image become a picture. A model learns one with `learn_reading`.

    Parameters
    ----------
    white_level : float, optional
        The value that is white in images of any type but uint8, where it is always 255. By
        default it is the depth that the file declares, or else 65535 for integers and 1 for floats.
    black_level : float
        The value that is black in those images. It counts only with a ``white_level``.
    bands : sequence of int, optional
        The bands to read, counted from 0: one as grey, or two or three as red, green and blue.
    learned : bool
        Whether the levels come from training images. A depth that a file declares then overrides
        them.
    format_1 : bool
        Read as the models in files of format 1 were trained: a JPEG file of any size may be
        reduced while it is decoded, arrays are never reduced, and deep colour has 8 bits.

    Examples
    --------
    >>> import numpy as np
    >>> from pinfast.images import Reading, Sample, load_picture
    >>> frame = np.array([[0, 4095]], np.uint16)
    >>> load_picture(Sample(frame, reading=Reading(white_level=4095))).pixels.ravel().tolist()
    [0.0, 1.0]
    """

    white_level: float | None = None
    black_level: float = 0.0
    bands: tuple[int, ...] | None = None
    learned: bool = False
    format_1: bool = False

    def __post_init__(self) -> None:
        if self.bands is not None:
            object.__setattr__(self, "bands", tuple(np.ravel(self.bands).tolist()))
        self._check_state()

    def _check_state(self) -> None:
        black, white = self.black_level, self.white_level
        if white is not None and not (_is_finite(black) and _is_finite(white) and black < white):
            raise ValueError(
                f"white_level must be a number above the black level, {black!r}, not {white!r}"
            )
        if self.bands is not None and not (
            1 <= len(self.bands) <= 3 and all(_is_index(band) for band in self.bands)
        ):
            raise ValueError(
                f"bands must be one to three whole numbers, counted from 0, not {self.bands!r}"
            )


def _is_finite(value: object) -> bool:
    return isinstance(value, Real) and math.isfinite(value)


def _is_index(value: object) -> bool:
    return isinstance(value, Integral) and int(value) >= 0
