"""How every experiment describes a table, and draws its gains beside the published ones."""

from typing import NamedTuple

from matplotlib.figure import Figure

_GAIN_KEYS = ("value", "low", "high", "published")


class Table(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]
    note: str = ""

    def markdown(self):
        rule = ["---"] + ["--:"] * (len(self.header) - 1)
        lines = [f"| {' | '.join(row)} |" for row in [self.header, rule, *self.rows]]
        return "\n\n".join(filter(None, [f"**{self.title}**", self.note, "\n".join(lines)])) + "\n"


def with_interval(figure, style=".1f"):
    return "{value:{0}} ({low:{0}} to {high:{0}})".format(style, **figure)


def gain(figure):
    """The gain of an `intervals.compared` figure; nothing for the baseline itself."""
    return "" if _is_baseline(figure) else with_interval(figure["gain"], "+z.1f")


def published(figure):
    """The published figure, with its gain over the published baseline."""
    if figure["published"] is None:
        return ""
    change = figure["gain"]["published"]
    return f"{figure['published']:.2f}" + (f" ({change:+.2f})" if change else "")


def gain_figure(panels, label):
    """For each title, a panel of named `intervals.compared` figures; all have the same names."""
    names = [name for name, own in next(iter(panels.values())).items() if not _is_baseline(own)]
    figure = Figure((9, 1.4 + 0.3 * len(names)), layout="constrained")
    places = range(len(names))
    all_axes = figure.subplots(1, len(panels), sharey=True, squeeze=False)[0]
    for axes, (title, figures) in zip(all_axes, panels.items(), strict=True):
        gains = {key: [figures[name]["gain"][key] for name in names] for key in _GAIN_KEYS}
        axes.axvline(0, color="grey", linewidth=0.8)
        axes.hlines(places, gains["low"], gains["high"], color="C0")
        axes.plot(gains["value"], places, "o", label="Here, with its 95% interval")
        axes.plot(gains["published"], places, "kx", label="Published")
        axes.set(yticks=places, yticklabels=names, ylim=(len(names) - 0.5, -0.5), xlabel=label)
        axes.set_title(title, size="medium")
        axes.grid(alpha=0.3)
    figure.legend(handles=all_axes[0].lines[1:], loc="outside lower center", ncols=2, frameon=False)
    return figure


def map_table(title, maps, note):
    """The report's table of maps, from map -> source -> figure. The last source is the sum."""
    *sources, combined = next(iter(maps.values()))
    header = ["Map", *sources, combined, "Gain over BSL"]
    header += [f"Published {' / '.join(sources)}", f"Published {combined.lower()}"]
    rows = [
        [
            name,
            *(f"{own[source]['value']:.1f}" for source in sources),
            with_interval(own[combined]),
            gain(own[combined]),
            " / ".join(f"{own[key]['published']:.2f}" for key in sources if own[key]["published"]),
            published(own[combined]),
        ]
        for name, own in maps.items()
    ]
    return Table(title, header, rows, note)


def map_figure(title, maps, label):
    panels = {
        f"{title}: {source}": {name: own[source] for name, own in maps.items()}
        for source in next(iter(maps.values()))
    }
    return gain_figure(panels, label)


def _is_baseline(figure):
    return not any(figure["gain"][key] for key in _GAIN_KEYS)
