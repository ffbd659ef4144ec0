"""The everyday changes, ranked by the accuracy that they cost, and teaching the classifier one."""

from functools import partial

from PySide6.QtCore import QSignalBlocker, Qt

from fewshift.data.dataset import Photo
from fewshift.data.names import counted
from fewshift.explain.check import NO_TRIALS, held_out_sentence
from fewshift.explain.check.breaks import Break, worst_first
from fewshift.features.changes import CHANGES
from fewshift_app.pages.failures.preview import Preview
from fewshift_app.pages.failures.section import SectionView
from fewshift_app.prompts import PageId
from fewshift_app.widgets.parts import Line, Table, box, button, card, column, label, row, set_text
from fewshift_app.widgets.states import Actions, restyle
from fewshift_app.widgets.theme import GAP, TIGHT
from fewshift_app.widgets.tiles import Caption
from fewshift_app.workspace import Workspace
from fewshift_app.workspace.analyses.breaking import Tried

_SHOTS = 5
_TEACH = "The classifier also learns from its examples with this change, here and in the export."
_MAY_CHANGE_CLASS = "Teach this only if a {} photo keeps its class."


class BreaksView(SectionView):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace, "Photos to change", self._caption)
        self._tried: Tried | None = None
        self._names: list[str] = []
        self._chosen = ""
        """Until the user picks a change, the worst so far is shown."""
        self._photo: Photo | None = None
        self.table = Table("Changes", ["Change", "Right", "Points lost"])
        self.table.itemSelectionChanged.connect(self._choose)
        self.status = label(role="caption", wrap=True)
        self._stop = button("Stop", workspace.breaking.stop, "link")
        self._again = button("", workspace.breaking.start, "link")
        footer = row(TIGHT, (self.status, 1), self._stop, self._again, gap=TIGHT)
        ranking = card((self.table, 1), footer, gap=TIGHT, margin=GAP)
        ranking.setFixedWidth(320)
        self.sentence, self.cure = label(role="heading", wrap=True), label(wrap=True)
        self.preview, self.warning = Preview(workspace), Line(role="caption")
        self.teach = button("Make it robust to this", self._teach, help=_TEACH)
        self.unteach = button("Undo the teaching", self._unteach)
        actions = row(self.teach, self.unteach, (self.warning, 1))
        self._detail = box(column(self.sentence, self.cure, (self.preview, 1), actions))
        self.prepare(box(row(ranking, (card(self._detail), 1))))
        workspace.selection.changed.connect(self._take_selected)

    @property
    def shown(self) -> Break | None:
        breaks = self._tried.breaks if self._tried else {}
        return breaks.get(self._chosen or next(iter(self._names), ""))

    def refresh(self) -> str:
        workspace, breaking = self._workspace, self._workspace.breaking
        if (tried := breaking.tried()) is None:
            self._tried = None
            self._say_why(breaking.problem, "Holding out the labelled photos…")
            return ""
        if not tried.trials.photos:
            self._tried = None
            more: Actions = {"Label some photos": partial(workspace.prompts.go, PageId.LABEL)}
            if not workspace.photos.known:
                draw = partial(workspace.sampling.change, {"shots": _SHOTS})
                more = {f"Draw {_SHOTS} supports a class": draw}
            self.side.present("Photos", "The photos that a change breaks show here.")
            self.say("tag-multiple-outline", "Too few labelled photos", NO_TRIALS, more)
            return ""
        self.show_content()
        if tried is not self._tried:
            self._tried = tried
            self._rank(tried)
        self._say_status(tried)
        self._show_change()
        return held_out_sentence(sum(tried.trials.right.values()), len(tried.trials.right))

    def _rank(self, tried: Tried) -> None:
        ranked = worst_first([*tried.breaks.values()])
        waiting = [name for name in CHANGES if name not in tried.breaks]
        self._names = [*(found.name for found in ranked), *waiting]
        rows = [
            (
                found.name.capitalize() + (" (taught)" if found.is_taught else ""),
                f"{found.after:.0f}%",
                _loss(found),
            )
            for found in ranked
        ]
        with QSignalBlocker(self.table):
            items = self.table.set_rows([*rows, *((n.capitalize(), "…", "") for n in waiting)])
            for item in items[len(ranked) :]:
                item.setFlags(Qt.ItemFlag.NoItemFlags)
            if found := self.shown:
                self.table.setCurrentItem(items[self._names.index(found.name)])
        self.table.align_right(1, 2)

    def _say_status(self, tried: Tried) -> None:
        breaking = self._workspace.breaking
        text, again = f"On {counted(len(tried.trials.photos), 'held-out photo')}.", ""
        if any(round(found.drop) > 0 and not found.is_clear for found in tried.breaks.values()):
            text += " A loss in brackets could be chance."
        if breaking.is_outdated:
            text, again = "The labels or settings have changed since.", "Try again"
        elif problem := breaking.problem:
            text, again = problem.text, next(iter(problem.actions))
        elif breaking.is_running:
            text = f"Tried {len(tried.breaks)} of {len(CHANGES)} changes…"
        self.status.setText(text)
        self._stop.setVisible(breaking.is_running and not again)
        self._again.setText(again)
        self._again.setVisible(bool(again))

    def _show_change(self) -> None:
        tried, found = self._tried, self.shown
        self._detail.setVisible(found is not None)
        if tried is None or found is None:
            self.side.present("Photos", "The photos that a change breaks show here.")
            return
        cure = tried.cures.get(found.name)
        self.sentence.setText(found.sentence)
        set_text(self.cure, f"It was taught this. {cure.sentence}" if cure else "")
        self.teach.setVisible(not found.is_taught)
        self.unteach.setVisible(found.is_taught)
        may_mislead = CHANGES[found.name].may_change_class
        self.warning.setText(_MAY_CHANGE_CLASS.format(found.name) if may_mislead else "")
        is_advised = found.is_clear and found.drop > 0 and not may_mislead
        restyle(self.teach, "role", "primary" if is_advised else "")
        photos = [*dict.fromkeys((*found.broken, *tried.trials.photos))]
        text = f"This change breaks {len(found.broken):,} of {len(photos):,}. Click one to try it."
        self.side.present("Held-out photos", text, photos)
        photo = self._photo if self._photo and self._photo in photos else photos[0]
        self.preview.present(found.name, photo)

    def _caption(self, photo: Photo) -> Caption:
        is_broken = (found := self.shown) is not None and photo in found.broken
        colour = self._workspace.colours.of(photo.label)
        return Caption(photo.label, colour, warning="Breaks" if is_broken else "")

    def _choose(self) -> None:
        if (place := self.table.current_row) is not None:
            self._chosen, self._photo = self._names[place], None
            self._show_change()

    def _take_selected(self) -> None:
        photo = self._workspace.selection.current
        if photo and self.isVisible() and photo in self.side.photos.photos:
            self._photo = photo
            self._show_change()

    def _teach(self) -> None:
        """The same photo stays under the slider, so that the cure can be seen."""
        if found := self.shown:
            self._chosen, self._photo = found.name, self._photo or self.side.photos.photos[0]
            self._workspace.breaking.teach(found.name)

    def _unteach(self) -> None:
        if found := self.shown:
            self._chosen = found.name
            self._workspace.breaking.unteach(found.name)


def _loss(found: Break) -> str:
    """From the rounded figures, so that the row adds up."""
    lost = round(found.before) - round(found.after)
    return "none" if lost <= 0 else f"{lost}" if found.is_clear else f"({lost})"
