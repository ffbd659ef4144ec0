"""What the examples lack, and their shortcuts: a sentence, its photos, and the photos to label."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtWidgets import QFrame

from fewshift.data.dataset import Photo
from fewshift.data.names import capitalised, counted
from fewshift_app.pages.failures.section import MOST_IN_A_STRIP, SectionView, Strip
from fewshift_app.widgets.grid_model import LazyPhotos
from fewshift_app.widgets.parts import Item, Line, button, column, empty, label, row, scrolling
from fewshift_app.widgets.states import restyle
from fewshift_app.widgets.theme import GAP, PAD, TIGHT
from fewshift_app.widgets.tiles import Caption
from fewshift_app.workspace import Workspace

if TYPE_CHECKING:
    from fewshift.explain.check import Coverage
    from fewshift.explain.check.gaps import Gap


class CoverageCard(QFrame):
    def __init__(
        self,
        workspace: Workspace,
        words: tuple[str, str],
        evidence: dict[str, Sequence[Photo]],
        to_label: Sequence[Photo],
        *links: Item,
    ) -> None:
        super().__init__()
        self.setProperty("role", "card")
        self._workspace, self._is_own = workspace, workspace.photos.known is not None
        self.sentence = label(words[0], "heading", wrap=True)
        self.to_label = workspace.checking.truly(to_label)
        strips = [
            self._strip(name, Strip(workspace, name, photos, self._caption, lines=1))
            for name, photos in evidence.items()
        ]
        actions: list[Item] = [(label(words[1], wrap=True), 1), *links]
        self.act = None
        if self.to_label:
            name, photos = "To label, with guesses", counted(len(self.to_label), "photo")
            text, help = f"Label {photos}", "They become the next questions on the Label page."
            if not self._is_own:
                name, text = "To add", f"Add {photos}"
                help = "They join the episode's supports, under their labels in the data set."
            self.act = button(text, partial(workspace.checking.take_up, to_label), help=help)
            actions.append(self.act)
            strip = Strip(workspace, name, self.to_label, self._guess, lines=1)
            strips.append(self._strip(name, strip))
        content = (self.sentence, row(*strips, gap=PAD), row(*actions))
        self.setLayout(column(*content, gap=TIGHT, margin=PAD))

    def _strip(self, name: str, strip: Strip) -> Item:
        return column(row(TIGHT, Line(name, "caption"), gap=0), strip, gap=0), 1

    def _caption(self, photo: Photo) -> Caption:
        return Caption(photo.label, help=Path(photo.path).name)

    def _guess(self, photo: Photo) -> Caption:
        if self._is_own:
            return Caption(f"{photo.label}?", help=f"It seems to be of {photo.label}.")
        return self._caption(photo)


class GapsView(SectionView):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace, "Photos in the gap", lambda p: Caption(Path(p.path).name))
        self._list = column()
        self.prepare(scrolling(column(self._list, None)))
        self._shown: object = None
        self.cards: list[CoverageCard] = []

    def refresh(self) -> str:
        workspace = self._workspace
        if (coverage := workspace.checking.coverage()) is None:
            self._shown = None
            self._say_why(workspace.checking.problem, "Comparing the photos…")
            return ""
        self.show_content()
        if (shown := (coverage, workspace.checking.problem)) != self._shown:
            self._shown = shown
            self._present(coverage)
        if workspace.photos.known:
            return f"Your examples, beside {counted(coverage.unlabelled, 'unlabelled photo')}."
        others = counted(coverage.unlabelled, "other photo")
        return f"{workspace.episode.title}, beside {others} of its classes with labels hidden."

    def _present(self, coverage: "Coverage") -> None:
        workspace = self._workspace
        gaps = [
            CoverageCard(
                workspace,
                (gap.sentence, gap.advice),
                {"The plainest cases": [*map(Photo, gap.paths[:MOST_IN_A_STRIP])]},
                gap.closers,
                button(f"See all {len(gap.paths):,}", partial(self._look_at, gap), "link"),
            )
            for gap in coverage.gaps
        ]
        shortcuts = [
            CoverageCard(
                workspace,
                (found.sentence, found.advice),
                {f"Examples of {found.label}": found.examples, "Other examples": found.others},
                found.breakers,
            )
            for found in coverage.shortcuts
        ]
        problem, no_shortcuts = workspace.checking.problem, coverage.no_shortcuts
        if not workspace.checking.has_shortcuts(coverage):
            no_shortcuts = problem.text if problem else "Looking for shortcuts…"
        empty(self._list)
        self.cards = [*gaps, *shortcuts]
        for title, cards, nothing in (
            ("What your examples lack", gaps, coverage.no_gaps),
            ("Shortcuts", shortcuts, no_shortcuts),
        ):
            heading = label(title, "figure")
            heading.setContentsMargins(0, GAP if self._list.count() else 0, 0, 0)
            for widget in (heading, *cards):
                self._list.addWidget(widget)
            if not cards:
                self._list.addWidget(label(nothing, "muted", wrap=True))
        for name, action in problem.actions.items() if problem else ():
            self._list.addWidget(button(name, action, "link"))
        if first := next((card.act for card in self.cards if card.act), None):
            restyle(first, "role", "primary")
        if coverage.gaps:
            self._look_at(coverage.gaps[0])
        elif ties := coverage.shortcuts:
            self.side.present(f"Examples of {ties[0].label}", "", ties[0].examples)
        else:
            self.side.present("Photos", "The photos in a gap would show here.")

    def _look_at(self, gap: "Gap") -> None:
        text = f"{counted(len(gap.paths), 'unlabelled photo')}, the plainest first."
        title = capitalised(gap.name or "unlike your examples")
        self.side.present(title, text, LazyPhotos(gap.paths, Photo))
