"""What a model made of one episode's queries."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from fewshift.data.dataset import Photo, Skipped


@dataclass(frozen=True)
class Prediction:
    photo: Photo
    label: str | None
    """None for a photo unlike every class."""
    confidence: float
    nearest: str
    """The best class, even when ``label`` is None."""
    correct: bool | None
    """Of ``nearest``. None if the query has no label among the classes, or is a support."""
    attribute_in_support: bool | None
    is_support: bool
    """Whether the same image, under any name, is also a support."""
    familiarity: float = 0.0
    """How much it is like any class. At the default strictness, below 0 is unknown."""


@dataclass(frozen=True, eq=False)
class Predictions:
    classes: tuple[str, ...]
    rows: tuple[Prediction, ...]
    """One per readable query, in order."""
    probabilities: NDArray[np.float32]
    """``[rows, classes]``"""
    skipped: tuple[Skipped, ...]

    @cached_property
    def by_path(self) -> dict[str, Prediction]:
        return {row.photo.path: row for row in self.rows}

    def flips_since(self, earlier: "Predictions") -> dict[str, bool]:
        """The queries whose verdict changed, by path: True if to right, False if to wrong."""
        before = earlier.by_path
        return {
            path: row.correct
            for path, row in self.by_path.items()
            if row.correct is not None
            and path in before
            and before[path].correct == (not row.correct)
        }

    @property
    def accuracy(self) -> float | None:
        judged = [row.correct for row in self.rows if row.correct is not None]
        return 100 * sum(judged) / len(judged) if judged else None
