"""Axes and text. Matplotlib is imported only when a figure is made."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

from pinfast._utils.extras import import_extra

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Corner = Literal["upper left", "upper right", "lower left", "lower right"]

# Text properties for what users wrote, so that "$5 or $10" is never typeset as a formula.
PLAIN_TEXT = {"parse_math": False, "usetex": False}


def axes_or_new(ax: Axes | None) -> Axes:
    """The given axes, or those of a new figure."""
    if ax is not None:
        return ax
    return import_extra("matplotlib.pyplot", "plot").subplots(layout="constrained")[1]


def show_legend(ax: Axes, place: Corner) -> None:
    """A legend of all that is labelled so far, in plain text."""
    if ax.get_legend_handles_labels()[0]:
        for text in ax.legend(loc=place, fontsize="small").get_texts():
            text.set(**PLAIN_TEXT)
