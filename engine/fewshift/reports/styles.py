"""The colours and markers that the window and the exported maps share."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from fewshift.explain.maps import Map

# Okabe and Ito's six. Each later colour is the farthest from all before it, under normal vision
# and under simulated protanopia, deuteranopia and tritanopia.
PALETTE = (
    *("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#a8cc78", "#904824"),
    *("#9078fc", "#844878", "#f02460", "#fcb4b4", "#5448c0", "#b49048", "#a8249c", "#c0c054"),
    *("#3c6c48", "#849cfc", "#a84800", "#fc6c90", "#00d8d8", "#9c84c0", "#a85478", "#a8609c"),
    *("#fc90b4", "#d8b490", "#308448", "#c054cc", "#f08430", "#0090d8", "#5460e4", "#90ccfc"),
    *("#907830", "#84b46c", "#c06c6c", "#6ca890", "#b4cc30", "#a89ccc", "#a82460", "#fc9ccc"),
    *("#d80c90", "#9c603c", "#a8b454", "#c03060", "#8460d8", "#6c48b4", "#909c24", "#c00024"),
)


@dataclass(frozen=True)
class Marker:
    title: str
    symbol: str
    """As pyqtgraph names it."""
    size: int


MARKERS = {
    "photo": Marker("Other photo", "o", 7),
    "unsorted": Marker("To sort, in its predicted class", "o", 7),
    "labelled": Marker("Labelled", "s", 9),
    "generated": Marker("Generated feature", "t1", 10),
    "query": Marker("Query", "o", 13),
    "wrong": Marker("Wrong query", "x", 19),
    "prototype": Marker("Prototype (class centre)", "star", 32),
    "support": Marker("Support", "s", 12),
}
"""In the order of drawing. With one shot, a support sits on its prototype."""


def marker_kinds(points: "Map") -> NDArray[np.str_]:
    return np.where((points.kinds == "query") & (points.errors > 0), "wrong", points.kinds)
