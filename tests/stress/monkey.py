"""Random user actions in the real window. Fails on an exception, a hang or growing memory.

    python tests/stress/monkey.py --actions 5000

The seed decides the actions. What they meet also depends on how far the workers have come.
"""

import argparse
import faulthandler
import gc
import os
import random
import shutil
import statistics
import sys
import tempfile
import time
import traceback
from collections import Counter, deque
from pathlib import Path

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
sys.path.insert(0, str(Path(__file__).parents[1]))

import psutil
import pytest
from PySide6.QtCore import QEvent, QMimeData, QPoint, QPointF, Qt, QUrl, qInstallMessageHandler
from PySide6.QtGui import (
    QAction,
    QColor,
    QContextMenuEvent,
    QDesktopServices,
    QDragEnterEvent,
    QDropEvent,
    QImage,
)
from PySide6.QtTest import QTest
from PySide6.QtWidgets import (
    QAbstractButton,
    QAbstractScrollArea,
    QAbstractSlider,
    QAbstractSpinBox,
    QApplication,
    QComboBox,
    QDialog,
    QFileDialog,
    QLineEdit,
    QMenu,
    QWidget,
)

from fewshift.data.dataset import Photo
from fewshift_app.prompts import PageId
from fewshift_app.shell import errors
from fewshift_app.startup import SWITCH_SECONDS
from fewshift_app.views import photo_grid
from fewshift_app.views.drops import PhotosData
from fewshift_app.window import MainWindow
from fewshift_app.workers.garbage import GarbageCollector
from fewshift_app.workspace.analyses.failures import Section
from helpers import draw_shapes, use_stand_ins

LEFT, PLAIN = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier
KEYS = ["Return", "Delete", "Escape", "Left", "Right", "Down", "Space", "1", "2", "N", "S", "X"]
TEXTS = ["", "0", "2", "3", "-1", "1e99", "apple", "<b>x</b>", "=1+1", "007", "a/b", "  ", "CON"]
TEXTS += ["a, b,, A"]
WEIGHTS = {
    "press": 24, "click": 12, "page": 9, "drop": 9, "drag": 5, "undo": 5, "redo": 3, "menu": 7,
    "key": 7, "choose": 4, "type": 3, "slide": 1, "context": 2, "paste": 1, "cancel": 3,
    "load": 2, "wait": 2, "resize": 0.5, "touch_photo": 0.2, "reopen": 0.4,
    "sort": 8, "new_file": 0.5, "check": 7, "browse": 1,
}  # fmt: skip
HANG_SECONDS = 120
MOST_GROWTH = 150 * 10**6
"""From the middle third of the actions to the last, when every library has long been loaded."""


