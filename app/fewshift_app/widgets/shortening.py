"""Shortening a name so that it can still be told from the others."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from itertools import groupby

from PySide6.QtCore import Qt
from PySide6.QtGui import QFontMetrics
from PySide6.QtWidgets import QWidget

_NAMES = "class_names"
_BREAK = re.compile(r"(?<=[\s_/.-])(?=[^\s_/.-])|(?<=[a-z])(?=[A-Z\d])")
_SEPARATORS = " _/.-"


def set_names(window: QWidget, names: Sequence[str]) -> None:
    """The names that everything in ``window`` keeps apart."""
    window.setProperty(_NAMES, "\n".join(names))


def names_in(widget: QWidget) -> str:
    return widget.window().property(_NAMES) or ""


def shortened(text: str, metrics: QFontMetrics, width: float, names: str) -> str:
    """If ``text`` holds one of ``names``, which has one on each line, that loses shared words."""

    def cut(text: str) -> str:
        return metrics.elidedText(text, Qt.TextElideMode.ElideRight, int(width))

    if cut(text) == text:
        return text
    name, forms = _forms(text, names)
    for form in forms:
        if cut(shown := text.replace(name, form, 1)) == shown:
            return shown
    return cut(text.replace(name, forms[-1], 1) if forms else text).replace("……", "…")


@lru_cache(maxsize=4096)
def _forms(text: str, names: str) -> tuple[str, list[str]]:
    """The name in ``text``, and ever shorter forms of it that fit no other name."""
    everyone = set(names.split("\n"))
    name = max((name for name in everyone if name in text), key=len, default="")
    if 2 * len(name) < len(text):
        return "", []
    words = _BREAK.split(name)
    rivals = [{*map(_bare, _BREAK.split(other))} for other in everyone - {name}]
    uses = Counter(word for rival in rivals for word in rival)
    # A longer name with all of these words will keep one of its others.
    rivals = [rival for rival in rivals if not rival > {*map(_bare, words)}]
    kept, forms = set(range(len(words))), []
    for place in sorted(kept, key=lambda place: -uses[_bare(words[place])]):
        rest = {_bare(words[other]) for other in kept - {place}}
        if uses[_bare(words[place])] and rest and not any(rest <= rival for rival in rivals):
            kept.remove(place)
            runs = groupby(range(len(words)), kept.__contains__)
            parts = ("".join(words[i] for i in run) if is_kept else "…" for is_kept, run in runs)
            forms.append("".join(part.rstrip(_SEPARATORS) for part in parts))
    starts = (end for end in range(len(name)) if f"\n{names}".count(f"\n{name[:end]}") > 1)
    shared = max(starts, default=0)
    if not forms and shared > 3:  # They part within a word.
        forms = [f"…{name[start:]}" for start in range(2, shared + 1)]
    return name, forms


def _bare(word: str) -> str:
    return word.rstrip(_SEPARATORS)
