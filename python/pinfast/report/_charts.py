"""The page's pictures, drawn in HTML and SVG, so that they need no plotting library."""

from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement

from pinfast._utils.arrays import Array
from pinfast._utils.tables import Row, printable, readable
from pinfast.metrics import Reliability
from pinfast.report._promises import wilson_interval

_SIDE = 200  # of the reliability plot's square, in the units of its drawing


def add_decision_bar(parent: Element, decisions: Sequence[Row]) -> None:
    """One bar, divided by the shares of the decisions."""
    bar = SubElement(parent, "div", {"class": "decisions"})
    for row in decisions:
        name, share = str(row["decision"]), row["share"]
        if isinstance(share, float) and share:
            attributes = {"class": name, "style": f"flex: {share:.4f}", "title": name}
            SubElement(bar, "span", attributes).text = name if share > 0.15 else ""


def add_confusion_matrix(
    parent: Element, names: Sequence[str], counts: Array, sizes: Array
) -> None:
    """A row per true class, shaded by each cell's share of it. See `Confusions.matrix`."""
    table = SubElement(SubElement(parent, "div", {"class": "wide"}), "table", {"class": "matrix"})
    names = [printable(name) for name in names]
    columns = [*names, "(any other)"] if counts[:, -1].any() else names
    header = SubElement(SubElement(table, "thead"), "tr")
    SubElement(header, "td").text = "true \N{DOWNWARDS ARROW} named \N{RIGHTWARDS ARROW}"
    for name in columns:
        SubElement(SubElement(header, "th", scope="col", title=name), "span").text = name
    body = SubElement(table, "tbody")
    for row, (name, size) in enumerate(zip(names, sizes.tolist(), strict=True)):
        line = SubElement(body, "tr")
        SubElement(line, "th", scope="row", title=name).text = name
        for column, count in enumerate(counts[row, : len(columns)].tolist()):
            cell = SubElement(line, "td", {"class": "right" if row == column else "wrong"})
            if count:
                cell.text = readable(count)
                cell.set("title", f"{count:,} of {size:,} {name}: {columns[column]}")
                # The root keeps a few mistakes visible beside a full diagonal.
                cell.set("style", f"--shade: {min(count / size, 1) ** 0.5:.0%}")


def add_reliability_plot(parent: Element, curve: Reliability) -> None:
    """The share that came true against the probability, with a 95% interval for each bin."""
    plot = SubElement(parent, "svg", viewBox=f"-48 -10 {_SIDE + 66} {_SIDE + 50}", role="img")
    SubElement(plot, "title").text = "Reliability plot"

    def line(kind: str, x1: float, y1: float, x2: float, y2: float) -> None:
        ends = {"x1": _x(x1), "y1": _y(y1), "x2": _x(x2), "y2": _y(y2)}
        SubElement(plot, "line", {"class": kind, **ends})

    for tick in (0, 0.25, 0.5, 0.75, 1):
        line("grid", tick, 0, tick, 1)
        line("grid", 0, tick, 1, tick)
        SubElement(plot, "text", x=_x(tick), y=_y(-0.08)).text = f"{tick:g}"
        SubElement(plot, "text", x=_x(-0.09), y=_y(tick - 0.015)).text = f"{tick:.0%}"
    SubElement(plot, "text", x=_x(0.5), y=_y(-0.17)).text = "probability"
    turned = f"translate({_x(-0.2)} {_y(0.5)}) rotate(-90)"
    SubElement(plot, "text", transform=turned).text = "came true"
    line("ideal", 0, 0, 1, 1)
    for probability, frequency, size in zip(*curve, strict=True):
        low, high = wilson_interval(frequency, size)
        line("interval", probability, low, probability, high)
        radius = f"{2 + 3 * (size / curve.size.max()) ** 0.5:.1f}"
        point = SubElement(plot, "circle", cx=_x(probability), cy=_y(frequency), r=radius)
        SubElement(point, "title").text = f"{frequency:.0%} of {size:,} at {probability:.2f}"


def _x(share: float) -> str:
    return f"{_SIDE * share:.1f}"


def _y(share: float) -> str:
    return _x(1 - share)