class Monkey:
    def __init__(self, data, scratch, seed, patch):
        """``patch`` is like ``setattr``. Nothing is left that blocks or leaves this machine."""
        self.rng, self.scratch, self.faults = random.Random(seed), scratch, []
        self.data = shutil.copytree(data, scratch / "photos")
        self.photos = sorted(self.data.rglob("*.jpg"))
        self.classes = sorted(self.data.glob("test/*"))
        self.inbox = scratch / "inbox"
        self.inbox.mkdir()
        for _ in range(30):
            self.new_file()
        (scratch / "broken.jpg").write_text("<html>")
        (scratch / "unclear.csv").write_text(f"file,a,b\n{self.photos[0]},x,y\n")
        archive = shutil.make_archive(scratch / "packed", "zip", self.data)
        self.sources = [self.data, self.data / "test", archive, scratch / "unclear.csv"]
        self.odd = [scratch / "broken.jpg", scratch / "missing.png", scratch / "saved", self.inbox]
        (scratch / "saved").mkdir()
        pickers = {
            "getOpenFileNames": lambda *_, **__: ([*map(str, self.some_paths())], ""),
            "getOpenFileName": lambda *_, **__: (str(self.some_paths()[0]), ""),
            "getSaveFileName": lambda *_, **__: (str(self.new_path()), ""),
            "getExistingDirectory": lambda *_, **__: str(
                self.rng.choice([self.new_folder(), *self.sources[:2], self.classes[0]])
            ),
        }
        for name, picker in pickers.items():
            patch(QFileDialog, name, picker)
        patch(QDesktopServices, "openUrl", lambda _: True)
        patch(photo_grid.QDrag, "exec", lambda *_: None)
        patch("fewshift_app.workspace.session.data.download_dataset", lambda *_: self.data)
        patch("fewshift_app.workspace.analyses.labelling._MOST_AT_ONCE", 20)
        patch(errors, "log_error", lambda error: self.faults.append(error) or "")
        patch(sys, "excepthook", lambda _, error, __: self.faults.append(error))
        self.history = deque(maxlen=12)
        self.open(self.data)

    def open(self, path=None):
        self.window = MainWindow()
        self.workspace = self.window.workspace
        self.window.show()
        self.workspace.start(path and str(path))

    def close(self):
        assert self.window.close()
        self.window.deleteLater()
        self.window = self.workspace = None
        spin(0.01)

    def act(self):
        """Take one action, and return its kind, or nothing if there was nothing to act on."""
        [kind] = self.rng.choices([*WEIGHTS], [*WEIGHTS.values()])
        if popup := QApplication.activePopupWidget():
            popup.close()
        if dialogs := self.shown(QDialog, self.window):
            kind, self.root = "answer", dialogs[-1]
        else:
            self.root = self.window
        done = getattr(self, kind)()
        self.history.append(f"{self.window.pages.shown}: {kind} {done}")
        spin(self.rng.choice([0, 0, 0.005, 0.03]))
        return None if done is False else kind

    def shown(self, kind, root=None):
        found = (root or self.root).findChildren(kind)
        return [widget for widget in found if widget.isVisible() and widget.isEnabled()]

    def any(self, kind):
        found = self.shown(kind)
        return self.rng.choice(found) if found else None

    def point(self, widget):
        return QPoint(*(self.rng.randrange(max(1, side)) for side in widget.size().toTuple()))

    def new_path(self):
        return self.scratch / "saved" / str(self.rng.randrange(30))

    def new_folder(self):
        folder = self.scratch / "saved" / f"folder {self.rng.randrange(10)}"
        folder.mkdir(exist_ok=True)
        return folder

    def some_paths(self):
        saved = sorted(self.scratch.glob("saved/*"))
        kind = self.rng.choice([*[self.photos, self.classes] * 3, self.sources, self.odd + saved])
        return self.rng.sample(kind, self.rng.randint(1, 3))

    def outside_data(self):
        data = QMimeData()
        if self.rng.random() < 0.15:
            image = QImage(40, 30, QImage.Format.Format_ARGB32)
            image.fill(QColor(self.rng.randrange(2**24)))
            data.setImageData(image)
        else:
            data.setUrls([QUrl.fromLocalFile(path) for path in self.some_paths()])
        return data

    def answer(self):
        if self.rng.random() < 0.4:
            self.rng.choice([self.type, self.choose, self.key])()
        if self.root.isVisible() and (self.rng.random() < 0.15 or self.press() is False):
            self.root.reject()

    def press(self):
        rail = self.window.pages.buttons.values()
        buttons = [button for button in self.shown(QAbstractButton) if button not in rail]
        if not buttons:
            return False
        button = self.rng.choice(buttons)
        name = button.text() or button.accessibleName()
        if menu := getattr(button, "menu", lambda: None)():
            return name, self.pick_from(menu)
        QTest.mouseClick(button, LEFT)
        return name

    def pick_from(self, menu):
        menu.aboutToShow.emit()
        actions = [a for a in menu.actions() if a.isEnabled() and a.text() not in ("", "&Quit")]
        if not actions:
            return False
        action = self.rng.choice(actions)
        if inner := [m for m in menu.findChildren(QMenu) if m.menuAction() == action]:
            return self.pick_from(inner[0])
        name = action.text()
        action.trigger()
        return name

    def menu(self):
        direct = Qt.FindChildOption.FindDirectChildrenOnly
        menus = self.window.menuBar().findChildren(QMenu, options=direct)
        return self.pick_from(self.rng.choice([menu for menu in menus if menu.title()]))

    def surface(self):
        if self.rng.random() < 0.6 and (area := self.any(QAbstractScrollArea)):
            return area.viewport()
        return self.window.childAt(self.point(self.window)) or self.window

    def click(self):
        widget = self.surface()
        if isinstance(widget, QAbstractButton | QComboBox) or widget is self.window.menuBar():
            return False
        start, end, name = self.point(widget), self.point(widget), type(widget.parent()).__name__
        if (luck := self.rng.random()) < 0.25:
            QTest.mousePress(widget, LEFT, pos=start)
            for point in (self.point(widget), self.point(widget), end):
                QTest.mouseMove(widget, point)
            QTest.mouseRelease(widget, LEFT, pos=end)
        else:
            (QTest.mouseDClick if luck < 0.35 else QTest.mouseClick)(widget, LEFT, pos=start)
        return name

    def context(self):
        if not (grid := self.any(photo_grid.PhotoGrid)):
            return False
        point = self.point(grid.viewport())
        QTest.mouseClick(grid.viewport(), LEFT, pos=point)
        event = QContextMenuEvent(QContextMenuEvent.Reason.Mouse, point, point)
        QApplication.sendEvent(grid.viewport(), event)
        popup = QApplication.activePopupWidget()
        return self.pick_from(popup) if popup else False

    def page(self):
        QTest.mouseClick(self.rng.choice([*self.window.pages.buttons.values()]), LEFT)

    def drop(self, data=None):
        data = data or self.outside_data()
        target = self.rng.choice([self.window, *filter(QWidget.acceptDrops, self.shown(QWidget))])
        for kind in (QDragEnterEvent, QDropEvent):
            event = kind(QPointF(5, 5), Qt.DropAction.CopyAction, data, LEFT, PLAIN)
            QApplication.sendEvent(target, event)
        return [url.fileName() for url in data.urls()]

    def drag(self):
        grid = self.any(photo_grid.PhotoGrid)
        if not grid or not len(grid.photos):
            return False
        return self.drop(PhotosData([grid.photos[self.rng.randrange(len(grid.photos))]]))

    def paste(self):
        QApplication.clipboard().setMimeData(self.outside_data())
        self.trigger("&Paste")
        QApplication.clipboard().clear()

    def trigger(self, start):
        next(a for a in self.window.findChildren(QAction) if a.text().startswith(start)).trigger()

    def undo(self):
        self.trigger("&Undo")

    def redo(self):
        self.trigger("&Redo")

    def key(self):
        key = self.rng.choice(KEYS)
        widget = self.root.focusWidget() or self.root
        if isinstance(widget, QAbstractButton):  # Its menu would wait for a choice.
            return False
        QTest.keyClick(widget, getattr(Qt.Key, f"Key_{key}"))
        return key

    def choose(self):
        if not (box := self.any(QComboBox)) or not box.count():
            return False
        index = self.rng.randrange(box.count())
        name = box.itemText(index)
        box.setCurrentIndex(index)
        box.activated.emit(index)
        return name

    def type(self):
        if not (editor := self.any(QLineEdit)):
            return False
        text = self.rng.choice(
            TEXTS[:5] if isinstance(editor.parent(), QAbstractSpinBox) else TEXTS
        )
        editor.selectAll()
        QTest.keyClicks(editor, text)
        QTest.keyClick(editor, Qt.Key.Key_Return)
        return text

    def slide(self):
        if not (slider := self.any(QAbstractSlider)):
            return False
        return slider.setValue(self.rng.randint(slider.minimum(), slider.maximum()))

    def cancel(self):
        if not (active := self.workspace.jobs.active):
            return False
        return self.workspace.jobs.cancel(self.rng.choice(active))

    def sort(self):
        """A run of answers on the Label page, in whichever of its views comes up."""
        if not self.workspace.labelling.is_sorting:
            return self.workspace.intake.open([str(self.inbox)])
        self.window.pages.show(PageId.LABEL)
        if (page := self.window.pages.current) is None:
            return False
        view = self.rng.choice([*page.view.buttons])
        QTest.mouseClick(page.view.buttons[view], LEFT)
        for _ in range(self.rng.randint(1, 6)):
            spin(0.01)
            if view == "grid" and self.rng.random() < 0.5:
                viewport = page.bulk.grid.viewport()
                QTest.mouseClick(viewport, LEFT, pos=self.point(viewport))
            elif not self.shown(QDialog, self.window):
                self.key()
        return view

    def check(self):
        """A few things in one section of the Failures page, with time for its answers to come."""
        section = self.rng.choice([*Section])
        self.workspace.failures.show(section)
        if (page := self.window.pages.current) is None:
            return False
        for _ in range(self.rng.randint(1, 3)):
            self.wait()
            if self.shown(QDialog, self.window) or not page.isVisible():
                break
            self.root = page.sections.get(section, page.state)
            self.rng.choice([self.press, self.press, self.correct, self.slide, self.click])()
        return section.name

    def correct(self):
        """Type an attribute, give it a photo of each value, and drag another between them."""
        attributes = self.workspace.attributes
        if not (editor := self.any(QLineEdit)) or not (found := attributes.found()):
            return False
        for value in ("a", "b"):
            self.workspace.tagging.tag([Photo(self.rng.choice(found.looks.photos.paths))], value)
        editor.selectAll()
        QTest.keyClicks(editor, "a, b")
        QTest.keyClick(editor, Qt.Key.Key_Return)
        self.wait()
        return self.drag()

    def browse(self):
        self.window.pages.show(PageId.EPISODE)
        page = self.window.pages.current
        if not page.browser.isVisible():
            QTest.mouseClick(page.browse, LEFT)
        return self.drag()

    def new_file(self):
        photo = self.rng.choice([path for path in self.photos if path.exists()])
        shutil.copy(photo, self.inbox / f"{self.rng.randrange(60)}.jpg")

    def load(self):
        self.workspace.intake.open([str(self.rng.choice(self.sources[:3]))])

    def wait(self):
        deadline = time.monotonic() + 0.6
        while self.workspace.jobs.active and time.monotonic() < deadline:
            spin(0.02)

    def resize(self):
        self.window.resize(self.rng.randint(900, 1500), self.rng.randint(600, 950))

    def touch_photo(self):
        photo = self.rng.choice(self.photos)
        photo.unlink(missing_ok=True)
        if self.rng.random() < 0.7:
            shutil.copy(self.rng.choice([path for path in self.photos if path.exists()]), photo)

    def reopen(self):
        self.close()
        gc.unfreeze()  # A real restart frees the old window, which the collector has set aside.
        gc.collect()
        self.open()

    def run(self, count):
        """Return the kinds of action taken, and the memory in use along the way."""
        kinds, memory = Counter(), []
        while kinds.total() < count:
            faulthandler.dump_traceback_later(HANG_SECONDS, exit=True, file=sys.__stderr__)
            if kind := self.act():
                kinds[kind] += 1
                if kinds.total() % 50 == 0:
                    memory.append(psutil.Process().memory_info().rss)
            if self.faults:
                self.fail()
        self.close()
        faulthandler.cancel_dump_traceback_later()
        return kinds, memory

    def hear_qt(self, _, __, text):
        """Qt only warns of a broken rule, such as a timer started from another thread."""
        if "This plugin does not support" not in text:
            self.faults.append(RuntimeError(f"{text}\n{''.join(traceback.format_stack(limit=6))}"))

    def fail(self):
        error = self.faults.pop()
        raise AssertionError("After:\n" + "\n".join(self.history)) from error


