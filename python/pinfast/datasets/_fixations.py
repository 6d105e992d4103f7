"""A table of the places that people looked at or clicked."""

from pathlib import Path

import numpy as np

from pinfast.datasets._tables.numbers import numbers_of
from pinfast.datasets._tables.text import PATH_NAMES, read_table
from pinfast.images import Fixations, PathLike

_IMAGE = (*PATH_NAMES, "imageid")
_X, _Y = (tuple(kind + axis for kind in ("", "fixation", "fix", "gaze", "click")) for axis in "xy")
_DURATION = ("duration", "fixationduration", "durationms", "dur")


def read_fixations(
    path: PathLike, durations: bool = False, decimal: str | None = None
) -> dict[str, Fixations]:
    """Fixations or clicks by image name, from a table with the columns ``image``, ``x`` and ``y``.

    Rows without a position, where the tracker lost the eyes, are skipped.

    Parameters
    ----------
    path : path
    durations : bool
        Whether to weight the points by the column ``duration``.
    decimal : {".", ","}, optional
        The decimal mark, needed only if numbers such as ``1,234`` leave it in doubt.

    Returns
    -------
    dict
        The `Fixations` of each image, by the name that the table gives it.
    """
    required = [_IMAGE, _X, _Y, *([_DURATION] if durations else [])]
    table = read_table(Path(path), required)
    image, *columns = (table.require(names) for names in required)
    values = numbers_of(table, columns, decimal)
    tracked = ~np.isnan(values[:, :2]).any(axis=1)
    if not tracked.any():
        raise ValueError(f"{path} has no row with both an x and a y")
    if durations and (bad := np.flatnonzero(tracked & ~(values[:, 2] >= 0))).size:
        raise table.error(int(bad[0]), "the duration is missing or negative")
    rows_by_image: dict[str, list[int]] = {}
    for row in np.flatnonzero(tracked).tolist():
        if not (name := table.rows[row][image]):
            raise table.error(row, "the image is not named")
        rows_by_image.setdefault(name, []).append(row)
    return {
        name: Fixations(values[rows, :2], values[rows, 2] if durations else None)
        for name, rows in rows_by_image.items()
    }
