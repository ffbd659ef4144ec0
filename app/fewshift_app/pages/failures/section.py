"""What the sections that need no attribute labels have in common."""

from collections.abc import Callable, Sequence
from functools import partial

from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QFrame

from fewshift.data.dataset import Photo
from fewshift_app.prompts import Notice, PageId
from fewshift_app.views.photo_grid import PhotoGrid
from fewshift_app.widgets.parts import column, label
from fewshift_app.widgets.states import Placeholder
from fewshift_app.widgets.theme import TIGHT, WIDE
from fewshift_app.widgets.tiles import LINE_HEIGHT, Caption
from fewshift_app.workspace import Workspace

Captioner = Callable[[Photo], Caption]
MOST_IN_A_STRIP = 24


class Strip(PhotoGrid):
    """One row of photos: as many as fit."""

    def __init__(
        self,
        workspace: Workspace,
        name: str,
        photos: Sequence[Photo],
        caption: Captioner,
        *,
        lines: int = 0,
        side: int = 72,
    ) -> None:
        super().__init__(workspace, name, caption, lines=lines, sides=(side, side))
        self._all, self._cell = photos, side + 8
        self.setFixedHeight(self._cell + lines * LINE_HEIGHT + 2)
        self.setSizePolicy(self.sizePolicy().Policy.Ignored, self.sizePolicy().Policy.Fixed)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.set_photos(self._all[: max(1, self.width() // self._cell)])
        super().resizeEvent(event)
        self.horizontalHeader().setDefaultSectionSize(self._cell)


class Behind(QFrame):
    """The side panel: all the photos behind a sentence."""

    def __init__(self, workspace: Workspace, name: str, caption: Captioner) -> None:
        super().__init__()
        self.focus, self.tally = label(role="heading", wrap=True), label(role="caption", wrap=True)
        self.photos = PhotoGrid(workspace, name, caption, lines=1, sides=(96, 150))
        self.setLayout(column(self.focus, self.tally, (self.photos, 1), gap=TIGHT, margin=WIDE))

    def present(self, title: str, text: str, photos: Sequence[Photo] = ()) -> None:
        is_other = title != self.focus.text()
        self.focus.setText(title)
        self.tally.setText(text)
        self.photos.set_photos(photos)
        if is_other:
            self.photos.scrollToTop()


class SectionView(Placeholder):
    def __init__(self, workspace: Workspace, name: str, caption: Captioner) -> None:
        super().__init__()
        self._workspace = workspace
        self.side = Behind(workspace, name, caption)

    def refresh(self) -> str:
        """Draws the section, and returns the page's subtitle."""
        raise NotImplementedError

    def _say_why(self, problem: Notice | None, waiting: str, *, needs_classes: bool = True) -> None:
        workspace = self._workspace
        self.side.present("Photos", "The photos behind each sentence show here.")
        if problem := workspace.recovery.model_problem or problem:
            self.say("alert-circle-outline", "No results", problem.text, problem.actions)
        elif needs_classes and workspace.model.loaded and workspace.checking.subject is None:
            go, is_own = workspace.prompts.go, workspace.photos.known is not None
            own = {"Label some photos": partial(go, PageId.LABEL)}
            actions = own if is_own else {"See an episode": partial(go, PageId.EPISODE)}
            text = "This takes two classes, with a labelled photo in each."
            self.say("tag-multiple-outline", "Too few labels", text, actions)
        else:
            self.wait(waiting, "", workspace.jobs.progress)
