"""A person who sorts a flat folder by mouse and keyboard, and knows only the photos on screen.

Each click, key and drag is one action. A typed name is one, and its Enter another.
"""

import random
import shutil
from pathlib import Path

from PySide6.QtCore import QMimeData, QPointF, Qt, QUrl
from PySide6.QtGui import QDragEnterEvent, QDropEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

LEFT = Qt.MouseButton.LeftButton


def flatten(classes, folder, seed=0):
    """Copy ``classes/NAME/**`` under shuffled, meaningless names. Returns each copy's class."""
    photos = sorted(path for path in Path(classes).glob("*/**/*.*"))
    random.Random(seed).shuffle(photos)
    folder.mkdir(parents=True)
    return {
        str(shutil.copy(path, folder / f"IMG_{number:04}{path.suffix}")): (
            path.relative_to(classes).parts[0]
        )
        for number, path in enumerate(photos)
    }


class Sorter:
    """`walk` yields after each action, for its caller to let the window catch up."""

    answers_per_class = 6
    """Then the person turns to the grid."""

    def __init__(self, window, truth):
        self.window, self.truth, self.actions = window, truth, 0

    @property
    def page(self):
        return self.window.pages.current

    def right(self):
        """The percentage of all labels that are right. The person never sees it."""
        rows = self.window.workspace.labelling.rows()
        return 100 * sum(row.label == self.truth[row.path] for row in rows) / len(self.truth)

    def walk(self, folder):
        yield self._drop(folder)
        asked = 0
        while self.page.question.isVisible() and not self._has_answered_enough(asked):
            name, asked = self.truth[self.page.question.path], asked + 1
            is_proposed = self.page.question.guess.text() == name
            yield self._press(Qt.Key.Key_Return) if is_proposed else self._choose(name)
        yield self._click(self.page.view.buttons["grid"])
        while (grid := self.page.bulk.grid).isVisible():
            shown, wrong = grid.on_show(), {}
            for place, photo in enumerate(grid.photos[: len(shown)]):
                caption = grid.caption_of(place)
                if caption.title != (name := self.truth[photo.path]):
                    wrong.setdefault(name, []).append(place)
            for name, places in wrong.items():
                for place in places:
                    yield self._click(grid.viewport(), pos=grid.centre_of(place))
                yield self._choose(name)
            if self.page.bulk.confirm.isEnabled():
                yield self._press(Qt.Key.Key_Return)
            else:
                return

    def _has_answered_enough(self, asked):
        return asked >= self.answers_per_class * max(
            2, len(self.window.workspace.labelling.classes)
        )

    def _choose(self, name):
        numbered = self.window.workspace.labelling.classes[:9]
        if name in numbered:
            self._press(str(numbered.index(name) + 1))
            return
        for letter in name:
            QTest.keyClicks(self.window.focusWidget(), letter)
        self.actions += 1
        self._press(Qt.Key.Key_Return)

    def _press(self, key):
        self.actions += 1
        QTest.keyClick(self.window.focusWidget(), key)

    def _click(self, widget, **where):
        self.actions += 1
        QTest.mouseClick(widget, LEFT, **where)

    def _drop(self, folder):
        self.actions += 1
        data = QMimeData()
        data.setUrls([QUrl.fromLocalFile(folder)])
        for kind in (QDragEnterEvent, QDropEvent):
            where, keys = QPointF(5, 5), Qt.KeyboardModifier.NoModifier
            QApplication.sendEvent(
                self.window, kind(where, Qt.DropAction.CopyAction, data, LEFT, keys)
            )
