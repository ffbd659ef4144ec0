"""A person at the real window, which is drawn off screen unless the environment says otherwise."""

import gc
import os
import shutil

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
if os.name == "nt":  # Off screen, Qt finds no fonts there by itself.
    os.environ.setdefault("QT_QPA_FONTDIR", os.environ["WINDIR"] + r"\Fonts")

import pytest
from PySide6.QtCore import QMimeData, QPointF, Qt, QUrl
from PySide6.QtGui import QAction, QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QAbstractButton, QApplication, QDialog, QFileDialog

from fewshift_app.window import MainWindow

LEFT = Qt.MouseButton.LeftButton
CLASSES = ("apple", "car", "cat")


class User:
    def __init__(self, qtbot, window):
        self.bot, self.window, self.workspace = qtbot, window, window.workspace

    def wait(self, condition):
        self.bot.waitUntil(lambda: bool(condition()), timeout=120_000)

    def settle(self):
        """Wait for every job, and for those that the pages then start."""
        while True:
            self.wait(lambda: not self.workspace.jobs.active)
            self.bot.wait(20)
            if not self.workspace.jobs.active:
                return

    def page(self, title):
        [button] = [b for b in self.window.pages.buttons.values() if b.text() == title]
        self.bot.mouseClick(button, LEFT)
        self.settle()
        return self.window.pages.current

    def press(self, text, within=None, *, settle=True):
        [button] = [
            button
            for button in (within or self.window).findChildren(QAbstractButton)
            if button.isVisible() and (button.text() or button.accessibleName()) == text
        ]
        self.bot.mouseClick(button, LEFT)
        if settle:
            self.settle()

    def choose(self, text, button=None, *, settle=True):
        """An item of a button's menu, or else of the menu bar."""
        if button:
            button.menu().aboutToShow.emit()
        actions = (button or self.window).findChildren(QAction)
        [*_, action] = (a for a in actions if a.text().replace("&", "").startswith(text))
        action.trigger()
        if settle:
            self.settle()

    def unfold(self, fold):
        self.bot.mouseClick(fold.handle, LEFT)
        self.settle()

    def type(self, editor, text):
        editor.selectAll()
        self.bot.keyClicks(editor, text)
        self.bot.keyClick(editor, Qt.Key.Key_Return)
        self.settle()

    def click_photo(self, grid, place):
        self.bot.mouseClick(grid.viewport(), LEFT, pos=grid.centre_of(place))

    def drop(self, target, *things):
        data = things[0]
        if not isinstance(data, QMimeData):
            data = QMimeData()
            data.setUrls([QUrl.fromLocalFile(path) for path in things])
        for kind in (QDragEnterEvent, QDropEvent):
            event = kind(
                QPointF(5, 5), Qt.DropAction.CopyAction, data, LEFT, Qt.KeyboardModifier.NoModifier
            )
            QApplication.sendEvent(target, event)
        self.settle()

    @property
    def dialog(self):
        [dialog] = [dialog for dialog in self.window.findChildren(QDialog) if dialog.isVisible()]
        return dialog

    @property
    def supports(self):
        return {name: len(held) for name, held in self.workspace.episode.current.supports.items()}


@pytest.fixture
def launch(qtbot, home):
    """Opens the window on a path, or on the demo."""
    windows, crashes = [], []
    gc.disable()  # As in the app: a collection on a worker would destroy widgets there.

    def launch(path=None, plugins=()):
        window = MainWindow()
        windows.append(window)
        window.workspace.prompts.crashed.connect(crashes.append)
        window.resize(1280, 720)
        window.show()
        window.workspace.start(path and str(path), [*map(str, plugins)])
        user = User(qtbot, window)
        user.crashes = crashes
        user.settle()
        return user

    yield launch
    for window in windows:
        window.close()
        window.deleteLater()
    qtbot.wait(1)
    gc.collect(0)
    gc.enable()
    assert not crashes


@pytest.fixture
def user(launch, shapes_folder, stand_in_hub):
    return launch(shapes_folder)


@pytest.fixture
def photos(tmp_path, small_folder):
    """``examples/class/`` with two photos each, and the other 18 in ``inbox/``."""
    for name in CLASSES:
        for number, path in enumerate(sorted((small_folder / name).rglob("*.jpg"))):
            folder = tmp_path / (f"examples/{name}" if number < 2 else "inbox")
            folder.mkdir(parents=True, exist_ok=True)
            shutil.copy(path, folder / f"{name}-{number}.jpg")
    return tmp_path


@pytest.fixture
def pick(monkeypatch):
    def pick(path):
        monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (str(path), ""))
        monkeypatch.setattr(QFileDialog, "getOpenFileNames", lambda *_, **__: ([str(path)], ""))
        monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: str(path))

    return pick


@pytest.fixture
def owner(launch, photos, stand_in_hub):
    """Has dropped three classes on an empty window."""
    user = launch(photos / "examples")
    user.choose("New project")
    user.drop(user.page("Episode").supports.slot, *(photos / "examples" / name for name in CLASSES))
    return user


@pytest.fixture
def page(owner, photos):
    page = owner.page("Label")
    owner.drop(page, photos / "inbox")
    return page
