"""What a map's markers and colours stand for."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
from PySide6.QtWidgets import QWidget

from fewshift.data.names import natural_key
from fewshift.data.splits import SPLIT_TITLES
from fewshift.reports.styles import MARKERS, PALETTE, marker_kinds
from fewshift_app.pages.map.scatter import marker_picture
from fewshift_app.widgets.parts import column, empty, label, legend_entry
from fewshift_app.widgets.theme import GAP, NEUTRAL, TIGHT, dot
from fewshift_app.workspace import Workspace
from fewshift_app.workspace.session.colours import attribute_colours

if TYPE_CHECKING:
    from fewshift.explain.maps import Map


_ERRORS = {
    "Right": "#0072b2",
    "Sometimes wrong": "#e69f00",
    "Wrong": "#d13f1f",
    "Not judged": NEUTRAL,
}
_MOST_IN_LEGEND = 60


def colour_points(
    workspace: Workspace, points: "Map", colouring: str, parts: Mapping[str, str]
) -> tuple[list[str], dict[str, str]]:
    """Each point's group, and the colour of each group. A class says if it is not for testing."""
    if colouring == "error":
        errors = points.errors
        conditions = [errors < 0.1, errors <= 0.5, errors > 0.5]
        names = np.select(conditions, [*_ERRORS][:3], "Not judged").tolist()
        key = {name: _ERRORS[name] for name in _ERRORS if name in names}
    elif colouring == "class":
        titles = {
            name: f"{name} ({SPLIT_TITLES[part]})"
            if (part := parts.get(name, "")) in ("train", "val")
            else name
            for name in dict.fromkeys(photo.label for photo in points.photos)
        }
        names = [titles[photo.label] for photo in points.photos]
        order = sorted(titles, key=lambda name: (titles[name] != name, natural_key(name)))
        key = {titles[name]: workspace.colours.of(name) for name in order if name}
    else:
        names = [photo.attribute for photo in points.photos]
        key = attribute_colours(sorted(set(names) - {""}))
    key |= {"": NEUTRAL} if "" in names else {}
    return names, key


class Legend(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self._markers, self._colours = column(gap=TIGHT), column(gap=TIGHT)

        self.key: dict[str, str] = {}
        self._kinds: list[str] = []
        markers = (label("Markers", "heading"), self._markers)
        self.setLayout(column(*markers, GAP, label("Colours", "heading"), self._colours))

    def present(self, maps: list["Map"], key: dict[str, str], colouring: str) -> None:
        present = {kind for points in maps for kind in np.unique(marker_kinds(points)).tolist()}
        kinds = [kind for kind in reversed(MARKERS) if kind in present]
        if (kinds, key) == (self._kinds, self.key):
            return
        self._kinds, self.key = kinds, key
        empty(self._markers)
        for kind in kinds:
            picture = marker_picture(kind, NEUTRAL, self.devicePixelRatio())
            self._markers.addWidget(legend_entry(picture, MARKERS[kind].title, ""))
        empty(self._colours)
        for name, colour in list(key.items())[:_MOST_IN_LEGEND]:
            title = name or f"No {colouring}"
            self._colours.addWidget(legend_entry(dot(colour).pixmap(18, 18), title, ""))
        if len(key) > len(PALETTE) + 1:
            self._colours.addWidget(
                label("Colours repeat; hover over a point.", "caption", wrap=True)
            )
