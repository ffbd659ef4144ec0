"""Attribute shift, told with one of this episode's own mistakes."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QWidget

from fewshift.results.predictions import Prediction
from fewshift_app.views.photo_view import PhotoView
from fewshift_app.widgets.parts import Line, box, button, column, label, row
from fewshift_app.widgets.theme import GAP, TIGHT
from fewshift_app.widgets.wording import TERMS
from fewshift_app.workspace import Workspace


class Guide(QWidget):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace = workspace
        self.example: Prediction | None = None
        self._views = PhotoView(workspace), PhotoView(workspace)
        self._captions = Line(role="caption"), Line(role="caption")
        pair = row()
        for view, caption in zip(self._views, self._captions, strict=True):
            view.setFixedHeight(108)
            caption.setAlignment(Qt.AlignmentFlag.AlignHCenter)
            pair.addLayout(column(view, caption, gap=TIGHT), 1)
        self.story = label(wrap=True)
        heading = label("What is attribute shift?", "heading", help=TERMS["attribute shift"])
        meaning = label(TERMS["attribute shift"], "caption", wrap=True)
        show = button("See why, and cure it", self._select, glyph="magnify")
        self._case = box(column(pair, self.story, show))
        self.setLayout(column(heading, meaning, self._case, GAP))

    def refresh(self, is_wanted: bool) -> None:
        scoring, supports = self._workspace.scoring, self._workspace.episode.current.supports
        if not scoring.is_current and scoring.predictions:
            return  # The next predictions are on their way.

        def is_lured(answer: Prediction) -> bool:
            """Whether it went to a class whose supports have its attribute, the plainest case."""
            return any(p.attribute == answer.photo.attribute for p in supports[answer.nearest])

        rows = scoring.predictions.rows if scoring.predictions and is_wanted else ()
        wrong = (r for r in rows if r.attribute_in_support is False and r.correct is False)
        # The closest call is the likeliest to be cured by one photo.
        self.example = max(wrong, key=lambda r: (is_lured(r), -r.confidence), default=None)
        dataset = self._workspace.data.dataset
        self.setVisible(bool(self.example or (is_wanted and dataset and dataset.is_demo)))
        self._case.setVisible(self.example is not None)
        if self.example is None:
            return
        query, taker = self.example.photo, self.example.nearest
        held = supports[query.label]
        for view, caption, photo, kind in zip(
            self._views, self._captions, (held[0], query), ("Support", "Query"), strict=True
        ):
            view.set_path(photo.path)
            caption.setText(f"{kind}: {photo.attribute}")
        seen = " and ".join(dict.fromkeys(photo.attribute for photo in held if photo.attribute))
        lure = f", whose support is {query.attribute} too" if is_lured(self.example) else ""
        self.story.setText(
            f"The model learned “{query.label}” from {seen} examples only. It takes this "
            f"{query.attribute} one for “{taker}”{lure}."
        )

    def _select(self) -> None:
        if self.example:
            self._workspace.selection.set([self.example.photo])
