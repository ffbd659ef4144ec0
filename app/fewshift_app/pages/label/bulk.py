"""A page of photos: mark the wrong ones, and confirm the rest."""

from dataclasses import replace
from functools import partial

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QFrame, QMenu

from fewshift.data.dataset import Photo
from fewshift.data.names import counted
from fewshift.labelling.guesses import Guesses
from fewshift.labelling.review import Label
from fewshift_app.pages.label.batches import Batch, Kind
from fewshift_app.pages.label.captions import label_caption
from fewshift_app.pages.label.classes import Finder, numbered
from fewshift_app.pages.label.marking import MarkingGrid
from fewshift_app.views.captions import NONE_OF_THESE
from fewshift_app.widgets.grid_model import LazyPhotos
from fewshift_app.widgets.parts import Line, Segments, add_item, button, column, menu_button, row
from fewshift_app.widgets.shortening import names_in, shortened
from fewshift_app.widgets.states import Placeholder
from fewshift_app.widgets.theme import GAP, PAD
from fewshift_app.widgets.tiles import Caption
from fewshift_app.widgets.wording import literal, native
from fewshift_app.workspace import Workspace

_LAST_PAGE = 200
_HINTS = {
    Kind.STRANGE: "These fit no class. Mark any that do not belong, and name the rest.",
    Kind.MARKED: "Select those of one class, and press its number.",
    Kind.CONFIRMED: "Select any that are wrong, and press their class's number.",
    Kind.SUSPECT: "Select any that are wrong, and press their class's number.",
}


