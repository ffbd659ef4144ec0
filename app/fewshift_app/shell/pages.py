"""The rail, and the pages that it switches. A page is built when it is first shown."""

from PySide6.QtCore import QObject, QSize, Qt
from PySide6.QtWidgets import QStackedWidget, QToolButton, QWidget

from fewshift_app.pages import PAGES, PageEntry, page_class
from fewshift_app.prompts import PageId
from fewshift_app.shell.inspector import Inspector
from fewshift_app.views.drops import DropTarget
from fewshift_app.views.page import Page
from fewshift_app.widgets.parts import box, column, explain
from fewshift_app.widgets.states import Placeholder
from fewshift_app.widgets.theme import GAP, TIGHT, set_icon
from fewshift_app.workers.queue import Job
from fewshift_app.workspace import Workspace


class Pages(QObject):
    def __init__(self, parent: QWidget, workspace: Workspace) -> None:
        super().__init__(parent)
        self._workspace = workspace
        self._built: dict[PageId, Page] = {}
        self.shown = PageId.EPISODE
        self.buttons = {page: self._button(page, entry) for page, entry in PAGES.items()}
        self.rail = box(column(*self.buttons.values(), None, gap=TIGHT, margin=GAP))
        self.rail.setObjectName("rail")
        self._stack = QStackedWidget()
        self.centre = Placeholder(self._stack)
        self.inspector, self._blank = Inspector(workspace), QWidget()
        self.side = QStackedWidget()
        self.side.setObjectName("side")
        self.side.setMinimumWidth(274)
        self.side.setMaximumWidth(520)
        self.side.addWidget(self._blank)
        self.side.addWidget(self.inspector)

        way_in = DropTarget(self.buttons[PageId.EPISODE], from_outside=False)
        way_in.entered.connect(lambda: self.show(PageId.EPISODE))
        way_in.dropped.connect(lambda dropped: workspace.episode.add_examples(dropped.photos))
        workspace.engine.ready.connect(self._show_current)
        workspace.engine.ready.connect(self._import_pages)
        workspace.selection.changed.connect(self._show_side)
        workspace.sampling.changed.connect(self._prepare_label, Qt.ConnectionType.QueuedConnection)
        workspace.prompts.page_wanted.connect(self.show)

    @property
    def current(self) -> Page | None:
        """None while the page waits for the engine."""
        return self._built.get(self.shown)

    def show(self, page: PageId) -> None:
        self._workspace.projects.note_page(page)
        if page != self.shown:
            self._workspace.prompts.withdraw()
            if not self.rail.isAncestorOf(self.rail.window().focusWidget() or self.centre):
                self.centre.setFocus()  # Otherwise Qt hands the focus to the page's first button.
        self.shown = page
        self.buttons[page].setChecked(True)
        self._prepare_label()
        self._show_current()

    def set_compact(self, is_compact: bool) -> None:
        styles = Qt.ToolButtonStyle
        style = styles.ToolButtonIconOnly if is_compact else styles.ToolButtonTextUnderIcon
        for made in self.buttons.values():
            made.setToolButtonStyle(style)

    def _prepare_label(self) -> None:
        """A sampled episode has one support a class, and sorting deserves every label."""
        if self.shown == PageId.LABEL:
            self._workspace.photos.use_every_label()

    def _import_pages(self) -> None:
        """Off this thread, so that showing a page for the first time costs only its widgets."""
        job = Job("Preparing the pages", lambda _: [*map(page_class, PAGES)], lambda _: None)
        self._workspace.jobs.advice.submit(job)

    def _button(self, page: PageId, entry: PageEntry) -> QToolButton:
        made = QToolButton()
        made.setText(entry.title)
        explain(made, f"{entry.title}. {entry.purpose}")
        made.setCheckable(True)
        made.setAutoExclusive(True)
        made.setProperty("role", "page")

        made.setIconSize(QSize(22, 22))
        made.setFixedWidth(64)
        set_icon(made, entry.glyph)
        made.clicked.connect(lambda: self.show(page))
        return made

    def _show_current(self) -> None:
        entry = PAGES[self.shown]
        if self.current is None and (self._workspace.engine.is_ready or not entry.needs_engine):
            page = self._built[self.shown] = page_class(self.shown)(self._workspace)
            self.side.addWidget(page.side)
            self._stack.addWidget(page)
        if self.current:
            self._stack.setCurrentWidget(self.current)
            self.centre.show_content()
        else:
            text = "This takes a few seconds."
            self.centre.wait("Starting the engine…", text, self._workspace.jobs.progress)
        self._show_side()

    def _show_side(self) -> None:
        page = self.current
        if page and page.shows_photos and self._workspace.selection.current:
            self.side.setCurrentWidget(self.inspector)
        else:
            self.side.setCurrentWidget(page.side if page else self._blank)
