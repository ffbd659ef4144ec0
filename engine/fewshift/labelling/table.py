"""Every photo's label, with whether a person or the model gave it."""

import csv
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from fewshift.data.names import spreadsheet_text
from fewshift.episodes.episode import Episode
from fewshift.errors import FewshiftError
from fewshift.labelling.guesses import Guesses
from fewshift.labelling.review import Label, Review, confirmed
from fewshift.storage.atomic import staged


@dataclass(frozen=True)
class Labelled:
    path: str
    label: Label
    status: str
    """``confirmed``, ``predicted``, ``unreadable`` or ``waiting``."""
    confidence: float | None = None
    nearest: str = ""


def labelled_photos(review: Review, episode: Episode, guesses: Guesses) -> list[Labelled]:
    answers = confirmed(review, episode)

    def row(path: str) -> Labelled:
        if path in answers:
            return Labelled(path, answers[path], "confirmed")
        if (guess := guesses.get(path)) and guess.nearest:
            return Labelled(path, guess.label, "predicted", guess.confidence, guess.nearest)
        return Labelled(path, None, "unreadable" if path in guesses.unreadable else "waiting")

    return [*map(row, review.photos)]


def write_labels(rows: Sequence[Labelled], target: Path) -> None:
    """Write each photo's path, class, status, confidence and nearest class as a table.

    Parameters
    ----------
    rows : sequence of Labelled
        From `label_project`.
    target : Path
        A .csv file.

    Examples
    --------
    >>> rows = fewshift.label_project(fewshift.open_project("shop"))
    >>> fewshift.write_labels(rows, Path("labels.csv"))
    """
    if target.suffix.lower() != ".csv":
        raise FewshiftError(f"Labels are saved as a .csv file, not as {target.name}.")
    with (
        staged(target) as draft,
        draft.open("w", encoding="utf-8-sig", errors="backslashreplace", newline="") as file,
    ):
        writer = csv.writer(file)
        writer.writerow(("path", "class", "status", "confidence", "nearest"))
        for row in rows:
            confidence = "" if row.confidence is None else f"{row.confidence:.3f}"
            cells = (row.path, row.label or "", row.status, confidence, row.nearest)
            writer.writerow(map(spreadsheet_text, cells))
