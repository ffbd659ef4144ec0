"""What the supports say about themselves."""

from typing import TYPE_CHECKING

from PySide6.QtWidgets import QWidget

from fewshift.data.names import counted
from fewshift_app.views.estimate import ProjectEstimate
from fewshift_app.widgets.parts import column, label, set_text
from fewshift_app.widgets.theme import GAP, TIGHT
from fewshift_app.widgets.wording import TERMS
from fewshift_app.workspace import Workspace

if TYPE_CHECKING:
    from fewshift.explain.health import Health

_TRUSTED, _IGNORED = 0.65, 0.35


class SupportCheck(QWidget):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace = workspace
        self.figure = label(role="figure", help=TERMS["leave-one-out"])
        self.estimate, self.names = (label(role="caption", wrap=True) for _ in range(2))
        self.project = ProjectEstimate(workspace)
        self.findings = label(wrap=True)
        heading = label("Support check", "heading", help=TERMS["leave-one-out"])
        self.setLayout(
            column(
                heading,
                self.project,
                self.figure,
                self.estimate,
                self.findings,
                self.names,
                GAP,
                gap=TIGHT,
            )
        )
        self.hide()

    def refresh(self) -> None:
        workspace = self._workspace
        health = workspace.insight.health()
        is_sorting = workspace.labelling.is_sorting
        self.project.setVisible(is_sorting)
        self.estimate.setVisible(not is_sorting)
        if is_sorting:  # Leaving one support out says little of a classifier that knows far more.
            set_text(self.figure, "")
            set_text(self.findings, "\n".join(_findings(health)) if health else "")
            set_text(self.names, "")
            self.setEnabled(True)
            self.show()
            return
        if health is None:
            # The last answer stays, greyed, so that the panel does not jump after each edit.
            self.setEnabled(False)
            self.setVisible(self.isVisible() and workspace.scoring.predictions is not None)
            return
        self.setEnabled(True)
        is_telling = health.tried > len(workspace.episode.current.supports)
        self.setVisible(is_telling or workspace.ownership.is_own)
        low, high = health.interval
        set_text(self.figure, "" if health.accuracy is None else f"{health.accuracy:.0f}% right")
        self.estimate.setText(
            f"{health.right:,} of {health.tried:,} supports get their class when left out in "
            f"turn (95% interval {low:.0f}–{high:.0f}%)."
            if health.tried
            else "Give a class a second, different photo to estimate the accuracy."
        )
        set_text(self.findings, "\n".join(_findings(health)))
        set_text(self.names, self._about_names(health.name_trust))

    def _about_names(self, trust: float | None) -> str:
        if trust is None:
            method = self._workspace.model.method
            could_read = method is not None and method.reads_names
            return "Class names are not used; only the photos count." if could_read else ""
        if trust >= _TRUSTED:
            return "Class names are trusted: the supports bear them out."
        if trust <= _IGNORED:
            return "Class names are not trusted: they do not describe the supports."
        return "Class names are partly trusted."


def _findings(health: "Health") -> list[str]:
    lines = [f"Confused: {a} and {b} ({count}×)" for a, b, count in health.confused[:3]]
    if health.suspects:
        lines.append(f"{counted(len(health.suspects), 'support')} marked Odd may be mislabelled.")
    if copies := {photo.path for pair in health.duplicates for photo in pair}:
        distinct = len(copies) - len(health.duplicates)
        lines.append(
            f"{len(copies):,} supports marked Copy are near copies, and count as "
            f"{counted(distinct, 'photo')}."
        )
    return lines
