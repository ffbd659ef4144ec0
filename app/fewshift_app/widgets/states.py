"""What shows in place of content, and messages that sit above it."""

from collections.abc import Callable, Mapping

from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QFrame, QLabel, QProgressBar, QStackedWidget, QWidget

from fewshift.jobs import Progress
from fewshift_app.prompts import Notice
from fewshift_app.widgets.parts import Item, Line, box, button, column, empty, label, row
from fewshift_app.widgets.theme import GAP, MARK, NEUTRAL, PAD, TIGHT, colours, icon, set_icon

Actions = Mapping[str, Callable[[], object]]
_CENTRE = Qt.AlignmentFlag.AlignCenter
_METER_MS = 200


class ProgressBar(QProgressBar):
    def __init__(self) -> None:
        super().__init__(textVisible=False)
        self.setAccessibleName("Progress")
        self.setFixedWidth(200)

    def present(self, progress: Progress | None) -> None:
        self.setMaximum(1000 if progress and progress.total else 0)
        if progress and progress.total:
            self.setValue(1000 * progress.done // progress.total)


def progress_text(progress: Progress | None) -> str:
    if progress is None:
        return ""
    count = f" · {progress.done:,} of {progress.total:,}" if progress.total else ""
    return progress.stage + count


class _Meter(QWidget):
    def __init__(self, progress: Callable[[], Progress | None]) -> None:
        super().__init__()
        self._progress, self._bar, self._stage = progress, ProgressBar(), Line(role="caption")
        self._stage.setAlignment(_CENTRE)
        self.setLayout(column(row(None, self._bar, None), self._stage))
        timer = QTimer(self, interval=_METER_MS)
        timer.timeout.connect(self._refresh)
        timer.start()
        self._refresh()

    def _refresh(self) -> None:
        progress = self._progress()
        self._bar.present(progress or Progress("", 0, 1))  # A bar with no end would repaint always.
        self._stage.setText(progress_text(progress))


class Placeholder(QStackedWidget):
    """Shows its content, or says why there is none and what to do next."""

    def __init__(self, content: QWidget | None = None) -> None:
        super().__init__()
        self.content = content
        self._message: QWidget | None = None
        self._said: object = None
        if content:
            self.addWidget(content)

    def prepare(self, content: QWidget) -> None:
        """Content may be given this late, so that an empty page is quick to build."""
        if content is not self.content:
            self.content = content
            self.addWidget(content)
            content.ensurePolished()

    def show_content(self, content: QWidget | None = None) -> None:
        if content:
            self.prepare(content)
        if self.content:
            self.setCurrentWidget(self.content)
        self._replace_message(None, None)

    def say(self, glyph: str, title: str, text: str = "", actions: Actions | None = None) -> None:
        """The first of ``actions`` is the primary one."""
        if (said := (title, text, list(actions or ()))) != self._said:
            buttons = (
                button(name, action, "" if place else "primary")
                for place, (name, action) in enumerate((actions or {}).items())
            )
            self._replace_message(said, _message(glyph, title, text, row(None, *buttons, None)))

    def wait(self, title: str, text: str, progress: Callable[[], Progress | None]) -> None:
        if (said := (title, text)) != self._said:
            self._replace_message(said, _message("timer-sand", title, text, _Meter(progress)))

    def _replace_message(self, said: object, message: QWidget | None) -> None:
        old, self._said, self._message = self._message, said, message
        if message:
            self.setCurrentIndex(self.addWidget(message))
        if old:
            self.removeWidget(old)
            old.deleteLater()


def _message(glyph: str, title: str, text: str, ending: Item) -> QWidget:
    picture = QLabel(alignment=_CENTRE)
    picture.setPixmap(icon(glyph, NEUTRAL).pixmap(44, 44))
    lines = [label(title, "figure", wrap=True), *[label(text, "muted", wrap=True)][: bool(text)]]
    for line in lines:
        line.setAlignment(_CENTRE)
    words = column(picture, *lines, GAP, ending)
    return box(column(None, row(None, (words, 4), None), None, margin=GAP))


class Banner(QFrame):
    """One notice with its actions. Acting on it dismisses it."""

    def __init__(self) -> None:
        super().__init__()
        self.notice: Notice | None = None
        self._picture = QLabel()
        self._text = label(wrap=True)
        self._text.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self._buttons = row()
        self._close = button("", self.dismiss, "quiet", help="Dismiss")
        layout = row(self._picture, (self._text, 1), self._buttons, self._close)
        layout.setContentsMargins(PAD, TIGHT + 2, GAP, TIGHT + 2)
        self.setLayout(layout)
        self.hide()

    def present(self, notice: Notice | None) -> None:
        self.notice = notice
        self.setVisible(notice is not None)
        empty(self._buttons)
        if notice is None:
            return
        restyle(self, "role", "problem" if notice.is_problem else "info")
        glyph = "alert-circle" if notice.is_problem else "information"
        colour = colours().wrong if notice.is_problem else MARK
        self._picture.setPixmap(icon(glyph, colour).pixmap(18, 18))
        set_icon(self._close, "close")
        self._text.setText(notice.text)
        for name, action in notice.actions.items():
            offer = button(name, self.dismiss)
            offer.clicked.connect(lambda _=False, action=action: action())
            self._buttons.addWidget(offer)

    def dismiss(self) -> None:
        self.present(None)


def restyle(widget: QWidget, name: str, value: object) -> None:
    """Change a property that the style sheet reads."""
    widget.setProperty(name, value)
    widget.style().polish(widget)
    widget.update()
