"""The main window, which only puts the parts together."""

from PySide6.QtCore import QByteArray, QEvent, QSettings, QSize
from PySide6.QtGui import QCloseEvent, QResizeEvent
from PySide6.QtWidgets import QMainWindow, QSplitter

from fewshift.errors import FewshiftError, explained
from fewshift.storage.home import data_folder
from fewshift_app.prompts import Offer, PageId, Question
from fewshift_app.shell.errors import report_error
from fewshift_app.shell.header import Header
from fewshift_app.shell.job_bar import JobBar
from fewshift_app.shell.menus import Menus
from fewshift_app.shell.pages import Pages
from fewshift_app.views.drops import DropTarget
from fewshift_app.views.projects import locate_photos
from fewshift_app.widgets.dialogs import Dialog, QuestionDialog, confirm
from fewshift_app.widgets.focus import move_focus
from fewshift_app.widgets.parts import box, column, row
from fewshift_app.widgets.shortening import set_names
from fewshift_app.widgets.states import Banner
from fewshift_app.widgets.theme import theme
from fewshift_app.workspace import Workspace

_SIZE = QSize(1440, 900)
_SMALLEST, _ROOMY = QSize(940, 480), QSize(1180, 600)
"""The smallest fits a 1920 × 1080 screen at 200%. Below roomy, names make way."""
_FRAME = QSize(8, 40)
"""Room for the title bar and borders, which are not known until the window is shown."""


class MainWindow(QMainWindow):
    def __init__(self) -> None:
        self._layout = QSettings(str(data_folder() / "window-v1.ini"), QSettings.Format.IniFormat)
        theme().set_mode(str(self._layout.value("theme", "system")))
        super().__init__()
        self.workspace = workspace = Workspace(self)
        self.pages = pages = Pages(self, workspace)
        self.header = Header(workspace, Menus(self, workspace, pages))
        self.job_bar, self.banner = JobBar(workspace), Banner()
        self.banner.setObjectName("notice")
        self.statusBar().hide()  # It still hears the hints, which the job bar shows.
        self.statusBar().messageChanged.connect(self.job_bar.hint)
        self._splitter = QSplitter(childrenCollapsible=False, handleWidth=1)
        self._splitter.addWidget(box(column(self.banner, (pages.centre, 1), gap=0)))
        self._splitter.addWidget(pages.side)
        self._splitter.setStretchFactor(0, 1)
        self._splitter.setSizes([1000, 284])
        body = row(pages.rail, (column(self.header, (self._splitter, 1), gap=0), 1), gap=0)
        self._body = box(column((body, 1), self.job_bar, gap=0))
        self.setCentralWidget(self._body)

        DropTarget(self, from_inside=False).dropped.connect(workspace.intake.take)
        workspace.prompts.noticed.connect(self.banner.present)
        workspace.prompts.asked.connect(self._ask)
        workspace.prompts.offered.connect(self._offer)
        workspace.prompts.crashed.connect(self.report)
        workspace.reconciler.folder_wanted.connect(lambda: locate_photos(self, workspace))
        workspace.projects.changed.connect(self._name)
        workspace.colours.changed.connect(self._share_names)
        self._may_lose_work = False
        self._name()
        self.setMinimumSize(_SMALLEST)
        self.resize(_SIZE.boundedTo(self.screen().availableSize() - _FRAME))
        for key, restore in (
            ("geometry", self.restoreGeometry),
            ("panels", self._splitter.restoreState),
        ):
            if isinstance(saved := self._layout.value(key), QByteArray):
                restore(saved)
        pages.show(PageId.EPISODE)
        self.setFocus()

    def report(self, error: BaseException) -> None:
        self.workspace.projects.save()
        if isinstance(error, Exception) and isinstance(clear := explained(error), FewshiftError):
            self.workspace.prompts.refuse(str(clear))
        else:
            report_error(self, error)

    def focusNextPrevChild(self, is_forward: bool) -> bool:
        self.job_bar.hint(move_focus(self._body, is_forward).statusTip())
        return True

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.header.set_compact(self.width() < _ROOMY.width())
        self.pages.set_compact(self.height() < _ROOMY.height())

    def changeEvent(self, event: QEvent) -> None:
        super().changeEvent(event)
        if event.type() == QEvent.Type.ActivationChange and self.isActiveWindow():
            self.workspace.look_for_changes()

    def closeEvent(self, event: QCloseEvent) -> None:
        if not self.workspace.projects.save() and not self._may_lose_work:
            event.ignore()
            text = "The latest changes could not be saved. Free some disk space to keep them."
            confirm(self, "Quit without saving?", text, "Quit", self._close_anyway)
            return
        self._layout.setValue("geometry", self.saveGeometry())
        self._layout.setValue("panels", self._splitter.saveState())
        self._layout.setValue("theme", theme().mode)
        self._layout.sync()
        self.hide()  # A job may take a moment to save its checkpoint.
        self.workspace.close()

    def _close_anyway(self) -> None:
        self._may_lose_work = True
        self.close()

    def _offer(self, offer: Offer) -> None:
        dialog = Dialog(self, offer.title, offer.text, offer.verb)
        dialog.accepted.connect(offer.accepted)
        dialog.rejected.connect(offer.declined)
        dialog.open()

    def _ask(self, question: Question) -> None:
        QuestionDialog(self, question).open()

    def _share_names(self) -> None:
        set_names(self, self.workspace.colours.names)

    def _name(self) -> None:
        self.setWindowTitle(f"{self.workspace.projects.current.title} – Fewshift")
