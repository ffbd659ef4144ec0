"""What each heatmap holds. The window and the exported figures draw the same squares."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from fewshift.data.dataset import Ids
from fewshift.data.names import natural_key
from fewshift.results.breakdown import Breakdown
from fewshift.results.comparison import Comparison
from fewshift.results.mistakes import Mistakes

_ATTRIBUTE_AXES = ("Support attribute", "Query attribute")


class Square(NamedTuple):
    row: str
    column: str
    value: float
    tally: str
    """What the value rests on."""
    importance: float
    is_thin: bool = False
    remark: str = ""


@dataclass(frozen=True, eq=False)
class Matrix:
    kind: Literal["errors", "confusion", "difference"]
    title: str
    axes: tuple[str, str]
    scale: str
    squares: Sequence[Square]
    """Pairs with no queries have none."""
    reach: float = 100
    """The value that gets the strongest colour."""
    task: str = ""
    """For a figure that is seen without its page."""

    def text(self, square: Square) -> str:
        if self.kind == "difference":
            return f"{round(square.value):+d}".replace("-", "−") if round(square.value) else "0"
        return f"{square.value:.0f}%"

    @cached_property
    def names(self) -> list[str]:
        """One order for both axes, which keeps like pairs on the diagonal.

        The worst come first, and names that share squares stay together, such as the varieties
        of one class.
        """
        worst: dict[str, float] = {}
        for square in self.squares:
            for name in (square.row, square.column):
                worst[name] = max(worst.get(name, 0), square.importance)
        names = sorted(sorted(worst, key=natural_key), key=lambda name: -worst[name])
        block = {name: rank for rank, name in enumerate(names)}
        for square in self.squares:
            kept, merged = sorted((block[square.row], block[square.column]))
            if kept != merged:
                block = {name: kept if old == merged else old for name, old in block.items()}
        return sorted(names, key=block.__getitem__)


def error_matrix(breakdown: Breakdown, label: str | None = None) -> Matrix:
    squares = [
        Square(
            cell.support_attribute,
            cell.query_attribute,
            100 * cell.rate,
            f"{cell.errors:,} of {cell.queries:,}",
            cell.low,
            cell.is_thin,
            f"On {cell.photos:,} different photos; 95% interval {cell.low:.0%} to {cell.high:.0%}.",
        )
        for cell in breakdown.cells(label)
    ]
    title = f"{breakdown.evaluation.title}, {label or 'all classes'}"
    return Matrix(
        "errors", title, _ATTRIBUTE_AXES, "Error rate (%)", squares, task=_task(breakdown)
    )


def difference_matrix(comparison: Comparison, index: int = 1, label: str | None = None) -> Matrix:
    squares = []
    for first, other in comparison.paired_cells(index, label):
        gain = 100 * (first.rate - other.rate)
        squares.append(
            Square(
                first.support_attribute,
                first.query_attribute,
                gain,
                f"of {first.queries:,}",
                abs(gain) * first.sample_size**0.5,
                first.is_thin,
                f"Errors go from {first.errors:,} to {other.errors:,}.",
            )
        )
    reach = max(10, *(abs(square.value) for square in squares))
    title = " minus ".join(comparison.breakdowns[i].evaluation.title for i in (index, 0))
    task = _task(comparison.breakdowns[0])
    return Matrix("difference", title, _ATTRIBUTE_AXES, "Accuracy (points)", squares, reach, task)


def _task(breakdown: Breakdown) -> str:
    return f"{breakdown.evaluation.task}, seed {breakdown.evaluation.episodes.plan.seed}"


def confusion_matrix(breakdown: Breakdown) -> Matrix:
    matrix = _confusion(*breakdown.confusion, breakdown.evaluation.title)
    return replace(matrix, task=_task(breakdown))


def mistakes_matrix(mistakes: Mistakes, title: str) -> Matrix:
    classes = sorted({name for pair in mistakes.confusion for name in pair})
    counts = [[mistakes.confusion[truth, answer] for answer in classes] for truth in classes]
    return _confusion(classes, np.array(counts, np.int64).reshape(2 * [len(classes)]), title)


def _confusion(classes: Sequence[str], counts: Ids, model: str) -> Matrix:
    """A class that was never asked about has no row."""
    sizes = counts.sum(1, keepdims=True)
    shares = (100 * counts / sizes.clip(min=1)).tolist()
    squares = [
        Square(classes[i], classes[j], shares[i][j], f"{count:,}", 0 if i == j else shares[i][j])
        for (i, j), count in np.ndenumerate(counts)
        if sizes[i, 0]
    ]
    axes = ("True class", "Predicted class")
    return Matrix("confusion", f"Confusion matrix: {model}", axes, "Share of the row (%)", squares)
