"""The dialogs of the Help menu."""

from PySide6.QtWidgets import QFormLayout, QWidget

from fewshift_app.widgets.dialogs import inform
from fewshift_app.widgets.parts import label, scrolling
from fewshift_app.widgets.theme import GAP, WIDE
from fewshift_app.widgets.wording import TERMS


def show_terms(window: QWidget) -> None:
    form = QFormLayout(horizontalSpacing=WIDE, verticalSpacing=GAP)
    form.setContentsMargins(0, 0, GAP, 0)
    for term, meaning in sorted(TERMS.items()):
        name = term.upper() if term in ("ssa", "dsa", "hm") else term.capitalize()
        form.addRow(label(name, "heading"), label(meaning, wrap=True))
    text = "Point at any term or setting in the window to read what it means."
    terms = scrolling(form)
    terms.setMinimumHeight(min(480, window.height() - 220))
    inform(window, "Terms", text, terms, width=720)


def show_about(window: QWidget) -> None:
    from fewshift.storage.versioned import package_versions

    versions = ", ".join(f"{name} {version}" for name, version in package_versions().items())
    purpose = "Classify images from a few examples, and see where attribute shift breaks it."
    inform(window, "Fewshift", f"{purpose}\n\n{versions}")
