"""The one system of colour, spacing and icons, in a light and a dark form."""

from dataclasses import asdict, dataclass
from functools import lru_cache
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import cast

import qtawesome
from PySide6.QtCore import QObject, Qt, Signal
from PySide6.QtGui import QColor, QIcon, QPalette
from PySide6.QtWidgets import QAbstractButton, QApplication

MODES = ("system", "light", "dark")
TIGHT, GAP, PAD, WIDE = 4, 8, 12, 16
MARK, NEUTRAL = "#6877e8", "#8f96a8"
"""For pictures that are drawn once, and must suit both themes."""
RADIUS = 7
_ASSETS = Path(str(files("fewshift_assets")))


@dataclass(frozen=True)
class Colours:
    window: str
    surface: str
    raised: str
    hover: str
    line: str
    edge: str
    text: str
    muted: str
    faint: str
    accent: str
    tint: str
    wrong_tint: str
    button: str = "#4a5bdc"
    button_hover: str = "#3e4ec9"
    right: str = "#12805c"
    wrong: str = "#d13f1f"


LIGHT = Colours(
    *("#f5f6f8", "#ffffff", "#ffffff", "#eceef2", "#e4e6eb", "#d0d4dc"),
    *("#1b1e26", "#616877", "#a0a6b3", "#4353d0", "#eaedfd", "#fdebe6"),
)
DARK = Colours(
    *("#14161b", "#1c1f26", "#3a3f4c", "#272b34", "#2a2e38", "#3c414e"),
    *("#e7e9ee", "#9ba2b1", "#626978", "#9aa6ff", "#282d4d", "#42231d"),
)


class Theme(QObject):
    """Follows the system unless told otherwise. There is one, from `theme`."""

    changed = Signal()

    def __init__(self, application: QApplication) -> None:
        super().__init__(application)
        self._application = application
        self.mode = "system"
        self.colours = LIGHT
        application.setStyle("Fusion")
        font = application.font()
        font.setPixelSize(13)
        application.setFont(font)
        application.setWindowIcon(QIcon(str(_ASSETS / "icons" / "fewshift.svg")))
        application.styleHints().colorSchemeChanged.connect(self._apply)

    def set_mode(self, mode: str) -> None:
        self.mode = mode
        schemes = {"light": Qt.ColorScheme.Light, "dark": Qt.ColorScheme.Dark}
        self._application.styleHints().setColorScheme(schemes.get(mode, Qt.ColorScheme.Unknown))
        self._apply()

    def _apply(self) -> None:
        application = self._application
        system_is_dark = application.styleHints().colorScheme() == Qt.ColorScheme.Dark
        is_dark = self.mode == "dark" or (self.mode == "system" and system_is_dark)
        wanted = DARK if is_dark else LIGHT
        if wanted == self.colours and application.styleSheet():
            return
        self.colours = wanted
        application.setPalette(_palette(wanted))
        sheet = Template((_ASSETS / "themes" / "window.qss").read_text(encoding="utf-8"))
        icons = (_ASSETS / "icons").as_posix()
        application.setStyleSheet(sheet.substitute(asdict(wanted), icons=icons))
        for widget in application.allWidgets():
            if isinstance(widget, QAbstractButton) and widget.property("glyph"):
                set_icon(widget, widget.property("glyph"))
        self.changed.emit()


@lru_cache(maxsize=1)
def theme() -> Theme:
    return Theme(cast(QApplication, QApplication.instance()))


def colours() -> Colours:
    return theme().colours


@lru_cache(maxsize=512)
def icon(glyph: str, colour: str, checked: str = "", scale: float = 1.0) -> QIcon:
    """``glyph`` is a name from Material Design Icons."""
    drawn: QIcon = qtawesome.icon(
        f"mdi6.{glyph}",
        color=colour,
        color_on=checked or colour,
        color_disabled="#66858b98",
        scale_factor=scale,
    )
    return drawn


def dot(colour: str) -> QIcon:
    """A class's mark."""
    return icon("circle", colour, scale=0.7)


def set_icon(button: QAbstractButton, glyph: str) -> None:
    """Give a button an icon that changes with the theme."""
    button.setProperty("glyph", glyph)
    role = button.property("role")
    colour = {"primary": "white", "link": colours().accent, "fold": colours().text}.get(
        role, colours().muted
    )
    button.setIcon(icon(glyph, colour, colours().accent))


def _palette(scheme: Colours) -> QPalette:
    role = QPalette.ColorRole
    palette = QPalette(QColor(scheme.surface), QColor(scheme.window))
    for target, colour in {
        role.Base: scheme.surface,
        role.AlternateBase: scheme.window,
        role.Highlight: scheme.tint,
        role.HighlightedText: scheme.text,
        role.PlaceholderText: scheme.faint,
        role.Link: scheme.accent,
        role.ToolTipBase: scheme.surface,
    }.items():
        palette.setColor(target, QColor(colour))
    for target in (role.WindowText, role.Text, role.ButtonText, role.ToolTipText):
        palette.setColor(target, QColor(scheme.text))
        palette.setColor(QPalette.ColorGroup.Disabled, target, QColor(scheme.faint))
    return palette
