"""One photo, the guess about it, and every way to answer."""

from collections import Counter
from pathlib import Path

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QFrame

from fewshift.data.dataset import Photo
from fewshift.labelling.review import Label
from fewshift_app.pages.label.classes import ClassList, Finder, numbered
from fewshift_app.pages.label.examples import Examples
from fewshift_app.views.captions import NONE_OF_THESE, UNKNOWN
from fewshift_app.views.photo_view import PhotoView, open_viewer
from fewshift_app.widgets.parts import Line, box, button, column, row
from fewshift_app.widgets.shortening import names_in, shortened
from fewshift_app.widgets.theme import GAP, PAD, TIGHT
from fewshift_app.widgets.wording import literal, native
from fewshift_app.workspace import Workspace


class QuestionCard(QFrame):
    answered = Signal()

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace = workspace
        self.setProperty("role", "card")
        self.path = ""
        self._proposed: list[Label] = []
        """The label on show, which Enter gives; empty if there is none."""
        self._counts: Counter[Label] = Counter()
        self.view = PhotoView(workspace)
        self.view.setMinimumHeight(160)
        self.view.on_click(self._open)
        self.guess, self.detail = Line(role="title"), Line(role="muted")
        self._file = Line(role="caption")
        self._file.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.finder = Finder(workspace)
        self.finder.entered.connect(self._enter)
        self.finder.skipped.connect(self._skip)
        self.finder.numbered.connect(self._choose_number)
        self.finder.stepped.connect(self._step)
        self.finder.textChanged.connect(self._list_classes)
        self.classes = ClassList(workspace)
        self.classes.chosen.connect(self._clicked)
        self.examples = Examples(workspace), Examples(workspace)
        self._likeliest = box(column(*((shown, 1) for shown in self.examples), gap=GAP))
        self.accept = button("Accept  ↵", self._enter, "primary", help="Enter")
        self.skip = button("Skip  →", self._skip, help="Ask again at the end (Right arrow)")
        undo = button("", workspace.episode.history.undo, "", "undo", f"Undo ({native('Ctrl+Z')})")
        answers = box(
            column(
                column(self.guess, self.detail, gap=0),
                row((self.accept, 1), self.skip, undo, gap=6),
                self.finder,
                (self.classes, 1),
            )
        )
        answers.setFixedWidth(290)
        photo = column((self.view, 1), self._file, gap=TIGHT)
        self.setLayout(row((photo, 8), (self._likeliest, 5), answers, gap=PAD, margin=PAD))
        self.setFocusProxy(self.finder)

    def present(self, path: str, counts: Counter[Label]) -> None:
        labelling = self._workspace.labelling
        before = (self.path, self._proposed)
        self.path, self._counts = path, counts
        self.view.set_path(path)
        self._file.setText(Path(path).name)
        self._proposed, title, detail = self._verdict()
        self.guess.setText(title)
        self.detail.setText(detail)
        self.finder.setPlaceholderText(
            "Or press a number, or type a class" if labelling.classes else "Type a class name"
        )
        self._show_examples()
        self.skip.setEnabled(not labelling.is_auditing)
        kept = self._highlighted() if before == (path, self._proposed) else []
        self._list_classes()
        if kept and kept[0] in self.classes.listed:
            self._highlight(self.classes.listed.index(kept[0]))

    def _verdict(self) -> tuple[list[Label], str, str]:
        """What Enter would give, with the title and the line below it."""
        labelling, path = self._workspace.labelling, self.path
        answers, marked, guess = labelling.answers(), labelling.marked(), labelling.guess(path)
        if path in answers:
            return [answers[path]], answers[path] or NONE_OF_THESE, "You confirmed this."
        if path in marked:
            return [], "What is it, then?", f"You marked it as not {marked[path] or 'unknown'}."
        if guess is None or not labelling.has_classes:
            hint = (
                "Choose its class, or name a new one." if labelling.classes else "Make up a name."
            )
            return [], "What is this?", labelling.guesses.unreadable.get(path, hint)
        if guess.label is None:
            return [None], UNKNOWN, "Unlike every class. Is it a new one?"
        return [guess.label], guess.label, f"Predicted, {guess.confidence:.0%} confident."

    def _show_examples(self) -> None:
        labelling = self._workspace.labelling
        guess, classes = labelling.guess(self.path), labelling.classes
        names = (
            [guess.nearest, labelling.newest(self.path).second(self.path)] if guess else classes[:2]
        )
        names = [name for name in names if name in classes]
        self._likeliest.setVisible(bool(classes))
        for shown, name in zip(self.examples, [*names, "", ""], strict=False):
            shown.present(name, (p for p in labelling.examples(name) if p.path != self.path))

    def _list_classes(self) -> None:
        is_typing = bool(self.finder.typed)
        names = self._workspace.labelling.classes
        listed: list[Label] = self.finder.matches() if is_typing else [*names, None]
        self.classes.present(listed, self._counts, has_keys=not is_typing)
        if is_typing:
            self._highlight(0)
        elif self._proposed and self._proposed[0] in listed:
            self._highlight(listed.index(self._proposed[0]))
        self._name_the_answer()

    def _name_the_answer(self) -> None:
        """The button says what Enter would do."""
        labels = self._highlighted() or self._proposed
        text = NONE_OF_THESE if labels == [None] else "Accept"
        if labels and labels[0] and labels != self._proposed:
            text = shortened(f"It is {labels[0]}", self.fontMetrics(), 120, names_in(self))
        if names := self.finder.new_names():
            text = f"Add {len(names)} classes"
        self.accept.setText(literal(f"{text}  ↵"))
        self.accept.setEnabled(bool(labels or names))

    def _highlight(self, place: int) -> None:
        if item := self.classes.topLevelItem(place):
            self.classes.setCurrentItem(item)
            self._name_the_answer()

    def _highlighted(self) -> list[Label]:
        place = self.classes.current_row
        return [] if place is None else [self.classes.listed[place]]

    def _step(self, by: int) -> None:
        place, count = self.classes.current_row, max(1, len(self.classes.listed))
        self._highlight((min(0, by) if place is None else place + by) % count)

    def _enter(self) -> None:
        if not self.finder.add_names():
            self._give(self._highlighted() or self._proposed)

    def _clicked(self, label: Label) -> None:
        self._give([label])

    def _choose_number(self, number: int) -> None:
        self._give(numbered(self._workspace, number))

    def _give(self, labels: list[Label]) -> None:
        if labels and self.path:
            self._workspace.labelling.answer(self.path, labels[0])
            self._move_on()

    def _skip(self) -> None:
        if self.skip.isEnabled() and self.path:
            self._workspace.labelling.skip(self.path)
            self._move_on()

    def _move_on(self) -> None:
        self.path = ""
        self.finder.clear()
        self.answered.emit()

    def _open(self) -> None:
        open_viewer(self, self._workspace, [Photo(self.path)], 0)
