"""The side panel's view of the selected photo."""

from functools import partial
from pathlib import Path

from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QCheckBox, QWidget

from fewshift.data.dataset import Photo
from fewshift.episodes.edits import all_photos
from fewshift_app.shell.explanation import Reasons
from fewshift_app.views.captions import attribute_text, support_warnings, verdict
from fewshift_app.views.photo_view import PhotoView, fill_move_menu, open_viewer
from fewshift_app.views.tagging import ask_tag
from fewshift_app.widgets.dialogs import reveal
from fewshift_app.widgets.parts import (
    Line,
    button,
    column,
    explain,
    label,
    menu_button,
    row,
    scrolling,
    set_text,
)
from fewshift_app.widgets.theme import GAP, TIGHT, WIDE
from fewshift_app.workspace import Workspace

_OVERLAY = "Yellow regions are those without which the predicted class loses most of its lead."


class Inspector(QWidget):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace = workspace
        self.view = PhotoView(workspace)
        self.view.setFixedHeight(168)
        self.view.on_click(self._open)
        self.title, self.facts = Line(role="heading"), label(role="muted", wrap=True)
        self.verdict = label(wrap=True)
        self.reasons = Reasons(workspace)
        self.overlay = QCheckBox("Show what decided it, in yellow")
        self.overlay.setChecked(True)
        explain(self.overlay, _OVERLAY)
        self.overlay.toggled.connect(self._refresh)
        tag = button(
            "", partial(ask_tag, self, workspace), "", "tag-outline", "Tag with an attribute"
        )
        self._move = menu_button("Move the selected photos", partial(fill_move_menu, workspace))
        self._remove = button(
            "", self._take_out, "", "trash-can-outline", "Remove from the episode"
        )
        folder = button("", self._reveal, "", "folder-outline", "Show the folder")
        close = button(
            "", workspace.selection.clear, "quiet", "close", "Back to the settings (Esc)"
        )
        content = column(self.view, self.overlay, self.verdict, self.facts, self.reasons, None)
        content.setContentsMargins(WIDE, 0, WIDE, 0)
        heading = row((self.title, 1), close)
        heading.setContentsMargins(WIDE, GAP, GAP, TIGHT)
        actions = row((self._move, 1), tag, self._remove, folder, gap=6)
        actions.setContentsMargins(WIDE, GAP, WIDE, GAP)
        self.setLayout(column(heading, (scrolling(content), 1), actions, gap=0))
        workspace.selection.changed.connect(self._refresh)
        workspace.insight.changed.connect(self._refresh)
        workspace.data.retagged.connect(self._refresh)

    def _refresh(self) -> None:
        workspace = self._workspace
        photo, count = workspace.selection.current, len(workspace.selection.photos)
        if photo is None or not self.isVisible():
            return
        self.title.setText(Path(photo.path).name if count == 1 else f"{count:,} photos selected")
        set_text(self.facts, "\n".join(self._facts(photo)))
        is_in_episode = any(p in workspace.selection for p in all_photos(workspace.episode.current))
        self._move.setText("Move to" if is_in_episode else "Add to")
        self._remove.setVisible(is_in_episode)
        answer = workspace.scoring.of(photo)
        explanation = workspace.insight.explanation(photo)
        has_regions = explanation is None or explanation.heat.size > 1  # A vector has only one.
        is_lit = has_regions and self.overlay.isChecked()
        self.view.set_path(photo.path, explanation.heat if explanation and is_lit else None)
        self.overlay.setVisible(answer is not None and has_regions)
        set_text(self.verdict, verdict(answer) if answer else "")
        self.reasons.present(photo, explanation)

    def showEvent(self, event: QShowEvent) -> None:
        self._refresh()

    def _facts(self, photo: Photo) -> list[str]:
        episode = self._workspace.episode.current
        facts = [f"Class: {photo.label}"] if photo.label else []
        if attribute := attribute_text(self._workspace, photo):
            remark = ""
            if photo in episode.queries:
                seen = episode.attribute_in_support(photo)
                remark = {True: ", as in its supports", False: ", not in its supports", None: ""}[
                    seen
                ]
            facts.append(f"Attribute: {attribute}{remark}")
        if photo in episode.supports.get(photo.label, ()):
            warning = support_warnings(self._workspace.insight.health()).get(photo.path, ())
            facts += ["A support of its class", *warning[1:]]
        return facts

    def _open(self) -> None:
        photos = self._workspace.selection.photos
        open_viewer(self, self._workspace, photos, len(photos) - 1)

    def _take_out(self) -> None:
        self._workspace.episode.remove(self._workspace.selection.photos)

    def _reveal(self) -> None:
        reveal(Path(self.view.path).parent)
