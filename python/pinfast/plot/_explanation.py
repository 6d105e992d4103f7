"""A picture beside its saliency map and the evidence for its likeliest classes."""

from __future__ import annotations

import math
import textwrap
from typing import TYPE_CHECKING

import numpy as np

from pinfast._utils.arrays import Array
from pinfast._utils.extras import import_extra
from pinfast._utils.tables import printable
from pinfast.images import ImageLike, load_picture
from pinfast.plot._axes import PLAIN_TEXT

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from pinfast.explanation import Explanation

_PANEL_INCHES = 3.0
_MOST_COLUMNS = 6
_TITLE_LETTERS = 30


def explanation(
    explained: Explanation,
    exemplar: ImageLike | None = None,
    exemplar_title: str = "Closest training image",
    *,
    figure: Figure | None = None,
) -> Figure:
    """Panels side by side: the picture, its saliency map if it has one, and each class's evidence.

    Red speaks for a class and blue against it, on one scale for all the classes.

    Parameters
    ----------
    explained : Explanation
        From `pinfast.explanation.explain`.
    exemplar : image, optional
        A training image to show in one more panel.
    exemplar_title : str
        The title of that panel.
    figure : Figure, optional
        An empty figure, which is resized to fit; by default a new one.

    Returns
    -------
    Figure
    """
    shown = None if exemplar is None else load_picture(exemplar, explained.pixels[..., 0].size)
    count = 1 + (explained.saliency is not None) + len(explained.classes) + (shown is not None)
    if figure is None:
        figure = import_extra("matplotlib.pyplot", "plot").figure()
    panels = iter(_panels(figure, count, explained.pixels.shape[0] / explained.pixels.shape[1]))
    grey = explained.pixels.mean(axis=2, keepdims=True)
    grey = grey / 255 if explained.pixels.dtype == np.uint8 else grey

    _show(next(panels), explained.pixels, "Picture" + " (unfamiliar)" * explained.unfamiliar)
    if explained.saliency is not None:
        ax = _show(next(panels), grey, "Saliency")
        _overlay(ax, explained.saliency, "inferno", (0, explained.saliency.max() or 1), 0.7)
    peak = np.abs(explained.evidence).max() or 1
    for name, probability, evidence in zip(
        explained.classes.tolist(), explained.probabilities, explained.evidence, strict=True
    ):
        ax = _show(next(panels), grey, f"{_shortened(str(name))}: {probability:.0%}")
        _overlay(ax, evidence, "RdBu_r", (-peak, peak), 0.72)
    if shown is not None:
        _show(next(panels), shown.pixels, _shortened(exemplar_title))

    bar = figure.colorbar(ax.images[1], ax=figure.axes, location="bottom", aspect=35, shrink=0.4)
    kind = "share of the score" if explained.exact else "evidence by occlusion"
    bar.set_ticks([-peak, 0, peak], labels=["against", kind, "for"], fontsize="small")
    return figure


def _panels(figure: Figure, count: int, aspect: float) -> list[Axes]:
    rows = math.ceil(count / _MOST_COLUMNS)
    columns = math.ceil(count / rows)
    height = _PANEL_INCHES * min(max(aspect, 0.3), 1.6) + 0.4
    figure.set_size_inches(columns * _PANEL_INCHES, rows * height + 0.5)
    figure.set_layout_engine("constrained")
    return [figure.add_subplot(rows, columns, place + 1) for place in range(count)]


def _show(ax: Axes, pixels: Array, title: str) -> Axes:
    ax.imshow(np.broadcast_to(pixels, (*pixels.shape[:2], 3)))
    ax.set_title(title, size="medium").set(**PLAIN_TEXT)
    ax.set_axis_off()
    return ax


def _overlay(ax: Axes, cells: Array, colours: str, span: tuple[float, float], alpha: float) -> None:
    extent = ax.images[0].get_extent()
    ax.imshow(cells, colours, alpha=alpha, extent=extent, interpolation="bicubic").set_clim(span)


def _shortened(text: str) -> str:
    return textwrap.fill(printable(text), _TITLE_LETTERS, max_lines=2, placeholder="...")
