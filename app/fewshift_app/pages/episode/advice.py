"""The photos most worth adding to the supports, and the supports that do harm."""

from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFrame, QPushButton

from fewshift.data.dataset import Photo
from fewshift.data.names import counted
from fewshift.episodes.coverage import coverage_note
from fewshift_app.views.photo_view import PhotoView
from fewshift_app.widgets.parts import Line, Tile, button, column, empty, label, row
from fewshift_app.widgets.theme import GAP, PAD, TIGHT
from fewshift_app.workspace import Workspace

if TYPE_CHECKING:
    from fewshift.explain.advice import Advice, Change

_OFFER_WIDTH, _PHOTO_SIDE = 215, 50
_HELP = (
    "Each candidate is tried as a support, and ranked by the points of accuracy that it gains on "
    "other labelled photos of these classes."
)


class AdviceStrip(QFrame):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace = workspace
        self.setProperty("role", "card")
        self.setFixedHeight(_PHOTO_SIDE + 50)
        self.note, self._row = Line(role="caption"), row(gap=TIGHT)
        self.offers: list[QPushButton] = []
        self._shown: object = None
        heading = row(TIGHT, label("Best photo to add", "heading", help=_HELP), (self.note, 1))
        heading.setSpacing(PAD)
        self.setLayout(column(heading, (self._row, 1), gap=TIGHT, margin=GAP))

    def refresh(self) -> None:
        workspace = self._workspace
        advice, problem = workspace.insight.advice(), workspace.insight.advice_problem
        episode, photo = workspace.episode.current, workspace.selection.current
        self.setVisible(
            workspace.scoring.has_enough_classes
            and not (workspace.scoring.problem and workspace.scoring.predictions is None)
            and (workspace.data.dataset is not None or any(q.label for q in episode.queries))
        )
        answer = workspace.scoring.of(photo) if photo else None
        wrong = answer.photo.path if answer and answer.correct is False else ""
        room = max(2, self.width() // _OFFER_WIDTH)
        note = ""
        if photo and photo.label in episode.supports:
            note = coverage_note(episode, workspace.data.dataset, photo.label)
        measured = (
            f"Points of accuracy on {advice.judges:,} other photos. Click to add." if advice else ""
        )
        self.note.setText(note or measured)
        lacking = photo.label if photo and note else ""
        if (shown := (advice, problem, wrong, lacking, room)) == self._shown:
            return
        self._shown, self.offers = shown, []
        empty(self._row)
        if advice:
            self.offers = self._offer(advice, wrong, lacking, room)
        for offer in self.offers:
            self._row.addWidget(offer, 1)
        if not self.offers:
            text = "No other photo would help." if advice else "Trying each photo…"
            self._row.addSpacing(TIGHT)
            self._row.addWidget(label(problem.text if problem else text, "muted", wrap=True), 1)
            model = workspace.model.loaded
            can_retry = not (model and model.method.is_transductive)
            for name, action in problem.actions.items() if problem and can_retry else ():
                self._row.addWidget(button(name, action))

    def _offer(self, advice: "Advice", wrong: str, lacking: str, room: int) -> list[QPushButton]:
        """The class that the caption speaks of comes first, with an attribute that it lacks."""
        episode = self._workspace.episode.current
        helpful = advice.offers(episode, Photo(wrong))
        own = [c for c in (*helpful, *advice.additions) if c.photo.label == lacking]
        if new := [c for c in own if episode.attribute_in_support(c.photo) is False]:
            rest = (c for c in helpful if c != new[0] and (c in new or c not in own))
            helpful = [new[0], *rest]
        supports = episode.supports  # An answer is changed on Label.
        removals = [c for c in advice.harmful if c.photo in supports.get(c.photo.label, ())][:1]
        return [
            *(self._tile(change, wrong) for change in helpful[: room - len(removals)]),
            *(self._tile(change, wrong, is_removal=True) for change in removals),
        ]

    def _tile(self, change: "Change", wrong: str, *, is_removal: bool = False) -> QPushButton:
        photo, episode = change.photo, self._workspace.episode
        view = PhotoView(self._workspace)
        view.setFixedSize(_PHOTO_SIDE, _PHOTO_SIDE)
        view.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        view.set_path(photo.path)
        title = f"{'Remove from' if is_removal else 'Add to'} {photo.label}"
        effect = f"cures {counted(len(change.fixes), 'query', 'queries')}" if change.fixes else ""
        effect = "cures this query" if wrong in change.fixes else effect
        effect = "this support does harm" if is_removal else effect
        effect = f"looks like {change.looks_like}" if change.looks_like else effect
        gain = " · ".join(filter(None, (f"{change.gain:+.1f} points", photo.attribute)))
        lines = [Line(title, "action"), *(Line(text, "caption") for text in (gain, effect) if text)]
        words = column(None, *lines, None, gap=0)
        act = partial(episode.move, [photo], photo.label)
        if is_removal:
            act = partial(episode.remove, [photo], [photo.label])
        help = ", ".join(filter(None, (f"{title}: {gain}", effect)))
        return Tile(title, row(view, (words, 1), margin=TIGHT), act, help)
