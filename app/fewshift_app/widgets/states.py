"""What shows in place of content, and messages that sit above it."""

from collections.abc import Callable, Mapping

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFrame, QLabel, QStackedWidget, QWidget

from fewshift_app.widgets.parts import button, column, empty, label, row, set_text
from fewshift_app.widgets.theme import GAP, TIGHT, WIDE, colours, icon, set_icon
from fewshift_app.workspace.prompts import Notice

Actions = Mapping[str, Callable[[], object]]
_CENTRE = Qt.AlignmentFlag.AlignCenter


class Placeholder(QStackedWidget):
    """Shows its content, or says why there is none and what to do next."""

    def __init__(self, content: QWidget) -> None:
        super().__init__()
        self._picture = QLabel(alignment=_CENTRE)
        self._title, self._text = label(role="figure", wrap=True), label(role="muted", wrap=True)
        for line in (self._title, self._text):
            line.setAlignment(_CENTRE)
        self._buttons = row()
        self._said: object = None
        words = column(self._picture, self._title, self._text, GAP, row(None, self._buttons, None))
        message = QWidget()
        message.setLayout(column(None, row(None, (words, 4), None), None, margin=GAP))
        self.addWidget(content)
        self.addWidget(message)

    @property
    def message(self) -> str:
        return self._title.text() if self.currentIndex() else ""

    def show_content(self) -> None:
        self.setCurrentIndex(0)

    def say(self, glyph: str, title: str, text: str = "", actions: Actions | None = None) -> None:
        """The first of ``actions`` is the primary one."""
        self.setCurrentIndex(1)
        said = (title, text, list(actions or ()))
        if said == self._said:
            return
        self._said = said
        self._picture.setPixmap(icon(glyph, "#8f96a8").pixmap(44, 44))
        self._title.setText(title)
        set_text(self._text, text)
        empty(self._buttons)
        for place, (name, action) in enumerate((actions or {}).items()):
            self._buttons.addWidget(button(name, action, "" if place else "primary"))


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
        layout.setContentsMargins(WIDE - TIGHT, TIGHT + 2, GAP, TIGHT + 2)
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
        colour = colours().wrong if notice.is_problem else "#6877e8"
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
