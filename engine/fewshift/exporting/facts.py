"""What was measured of an exported model. It imports no torch, so that the window can read it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from fewshift.results.sample_size import percent_interval


class Estimate(Protocol):
    """A project's, for its photos to sort, in percent."""

    @property
    def accuracy(self) -> float: ...
    @property
    def interval(self) -> tuple[float, float]: ...


class Accuracy(NamedTuple):
    """In percent, with its 95% interval."""

    value: float
    low: float
    high: float

    @classmethod
    def of(cls, right: int, count: int) -> "Accuracy":
        return cls(100 * right / count, *percent_interval(right, count))

    def less(self, points: float) -> "Accuracy":
        return Accuracy(*(max(0.0, level - points) for level in self))


@dataclass(frozen=True)
class Exported:
    labels: tuple[str, ...]
    checked: int
    agreed: int
    """With Fewshift. A small model is compared only on photos that it was refitted without."""
    largest_difference: float
    """In any probability or confidence, between the file and what was traced to make it."""
    is_small: bool = False
    megabytes: float = 0.0
    milliseconds: float = 0.0
    """For one photo in ONNX Runtime on this computer, without reading its file."""
    examples: Mapping[str, int] = field(default_factory=dict)
    """How many labelled photos each class has."""
    confusion: tuple[tuple[int, ...], ...] = ()
    """``[true, nearest]`` counts of labelled photos, each judged by a refit without it."""
    estimated: Accuracy | None = None
    """For a project's photos to sort."""
    reader: str = ""
    """The Python file beside the model that reads and classifies photos."""
    sorter: str = ""
    report: str = ""

    @property
    def held_out(self) -> int:
        return sum(map(sum, self.confusion))

    @property
    def measured(self) -> Accuracy | None:
        """None if no class has a photo to spare."""
        right = int(np.trace(self.confusion)) if self.held_out else 0
        return Accuracy.of(right, self.held_out) if self.held_out else None

    @property
    def summary(self) -> str:
        parts = []
        if self.measured:
            share = self.measured.value
            parts.append(
                f"It is right on {share:.0f}% of {self.held_out} held-out labelled photos."
            )
        if self.checked:
            how = ", each left out of its fit in turn" if self.is_small else ""
            count = f"{self.agreed} of {self.checked}"
            parts.append(f"It agrees with Fewshift on {count} photos{how}.")
        return " ".join(parts)


def confusion_of(
    truth: NDArray[np.int64], nearest: NDArray[np.int64], ways: int
) -> tuple[tuple[int, ...], ...]:
    counts = np.bincount(truth * ways + nearest, minlength=ways**2).reshape(ways, ways)
    return tuple(map(tuple, counts.tolist()))
