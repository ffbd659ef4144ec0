"""What every page has in common."""

from functools import partial
from typing import ClassVar

from PySide6.QtCore import QTimer, SignalInstance
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QPushButton, QWidget

from fewshift_app.prompts import PageId
from fewshift_app.widgets.parts import Item, Line, column, row, scrolling
from fewshift_app.widgets.states import Actions, Placeholder
from fewshift_app.widgets.theme import GAP, PAD, WIDE
from fewshift_app.workspace import Workspace
from fewshift_app.workspace.project.finding import Dropped


class Page(QWidget):
    """A page draws the workspace in `refresh`, which runs only while the page is in view."""

    shows_photos: ClassVar[bool] = True
    """Whether a selected photo takes the side panel from the page's settings."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self.workspace = workspace
        self.title, self.subtitle = Line(role="title"), Line(role="muted")
        self.side = QWidget()
        self._soon = QTimer(self, singleShot=True, interval=0)
        self._soon.timeout.connect(self.refresh)

    def lay_out(self, actions: list[Item], *content: Item) -> None:
        heading = row((column(self.title, self.subtitle, gap=2), 1), *actions)
        self.setLayout(column(heading, *content, gap=PAD, margin=WIDE))

    def lay_out_side(self, *content: Item) -> None:
        self.side = scrolling(column(*content, gap=GAP, margin=WIDE))

    def follow(self, *signals: SignalInstance) -> None:
        """Refresh after any of ``signals``, once however many arrive together."""
        for signal in signals:
            signal.connect(self.refresh_soon)

    def refresh_soon(self) -> None:
        if self.isVisible():
            self._soon.start(self.refresh_delay())

    def refresh_delay(self) -> int:
        """In milliseconds."""
        return 0

    def refresh(self) -> None:
        raise NotImplementedError

    def ask_for_data(self, state: Placeholder, why: str) -> None:
        actions: Actions = {
            "Choose a data set": partial(self.workspace.prompts.go, PageId.DATA),
            "Open the demo": self.workspace.data.open_demo,
        }
        state.say("folder-multiple-image", "Open a data set first", why, actions)

    def next_actions(self) -> list[QPushButton]:
        """The buttons that stand out. A page has one at most."""
        buttons = self.findChildren(QPushButton)
        return [b for b in buttons if b.property("role") == "primary" and b.isVisible()]

    def take(self, dropped: Dropped) -> None:
        """Pasted photos go to the class of the selected support, or else among the queries."""
        workspace = self.workspace
        photo, supports = workspace.selection.current, workspace.episode.current.supports
        place = photo.label if photo and photo in supports.get(photo.label, ()) else None
        workspace.intake.add(dropped, place)
        workspace.prompts.go(PageId.EPISODE)

    def command(self) -> str:
        """The command line that does what this page is set to do."""
        return ""

    def showEvent(self, event: QShowEvent) -> None:
        self.refresh()
