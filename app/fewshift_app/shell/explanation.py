"""Why the selected query got its class, or what the method made of the selected support."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from fewshift.data.dataset import Photo
from fewshift_app.views.photo_grid import PhotoGrid
from fewshift_app.views.support_views import about, support_card
from fewshift_app.widgets.parts import box, column, empty, label, set_text
from fewshift_app.widgets.shortening import names_in, shortened
from fewshift_app.widgets.theme import TIGHT, colours
from fewshift_app.widgets.tiles import Caption
from fewshift_app.workspace import Workspace

if TYPE_CHECKING:
    from fewshift.explain.explanation import Explanation

_NEAREST_SHOWN, _SCORES_SHOWN = 3, 8
_BAR_PITCH = 25
_MARGIN = "The best class's score less the second's. A small margin is a close call."


class ScoreBars(QWidget):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._colours = workspace.colours
        self.scores: Sequence[tuple[str, float]] = ()

    def present(self, scores: Sequence[tuple[str, float]]) -> None:
        self.scores = scores
        self.setFixedHeight(_BAR_PITCH * len(scores))
        self.setAccessibleName(", ".join(f"{name} {share:.0%}" for name, share in scores))
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            for place, (name, share) in enumerate(self.scores):
                line = QRectF(0, place * _BAR_PITCH, self.width(), 17)
                room = self.width() - 44
                painter.setPen(QColor(colours().text))
                painter.drawText(line, shortened(name, self.fontMetrics(), room, names_in(self)))
                painter.setPen(QColor(colours().muted))
                painter.drawText(line, Qt.AlignmentFlag.AlignRight, f"{share:.0%}")
                painter.setPen(Qt.PenStyle.NoPen)
                for colour, length in ((colours().line, 1.0), (self._colours.of(name), share)):
                    painter.setBrush(QColor(colour))
                    painter.drawRoundedRect(
                        QRectF(0, line.bottom(), length * line.width(), 4), 2, 2
                    )


class Reasons(QWidget):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace = workspace
        self._distances: dict[str, float] = {}
        self._card_of: object = None
        self.bars, self.margin = ScoreBars(workspace), label(role="caption", help=_MARGIN)
        self.nearest = PhotoGrid(workspace, "Nearest supports", self._caption, sides=(56, 80))
        self.nearest.setFixedHeight(116)
        heading = label("Nearest supports", "heading", help="By distance in the method's space.")
        self._why = box(column(heading, self.nearest, gap=0))
        self.card = column()
        self.setLayout(column(self.bars, self.margin, self._why, self.card, gap=TIGHT + 2))

    def present(self, photo: Photo, explanation: "Explanation | None") -> None:
        scoring = self._workspace.scoring
        predictions, answer = scoring.predictions, scoring.of(photo)
        scores = []
        if predictions and answer:
            shares = np.nan_to_num(predictions.probabilities[predictions.rows.index(answer)])
            likeliest = np.argsort(-shares)[:_SCORES_SHOWN]
            scores = [(predictions.classes[i], float(shares[i])) for i in likeliest]
        self.bars.present(scores)
        self.bars.setVisible(bool(scores))
        set_text(
            self.margin, f"Margin: {100 * explanation.margin:.0f} points" if explanation else ""
        )
        self._why.setVisible(explanation is not None)
        if explanation:
            nearest = explanation.nearest_supports[:_NEAREST_SHOWN]
            self._distances = {support.path: distance for support, distance in nearest}
            self.nearest.set_photos([support for support, _ in nearest])
        self._show_support(photo)

    def _caption(self, photo: Photo) -> Caption:
        colour = self._workspace.colours.of(photo.label)
        return Caption(photo.label, colour, f"{self._distances[photo.path]:.3g} away")

    def _show_support(self, photo: Photo) -> None:
        workspace = self._workspace
        is_support = photo in workspace.episode.current.supports.get(photo.label, ())
        views = workspace.insight.support_views() if is_support else None
        if (photo, views) != self._card_of:
            self._card_of = (photo, views)
            empty(self.card)
            if views and (card := support_card(workspace, views, photo)):
                self.card.addWidget(card)
                self.card.addWidget(label(about(views), "caption", wrap=True))
