"""Attributes in words: those that were found, and the one that the user types."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import cast

from PySide6.QtCore import Signal
from PySide6.QtGui import QFocusEvent
from PySide6.QtWidgets import QFrame, QLineEdit, QMenu

from fewshift.data.dataset import Photo
from fewshift.data.names import capitalised, counted
from fewshift.results.attribute import Attribute
from fewshift_app.pages.failures.section import MOST_IN_A_STRIP, SectionView, Strip
from fewshift_app.views.drops import DropTarget
from fewshift_app.widgets.grid_model import LazyPhotos
from fewshift_app.widgets.parts import (
    Line,
    add_item,
    box,
    button,
    column,
    empty,
    explain,
    label,
    row,
    scrolling,
    set_text,
)
from fewshift_app.widgets.theme import PAD
from fewshift_app.widgets.tiles import Caption
from fewshift_app.workspace import Workspace
from fewshift_app.workspace.analyses.failures import Section
from fewshift_app.workspace.project.finding import Dropped

_USE = "Tag the photos with these values, for Mistakes and the Map. Your own tags stay."
_CORRECTING = "Drag a photo to its right value, or right-click it, and the rest follow."
_NO_WORDS = "This backbone cannot read words, so most groups have no name. SigLIP 2 can."


class _Field(QLineEdit):
    focused = Signal()

    def focusInEvent(self, event: QFocusEvent) -> None:
        super().focusInEvent(event)
        self.focused.emit()


class AttributeCard(QFrame):
    def __init__(
        self,
        workspace: Workspace,
        attribute: Attribute,
        look_at: Callable[[Attribute, str], object],
        *,
        is_typed: bool,
    ) -> None:
        super().__init__()
        self.setProperty("role", "card")
        self._workspace, self.attribute = workspace, attribute
        self.use = button("", self._toggle, help=_USE)
        show_mistakes = partial(workspace.failures.show, Section.MISTAKES)
        self._mistakes = button("See its mistakes", show_mistakes, "link")
        title = label("Your words" if is_typed else capitalised(attribute.kind), "heading")
        remark = _CORRECTING if is_typed else attribute.remark
        marks = Line(" · ".join(filter(None, ("model-labelled", remark))), "caption")
        content = column(row(title, (marks, 1), self._mistakes, self.use), gap=2, margin=PAD)
        self.setLayout(content)
        self.rows: dict[str, QFrame] = {}
        self.strips: dict[str, Strip] = {}
        for value, count in attribute.counts().items():
            photos = [*map(Photo, attribute.examples(value, MOST_IN_A_STRIP))]
            strip = self.strips[value] = Strip(workspace, value, photos, _named, side=64)
            look = partial(look_at, attribute, value)
            link = row(button(counted(count, "photo"), look, "inline"), None)
            words = box(column(None, label(capitalised(value), wrap=True), link, None, gap=2))
            words.setFixedWidth(132)
            self.rows[value] = box(row(words, (strip, 1)))
            content.addWidget(self.rows[value])
            if is_typed:
                strip.add_own_items = partial(_offer_values, workspace)
                target = DropTarget(self.rows[value], from_outside=False)
                target.dropped.connect(partial(self._take, value))

    def refresh(self) -> None:
        is_in_use = self._workspace.tagging.is_in_use(self.attribute)
        self.use.setText("Stop using it" if is_in_use else "Use as the attribute")
        self._mistakes.setVisible(is_in_use)

    def _toggle(self) -> None:
        self.use.setFocus()  # In the field, Ctrl+Z would undo the typing instead.
        if self._workspace.tagging.is_in_use(self.attribute):
            self._workspace.tagging.stop_using(self.attribute)
        else:
            self._workspace.attributes.use(self.attribute)

    def _take(self, value: str, dropped: Dropped) -> None:
        self._workspace.attributes.correct(dropped.photos, value)


class AttributesView(SectionView):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace, "Photos with the value", self._caption)
        self.field = _Field(placeholderText="Or type your own: in flight, perched, swimming")
        self.field.setAccessibleName("Your own attribute")
        self.field.setClearButtonEnabled(True)
        explain(self.field, "Its values, with commas between them. Enter sorts the photos.")
        self.field.focused.connect(workspace.attributes.prepare_words)
        self.field.returnPressed.connect(self._sort)
        self.field.textChanged.connect(self._follow_typing)
        self.note, self._list = label(role="caption", wrap=True), column()
        self._area = scrolling(column(self._list, None))
        typing = row((self.field, 1), button("Sort", self._sort))
        self.prepare(box(column(typing, self.note, (self._area, 1))))
        self.cards: list[AttributeCard] = []
        self._typed: Attribute | None = None
        self._looking: tuple[Attribute, str] | None = None
        self._tags: object = None

    def refresh(self) -> str:
        attributes = self._workspace.attributes
        if (found := attributes.found()) is None:
            needs_classes = attributes.dataset is None
            self._say_why(attributes.problem, "Finding attributes…", needs_classes=needs_classes)
            self._present([], None)
            return ""
        self.show_content()
        typed, problem = attributes.typed(), attributes.typing_problem
        note = _NO_WORDS if found.looks.words is None else ""
        if attributes.values and typed is None:
            note = problem.text if problem else "Sorting…"
        set_text(self.note, note)
        self._present(found.attributes, typed)
        photos = counted(len(found.looks.photos), "photo")
        return f"How {photos} differ, whatever their class. Use one to see its mistakes."

    def _present(self, found: list[Attribute], typed: Attribute | None) -> None:
        wanted, tags = [typed, *found] if typed else found, self._workspace.data.tags
        if wanted != [card.attribute for card in self.cards]:
            value = self._looking[1] if self._looking else ""
            is_new = typed is not None and typed is not self._typed
            kept = {card.attribute: card for card in self.cards if card.attribute in wanted}
            for card in kept.values():
                self._list.removeWidget(card)
            empty(self._list)
            self.cards = [
                kept.get(one)
                or AttributeCard(self._workspace, one, self._look_at, is_typed=one is typed)
                for one in wanted
            ]
            for card in self.cards:
                self._list.addWidget(card)
            self._typed, self._tags = typed, None
            if wanted and (is_new or not self._looking or self._looking[0] not in wanted):
                first = wanted[0]
                self._look_at(first, value if value in first.values else first.values[0])
                self._area.verticalScrollBar().setValue(0)
        if tags is not self._tags:
            self._tags = tags
            for card in self.cards:
                card.refresh()

    def _follow_typing(self, text: str) -> None:
        if text.endswith(","):
            self._workspace.attributes.prepare_words(text)
        elif not text:
            self._sort()

    def _sort(self) -> None:
        self._workspace.attributes.sort_by(self.field.text())

    def _look_at(self, attribute: Attribute, value: str) -> None:
        """Of the user's own words, the doubtful photos come first, since they need correcting."""
        self._looking, rows = (attribute, value), attribute.rows(value)
        text = f"{counted(len(rows), 'photo')}, the plainest first."
        self.side.photos.add_own_items = lambda _: None
        if attribute is self._typed:
            rows, text = rows[::-1], f"{counted(len(rows), 'photo')}, the least sure first."
            self.side.photos.add_own_items = partial(_offer_values, self._workspace)
        paths = attribute.photos.paths
        photos = LazyPhotos(cast("Sequence[int]", rows), lambda row: Photo(paths[row]))
        self.side.present(capitalised(value), text, photos)

    def _caption(self, photo: Photo) -> Caption:
        tag, name = self._workspace.data.tags.get(photo.path), Path(photo.path).name
        is_own = tag is not None and not tag.model_labelled
        return Caption(f"Yours: {tag.attribute}" if tag and is_own else name, help=name)


def _named(photo: Photo) -> Caption:
    return Caption(help=Path(photo.path).name)


def _offer_values(workspace: Workspace, menu: QMenu) -> None:
    attributes = workspace.attributes
    for value in attributes.values:
        correct = partial(attributes.correct, workspace.selection.photos, value)
        add_item(menu, f"Correct to “{value}”", correct)
    menu.addSeparator()
