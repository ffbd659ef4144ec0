"""One colour for each class, on every page."""

from collections.abc import Sequence
from itertools import chain, cycle
from zlib import crc32

from PySide6.QtCore import QObject, Signal

from fewshift.reports.styles import PALETTE
from fewshift_app.workspace.session.data import OpenDataset
from fewshift_app.workspace.session.episode import EditedEpisode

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
    """They follow from the classes and their order alone, so every launch gives the same."""

    changed = Signal()

    def __init__(self, data: OpenDataset, episode: EditedEpisode) -> None:
        super().__init__(data)
        self._data, self._episode = data, episode
        self._colours: dict[str, str] = {}
        self._of_data: dict[str, str] = {}
        data.changed.connect(self._follow_data)
        episode.changed.connect(self._follow_episode)

    @property
    def names(self) -> list[str]:
        return list(self._colours)

    def of(self, name: str) -> str:
        return self._colours.get(name) or PALETTE[crc32(ascii(name).encode()) % len(PALETTE)]

    def _follow_data(self) -> None:
        """Episodes show the test classes, so those get the colours that differ most."""
        dataset = self._data.dataset
        names = dict.fromkeys((*dataset.classes_in("test"), *dataset.classes) if dataset else ())
        self._of_data = dict(zip(names, cycle(PALETTE)))
        self._follow_episode()

    def _follow_episode(self) -> None:
        """Two classes of one episode share a colour only when the palette has run out."""
        names, colours = self._episode.current.supports, dict(self._of_data)
        owners = {colours[name]: name for name in reversed([*names]) if name in colours}
        taken = {*colours.values()} if owners else set()
        free = sorted((c for c in PALETTE if c not in owners), key=taken.__contains__)
        homeless = [name for name in names if name not in owners.values()]
        colours |= zip(homeless, chain(free, cycle(PALETTE)), strict=False)
        if colours != self._colours:
            self._colours = colours
            self.changed.emit()


def attribute_colours(names: Sequence[str]) -> dict[str, str]:
    """An attribute that names a colour gets that colour: "red" drawn in blue would mislead."""
    named = {name: _NAMED[name.lower()] for name in names if name.lower() in _NAMED}
    spare = cycle([colour for colour in PALETTE if colour not in named.values()])
    return {name: named.get(name) or next(spare) for name in names}
