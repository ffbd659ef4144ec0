"""Maps as a figure for a paper."""

import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import cycle

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patheffects import withStroke

from fewshift.data.dataset import NONE
from fewshift.explain.maps import Map
from fewshift.reports.styles import MARKERS, PALETTE, marker_kinds

_SYMBOLS = {"o": "o", "s": "s", "t1": "^", "x": "X", "star": "*"}
_MOST_BY_COLOUR = 8
"""More groups are numbered too, since nobody can match that many colours to a legend."""
_SIDE, _LEGEND_POINTS = 5.0, 8


@dataclass(frozen=True)
class Colouring:
    groups: Mapping[str, Sequence[str]]
    """By the map's title, each point's group."""
    key: Mapping[str, str]
    """Each group's colour, in the legend's order."""


def map_figure(maps: Mapping[str, Map], colouring: Colouring | None = None) -> Figure:
    """Maps side by side over one legend. Left out, the ``colouring`` is by class."""
    colouring = colouring or _by_class(maps)
    key = colouring.key
    numbers = {name: str(n) for n, name in enumerate(key, 1) if len(key) > _MOST_BY_COLOUR}
    entries = [
        _entry(f"{numbers[name]}  {name}" if numbers else name, colour, "o")
        for name, colour in key.items()
    ]
    present = {kind for drawn in maps.values() for kind in marker_kinds(drawn).tolist()}
    entries += [
        _entry(marker.title, "#555", marker.symbol, marker.size)
        for kind, marker in reversed(MARKERS.items())
        if kind in present
    ]
    titles = [str(entry.get_label()) for entry in entries]
    width = max(_SIDE * len(maps), 7)
    column_width = (0.58 * max(map(len, titles)) + 4) * _LEGEND_POINTS / 72
    columns = max(1, int(width / column_width))
    legend_height = -(-len(entries) // columns) * 1.6 * _LEGEND_POINTS / 72
    figure = Figure(figsize=(width, width / len(maps) + legend_height), layout="constrained")
    for axes, (title, drawn) in zip(
        figure.subplots(1, len(maps), squeeze=False)[0], maps.items(), strict=True
    ):
        groups = np.array(colouring.groups[title])
        _draw_points(axes, drawn, np.array([key[name] for name in groups]))
        _number_groups(axes, drawn, groups, numbers)
        axes.set_title(textwrap.fill(title, 56), size=10)
        axes.set(xticks=[], yticks=[])
        axes.spines[:].set_color("#bbb")
    figure.legend(
        entries,
        titles,
        loc="outside lower center",
        ncols=columns,
        frameon=False,
        fontsize=_LEGEND_POINTS,
        columnspacing=1,
        handletextpad=0.2,
    )
    return figure


def _by_class(maps: Mapping[str, Map]) -> Colouring:
    groups = {title: [photo.label for photo in drawn.photos] for title, drawn in maps.items()}
    names = dict.fromkeys(name for labels in groups.values() for name in labels)
    return Colouring(groups, dict(zip(names, cycle(PALETTE))))


def _entry(title: str, colour: str, symbol: str, size: int = 12) -> Line2D:
    side = min(0.6 * size, 10)
    return Line2D([], [], ls="", color=colour, marker=_SYMBOLS[symbol], ms=side, mew=0, label=title)


def _draw_points(axes: Axes, drawn: Map, colours: np.ndarray) -> None:
    kinds = marker_kinds(drawn)
    for kind, marker in MARKERS.items():
        if (chosen := kinds == kind).any():
            axes.scatter(
                drawn.xy[chosen, 0],
                drawn.xy[chosen, 1],
                (0.6 * marker.size) ** 2,
                colours[chosen].tolist(),
                marker=_SYMBOLS[marker.symbol],
                edgecolors="white",
                linewidths=0.3,
            )
    for query in np.flatnonzero(drawn.taken_by != NONE):
        ends = drawn.xy[[query, drawn.taken_by[query]]]
        axes.plot(*ends.T, color="#999", linestyle="--", linewidth=0.7, zorder=0)


def _number_groups(axes: Axes, drawn: Map, groups: np.ndarray, numbers: Mapping[str, str]) -> None:
    """Each number goes on its group's densest spot that no other number covers."""
    halo = [withStroke(linewidth=2.2, foreground="white")]
    room, taken = 0.04 * np.ptp(drawn.xy, axis=0) + 1e-9, np.zeros((0, 2))
    for name, number in numbers.items():
        if len(xy := drawn.xy[groups == name]):
            xy = xy[:: 1 + len(xy) // 200]
            distances = np.sort(np.linalg.norm(xy[:, None] - xy, axis=2))
            xy = xy[distances[:, len(xy) // 4].argsort()]
            is_covered = (np.abs(xy[:, None] - taken) < room).all(2).any(1)
            x, y = xy[is_covered.argmin()]
            taken = np.vstack([taken, (x, y)])
            axes.text(x, y, number, ha="center", va="center", size=8, path_effects=halo)
