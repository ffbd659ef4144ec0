"""One colour for each class, on every page."""

from collections.abc import Sequence
from itertools import cycle

from PySide6.QtCore import QObject

from fewshift_app.workspace.session.data import OpenDataset
from fewshift_app.workspace.session.episode import EditedEpisode

# Okabe and Ito's six. Each later colour is the farthest from all before it, under normal vision
# and under simulated protanopia, deuteranopia and tritanopia.
PALETTE = (
    *("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#a8cc78", "#904824"),
    *("#9078fc", "#844878", "#f02460", "#fcb4b4", "#5448c0", "#b49048", "#a8249c", "#c0c054"),
    *("#3c6c48", "#849cfc", "#a84800", "#fc6c90", "#00d8d8", "#9c84c0", "#a85478", "#a8609c"),
    *("#fc90b4", "#d8b490", "#308448", "#c054cc", "#f08430", "#0090d8", "#5460e4", "#90ccfc"),
    *("#907830", "#84b46c", "#c06c6c", "#6ca890", "#b4cc30", "#a89ccc", "#a82460", "#fc9ccc"),
)
_NAMED = {
    "red": "#d13f1f",
    "orange": "#e69f00",
    "yellow": "#e3d534",
    "green": "#009e73",
    "blue": "#0072b2",
    "purple": "#aa4499",
    "pink": "#cc79a7",
    "brown": "#a6761d",
}


class ClassColours(QObject):
    def __init__(self, data: OpenDataset, episode: EditedEpisode) -> None:
        super().__init__(data)
        self._data, self._episode = data, episode
        self._colours: dict[str, str] = {}
        self._is_new_data = False
        data.changed.connect(self._expect_episode)
        episode.changed.connect(self._separate)

    def of(self, name: str) -> str:
        return self._colours.setdefault(name, PALETTE[len(self._colours) % len(PALETTE)])

    def _expect_episode(self) -> None:
        self._is_new_data = True

    def _separate(self) -> None:
        """Two classes of one episode share a colour only when the palette has run out."""
        names = list(self._episode.current.supports)
        if self._is_new_data and (dataset := self._data.dataset):
            # The first episode gets the colours that are easiest to tell apart.
            self._is_new_data, self._colours = False, {}
            for name in (*names, *dataset.classes_in("test"), *dataset.classes):
                self.of(name)
        elif self._is_new_data and names:
            self._is_new_data, self._colours = False, {}
        held = [self.of(name) for name in names]
        free = [colour for colour in PALETTE if colour not in held]
        for place, name in enumerate(names):
            if free and held[place] in held[:place]:
                self._colours[name] = free.pop(0)


def attribute_colours(names: Sequence[str]) -> dict[str, str]:
    """An attribute that names a colour gets that colour: "red" drawn in blue would mislead."""
    named = {name: _NAMED[name.lower()] for name in names if name.lower() in _NAMED}
    spare = cycle([colour for colour in PALETTE if colour not in named.values()])
    return {name: named.get(name) or next(spare) for name in names}