def spin(seconds):
    """Like the real event loop, this frees Python's lock and deletes what was to be deleted."""
    deadline = time.monotonic() + seconds
    while True:
        QApplication.processEvents()
        QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
        if time.monotonic() >= deadline:
            return
        time.sleep(0.003)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--actions", type=int, default=5000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--keep-going", action="store_true", help="list every fault")
    arguments = parser.parse_args()
    faulthandler.enable()
    gc.disable()
    sys.setswitchinterval(SWITCH_SECONDS)
    folder = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
    with folder as name, pytest.MonkeyPatch.context() as patch:
        scratch, started = Path(name), time.monotonic()
        os.environ.update(FEWSHIFT_HOME=f"{name}/home", HF_HUB_CACHE=name, HF_HUB_OFFLINE="1")
        use_stand_ins(patch)
        application = QApplication([])
        monkey = Monkey(draw_shapes(scratch / "shapes"), scratch, arguments.seed, patch.setattr)
        GarbageCollector(application)
        qInstallMessageHandler(monkey.hear_qt)
        if arguments.keep_going:
            monkey.fail = lambda: print(
                *monkey.history,
                *traceback.format_exception(monkey.faults.pop()),
                sep="\n",
                flush=True,
            )
        kinds, memory = monkey.run(arguments.actions)
        application.shutdown()
    print(f"{kinds.total():,} actions in {time.monotonic() - started:.0f} s: {dict(kinds)}")
    third = max(1, len(memory) // 3)
    print("Memory in MB:", [size // 10**6 for size in memory[:: max(1, len(memory) // 20)]])
    growth = statistics.median(memory[-third:]) - statistics.median(memory[-2 * third :][:third])
    assert growth < MOST_GROWTH, f"Memory grew by {growth / 1e6:.0f} MB"


if __name__ == "__main__":
    main()
