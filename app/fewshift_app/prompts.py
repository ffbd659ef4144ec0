"""What the workspace tells or asks the user. The window decides how it looks."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum

from PySide6.QtCore import QObject, Signal


class PageId(StrEnum):
    """Projects store these values, so they stay as they are when a page's title changes."""

    DATA = "Data"
    EPISODE = "Episode"
    LABEL = "Label"
    TRAIN = "Train"
    FAILURES = "Failures"
    MAP = "Map"
    COMPARE = "Compare"
    STUDIES = "Studies"

    @classmethod
    def _missing_(cls, value: object) -> "PageId":
        return cls.EPISODE  # A project may name a page that this version lacks.


@dataclass(frozen=True)
class Notice:
    text: str
    actions: Mapping[str, Callable[[], object]] = field(default_factory=dict)
    is_problem: bool = False


@dataclass(frozen=True)
class Question:
    """Asks for one value per row: one of the row's choices, or any text where it has none."""

    title: str
    text: str
    rows: Mapping[str, tuple[str, ...]]
    answered: Callable[[dict[str, str]], object]


@dataclass(frozen=True)
class Offer:
    """Asks for a yes or a no."""

    title: str
    text: str
    verb: str
    accepted: Callable[[], object]
    declined: Callable[[], object]


class Prompts(QObject):
    noticed = Signal(object)
    """A `Notice`, or None to withdraw the last."""
    asked = Signal(object)
    offered = Signal(object)
    crashed = Signal(object)
    page_wanted = Signal(object)

    def tell(self, text: str, actions: Mapping[str, Callable[[], object]] | None = None) -> None:
        self.noticed.emit(Notice(text, actions or {}))

    def refuse(self, text: str, actions: Mapping[str, Callable[[], object]] | None = None) -> None:
        self.noticed.emit(Notice(text, actions or {}, is_problem=True))

    def go(self, page: PageId) -> None:
        self.page_wanted.emit(page)

    def withdraw(self) -> None:
        self.noticed.emit(None)
