"""The side panel's view of the selected photo."""

from functools import partial
from pathlib import Path

import numpy as np
from PySide6.QtWidgets import QFrame, QProgressBar, QWidget

from fewshift.data.dataset import Photo
from fewshift.episodes.edits import all_photos
from fewshift_app.widgets.captions import verdict
from fewshift_app.widgets.dialogs import reveal
from fewshift_app.widgets.parts import (
    Line,
    box,
    button,
    column,
    empty,
    label,
    menu_button,
    row,
    scrolling,
    set_text,
)
from fewshift_app.widgets.photo_view import PhotoView, fill_move_menu, open_viewer
from fewshift_app.widgets.theme import GAP, WIDE
from fewshift_app.workspace import Workspace

_CLASSES_SHOWN = 5


class Inspector(QWidget):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace = workspace
        self.view = PhotoView(workspace)
        self.view.setFixedHeight(200)
        self.view.setToolTip("Open at full size")
        self.view.clicked.connect(self._open)
        self.title, self.facts = Line(role="heading"), label(role="muted", wrap=True)
        self.verdict = label(wrap=True)
        self._scores = column(gap=6)
        self._move = menu_button("Move the selected photos", partial(fill_move_menu, workspace))
        self._remove = button(
            "", self._take_out, "", "trash-can-outline", "Remove from the episode"
        )
        folder = button("", self._reveal, "", "folder-outline", "Show the folder")
        close = button(
            "", workspace.selection.clear, "quiet", "close", "Back to the settings (Esc)"
        )
        content = column(
            row((self.title, 1), close),
            self.view,
            self.facts,
            self.verdict,
            self._scores,
            GAP,
            row((self._move, 1), self._remove, folder, gap=6),
            None,
        )
        content.setContentsMargins(WIDE, GAP, WIDE, WIDE)
        self.setLayout(column(scrolling(content)))
        workspace.selection.changed.connect(self._refresh)
        workspace.scoring.changed.connect(self._refresh)

    def _refresh(self) -> None:
        workspace = self._workspace
        photo, count = workspace.selection.current, len(workspace.selection.photos)
        if photo is None:
            return
        self.title.setText(Path(photo.path).name if count == 1 else f"{count:,} photos selected")
        self.view.set_path(photo.path)
        set_text(self.facts, "\n".join(self._facts(photo)))
        is_in_episode = any(p in workspace.selection for p in all_photos(workspace.episode.current))
        self._move.setText("Move to" if is_in_episode else "Add to")
        self._remove.setVisible(is_in_episode)
        predictions, answer = workspace.scoring.predictions, workspace.scoring.of(photo)
        set_text(self.verdict, verdict(answer) if answer else "")
        empty(self._scores)
        if predictions and answer:
            shares = predictions.probabilities[predictions.rows.index(answer)]
            for place in np.argsort(-shares)[:_CLASSES_SHOWN]:
                self._scores.addWidget(self._score(predictions.classes[place], shares[place]))

    def _facts(self, photo: Photo) -> list[str]:
        episode = self._workspace.episode.current
        facts = [f"Class: {photo.label}"] * bool(photo.label)
        if photo.attribute:
            remark = ""
            if photo in episode.queries:
                seen = episode.attribute_in_support(photo)
                remark = {True: ", as in its supports", False: ", not in its supports", None: ""}[
                    seen
                ]
            facts.append(f"Attribute: {photo.attribute}{remark}")
        return facts + ["A support of its class"] * (photo in episode.supports.get(photo.label, ()))

    def _score(self, name: str, share: float) -> QFrame:
        bar = QProgressBar(
            textVisible=False, maximum=1000, value=round(1000 * float(np.nan_to_num(share)))
        )
        bar.setAccessibleName(name)
        bar.setStyleSheet(f"::chunk {{ background: {self._workspace.colours.of(name)} }}")
        return box(column(row((Line(name), 1), label(f"{share:.0%}", "caption")), bar, gap=2))

    def _open(self) -> None:
        photos = self._workspace.selection.photos
        open_viewer(self, self._workspace, photos, len(photos) - 1)

    def _take_out(self) -> None:
        self._workspace.episode.remove(self._workspace.selection.photos)

    def _reveal(self) -> None:
        reveal(Path(self.view.path).parent)
