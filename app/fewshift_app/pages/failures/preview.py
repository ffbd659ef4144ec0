"""One photo under a slider, with what the classifier calls it at each strength of a change."""

from typing import TYPE_CHECKING

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QImage, QPainter, QPaintEvent
from PySide6.QtWidgets import QSizePolicy, QSlider, QWidget

from fewshift.data.dataset import Photo
from fewshift.features.changes import CHANGES
from fewshift_app.widgets.parts import Line, column, label, row
from fewshift_app.widgets.theme import TIGHT
from fewshift_app.widgets.tiles import Caption, paint_tile
from fewshift_app.workspace import Workspace

if TYPE_CHECKING:
    from fewshift.explain.check.breaks import Step


class _Picture(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.image: QImage | None = None
        self.caption = Caption()
        self.setMinimumSize(64, 64)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)

    def paintEvent(self, event: QPaintEvent) -> None:
        side = min(self.width(), self.height()) - 4
        frame = QRectF(0, 0, side, side)
        frame.moveCenter(QRectF(self.rect()).center())
        with QPainter(self) as painter:
            paint_tile(painter, frame, self.image, self.caption, False)


class Preview(QWidget):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._breaking = workspace.breaking
        self._steps: list[Step] | None = None
        self.picture, self.verdict, self._end = _Picture(), Line(), label(role="caption")
        self.verdict.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.slider = QSlider(Qt.Orientation.Horizontal)
        self.slider.setPageStep(1)
        self.slider.setAccessibleName("Strength of the change")
        self.slider.valueChanged.connect(self._show_step)
        scale = row(label("Unchanged", "caption"), (self.slider, 1), self._end)
        self.setLayout(column((self.picture, 1), self.verdict, scale, gap=TIGHT))

    def present(self, change: str, photo: Photo) -> None:
        """The slider starts at the strength that was measured."""
        steps, problem = self._breaking.steps(change, photo), self._breaking.steps_problem
        self._end.setText(change.capitalize())
        self.slider.setEnabled(steps is not None)
        if steps is None:
            self._steps, self.picture.image, self.picture.caption = None, None, Caption()
            self.verdict.setText(problem.text if problem else "Changing the photo…")
            self.picture.update()
        elif steps is not self._steps:
            self._steps = None
            self.slider.setMaximum(len(steps) - 1)
            self.slider.setValue(round(self.slider.maximum() / CHANGES[change].most))
            self._steps = steps
            self._show_step()

    def _show_step(self) -> None:
        if self._steps is None:
            return
        step = self._steps[self.slider.value()]
        answer, (height, width, _) = step.prediction, step.pixels.shape
        image = QImage(step.pixels.tobytes(), width, height, 3 * width, QImage.Format.Format_RGB888)
        is_unknown = answer.label is None
        self.picture.image = image.copy()
        self.picture.caption = Caption(
            correct=None if is_unknown else answer.correct, is_unknown=is_unknown
        )
        called = "unknown" if is_unknown else f"{answer.label} ({answer.confidence:.0%})"
        self.verdict.setText(f"Labelled {answer.photo.label}, called {called}")
        self.picture.setAccessibleName(self.verdict.text())
        self.picture.update()
