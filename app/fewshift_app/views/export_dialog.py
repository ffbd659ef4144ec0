"""Choosing between the full and the small model."""

from collections.abc import Callable
from pathlib import Path

from PySide6.QtWidgets import QButtonGroup, QFrame, QLabel, QRadioButton, QWidget

from fewshift.data.names import listing
from fewshift.exporting.facts import Accuracy, Exported
from fewshift_app.widgets.dialogs import Dialog
from fewshift_app.widgets.parts import box, column, label, row, set_text
from fewshift_app.widgets.theme import GAP, PAD, WIDE
from fewshift_app.workspace.analyses.drafts import FULL, SMALL, Drafts
from fewshift_app.workspace.base import Jobs

_ABOUT = {
    FULL: "The classifier that you see in Fewshift.",
    SMALL: "A compact network that it teaches.",
}
_SIZE, _SPEED, _MEASURED, _ESTIMATED = (
    "Size",
    "Speed on this computer",
    "Measured accuracy",
    "Estimated for the photos to sort",
)
_NOTE = (
    "Accuracy is measured on your labelled photos, each by a refit that leaves it out. Photos "
    "that you were asked about are the hard ones, so it can be below the estimate."
)


class Choice(QFrame):
    def __init__(self, kind: str, has_estimate: bool) -> None:
        super().__init__()
        self.setProperty("role", "card")
        self.option = QRadioButton(kind.capitalize())
        self.status = label(_ABOUT[kind], "muted", wrap=True)
        names = (
            (_SIZE, _SPEED, _MEASURED, _ESTIMATED) if has_estimate else (_SIZE, _SPEED, _MEASURED)
        )
        self.figures: dict[str, tuple[QLabel, QLabel]] = {
            name: (label("–", "figure"), label("", "caption")) for name in names
        }
        rows = (
            column(label(name, "caption"), row(*pair, None), gap=0)
            for name, pair in self.figures.items()
        )
        self.setLayout(column(self.option, self.status, None, GAP, *rows, margin=WIDE))

    def show_facts(self, facts: Exported) -> None:
        measured = ("None", "no class has a photo to spare")
        if facts.measured:
            measured = (f"{facts.measured.value:.0f}%", f"of {facts.held_out:,} held-out photos")
        texts = {
            _SIZE: (f"{facts.megabytes:,.{0 if facts.megabytes >= 10 else 1}f} MB", ""),
            _SPEED: (f"{max(1, facts.milliseconds):,.0f} ms", "a photo"),
            _MEASURED: measured,
            _ESTIMATED: _estimate_texts(facts.estimated),
        }
        for name, pair in self.figures.items():
            for part, text in zip(pair, texts[name], strict=True):
                part.setText(text)


def _estimate_texts(estimate: Accuracy | None) -> tuple[str, str]:
    if estimate is None:
        return "–", ""
    return f"About {estimate.value:.0f}%", f"{estimate.low:.0f} to {estimate.high:.0f}%"


class ExportDialog(Dialog):
    def __init__(
        self,
        parent: QWidget,
        jobs: Jobs,
        drafts: Drafts,
        ask_path: Callable[[Callable[[Path], object]], object],
        *,
        has_estimate: bool,
        left_out: list[str],
    ) -> None:
        self.choices = {kind: Choice(kind, has_estimate) for kind in _ABOUT}
        cards = box(row(*((choice, 1) for choice in self.choices.values()), gap=PAD))
        lacking = label(wrap=True)
        body = box(column(cards, lacking, label(_NOTE, "caption", wrap=True), gap=PAD))
        text = "One ONNX file, with a script that sorts a folder and a one-page report."
        super().__init__(parent, "Export the classifier", text, "Export…", body)
        self.setMinimumWidth(660)
        names = listing(left_out, 3)
        set_text(lacking, names and f"Left out, for want of a labelled photo: {names}.")
        self._drafts, self._options = drafts, QButtonGroup(self)
        for choice in self.choices.values():
            self._options.addButton(choice.option)
        self.choices[FULL].option.setChecked(True)
        self._options.buttonToggled.connect(self._choose)
        # It stays open until a file is named, so that cancelling the picker loses no work.
        self.buttons.accepted.disconnect()
        self.buttons.accepted.connect(lambda: ask_path(self._save))
        self.rejected.connect(drafts.discard)
        drafts.changed.connect(self._refresh)
        jobs.progressed.connect(self._refresh)
        drafts.measure()
        self._refresh()

    @property
    def kind(self) -> str:
        return SMALL if self.choices[SMALL].option.isChecked() else FULL

    def _choose(self) -> None:
        self._drafts.prefer(self.kind)
        self._refresh()

    def _refresh(self) -> None:
        drafts = self._drafts
        for kind, choice in self.choices.items():
            if facts := drafts.made.get(kind):
                choice.show_facts(facts)
                choice.status.setText(_ABOUT[kind])
            else:
                choice.status.setText(drafts.problems.get(kind) or drafts.progress(kind))
        self.confirm.setEnabled(self.kind not in drafts.refused)

    def _save(self, path: Path) -> None:
        self._drafts.save(self.kind, path)
        self.accept()