class Bulk(QFrame):
    """Refits never change the photos or the labels on show. They are taken up at each new page."""

    opened = Signal()

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace = workspace
        self.setProperty("role", "card")
        self.batch: Batch | None = None
        self._guesses = Guesses()
        self._answers: dict[str, Label] = {}
        self._likelier: dict[str, str] = {}
        self._state: object = None
        self._awaits_guesses = self._has_labelled = False
        self.title, self.hint = Line(role="figure"), Line(role="caption")
        self.kind = Segments("Photos to show", {"predicted": "To check", "confirmed": "Confirmed"})
        self.kind.chosen.connect(self._change_kind)
        self.grid = MarkingGrid(workspace, self._caption)
        self.grid.painted.connect(self._name_the_action, Qt.ConnectionType.QueuedConnection)
        self.grid.typed.connect(self._type)
        self._shown = Placeholder(self.grid)
        self.finder = Finder(workspace)
        self.finder.setFixedWidth(240)
        self.finder.entered.connect(self._enter)
        self.finder.numbered.connect(self._choose_number)
        self.finder.stepped.connect(self._step)
        self.finder.textChanged.connect(self._retyped)
        self._match = 0
        self.give = menu_button("Label the marked photos", self._fill_classes, text="Label as")
        self.confirm = button("", self._enter, "primary", help="Enter")
        self.confirm.setMinimumWidth(170)
        help = f"Search by words ({native('Ctrl+F')})"
        self.search = button("", self.grid.start_search, "quiet", "magnify", help)
        heading = row((column(self.title, self.hint, gap=0), 1), self.search, self.kind)
        footing = row(self.finder, self.give, None, self.confirm)
        self.setLayout(column(heading, (self._shown, 1), footing, gap=GAP, margin=PAD))
        self.setFocusProxy(self.grid)
        workspace.selection.changed.connect(self._name_the_action)

    def open(self, batch: Batch | None) -> None:
        """Show its first page. With None, or a class that has gone, a batch is chosen."""
        workspace, labelling = self._workspace, self._workspace.labelling
        if batch is None or batch.label not in (None, *labelling.classes):
            batch = self._following(None)
        self.batch, self._guesses, self._state = batch, labelling.guesses, self._now()
        self._answers = labelling.answers()
        suspects = labelling.suspects() if batch.kind is Kind.SUSPECT else []
        self._likelier = {suspect.path: suspect.likelier for suspect in suspects}
        paths = batch.paths(workspace)
        self._has_labelled = False
        is_guessed = bool(paths) and paths[0] in self._guesses and labelling.has_guesses
        self._awaits_guesses = not (is_guessed or batch.is_answered)
        workspace.selection.clear()
        self.finder.clear()
        self.grid.set_photos(LazyPhotos(paths, Photo))
        self.grid.scrollToTop()
        self.title.setText(batch.title)
        hint = _HINTS.get(batch.kind, "Click the wrong ones, and confirm the rest.")
        if not (labelling.has_guesses or batch.is_answered):
            hint = "Select those of one class, and type its name."
        self.hint.setText(f"{counted(len(paths), 'photo')}. {hint}" if paths else "")
        self.search.setVisible(bool(paths))
        self.kind.setVisible(batch.is_of_one_class)
        self.kind.set_value("confirmed" if batch.is_answered else "predicted")
        had_keys = self.grid.hasFocus() or self.finder.hasFocus()
        if paths:
            self._shown.show_content()
        else:
            self._shown.say("check-all", "No photos are left here")
        self.setFocusProxy(self.grid if paths else self.finder)
        if had_keys:
            self.setFocus()
        self._name_the_action()
        self.opened.emit()

    def refresh(self) -> None:
        """Follows edits made elsewhere, such as Undo, and predictions for what had none."""
        labelling = self._workspace.labelling
        is_busy = self._workspace.selection.current is not None or bool(self.finder.text())
        has_news = labelling.guesses is not self._guesses and not is_busy
        is_unread = len(self._guesses) < len(labelling.guesses) and labelling.is_complete
        is_edited = self._state != self._now()
        if is_edited or (has_news and (self._awaits_guesses or is_unread)):
            self.open(self.batch)
            # Until the refit, a photo whose answer was undone would pass for a sure one.
            self._awaits_guesses |= any(
                self._guesses[photo.path].is_support and photo.path not in self._answers
                for photo in self.grid.photos[-_LAST_PAGE:]
                if photo.path in self._guesses and not labelling.is_complete
            )

    def _now(self) -> object:
        workspace = self._workspace
        return workspace.review.current, workspace.episode.current.supports, workspace.model.loaded

    def _following(self, batch: Batch | None) -> Batch:
        """The next class that has photos to check, or at first the weakest."""
        workspace, labelling = self._workspace, self._workspace.labelling
        names = [*labelling.classes, None] if labelling.has_guesses else []
        start = names.index(batch.label) + 1 if batch and batch.label in names else 0
        if batch is None and labelling.estimate and labelling.estimate.by_class:
            right = labelling.estimate.by_class
            start = min(range(len(names)), key=lambda i: right.get(names[i] or "", 101), default=0)
        classes = [Batch(Kind.PREDICTED, name) for name in (*names[start:], *names[:start])]
        filled = (other for other in (*classes, Batch(Kind.MARKED)) if other.paths(workspace))
        return next(filled, Batch(Kind.ALL))

    def _caption(self, photo: Photo) -> Caption:
        caption = label_caption(self._workspace, photo, self._answers, self._guesses)
        if photo in self._workspace.selection:
            caption = replace(caption, warning="Marked", is_unknown=False)
        if likelier := self._likelier.get(photo.path):
            return replace(
                caption, tag=f"{likelier}?", help=f"Looks like {likelier}\n{caption.help}"
            )
        return caption

    def _proposal(self, path: str) -> list[Label]:
        """The label that the photo's tile shows, if it can be confirmed."""
        kind = self.batch.kind if self.batch else None
        if path in self._answers:
            return [self._answers[path]] if path in self._likelier else []
        guess = self._guesses.get(path)
        if guess is None or kind in (Kind.MARKED, Kind.STRANGE) or len(self._guesses.classes) < 2:
            return []
        is_about_unknown = self.batch == Batch(Kind.PREDICTED, None)
        is_class = guess.label in self._workspace.episode.current.supports
        return [guess.label] if is_class or is_about_unknown else []

    def _marked(self) -> list[str]:
        photos = self._workspace.review.current.photos
        return [photo.path for photo in self._workspace.selection.photos if photo.path in photos]

    def _rest(self) -> list[str]:
        marked = {*self._marked()}
        return [path for path in self.grid.on_show() if path not in marked]

    def _confirmable(self, paths: list[str]) -> dict[str, Label]:
        return {path: label for path in paths for label in self._proposal(path)}

    def _typed(self) -> tuple[list[str], list[Label]]:
        """The photos that a typed name is for, and the class that it finds."""
        matches = self.finder.matches() if self.finder.typed else []
        paths = self._rest() if self.batch == Batch(Kind.STRANGE) else self._marked()
        return paths, [matches[self._match % len(matches)]] if matches else []

    def _name_the_action(self) -> None:
        """The button says what Enter would do."""
        (paths, typed), marked = self._typed(), self._marked()
        is_group = self.batch == Batch(Kind.STRANGE)
        if names := self.finder.new_names():
            count, text = len(names), f"Add {len(names)} classes"
        elif typed:
            is_new = typed[0] not in self._workspace.labelling.classes
            name = shortened(typed[0] or "", self.fontMetrics(), 200, names_in(self))
            count = len(paths)
            text = f"Label {count:,} as {'the new class ' if is_new else ''}“{name}”"
        elif count := len(self._confirmable(self._rest())):
            verb = "Keep" if self._likelier else "Confirm"
            text = f"{verb} the other {count:,}" if marked else f"{verb} {counted(count, 'photo')}"
        elif count := len(self._confirmable(marked)) if not self._likelier else 0:
            text = f"Set {count:,} aside"
        elif count := int(self._has_labelled):
            text = "Next page"
        else:
            text = "Name the class" if is_group else "Confirm"
        self.confirm.setText(literal(f"{text}  ↵"))
        self.confirm.setEnabled(count > 0)
        self.give.setEnabled(bool(marked))
        self.finder.setPlaceholderText(
            "Type the new class's name" if is_group else "Type the marked photos' class"
        )

    def _type(self, event: QKeyEvent) -> None:
        self.finder.keyPressEvent(event)
        if self.finder.text():
            self.finder.setFocus()

    def _retyped(self) -> None:
        self._match = 0
        if self.finder.hasFocus() and not self.finder.text():
            self.setFocus()
        self._name_the_action()

    def _step(self, by: int) -> None:
        self._match += by
        self._name_the_action()

    def _enter(self) -> None:
        if self.finder.add_names():
            return
        paths, typed = self._typed()
        is_group = self.batch == Batch(Kind.STRANGE)
        if not typed:
            wrong = {} if self._likelier else self._confirmable(self._marked())
            self._finish_page(self._confirmable(self._rest()), wrong)
        elif is_group and paths:
            self._finish_page(dict.fromkeys(paths, typed[0]), {}, typed[0])
        else:
            self._label_marked(typed[0])

    def _finish_page(
        self, labels: dict[str, Label], wrong: dict[str, Label], new: Label = None
    ) -> None:
        labelling = self._workspace.labelling
        may_turn = labelling.answer_all(labels, wrong) if labels or wrong else self._has_labelled
        if self.batch and may_turn:
            batch = Batch(Kind.PREDICTED, new) if new else self.batch
            is_done = not new and not batch.paths(self._workspace)
            self.open(self._following(batch) if is_done else batch)

    def _choose_number(self, number: int) -> None:
        for label in numbered(self._workspace, number):
            self._label_marked(label)

    def _label_marked(self, label: Label) -> None:
        """They stay where they are, under their new label."""
        labelling, marked = self._workspace.labelling, self._marked()
        if marked and labelling.answer_all(dict.fromkeys(marked, label)):
            self._state, self._answers = self._now(), labelling.answers()
            self._has_labelled = True
            for path in marked:
                self._likelier.pop(path, None)
            self.finder.clear()
            self._workspace.selection.clear()

    def _change_kind(self, value: str) -> None:
        if self.batch:
            kind = Kind.CONFIRMED if value == "confirmed" else Kind.PREDICTED
            self.open(Batch(kind, self.batch.label))
            self.setFocus()

    def _fill_classes(self, menu: QMenu) -> None:
        for name in (*self._workspace.labelling.classes, None):
            add_item(menu, name or NONE_OF_THESE, partial(self._label_marked, name))
